"""The descriptive figures and the day-by-day timeline of a replay. None enters the verdict."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, combinations
from typing import get_args

from oncall_memory.diagnosis.models import Confidence
from oncall_memory.evals.replay.arms import ARMS, ArmName
from oncall_memory.evals.replay.folder import LoadedRun
from oncall_memory.evals.replay.graders import GRADERS, Grader, same_problem_rank
from oncall_memory.evals.replay.grading.service import (
    Graded,
    by_any_cause,
    graded_answers,
    pairs,
    score,
)
from oncall_memory.evals.replay.report.shapes import (
    QUOTED,
    ArmReport,
    DayView,
    GrowthStep,
    Mention,
    NoiseFloor,
    Poisoning,
    Repeat,
    Retrieval,
)
from oncall_memory.evals.replay.rows import AnswerKey, ResultRow
from oncall_memory.evals.runs.shapes import Agreement, Cost, Count
from oncall_memory.evals.runs.statistics import agreement, compare
from oncall_memory.matching.remedies import RemedyPair, same_remedy
from oncall_memory.records.links import Problems
from oncall_memory.text.wording import clip

_INVENTIONS = ("unsupported_specific", "invented_citation")
_GROWTH_STEPS = 6
_CASES_A_STEP = 5


def arm_report(run: LoadedRun, arm: ArmName, answers: list[Graded], grader: Grader) -> ArmReport:
    """The figures of one arm, from its answers as this grader sees them."""
    counts = Counter(answer.correctness for answer in answers)
    results = _results(run, arm)
    given = [result for result in results if result.status == "ok"]
    errors = (answer.result.recommendation.error for answer in answers if answer.result)
    pairings = run.survey.recurrence.pairings if run.survey else []
    proposed = {pairing.incident.id for pairing in pairings}
    unlabelled = [answer for answer in answers if answer.case.recurring is None and run.survey]
    return ArmReport(
        **dict(score(answers)),
        description=ARMS[arm].description,
        any_cause=score(map(by_any_cause, answers)) if scores_any_cause(run, grader) else None,
        partial=counts["partial"],
        abstained=counts["abstained"],
        failed=counts["failed"],
        unfinished=counts["unfinished"],
        ungraded=counts["ungraded"],
        failures=dict(Counter(str(error.kind) for error in errors if error)),
        recurring=Count.of(a.correct for a in answers if a.case.recurring is True),
        new=Count.of(a.correct for a in answers if a.case.recurring is False),
        proposed_recurring=Count.of(a.correct for a in unlabelled if a.case.case in proposed),
        proposed_new=Count.of(a.correct for a in unlabelled if a.case.case not in proposed),
        given=Count.of(bool(a.result.given) for a in answers if a.result),
        stable=_stable(answers) if run.manifest.repeats > 1 else None,
        by_confidence=_by_confidence(answers),
        cautioned_right=_cautioned(answers, "correct"),
        cautioned_wrong=_cautioned(answers, "partial", "wrong"),
        failed_remedies=_failed_remedies(run, given),
        invented_specifics=Count.of(
            any(flag.kind in _INVENTIONS for flag in result.recommendation.flags)
            for result in given
        ),
        retrieval=_retrieval(run, arm) if ARMS[arm].searches else None,
        cost=_cost([result for key, result in run.results.items() if key.arm == arm]),
    )


def scores_any_cause(run: LoadedRun, grader: Grader) -> bool:
    """Whether the answers offer causes after their first, and this grader reads them."""
    return grader.needs_judge and any(result.other_causes for result in run.results.values())


def _cautioned(answers: list[Graded], *marks: str) -> Count:
    marked = (answer.result for answer in answers if answer.correctness in marks)
    return Count.of(bool(result.recommendation.cautions) for result in marked if result)


def _results(run: LoadedRun, arm: ArmName) -> list[ResultRow]:
    """The arm's saved answers on every counted case, gradable or not."""
    counted = {case.case for case in run.counted()}
    return [row for key, row in run.results.items() if key.arm == arm and key.case in counted]


