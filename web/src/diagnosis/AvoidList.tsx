import { useState } from "react";
import type { Avoid } from "../api/types";
import { day } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Clamp } from "../ui/Clamp";
import { howItWent } from "./terms";

// More would push the source off a phone's first screen.
const ON_A_PHONE = 2;

export function AvoidList({ avoid, small }: { avoid: Avoid[]; small?: boolean }) {
  const [all, setAll] = useState(false);
  return (
    <>
      <ul className="space-y-1.5">
        {avoid.map((remedy, index) => (
          <li key={index} className={index >= ON_A_PHONE && !all ? "max-sm:hidden" : ""}>
            <Clamp
              lines="max-sm:line-clamp-2"
              className={`text-sm leading-snug ${remedy.unconfirmed ? "" : "font-medium"} ${small || remedy.unconfirmed ? "" : "sm:text-base"}`}
            >
              {remedy.unconfirmed && remedy.today && "Repeat this: "}
              {remedy.unconfirmed ? `“${remedy.action}”` : remedy.action}
            </Clamp>
            <p className={`text-xs leading-5 text-muted ${small ? "" : "sm:text-sm"}`}>
              {howItWent(remedy)}
              {!remedy.today && (
                <>
                  {" "}
                  <IncidentLink id={remedy.incident_id} />, {day(remedy.occurred_at)}
                  {remedy.possible_match && ", a possible match"}
                </>
              )}
              {remedy.note && !remedy.unconfirmed && (
                <span className="max-sm:hidden">. {remedy.note}</span>
              )}
            </p>
          </li>
        ))}
      </ul>
      {avoid.length > ON_A_PHONE && (
        <button
          type="button"
          aria-expanded={all}
          className="link min-h-6 text-sm sm:hidden"
          onClick={() => setAll(!all)}
        >
          {all ? "Show fewer" : `${avoid.length - ON_A_PHONE} more to avoid`}
        </button>
      )}
    </>
  );
}
