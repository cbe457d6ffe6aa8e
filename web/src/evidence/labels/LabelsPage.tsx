import { Tags, Undo2 } from "lucide-react";
import { useState } from "react";
import { useLabelQueue, useSaveLabel } from "../../api/labels";
import { useUndoDecision } from "../../api/decisions";
import type { Schemas } from "../../api/types";
import { count, number } from "../../lib/format";
import { useShortcuts } from "../../lib/keys";
import { useAddressQuery } from "../../lib/query";
import { Button } from "../../ui/Button";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { Empty, Loaded } from "../../ui/States";
import { EvidencePage } from "../EvidencePage";
import { LabelForm } from "./LabelForm";

/** The categories in an order that only grows, so that a number key keeps its meaning. */
function useNumbered(categories: string[]) {
  const [order, setOrder] = useState<string[]>([]);
  const added = categories.filter((category) => !order.includes(category));
  if (added.length) setOrder([...order, ...added]);
  return [...order, ...added];
}

export function LabelsPage() {
  const { offset, set } = useAddressQuery();
  const queue = useLabelQueue(offset);
  const save = useSaveLabel(offset, () => set({ offset: offset + 1 }));
  const undo = useUndoDecision();
  const numbered = useNumbered(Object.keys(queue.data?.categories ?? {}));
  const [given, setGiven] = useState<{ decision: string; offset: number }[]>([]);
  const last = given.at(-1);

  async function onSave(answers: Schemas["IncidentLabel"]) {
    const { decision } = await save.mutateAsync(answers);
    if (decision) setGiven((earlier) => [...earlier, { decision, offset }]);
  }
  function onUndo() {
    if (!last || undo.isPending) return;
    const onSuccess = () => {
      setGiven(given.slice(0, -1));
      save.reset();
      set({ offset: last.offset });
    };
    undo.mutate(last.decision, { onSuccess });
  }
  useShortcuts({ u: onUndo });

  return (
    <EvidencePage>
      <Loaded query={queue}>
        {({ items: [task], total, resolved, ready, left_out, warnings }) => (
          <>
            <Progress label="Incidents labelled" done={resolved - total} total={resolved} />
            <p className="text-sm text-muted">
              A replay can count {number(ready)} of {count(resolved, "incident")}.
              {Object.entries(left_out).map(([why, left]) => ` ${number(left)} left out (${why}).`)}
            </p>
            {last && (
              <Button small look="quiet" icon={Undo2} busy={undo.isPending} onClick={onUndo}>
                Undo the last label <kbd aria-hidden>U</kbd>
              </Button>
            )}
            {save.data?.warnings.map((warning) => (
              <Notice key={warning} tone="warn" role="status" title={`${save.data.incident.id}:`}>
                {warning}
              </Notice>
            ))}
            <ErrorNotice error={save.error ?? undo.error} title="Not saved." />
            {task ? (
              <LabelForm
                key={task.incident.id}
                task={task}
                categories={numbered}
                busy={save.isPending}
                onSave={onSave}
                onSkip={() => set({ offset: offset + 1 })}
                onBack={offset ? () => set({ offset: offset - 1 }) : undefined}
              />
            ) : (
              <Empty icon={Tags} title={total ? "That was the last one" : "Nothing needs a label"}>
                {total > 0 ? (
                  <button type="button" className="link" onClick={() => set({})}>
                    Go back to the {count(total, "incident")} still to label
                  </button>
                ) : (
                  "Resolved incidents come here when they lack a category or confirmed symptoms, or look like a recurrence."
                )}
              </Empty>
            )}
            {warnings.map((warning) => (
              <Notice key={warning}>{warning}</Notice>
            ))}
          </>
        )}
      </Loaded>
    </EvidencePage>
  );
}
