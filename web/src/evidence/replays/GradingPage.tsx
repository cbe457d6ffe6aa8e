import { CircleCheck } from "lucide-react";
import { useState, type MouseEvent } from "react";
import { Link, useParams } from "react-router";
import { useGrade, useGrades, useGrading, useUndoGrade } from "../../api/replays";
import type { Schemas } from "../../api/types";
import { replayPath } from "../../app/paths";
import { useShortcuts } from "../../lib/keys";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Clamp } from "../../ui/Clamp";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Actions, Page, Part } from "../../ui/Page";
import { Pager } from "../../ui/Pager";
import { Progress } from "../../ui/Progress";
import { Empty, Loaded } from "../../ui/States";
import { Fold, Prose } from "../../ui/Text";
import { CORRECTNESS } from "../terms";

type Item = Schemas["BlindItem"];

const KEYS = { "1": "correct", "2": "partial", "3": "wrong" } as const;
const LABELS = { correct: "Correct", partial: "Partly right", wrong: "Wrong" };
const PAGE = 10;

export function GradingPage() {
  const id = useParams().id ?? "";
  const [given, setGiven] = useState<Item[]>([]);
  const [again, setAgain] = useState<Item>();
  const grading = useGrading(id);
  const item = again ?? grading.data?.item;
  const save = useGrade(id);
  const undo = useUndoGrade(id);
  const busy = save.isPending || undo.isPending;
  const last = given.at(-1);

  const judge = (judgement: keyof typeof LABELS) => (event?: MouseEvent) => {
    // By a double click's second half, the next answer may be showing already.
    if (!item || busy || (event?.detail ?? 0) > 1) return;
    const onSuccess = () => {
      setGiven([...given, item]);
      setAgain(undefined);
    };
    save.mutate({ item: item.item, judgement }, { onSuccess, onError: () => setAgain(undefined) });
  };
  function takeBack(graded?: Item) {
    if (!graded || busy) return;
    const onSuccess = () => {
      setGiven(given.filter((one) => one.item !== graded.item));
      setAgain(graded);
      scrollTo(0, 0);
    };
    undo.mutate(graded.item, { onSuccess });
  }
  useShortcuts({
    ...Object.fromEntries(Object.entries(KEYS).map(([key, grade]) => [key, judge(grade)])),
    ArrowLeft: () => takeBack(last),
  });
  const back = (
    <Link to={replayPath(id)} className="link">
      Read the report
    </Link>
  );
  return (
    <Page
      narrow
      title={grading.data?.not_blind ? "Grade the answers" : "Grade blind"}
      lead="Does the answer name the true cause? A list of possible causes counts as wrong."
    >
      <Loaded query={grading}>
        {({ graded, total, not_blind }) => (
          <>
            {not_blind && <Notice tone="warn">{not_blind}</Notice>}
            <Progress label="Answers graded" done={graded} total={total} />
          </>
        )}
      </Loaded>
      {item ? (
        <div key={item.item} className="card space-y-4 p-4 sm:p-5">
          <Part title="The incident">
            <Prose>{item.incident}</Prose>
          </Part>
          <Part title="The true cause">
            <Clamp lines="line-clamp-10" className="text-sm leading-relaxed">
              {item.true_cause}
            </Clamp>
          </Part>
          <div className="rounded-lg bg-accent-soft p-3">
            <Part title="The answer">
              <Prose>{item.answer}</Prose>
            </Part>
          </div>
        </div>
      ) : (
        grading.data && (
          <Empty icon={CircleCheck} title="Every answer is graded">
            {back}
          </Empty>
        )
      )}
      <p aria-live="polite" className="sr-only">
        {item?.answer}
      </p>
      <ErrorNotice error={save.error ?? undo.error} title="Not saved." />
      <Actions>
        {item &&
          Object.entries(KEYS).map(([key, grade]) => (
            <Button key={key} aria-keyshortcuts={key} onClick={judge(grade)}>
              {LABELS[grade]} <kbd aria-hidden>{key}</kbd>
            </Button>
          ))}
        {last && (
          <Button look="quiet" onClick={() => takeBack(last)}>
            Undo the last grade <kbd aria-hidden>←</kbd>
          </Button>
        )}
      </Actions>
      {!!grading.data?.graded && (
        <Fold summary="Review the grades">
          <Grades run={id} onUndo={takeBack} />
        </Fold>
      )}
    </Page>
  );
}

function Grades({ run, onUndo }: { run: string; onUndo: (item: Item) => void }) {
  const [offset, setOffset] = useState(0);
  return (
    <Loaded query={useGrades(run, offset, PAGE)}>
      {({ items, total }) => (
        <>
          <ul aria-label="Grades" className="card divide-y text-sm">
            {items.map((one) => (
              <li key={one.item} className="space-y-1.5 p-3">
                <p className="line-clamp-2 text-muted">{one.true_cause}</p>
                <p>{one.answer}</p>
                <Actions>
                  <Badge tone={CORRECTNESS[one.judgement].tone}>
                    {CORRECTNESS[one.judgement].label}
                    {one.by && ` by ${one.by}`}
                  </Badge>
                  <Button small onClick={() => onUndo(one)}>
                    Undo
                  </Button>
                </Actions>
              </li>
            ))}
          </ul>
          <Pager offset={offset} size={PAGE} total={total} onChange={setOffset} />
        </>
      )}
    </Loaded>
  );
}
