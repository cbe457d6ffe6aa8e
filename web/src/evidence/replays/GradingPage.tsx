import { CircleCheck } from "lucide-react";
import { useState } from "react";
import { Link, useParams } from "react-router";
import { useGrade, useGrading } from "../../api/replays";
import type { Schemas } from "../../api/types";
import { replayPath } from "../../app/paths";
import { useShortcuts } from "../../lib/keys";
import { useAuthor } from "../../records/author";
import { Button } from "../../ui/Button";
import { ErrorNotice } from "../../ui/Notice";
import { Actions, Page, Part } from "../../ui/Page";
import { Progress } from "../../ui/Progress";
import { Empty, Loaded } from "../../ui/States";
import { Prose } from "../../ui/Text";

type Item = Schemas["BlindItem"];

const KEYS = { "1": "correct", "2": "partial", "3": "wrong" } as const;
const LABELS = { correct: "Correct", partial: "Partly right", wrong: "Wrong" };

export function GradingPage() {
  const id = useParams().id ?? "";
  const by = useAuthor();
  const [last, setLast] = useState<Item>();
  const [again, setAgain] = useState<Item>();
  const grading = useGrading(id);
  const item = again ?? grading.data?.item;
  const save = useGrade(id);
  const judge = (judgement: keyof typeof LABELS) => () => {
    if (!item || save.isPending) return;
    const onSuccess = () => {
      setLast(item);
      setAgain(undefined);
    };
    save.mutate({ item: item.item, judgement, by }, { onSuccess });
  };
  useShortcuts({
    ...Object.fromEntries(Object.entries(KEYS).map(([key, mark]) => [key, judge(mark)])),
    ArrowLeft: () => setAgain(last),
  });
  return (
    <Page
      narrow
      title="Grade blind"
      lead="Does the answer name the true cause? Listing many earns nothing."
    >
      <Loaded query={grading}>
        {({ graded, total }) => <Progress label="Answers graded" done={graded} total={total} />}
      </Loaded>
      {item ? (
        <div className="card space-y-4 p-4 sm:p-5">
          <Part title="The incident">
            <Prose>{item.incident}</Prose>
          </Part>
          <Part title="The true cause">
            <Prose>{item.true_cause}</Prose>
          </Part>
          <div aria-live="polite" className="rounded-lg bg-accent-soft p-3">
            <Part title="The answer">
              <Prose>{item.answer}</Prose>
            </Part>
          </div>
        </div>
      ) : (
        grading.data && (
          <Empty icon={CircleCheck} title="Every answer is graded">
            <Link to={replayPath(id)} className="link">
              Read the report
            </Link>
          </Empty>
        )
      )}
      <ErrorNotice error={save.error} title="Not saved." />
      <Actions>
        {item &&
          Object.entries(KEYS).map(([key, mark]) => (
            <Button key={key} aria-keyshortcuts={key} onClick={judge(mark)}>
              {LABELS[mark]} <kbd aria-hidden>{key}</kbd>
            </Button>
          ))}
        {last && !again && (
          <Button look="quiet" onClick={() => setAgain(last)}>
            Grade the last again <kbd aria-hidden>←</kbd>
          </Button>
        )}
      </Actions>
    </Page>
  );
}