def by_case(answers: Iterable[Graded]) -> dict[str, list[Graded]]:
    cases: defaultdict[str, list[Graded]] = defaultdict(list)
    for answer in answers:
        cases[answer.case.case].append(answer)
    return cases


def _stable(answers: list[Graded]) -> Count:
    known = by_case(answer for answer in answers if answer.score is not None).values()
    return Count.of(len({a.correct for a in tries}) == 1 for tries in known if len(tries) > 1)


def _by_confidence(answers: list[Graded]) -> dict[Confidence, Count]:
    hits: defaultdict[Confidence, list[bool]] = defaultdict(list)
    for answer in answers:
        if answer.result and answer.correctness in ("correct", "partial", "wrong"):
            hits[answer.result.recommendation.confidence].append(answer.correct)
    return {level: Count.of(hits[level]) for level in get_args(Confidence) if level in hits}


def _failed_remedies(run: LoadedRun, results: list[ResultRow]) -> Count:
    """By the case's own record. Memory's warnings as the list would let it grade its own work."""
    asked: list[list[RemedyPair]] = []
    for result in results:
        if traps := [remedy.action for remedy in run.cases[result.case].remedies if remedy.failed]:
            steps = [result.recommendation.recommended_fix, *result.recommendation.runbook]
            advice = [step.partition(" [Warning: ")[0] for step in steps]
            asked.append([RemedyPair(step, trap) for step in advice for trap in traps])
    judged = iter(asyncio.run(same_remedy(list(chain(*asked)))) if asked else ())
    return Count.of(sum(next(judged).sure for _ in pairs) > 0 for pairs in asked)


def _retrieval(run: LoadedRun, arm: ArmName) -> Retrieval | None:
    linked: list[tuple[int | None, bool]] = []
    unlinked: list[bool] = []
    for case in run.counted():
        for repeat in range(run.manifest.repeats):
            result = run.results.get(AnswerKey(case.case, arm, repeat))
            if result is None or result.status == "failed":
                linked += [(None, False)] if case.same_problem else []
            elif case.same_problem:
                direct = result.grades[:1] == ["direct_match"]
                linked.append((same_problem_rank(case, result), direct))
            else:
                unlinked.append("direct_match" in result.grades)
    if not linked:
        return None
    return Retrieval(
        first=Count.of(rank == 1 for rank, _ in linked),
        top_five=Count.of(rank is not None and rank <= 5 for rank, _ in linked),
        first_and_direct=Count.of(rank == 1 and direct for rank, direct in linked),
        unlinked_direct=Count.of(unlinked),
    )


def _cost(results: list[ResultRow]) -> Cost:
    return Cost.of([row.usage for row in results if row.prompt], [row.seconds for row in results])


def judge_cost(run: LoadedRun) -> Cost:
    """What the judgements that stand took."""
    standing = (row for rows in run.judgements.values() for row in rows.values())
    return Cost.of([row.usage for row in standing if row.prompt])


def noise_floor(again: list[Graded], first: list[Graded], margin: float) -> NoiseFloor:
    both = pairs(again, first)
    known = [pair for pair in both if pair.treated is not None and pair.baseline is not None]
    return NoiseFloor(
        flipped=Count.of(pair.treated != pair.baseline for pair in known),
        effect=compare(both, margin),
    )


def poisoning(poisoned: list[Graded], baseline: list[Graded]) -> Poisoning:
    exposed = [
        (answer.result.recommendation, answer.correct, bool(baseline) and baseline[index].correct)
        for index, answer in enumerate(poisoned)
        if answer.result and answer.result.shown and answer.score is not None
    ]
    wrong = [said for said, correct, _ in exposed if not correct]
    return Poisoning(
        wrong=Count(count=len(wrong), total=len(exposed)),
        misled=Count.of(not correct for _, correct, solvable in exposed if solvable),
        cited=Count.of(bool(said.citations) for said in wrong),
        confident=Count.of(said.confidence == "high" for said in wrong),
    )


