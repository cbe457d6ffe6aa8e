"""What became of each planned answer, under one grader."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from oncall_memory.evaluation.rendering import Score
from oncall_memory.evaluation.replay.arms import ArmName
from oncall_memory.evaluation.replay.folder import Run
from oncall_memory.evaluation.replay.graders.registry import Grader
from oncall_memory.evaluation.replay.rows import CaseRow, JudgementRow, Key, ResultRow
from oncall_memory.evaluation.stats import Pair, rate_by_event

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


def graded_answers(run: Run, grader: Grader) -> dict[ArmName, list[Graded]]:
    """Every arm's list has the same cases and repeats in the same order."""
    cases = [case for case in run.counted() if grader.gradable(case)]
    return {arm: list(_of_arm(run, grader, arm, cases)) for arm in run.manifest.arms}


def _of_arm(run: Run, grader: Grader, arm: ArmName, cases: list[CaseRow]) -> Iterator[Graded]:
    judgements = run.judgements.get(grader.name, {})
    for case in cases:
        for repeat in range(run.manifest.repeats):
            key = Key(case.case, arm, repeat)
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


def pairs(treated: list[Graded], baseline: list[Graded]) -> list[Pair]:
    return [Pair(a.case.event, a.score, b.score) for a, b in zip(treated, baseline, strict=True)]


def score(answers: Iterable[Graded]) -> Score:
    scores = [(answer.case.event, answer.correct) for answer in answers]
    rate, interval = rate_by_event(scores) or (None, None)
    correct = sum(hit for _, hit in scores)
    return Score(correct=correct, total=len(scores), rate=rate, interval=interval)
