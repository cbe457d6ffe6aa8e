"""Grades the saved answers of a run folder. It is safe to interrupt and to repeat."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product
from typing import Literal, NamedTuple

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
_MISSES: dict[Correctness, tuple[Judgement, str]] = {
    "failed": ("failed", "The answer failed."),
    "abstained": ("wrong", "It gave no answer."),
}


@dataclass(frozen=True, slots=True)
class Graded:
    """One planned diagnosis of a replay, with its result and its grade if they exist yet."""

    case: CaseRow
    result: ResultRow | None
    judgement: JudgementRow | None
    correctness: Correctness

    @property
    def correct(self) -> bool:
        return self.correctness == "correct"

    @property
    def score(self) -> float | None:
        """1 if correct, 0 if not, or None if the answer failed, is missing or is ungraded."""
        unknown = self.correctness in ("failed", "unfinished", "ungraded")
        return None if unknown else float(self.correct)


def graded_answers(run: LoadedRun, grader: Grader) -> dict[ArmName, list[Graded]]:
    """Return a replay's answers and grades by experimental condition, all in the same order."""
    judgements = run.judgements.get(grader.name, {})

    def graded(case: CaseRow, key: AnswerKey) -> Graded:
        result, judgement = run.results.get(key), judgements.get(key)
        return Graded(case, result, judgement, _correctness(result, judgement, grader))

    asked = [*product(filter(grader.gradable, run.counted()), range(run.manifest.repeats))]
    return {
        arm: [graded(case, AnswerKey(case.case, arm, repeat)) for case, repeat in asked]
        for arm in run.manifest.arms
    }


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
    return judgement.judgement if judgement and judgement.judgement != "failed" else "ungraded"


def by_any_cause(answer: Graded) -> Graded:
    """Regrade a diagnosis as correct if one of the alternative causes that it lists is right."""
    if not (answer.result and answer.judgement and answer.correctness in ("partial", "wrong")):
        return answer
    if "correct" in (others := answer.judgement.others):
        return replace(answer, correctness="correct")
    all_judged = len(others) == len(answer.result.other_causes)
    return answer if all_judged else replace(answer, correctness="ungraded")


def pairs(treated: list[Graded], baseline: list[Graded]) -> list[Pair]:
    """Pair each incident's score under a tested strategy with its score under the baseline."""
    return [Pair(a.case.event, a.score, b.score) for a, b in zip(treated, baseline, strict=True)]


def score(answers: Iterable[Graded]) -> Score:
    """Count the correct answers, and compute the accuracy with its confidence interval.

    Answers about the same real-world event are averaged first.
    """
    scores = [(answer.case.event, answer.correct) for answer in answers]
    rate, interval = rate_by_event(scores) or (None, None)
    correct = sum(hit for _, hit in scores)
    return Score(correct=correct, total=len(scores), rate=rate, interval=interval)


class Grading(NamedTuple):
    """How many answers a pass of grading failed on, or left ungraded."""

    failed: int  # answers on which the judge's call failed; any earlier grade of theirs stands
    ungraded: int  # answers still waiting for a person, or whose judge's call failed


class GradingTask(NamedTuple):
    """One text to grade blind, and all the identical answers that will share its grade."""

    item: BlindItem
    answers: dict[AnswerKey, Graded]

    @property
    def standing(self) -> JudgementRow | None:
        """The current grade of these identical answers, or None while any is ungraded."""
        waiting = any(answer.correctness == "ungraded" for answer in self.answers.values())
        return None if waiting else next(iter(self.answers.values())).judgement


