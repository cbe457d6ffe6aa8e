import { Tags } from "lucide-react";
import { useLabelQueue, useSaveLabel } from "../../api/labels";
import { count } from "../../lib/format";
import { useAddressQuery } from "../../lib/query";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Progress } from "../../ui/Progress";
import { Empty, Loaded } from "../../ui/States";
import { EvidencePage } from "../EvidencePage";
import { LabelForm } from "./LabelForm";

export function LabelsPage() {
  const { offset, set } = useAddressQuery();
  const queue = useLabelQueue(offset);
  const save = useSaveLabel(offset, () => set({ offset: offset + 1 }));
  return (
    <EvidencePage>
      <Loaded query={queue}>
        {({ items: [task], total, resolved, categories, warnings }) => (
          <>
            <Progress
              label="Incidents ready for a replay"
              done={resolved - total}
              total={resolved}
            />
            {save.data?.warnings.map((warning) => (
              <Notice key={warning} tone="warn" role="status" title={`${save.data.incident.id}:`}>
                {warning}
              </Notice>
            ))}
            <ErrorNotice error={save.error} title="Not saved." />
            {task ? (
              <LabelForm
                key={task.incident.id}
                task={task}
                categories={Object.keys(categories)}
                busy={save.isPending}
                onSave={save.mutateAsync}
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
