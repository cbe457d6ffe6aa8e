import { Undo2 } from "lucide-react";
import { useUndoDecision } from "../api/decisions";
import { useDecideDuplicate, useDuplicates } from "../api/imports";
import type { Schemas } from "../api/types";
import { day, number } from "../lib/format";
import { IncidentLink } from "../records/IncidentLink";
import { Button } from "../ui/Button";
import { ErrorNotice, Notice } from "../ui/Notice";
import { Actions, Section } from "../ui/Page";
import { Bullets, Facts } from "../ui/Text";

/** The pairs of records that an import could not tell apart, for a person to decide. */
export function Duplicates() {
  const { data, error } = useDuplicates();
  const decide = useDecideDuplicate();
  const undo = useUndoDecision();
  const made = decide.data?.decision;
  if (!data?.total && !made) return <ErrorNotice error={error} />;
  return (
    <Section title="Possible duplicates" aside={number(data?.total ?? 0)}>
      <p className="text-sm text-muted">
        Both records of a pair are in memory. Merging adds the newer one's text to the earlier one,
        and retires the newer.
      </p>
      <ErrorNotice error={decide.error ?? undo.error} title="Not saved." />
      {made && (
        <Notice tone="good" role="status">
          <Actions>
            {decide.variables?.same ? "Merged." : "Both are kept."}
            <Button
              small
              icon={Undo2}
              busy={undo.isPending}
              onClick={() => undo.mutate(made, { onSuccess: () => decide.reset() })}
            >
              Undo
            </Button>
          </Actions>
        </Notice>
      )}
      <ul className="divide-y text-sm">
        {data?.items.map(({ record, earlier }) => (
          <li key={record.id} className="space-y-3 py-3">
            <div className="grid gap-3 sm:grid-cols-2">
              <Side name="Earlier" record={earlier} />
              <Side name="Newer" record={record} />
            </div>
            <Actions>
              {[true, false].map((same) => (
                <Button
                  small
                  key={String(same)}
                  busy={decide.isPending && decide.variables.id === record.id}
                  onClick={() => decide.mutate({ id: record.id, same })}
                >
                  {same ? "Merge them" : "Keep both"}
                </Button>
              ))}
            </Actions>
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Side({ name, record }: { name: string; record: Schemas["RecordSummary"] }) {
  const { id, title, place, service, occurred_at, cause, fix } = record;
  return (
    <div className="min-w-0 space-y-1">
      <p className="font-medium">
        <IncidentLink id={id}>{title}</IncidentLink>
      </p>
      <p className="text-xs text-muted">
        <Facts items={[name, place, service, day(occurred_at)]} />
      </p>
      <Bullets items={[cause && `Cause: ${cause}`, fix && `Fix: ${fix}`].filter(Boolean)} />
    </div>
  );
}