async def grade(
    folder: RunFolder,
    name: GraderName,
    judge: Gateway | None = None,
    *,
    again: bool = False,
    batch: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Grading:
    """Grade a replay's ungraded answers with the named grader, or all of them if `again`.

    Raises `Paused` if the judge model is down or at its quota or cap; grades so far are saved. With
    `batch`, the judge's replies come from a file, and answers without one stay ungraded.
    """
    run, grader = folder.load(), GRADERS[name]
    require_gradable(run, grader)
    grade_by_rule(folder, run, grader, again=again)
    added: list[JudgementRow] = []

    def save(rows: list[JudgementRow]) -> None:
        added.extend(_save(folder, run, rows))

    if grader.needs_judge:
        if judge is None:
            raise InputError("The judge grader needs a model: set ONCALL_JUDGE_MODEL.")
        pausing = SpendingMeter(Cap(), completion_tokens=0).around(judge)
        watch = OutageWatch(f"The judge {judge.name} does not answer", pauses_at_once=not batch)
        tasks = blind_tasks(run, grader)
        for done, task in enumerate(tasks, start=1):
            with suppress(AwaitingReply):
                rows = await _judge(task, pausing, grader, again)
                failure = rows[0].error.message if rows and rows[0].error else None
                watch.report(task.item.item, failure, partial(save, rows))
            progress(done, len(tasks))
        watch.finish()
    ungraded = sum(answer.correctness == "ungraded" for _, answer in _saved(run, grader))
    return Grading(failed=sum(row.error is not None for row in added), ungraded=ungraded)


async def _judge(
    task: GradingTask, judge: Gateway, grader: Grader, again: bool
) -> list[JudgementRow]:
    """Grade a group of identical answers with at most one call to the judge model."""
    known = {
        key: row
        for key, answer in task.answers.items()
        if not again
        and (row := answer.judgement)
        and row.by == judge.name
        and answer.score is not None
    }
    waiting = [key for key in task.answers if key not in known]
    new = [] if known else [await ask_judge(judge, task.item, waiting.pop(0), grader.name)]
    # A call's prompt and tokens are saved once, on the line of the answer that made it.
    shared = [*new, *known.values()][0].model_copy(
        update={"prompt": None, "raw_reply": None, "usage": Usage()}
    )
    return new + [shared.model_copy(update=key._asdict()) for key in waiting]


def require_gradable(run: LoadedRun, grader: Grader) -> None:
    """Raise an `InputError` unless this grader can grade some case of the run."""
    if grader.needs_labels and not run.manifest.labels:
        raise InputError("This run offered its arms no labels, so it cannot be graded by label.")
    if not any(grader.gradable(case) for case in run.counted()):
        raise InputError(
            f"The {grader.name} grader cannot be used: every case has {grader.ungradable}."
        )


def grade_by_rule(
    folder: RunFolder, run: LoadedRun, grader: Grader, *, again: bool = False
) -> list[JudgementRow]:
    """Save and return the grades that need no model or person.

    These come from the grader's rule, or are for answers that failed or gave no diagnosis.
    """
    rows = []
    for result, answer in _saved(run, grader):
        if answer.correctness in _MISSES:
            judgement, reason = _MISSES[answer.correctness]
        elif grader.rule:
            judgement, reason = grader.rule(answer.case, result)
        else:
            continue
        if again or not answer.judgement or answer.judgement.judgement != judgement:
            key = result.key._asdict()
            rows.append(JudgementRow(**key, grader=grader.name, judgement=judgement, reason=reason))
    return _save(folder, run, rows)


def blind_tasks(run: LoadedRun, grader: Grader) -> list[GradingTask]:
    """List the answers to grade blind, in an order that does not reveal which used memory."""
    tasks: dict[str, GradingTask] = {}
    for result, answer in _saved(run, grader):
        if result.status == "ok":
            item = blind_item(
                run.manifest.run_id, answer.case, result, all_causes=grader.needs_judge
            )
            tasks.setdefault(item.item, GradingTask(item, {})).answers[result.key] = answer
    return [tasks[item] for item in sorted(tasks)]


def _saved(run: LoadedRun, grader: Grader) -> Iterator[tuple[ResultRow, Graded]]:
    answers = chain(*graded_answers(run, grader).values())
    return ((answer.result, answer) for answer in answers if answer.result)


def _save(folder: RunFolder, run: LoadedRun, rows: list[JudgementRow]) -> list[JudgementRow]:
    if rows:
        folder.add_judgements(*rows)
    for row in rows:
        run.take(row)
    return rows
