"""Grade the saved answers of a run folder. Safe to interrupt and to repeat."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from oncall_memory.errors import InputError
from oncall_memory.evals.replay.arms import ArmName
from oncall_memory.evals.replay.folder import LoadedRun, RunFolder
from oncall_memory.evals.replay.graders import GRADERS, Grader, GraderName
from oncall_memory.evals.replay.grading.blind import BlindItem, blind_item
from oncall_memory.evals.replay.grading.judge import ask_judge
from oncall_memory.evals.replay.rows import AnswerKey, CaseRow, Judgement, JudgementRow, ResultRow
from oncall_memory.evals.runs.budget import Cap, SpendingMeter
from oncall_memory.evals.runs.progress import AwaitingReply, OutageWatch
from oncall_memory.evals.runs.shapes import Score
from oncall_memory.evals.runs.statistics import Pair, rate_by_event
from oncall_memory.llm.protocol import Gateway, Usage

# Only `correct` scores. The last three are misses whose true score nobody knows.
Correctness = Literal[
    "correct", "partial", "wrong", "abstained", "failed", "unfinished", "ungraded"
]


@dataclass(frozen=True, slots=True)
class Graded:
    case: CaseRow
    result: ResultRow | None
    judgement: JudgementRow | None
    correctness: Correctness

    @property
    def correct(self) -> bool:
        return self.correctness == "correct"

    @property
    def score(self) -> float | None:
        """None for a miss that might have been a hit."""
        return (
            None
            if self.correctness in ("failed", "unfinished", "ungraded")
            else float(self.correct)
        )


def graded_answers(run: LoadedRun, grader: Grader) -> dict[ArmName, list[Graded]]:
    """Every arm's list has the same cases and repeats in the same order."""
    cases = [case for case in run.counted() if grader.gradable(case)]
    return {arm: list(_of_arm(run, grader, arm, cases)) for arm in run.manifest.arms}


def _of_arm(run: LoadedRun, grader: Grader, arm: ArmName, cases: list[CaseRow]) -> Iterator[Graded]:
    judgements = run.judgements.get(grader.name, {})
    for case in cases:
        for repeat in range(run.manifest.repeats):
            key = AnswerKey(case.case, arm, repeat)
            result, judgement = run.results.get(key), judgements.get(key)
            yield Graded(case, result, judgement, _correctness(result, judgement, grader))


def _correctness(
    result: ResultRow | None, judgement: JudgementRow | None, grader: Grader
) -> Correctness:
    if result is None:
        return "unfinished"
    if result.status == "failed":
        return "failed"
    # A ranking exists even where no answer was given.
    if result.status == "abstained" and not (grader.ranking_only and result.precedents):
        return "abstained"
    if judgement is None or judgement.judgement == "failed":
        return "ungraded"
    return judgement.judgement


def by_any_cause(answer: Graded) -> Graded:
    """The answer, correct if any of the causes that it offers is."""
    if not (answer.result and answer.judgement and answer.correctness in ("partial", "wrong")):
        return answer
    if "correct" in (others := answer.judgement.others):
        return replace(answer, correctness="correct")
    all_judged = len(others) == len(answer.result.other_causes)
    return answer if all_judged else replace(answer, correctness="ungraded")


def pairs(treated: list[Graded], baseline: list[Graded]) -> list[Pair]:
    return [Pair(a.case.event, a.score, b.score) for a, b in zip(treated, baseline, strict=True)]


def score(answers: Iterable[Graded]) -> Score:
    scores = [(answer.case.event, answer.correct) for answer in answers]
    rate, interval = rate_by_event(scores) or (None, None)
    correct = sum(hit for _, hit in scores)
    return Score(correct=correct, total=len(scores), rate=rate, interval=interval)


@dataclass(frozen=True, kw_only=True)
class Grading:
    failed: int  # answers on which the judge's call failed; any earlier grade of theirs stands
    ungraded: int  # answers still waiting for a person, or whose judge's call failed


@dataclass
class Task:
    """One blind item, and the answers that its judgement stands for."""

    item: BlindItem
    answers: dict[AnswerKey, Graded] = field(default_factory=dict)


