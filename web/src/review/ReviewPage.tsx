import { CircleCheck, Undo2 } from "lucide-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { useReviewQueue, useReviewTask, useSaveReview, useUndoReview } from "../api/findings";
import { incidentPath } from "../app/paths";
import { HistoryPage } from "../history/HistoryPage";
import { count } from "../lib/format";
import { useShortcuts } from "../lib/keys";
import { useAddressQuery } from "../lib/query";
import { AuthorField, useAuthor } from "../records/author";
import { Button } from "../ui/Button";
import { ErrorNotice } from "../ui/Notice";
import { Progress } from "../ui/Progress";
import { Empty, Loaded } from "../ui/States";
import { ReviewForm } from "./ReviewForm";

export function ReviewPage() {
  const id = useAddressQuery().get("id");
  return (
    <HistoryPage>
      {id ? <One id={id} /> : <Queue />}
      <AuthorField />
    </HistoryPage>
  );
}

function One({ id }: { id: string }) {
  const navigate = useNavigate();
  const save = useSaveReview(useAuthor());
  const onSuccess = () => void navigate(incidentPath(id));
  return (
    <Loaded query={useReviewTask(id)}>
      {(task) => (
        <>
          <ErrorNotice error={save.error} title="Not saved." />
          <ReviewForm
            key={task.id}
            task={task}
            busy={save.isPending}
            onSave={(body) => save.mutate({ task, body }, { onSuccess })}
          />
        </>
      )}
    </Loaded>
  );
}

function Queue() {
  const { offset, set } = useAddressQuery();
  const author = useAuthor();
  const queue = useReviewQueue(offset);
  const save = useSaveReview(author);
  const undo = useUndoReview(author);
  const [saved, setSaved] = useState<{ id: string; offset: number }[]>([]);
  const busy = save.isPending || undo.isPending;
  const last = saved.at(-1);
  function undoLast() {
    if (!last || busy) return;
    save.reset();
    setSaved(saved.slice(0, -1));
    undo.mutate(last.id, { onSuccess: () => set({ offset: last.offset }) });
  }
  useShortcuts({ u: undoLast, ArrowLeft: () => set({ offset: Math.max(0, offset - 1) }) });
  return (
    <Loaded query={queue}>
      {({ items: [task], total, reviewed, unread }) => (
        <>
          <div className="flex items-end gap-3">
            <div className="min-w-0 flex-1">
              <Progress
                label="Write-ups reviewed"
                done={reviewed}
                total={reviewed + total + unread}
              />
            </div>
            <Button small icon={Undo2} aria-keyshortcuts="u" disabled={!last} onClick={undoLast}>
              Undo <kbd aria-hidden>U</kbd>
            </Button>
          </div>
          <ErrorNotice error={save.error} title="Not saved." />
          <ErrorNotice error={undo.error} title="Not undone." />
          {task ? (
            <ReviewForm
              key={task.id}
              task={task}
              busy={busy}
              onSave={(body) => {
                undo.reset();
                const onSuccess = () => setSaved([...saved, { id: task.id, offset }]);
                save.mutate({ task, body }, { onSuccess });
              }}
              onSkip={() => set({ offset: offset + 1 })}
            />
          ) : (
            <Empty icon={CircleCheck} title={total ? "That was the last one" : "Nothing to review"}>
              {total > 0 ? (
                <button type="button" className="link" onClick={() => set({})}>
                  Go back to the {count(total, "write-up")} that you skipped
                </button>
              ) : (
                "Imported postmortems come here, so that you can confirm the cause and the fix that were read from each."
              )}
            </Empty>
          )}
        </>
      )}
    </Loaded>
  );
}
