import { useState } from "react";
import type { Avoid } from "../api/types";
import { day } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Clamp } from "../ui/Clamp";
import { howItWent } from "./terms";

// More would push the next cause off a phone's first screen.
const ON_A_PHONE = 2;

/** Each remedy once, however often it failed. */
function byAction(avoid: Avoid[]): [Avoid, Avoid[]][] {
  const same = (remedy: Avoid) => avoid.filter(({ action }) => action === remedy.action);
  return avoid.filter((one) => same(one)[0] === one).map((first) => [first, same(first)]);
}

export function AvoidList({ avoid }: { avoid: Avoid[] }) {
  const [all, setAll] = useState(false);
  const remedies = byAction(avoid);
  return (
    <>
      <ul className="space-y-1.5">
        {remedies.map(([{ action, unconfirmed }, failures], index) => (
          <li key={action} className={index >= ON_A_PHONE && !all ? "max-sm:hidden" : ""}>
            <Clamp
              lines="max-sm:line-clamp-2"
              className={`text-sm leading-snug ${unconfirmed ? "" : "font-medium"}`}
            >
              {unconfirmed ? `“${action}”` : action}
            </Clamp>
            {failures.map((failure, at) => (
              <p key={at} className="text-xs leading-5 text-muted">
                <Failure failure={failure} />
              </p>
            ))}
          </li>
        ))}
      </ul>
      {remedies.length > ON_A_PHONE && (
        <button
          type="button"
          aria-expanded={all}
          className="link min-h-6 text-sm sm:hidden"
          onClick={() => setAll(!all)}
        >
          {all ? "Show fewer" : `${remedies.length - ON_A_PHONE} more to avoid`}
        </button>
      )}
    </>
  );
}

function Failure({ failure }: { failure: Avoid }) {
  return (
    <>
      {howItWent(failure)}
      {!failure.today && (
        <>
          {" "}
          <IncidentLink id={failure.incident_id} />, {day(failure.occurred_at)}
          {failure.possible_match && ", a possible match"}
        </>
      )}
      {failure.note && !failure.unconfirmed && (
        <span className="max-sm:hidden">. {failure.note}</span>
      )}
    </>
  );
}