async def grade(
    folder: RunFolder,
    name: GraderName,
    judge: Gateway | None = None,
    *,
    again: bool = False,
    batch: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Grading:
    """
    Judge the answers that this grader has not judged yet, or all of them `again`.

    Raises `Paused` if the judge is down, or at its quota or cap. The grades until then are saved.
    With `batch` the judge answers from a file, and those that it has no reply for stay ungraded.
    """
    run, grader = folder.load(), GRADERS[name]
    require_gradable(run, grader)
    added = grade_by_rule(folder, run, grader, again=again)
    if grader.needs_judge:
        if judge is None:
            raise InputError("The judge grader needs a model: set ONCALL_JUDGE_MODEL.")
        pausing = SpendingMeter(Cap(), completion_tokens=0).around(judge)
        watch = OutageWatch(f"The judge {judge.name} does not answer", pauses_at_once=not batch)
        added += await _grade_by_judge(folder, run, grader, pausing, watch, again, progress)
    counts = Counter(
        a.correctness for answers in graded_answers(run, grader).values() for a in answers
    )
    return Grading(failed=sum(row.error is not None for row in added), ungraded=counts["ungraded"])


def require_gradable(run: LoadedRun, grader: Grader) -> None:
    if grader.needs_labels and not run.manifest.labels:
        raise InputError("This run offered its arms no labels, so it cannot be graded by label.")
    if not any(grader.gradable(case) for case in run.counted()):
        raise InputError(
            f"The {grader.name} grader cannot be used: every case has {grader.ungradable}."
        )


def grade_by_rule(
    folder: RunFolder, run: LoadedRun, grader: Grader, *, again: bool = False
) -> list[JudgementRow]:
    """Save what takes no judge: every grade by a rule, and misses under any grader."""
    rows = []
    for key, answer in _saved(run, grader):
        ruling = _rule(answer, grader)
        if ruling and (again or not answer.judgement or answer.judgement.judgement != ruling[0]):
            rows.append(
                JudgementRow(
                    **key._asdict(), grader=grader.name, judgement=ruling[0], reason=ruling[1]
                )
            )
    return _save(folder, run, rows)


def blind_tasks(run: LoadedRun, grader: Grader) -> list[Task]:
    """What a judge or a person has to grade, in an order that the arm has no part in."""
    tasks: dict[str, Task] = {}
    for key, answer in _saved(run, grader):
        if answer.result and answer.result.status == "ok":
            item = blind_item(
                run.manifest.run_id, answer.case, answer.result, all_causes=grader.needs_judge
            )
            tasks.setdefault(item.item, Task(item)).answers[key] = answer
    return [tasks[item] for item in sorted(tasks)]


def _saved(run: LoadedRun, grader: Grader) -> Iterator[tuple[AnswerKey, Graded]]:
    for answers in graded_answers(run, grader).values():
        yield from ((answer.result.key, answer) for answer in answers if answer.result)


def _rule(answer: Graded, grader: Grader) -> tuple[Judgement, str] | None:
    assert answer.result
    if answer.correctness == "failed":
        return "failed", "The answer failed."
    if answer.correctness == "abstained":
        return "wrong", "It gave no answer."
    return grader.rule(answer.case, answer.result) if grader.rule else None


async def _grade_by_judge(
    folder: RunFolder,
    run: LoadedRun,
    grader: Grader,
    judge: Gateway,
    watch: OutageWatch,
    again: bool,
    progress: Callable[[int, int], None] | None,
) -> list[JudgementRow]:
    tasks = blind_tasks(run, grader)
    added: list[JudgementRow] = []

    def save(rows: list[JudgementRow]) -> None:
        added.extend(_save(folder, run, rows))

    for done, task in enumerate(tasks, start=1):
        known = {
            key: answer.judgement
            for key, answer in task.answers.items()
            if not again
            and answer.correctness != "ungraded"
            and answer.judgement
            and answer.judgement.by == judge.name
        }
        waiting = [key for key in task.answers if key not in known]
        if known:
            rows = _copies(next(iter(known.values())), waiting)
            watch.report(task.item.item, None, partial(save, rows))
        else:
            with suppress(AwaitingReply):
                row = await ask_judge(judge, task.item, waiting[0], grader.name)
                rows = [row, *_copies(row, waiting[1:])]
                failure = row.error.message if row.error else None
                watch.report(task.item.item, failure, partial(save, rows))
        if progress:
            progress(done, len(tasks))
    watch.finish()
    return added


def _copies(row: JudgementRow, keys: list[AnswerKey]) -> list[JudgementRow]:
    """The call's prompt and tokens are saved once, on the line of the answer that made it."""
    shared = {"prompt": None, "raw_reply": None, "usage": Usage()}
    return [row.model_copy(update=key._asdict() | shared) for key in keys]


def _save(folder: RunFolder, run: LoadedRun, rows: list[JudgementRow]) -> list[JudgementRow]:
    """Append to the folder, and keep the loaded run in step with it."""
    if rows:
        folder.add_judgements(*rows)
    for row in rows:
        run.take(row)
    return rows