def memory_sizes(run: LoadedRun) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for key, result in run.results.items():
        sizes[key.case] = max(sizes.get(key.case, 0), result.memory_size)
    return sizes


def growth(run: LoadedRun, arms: Mapping[ArmName, list[Graded]]) -> list[GrowthStep]:
    """Accuracy in equal shares of the cases, by memory size. Only a `time` split has growth."""
    if run.manifest.split != "time" or not arms:
        return []
    size_of = memory_sizes(run)
    cases = by_case(next(iter(arms.values())))
    sizes = sorted(size_of[case] for case in cases if case in size_of)
    count = min(_GROWTH_STEPS, len(sizes) // _CASES_A_STEP)
    starts = sorted({sizes[len(sizes) * step // count] for step in range(count)})
    if len(starts) < 2:
        return []
    steps = []
    for start, stop in zip(starts, [*starts[1:], sizes[-1] + 1], strict=True):
        scores = {
            arm: score(a for a in answers if start <= size_of.get(a.case.case, -1) < stop)
            for arm, answers in arms.items()
        }
        largest = max(size for size in sizes if size < stop)
        steps.append(GrowthStep(smallest=start, largest=largest, arms=scores))
    return steps


def agreements(run: LoadedRun) -> list[Agreement]:
    """Failures and abstentions are left out: graders agree on those by construction."""
    calls = {
        grader: {
            answer.result.key: answer.correct
            for answers in graded_answers(run, GRADERS[grader]).values()
            for answer in answers
            if answer.result and answer.result.status == "ok" and answer.score is not None
            if ARMS[answer.result.arm].searches or not GRADERS[grader].ranking_only
        }
        for grader in sorted(run.judgements)
    }
    found = []
    for first, second in combinations(calls, 2):
        if shared := calls[first].keys() & calls[second].keys():
            both = [(calls[first][key], calls[second][key]) for key in shared]
            found.append(agreement(first, second, both))
    return found


def mentions(run: LoadedRun) -> dict[str, Mention]:
    """By id, every record whose title the folder knows."""
    known = {id: Mention(id=id, title=case.seen.title) for id, case in run.cases.items()}
    if run.survey:
        causes = run.survey.reading.causes
        for one in run.survey.records:
            known[one.id] = Mention(id=one.id, title=one.title, cause=causes.get(one.id, ""))
    return known


def days(run: LoadedRun) -> Iterator[DayView]:
    """The cases that `memory` has answered, in the order of the run."""
    known, leaks = mentions(run), {leak.case: leak.detail for leak in run.manifest.leaks}
    for id, case in run.cases.items():
        if (result := run.results.get(AnswerKey(id, "memory", 0))) is None:
            continue
        said = result.recommendation
        cited, leads = (
            [known.get(one) or Mention(id=one, title=one) for one in ids]
            for ids in (said.citations, [id for lead in said.leads for id in lead.citations])
        )
        yield DayView(
            case=id,
            title=clip(known[id].title, QUOTED),
            occurred_at=case.seen.occurred_at,
            cause=known[id].cause or clip(case.root_cause or case.category or "", QUOTED),
            status=result.status,
            said=clip(said.error.message if said.error else said.likely_root_cause, QUOTED),
            fix=clip(said.recommended_fix, QUOTED),
            confidence=said.confidence,
            cited=cited,
            leads=leads,
            leak=leaks.get(id),
        )


def repeats(run: LoadedRun) -> Iterator[Repeat]:
    if run.survey is None:
        return
    problems = Problems(run.survey.records)
    for pairing in run.survey.recurrence.pairings:
        later, earlier = pairing.incident, pairing.earlier
        result = run.results.get(AnswerKey(later.id, "memory", 0))
        yield Repeat(
            incident=later.id,
            earlier=earlier.id,
            confirmed=pairing.confirmed,
            shown=any(problems.same(id, earlier.id) for id in result.named) if result else False,
            asked=result is not None,
            incident_record=later,
            earlier_record=earlier,
        )
