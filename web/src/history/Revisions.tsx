import { useState } from "react";
import { useAround, useRevisions } from "../api/incidents";
import type { Incident, Schemas } from "../api/types";
import { Sources } from "../importing/Sources";
import { fieldName } from "../lib/fields";
import { capital, count, dayAndTime, words } from "../lib/format";
import { Button } from "../ui/Button";
import { LineDiff, WordDiff } from "../ui/Diff";
import { Part, Section } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Facts, Fold } from "../ui/Text";

type Revision = Schemas["Revision"];

const PAGE = 50;

export function Revisions({ detail }: { detail: Schemas["IncidentDetail"] }) {
  return (
    <Section title="Revisions">
      <RevisionList id={detail.incident.id} revisions={detail.revisions} />
      <Sources id={detail.incident.id} />
    </Section>
  );
}

/** The latest first, and those before them when asked for. */
function RevisionList({ id, revisions }: { id: string; revisions: Revision[] }) {
  const [asked, setAsked] = useState(false);
  const earlier = (revisions[0]?.number ?? 1) - 1;
  return (
    <>
      <ol className="space-y-3">
        {revisions.toReversed().map((revision) => (
          <Entry key={revision.number} id={id} revision={revision} />
        ))}
      </ol>
      {earlier > 0 &&
        (asked ? (
          <Earlier id={id} last={earlier} />
        ) : (
          <Button small onClick={() => setAsked(true)}>
            Show earlier ({count(earlier, "revision")})
          </Button>
        ))}
    </>
  );
}

function Earlier({ id, last }: { id: string; last: number }) {
  const page = useRevisions(id, Math.max(0, last - PAGE), Math.min(PAGE, last));
  return <Loaded query={page}>{({ items }) => <RevisionList id={id} revisions={items} />}</Loaded>;
}

function Entry({ id, revision }: { id: string; revision: Revision }) {
  const { number, kind, at, author, changes } = revision;
  return (
    <li className="border-l-2 pl-3 text-sm">
      <p className="font-medium">
        {kind === "unlinked" ? "Unlinked from a deleted incident" : capital(words(kind))}
      </p>
      <p className="text-xs text-muted">
        <Facts items={[`Revision ${number}`, dayAndTime(at), author]} />
      </p>
      {changes.length > 0 && (
        <Fold summary={`Changed ${changes.map(({ field }) => fieldName(field)).join(", ")}`}>
          {changes.map(({ field, before, after, unchanged, cut }) => (
            <Part key={field} title={`${fieldName(field)}${unchanged ? ", in part" : ""}`}>
              <WordDiff before={asText(before)} after={asText(after)} />
              {cut && number > 1 && (
                <Fold summary="The whole change">
                  <WholeChange id={id} number={number} field={field as keyof Incident} />
                </Fold>
              )}
            </Part>
          ))}
        </Fold>
      )}
    </li>
  );
}

function WholeChange({ id, number, field }: { id: string; number: number; field: keyof Incident }) {
  return (
    <Loaded query={useAround(id, number)}>
      {([before, after]) => (
        <LineDiff
          label={fieldName(field)}
          before={asText(before[field])}
          after={asText(after[field])}
        />
      )}
    </Loaded>
  );
}

/** Any field's value as lines of text, so that one kind of diff serves them all. */
function asText(value: unknown): string {
  if (value === null || value === undefined) return "";
  if (Array.isArray(value)) return value.map(asText).join("\n");
  if (typeof value === "string") return value;
  if (typeof value !== "object") return JSON.stringify(value);
  return Object.entries(value)
    .filter(([, part]) => part !== null)
    .map(([name, part]) => `${name}: ${asText(part)}`)
    .join("; ");
}
