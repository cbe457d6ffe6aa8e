import { Undo2 } from "lucide-react";
import { ForRole } from "../access/ForRole";
import { useUndoDecision } from "../api/decisions";
import type { Schemas } from "../api/types";
import { dayAndTime } from "../lib/format";
import { Button } from "../ui/Button";
import { ErrorNotice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Facts } from "../ui/Text";

/** What people decided about a record, the latest first. Any of it can be undone. */
export function Decisions({ decisions }: { decisions: Schemas["Decision"][] }) {
  const undo = useUndoDecision();
  if (!decisions.length) return null;
  return (
    <Section title="Decisions">
      <ErrorNotice error={undo.error} title="Not undone." />
      <ol className="space-y-3">
        {decisions.toReversed().map(({ id, summary, at, author, undone_at, undone_by }) => (
          <li key={id} className="flex items-start justify-between gap-3 border-l-2 pl-3 text-sm">
            <div className="min-w-0">
              <p className={undone_at ? "text-muted line-through" : undefined}>{summary}</p>
              <p className="text-xs text-muted">
                <Facts
                  items={[
                    dayAndTime(at),
                    author,
                    undone_at &&
                      `undone ${dayAndTime(undone_at)}${undone_by ? ` by ${undone_by}` : ""}`,
                  ]}
                />
              </p>
            </div>
            {!undone_at && (
              <ForRole least="responder">
                <Button
                  small
                  className="shrink-0"
                  icon={Undo2}
                  aria-label={`Undo: ${summary}`}
                  busy={undo.isPending}
                  onClick={() => undo.mutate(id)}
                >
                  Undo
                </Button>
              </ForRole>
            )}
          </li>
        ))}
      </ol>
    </Section>
  );
}
