import { Undo2 } from "lucide-react";
import { useState } from "react";
import { Link } from "react-router";
import { useMay } from "../../api/access";
import { useSaveLabel } from "../../api/labels";
import { useUndoDecision } from "../../api/decisions";
import type { Schemas } from "../../api/types";
import { casePath } from "../../app/paths";
import { count, day } from "../../lib/format";
import { IncidentLink } from "../../records/IncidentLink";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { ErrorNotice } from "../../ui/Notice";
import { Actions, Part, Section } from "../../ui/Page";
import { Pager } from "../../ui/Pager";
import { Bullets, Facts } from "../../ui/Text";

const PAGE = 10;

/** A page of items, and its pager. The page stays within a list that shrinks. */
function usePage<T>(items: T[]) {
  const [wanted, setOffset] = useState(0);
  const offset = Math.min(wanted, Math.max(0, Math.ceil(items.length / PAGE) - 1) * PAGE);
  const pager = <Pager offset={offset} size={PAGE} total={items.length} onChange={setOffset} />;
  return [items.slice(offset, offset + PAGE), pager] as const;
}

export function Repeats({ repeats }: { repeats: Schemas["Repeat"][] }) {
  const may = useMay("responder");
  const save = useSaveLabel();
  const undo = useUndoDecision();
  const [shown, pager] = usePage(repeats);
  const waiting = repeats.filter(({ confirmed }) => !confirmed).length;
  const last = save.data?.decision;
  if (!repeats.length && !last) return null;
  // A rejected pair's place is taken by the next, which a double click must not answer.
  const answer = (label: Schemas["IncidentLabel"]) => (event: React.MouseEvent) =>
    event.detail < 2 && save.mutate(label);
  const aside = (
    <Actions>
      {last && (
        <Button
          small
          look="quiet"
          icon={Undo2}
          busy={undo.isPending}
          onClick={() => undo.mutate(last, { onSuccess: save.reset })}
        >
          Undo
        </Button>
      )}
      {waiting ? `${count(waiting, "proposal")} to answer` : "All answered"}
    </Actions>
  );
  return (
    <div id="repeats" className="scroll-mt-20">
      <Section title="Repeats" aside={aside}>
        <ErrorNotice error={save.error ?? undo.error} title="Not saved." />
        <ul className="divide-y">
          {shown.map(({ incident: id, earlier, confirmed, ...repeat }) => (
            <li key={id} className="space-y-2 py-3 text-sm">
              <div className="grid gap-3 md:grid-cols-2">
                {[repeat.earlier_record, repeat.incident_record].map((one) => (
                  <div key={one.id} className="min-w-0">
                    <IncidentLink id={one.id}>{one.title}</IncidentLink>{" "}
                    <span className="text-xs whitespace-nowrap text-muted">
                      {day(one.occurred_at)}
                    </span>
                    <p>{one.cause ? `“${one.cause}”` : "No cause is recorded."}</p>
                  </div>
                ))}
              </div>
              <Actions>
                <Badge tone={confirmed ? "good" : "warn"}>
                  {confirmed ? "Confirmed" : "Proposed"}
                </Badge>
                {may && !confirmed && (
                  <>
                    <Button
                      small
                      busy={save.isPending}
                      onClick={answer({ id, duplicate_of: earlier })}
                    >
                      Same problem
                    </Button>
                    <Button
                      small
                      busy={save.isPending}
                      onClick={answer({ id, not_the_same_as: earlier })}
                    >
                      Not the same
                    </Button>
                  </>
                )}
                {repeat.asked && (
                  <span className="text-xs text-muted">
                    The earlier one would {repeat.shown ? "" : "not "}have been shown.
                  </span>
                )}
              </Actions>
            </li>
          ))}
        </ul>
        {pager}
      </Section>
    </div>
  );
}

export function Timeline({ run, days }: { run: string; days: Schemas["DayView"][] }) {
  const [shown, pager] = usePage(days);
  if (!days.length) return null;
  const named = (how: string) => (one: Schemas["Mention"]) => (
    <>
      {how}: <IncidentLink id={one.id}>{one.title}</IncidentLink>
    </>
  );
  return (
    <Section title="Each incident, on its day">
      <ul className="divide-y">
        {shown.map((one) => (
          <li key={one.case} className="space-y-2 py-3 text-sm">
            <div>
              <Link to={casePath(run, one.case)} className="link font-medium">
                {one.title}
              </Link>{" "}
              <span className="text-xs text-muted">
                <Facts items={[day(one.occurred_at), one.leak && "counts towards no verdict"]} />
              </span>
            </div>
            <div className="grid gap-3 md:grid-cols-2">
              <Part title="It would have said">
                <p>
                  {one.status !== "abstained"
                    ? one.said
                    : one.leads.length
                      ? "No answer, but these leads."
                      : "Nothing: no earlier incident was close enough."}
                </p>
                <Bullets
                  items={[...one.cited.map(named("From")), ...one.leads.map(named("Lead"))]}
                />
              </Part>
              <Part title="It turned out to be">
                <p>{one.cause ? `“${one.cause}”` : "No cause is recorded."}</p>
              </Part>
            </div>
          </li>
        ))}
      </ul>
      {pager}
    </Section>
  );
}
