"""What became of each planned answer, under one grader."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from oncall_memory.evaluation.rendering import Score
from oncall_memory.evaluation.replay.folder import Run
from oncall_memory.evaluation.replay.report import Correctness
from oncall_memory.evaluation.replay.rows import (
    ArmName,
    CaseRow,
    GraderName,
    JudgementRow,
    Key,
    ResultRow,
)
from oncall_memory.evaluation.stats import Pair, rate_by_event

UNGRADABLE: dict[GraderName, str] = {
    "label": "no category to grade against",
    "precedent": "no duplicate_of link to a record in memory",
    "judge": "no root cause or category to grade against",
    "human": "no root cause or category to grade against",
}


def baseline_for(grader: GraderName, model: str) -> ArmName:
    """The arm that `memory` must beat: always one that can answer."""
    if grader == "precedent":
        return "keyword"
    return "prior" if model == "none" else "none"


def gradable(case: CaseRow, grader: GraderName) -> bool:
    if grader == "precedent":
        return bool(case.same_problem)
    return bool(case.category if grader == "label" else case.root_cause or case.category)


@dataclass(frozen=True, slots=True)
class Graded:
    case: CaseRow
    result: ResultRow | None
    judgement: JudgementRow | None
    mark: Correctness

    @property
    def correct(self) -> bool:
        return self.mark == "correct"

    @property
    def score(self) -> float | None:
        """None for a miss that might have been a hit."""
        return None if self.mark in ("failed", "unfinished", "ungraded") else float(self.correct)


def outcomes(run: Run, grader: GraderName) -> dict[ArmName, list[Graded]]:
    """Every arm's list has the same cases and repeats in the same order."""
    cases = [case for case in run.counted() if gradable(case, grader)]
    return {arm: list(_of_arm(run, grader, arm, cases)) for arm in run.manifest.arms}


def _of_arm(run: Run, grader: GraderName, arm: ArmName, cases: list[CaseRow]) -> Iterator[Graded]:
    judgements = run.judgements.get(grader, {})
    for case in cases:
        for repeat in range(run.manifest.repeats):
            key = Key(case.case, arm, repeat)
            result, judgement = run.results.get(key), judgements.get(key)
            yield Graded(case, result, judgement, _mark(result, judgement, grader))


def _mark(
    result: ResultRow | None, judgement: JudgementRow | None, grader: GraderName
) -> Correctness:
    if result is None:
        return "unfinished"
    if result.status == "failed":
        return "failed"
    # The precedent grader looks at the ranking, which exists even where no answer was given.
    if result.status == "abstained" and not (grader == "precedent" and result.precedents):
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
