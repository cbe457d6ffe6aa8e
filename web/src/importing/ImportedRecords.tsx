import { useState } from "react";
import { fieldName } from "../lib/fields";
import { count, day } from "../lib/format";
import { Badge, type Terms } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Checkbox } from "../ui/Field";
import { Pager } from "../ui/Pager";
import { Bullets, Facts } from "../ui/Text";
import type { Choices, ReadRecord } from "./choices";

const PAGE = 10;
const ACTIONS: Terms<ReadRecord["action"]> = {
  created: { label: "New", tone: "good" },
  updated: { label: "Changed", tone: "accent" },
  unchanged: { label: "Unchanged", tone: "neutral" },
  refused: { label: "Refused", tone: "bad" },
};
const POSSIBLE = { label: "New, possible duplicate", tone: "warn" } as const;

interface Props {
  choices: Choices;
  onChoices?: (choices: Choices) => void;
}

/** What touches the ledger's own text comes first. */
const rank = ({ action, kept }: ReadRecord) =>
  action === "updated" ? 0 : kept.length ? 1 : action === "unchanged" ? 3 : 2;

export function ImportedRecords({ records, ...props }: Props & { records: ReadRecord[] }) {
  const { choices, onChoices } = props;
  const [wanted, setOffset] = useState(0);
  // In the order of the first preview, so that no row moves away when it is ticked.
  const [order] = useState(
    () => new Map([...records].sort((a, b) => rank(a) - rank(b)).map(({ id }, at) => [id, at])),
  );
  const position = ({ id }: ReadRecord) => order.get(id) ?? order.size;
  const byId = new Map([...choices.leftOut, ...records].map((record) => [record.id, record]));
  const listed = [...byId.values()].sort((a, b) => position(a) - position(b));
  const offset = wanted < listed.length ? wanted : 0;
  const proposed = records.flatMap(({ id, proposed_service }) =>
    proposed_service ? [[id, proposed_service] as const] : [],
  );
  const services = { ...choices.services, ...Object.fromEntries(proposed) };
  return (
    <>
      {onChoices && proposed.length > 1 && (
        <Button small onClick={() => onChoices({ ...choices, services })}>
          Accept {count(proposed.length, "proposed service")}
        </Button>
      )}
      <ul aria-label="Records" className="divide-y text-sm">
        {listed.slice(offset, offset + PAGE).map((record) => (
          <Row key={record.id} record={record} {...props} />
        ))}
      </ul>
      <Pager offset={offset} size={PAGE} total={listed.length} onChange={setOffset} />
    </>
  );
}

function Row({ record, choices, onChoices }: Props & { record: ReadRecord }) {
  const { id, title, service, cause, fix } = record;
  const others = choices.leftOut.filter((other) => other.id !== id);
  const leftOut = others.length < choices.leftOut.length;
  const proposal = choices.services[id] || record.proposed_service;
  const { label, tone } = record.possible_duplicate_of ? POSSIBLE : ACTIONS[record.action];
  const name = record.stored_as ?? id;
  const facts = [
    !record.place?.startsWith(`${name} `) && name,
    record.place,
    service,
    day(record.occurred_at),
  ];
  const changes = [
    ...record.changes.map(({ field, before, after }) => (
      <>
        Sets the {fieldName(field)} to <q>{after}</q>
        {before && (
          <>
            , from <q>{before}</q>
          </>
        )}
      </>
    )),
    ...record.kept.map(({ field, after, reason }) => (
      <>
        Does not set the {fieldName(field)} to <q>{after}</q>. {reason}
      </>
    )),
  ];
  const heading = (
    <span className="font-medium">
      {title} {leftOut ? <Badge>Left out</Badge> : <Badge tone={tone}>{label}</Badge>}
    </span>
  );
  return (
    <li className="py-2">
      {onChoices ? (
        <Checkbox
          checked={!leftOut}
          onChange={(on) => onChoices({ ...choices, leftOut: on ? others : [...others, record] })}
        >
          {heading}
        </Checkbox>
      ) : (
        heading
      )}
      <div className={`space-y-1 ${onChoices ? "pl-7.5" : ""}`}>
        <p className="text-xs text-muted">
          <Facts items={[...facts, record.status, !cause && "no cause", !fix && "no fix"]} />
        </p>
        {!leftOut && record.action === "created" && (
          <Bullets items={[cause && `Cause: ${cause}`, fix && `Fix: ${fix}`].filter(Boolean)} />
        )}
        {!leftOut && changes.length > 0 && <Bullets items={changes} />}
        {!leftOut && onChoices && proposal && (
          <Checkbox
            checked={Boolean(choices.services[id])}
            onChange={(on) =>
              onChoices({ ...choices, services: { ...choices.services, [id]: on ? proposal : "" } })
            }
          >
            The service is {proposal}
          </Checkbox>
        )}
      </div>
    </li>
  );
}
