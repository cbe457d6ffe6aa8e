import type { Schemas } from "../api/types";
import { capital, dayAndTime, words } from "../lib/format";
import { WordDiff } from "../ui/Diff";
import { Part, Section } from "../ui/Page";
import { Facts, Fold } from "../ui/Text";

export function Revisions({ revisions }: { revisions: Schemas["Revision"][] }) {
  return (
    <Section title="Revisions">
      <ol className="space-y-3">
        {revisions.toReversed().map(({ number, kind, at, author, changes }) => (
          <li key={number} className="border-l-2 pl-3 text-sm">
            <p className="font-medium">{capital(words(kind))}</p>
            <p className="text-xs text-muted">
              <Facts items={[`Revision ${number}`, dayAndTime(at), author]} />
            </p>
            {changes.length > 0 && (
              <Fold summary={`Changed ${changes.map(({ field }) => words(field)).join(", ")}`}>
                {changes.map(({ field, before, after }) => (
                  <Part key={field} title={words(field)}>
                    <WordDiff before={asText(before)} after={asText(after)} />
                  </Part>
                ))}
              </Fold>
            )}
          </li>
        ))}
      </ol>
    </Section>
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
