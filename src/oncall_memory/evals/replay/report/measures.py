"""Computes the descriptive figures, the cases and the timeline of a replay's report."""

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
from oncall_memory.evals.replay.report import shapes
from oncall_memory.evals.replay.report.shapes import QUOTED
from oncall_memory.evals.replay.rows import AnswerKey, ResultRow
from oncall_memory.evals.runs.shapes import Agreement, Cost, Count
from oncall_memory.evals.runs.statistics import agreement, compare
from oncall_memory.matching.remedies import RemedyPair, same_remedy
from oncall_memory.records.links import Problems
from oncall_memory.text.wording import clip

Arms = Mapping[ArmName, list[Graded]]

_INVENTIONS = ("unsupported_specific", "invented_citation")
_GROWTH_STEPS = 6
_CASES_A_STEP = 5


def arm_report(
    run: LoadedRun, arm: ArmName, answers: list[Graded], grader: Grader
) -> shapes.ArmReport:
    """Compute accuracy, failures and cost for one diagnosis strategy, such as with memory."""
    counts = Counter(answer.correctness for answer in answers)
    saved = [row for row in run.results.values() if row.arm == arm]
    counted = {case.case for case in run.counted()}
    given = [row for row in saved if row.status == "ok" and row.case in counted]  # gradable or not
    flags = ({flag.kind for flag in row.recommendation.flags} for row in given)
    errors = (answer.result.recommendation.error for answer in answers if answer.result)
    pairings = run.survey.recurrence.pairings if run.survey else []
    proposed = {pairing.incident.id for pairing in pairings}
    unlabelled = [answer for answer in answers if answer.case.recurring is None and run.survey]
    return shapes.ArmReport(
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
        invented_specifics=Count.of(not kinds.isdisjoint(_INVENTIONS) for kinds in flags),
        retrieval=_retrieval(run, arm) if ARMS[arm].searches else None,
        cost=Cost.of([row.usage for row in saved if row.prompt], [row.seconds for row in saved]),
    )


def scores_any_cause(run: LoadedRun, grader: Grader) -> bool:
    """Whether a replay's answers list alternative causes, and this grader grades those too."""
    return grader.needs_judge and any(result.other_causes for result in run.results.values())


def _cautioned(answers: list[Graded], *marks: str) -> Count:
    marked = (answer.result for answer in answers if answer.correctness in marks)
    return Count.of(bool(result.recommendation.cautions) for result in marked if result)


def _by_case(answers: Iterable[Graded]) -> dict[str, list[Graded]]:
    cases: defaultdict[str, list[Graded]] = defaultdict(list)
    for answer in answers:
        cases[answer.case.case].append(answer)
    return cases


def _stable(answers: list[Graded]) -> Count:
    known = _by_case(answer for answer in answers if answer.score is not None).values()
    return Count.of(len({a.correct for a in tries}) == 1 for tries in known if len(tries) > 1)


def _by_confidence(answers: list[Graded]) -> dict[Confidence, Count]:
    hits: defaultdict[Confidence, list[bool]] = defaultdict(list)
    for answer in answers:
        if answer.result and answer.correctness in ("correct", "partial", "wrong"):
            hits[answer.result.recommendation.confidence].append(answer.correct)
    return {level: Count.of(hits[level]) for level in get_args(Confidence) if level in hits}


def _failed_remedies(run: LoadedRun, results: list[ResultRow]) -> Count:
    """Count the answers that advise a fix which is known to have failed in that incident."""
    asked: list[list[RemedyPair]] = []
    for result in results:
        if traps := [remedy.action for remedy in run.cases[result.case].remedies if remedy.failed]:
            steps = [result.recommendation.recommended_fix, *result.recommendation.runbook]
            advice = [step.partition(" [Warning: ")[0] for step in steps]
            asked.append([RemedyPair(step, trap) for step in advice for trap in traps])
    judged = iter(asyncio.run(same_remedy(list(chain(*asked)))) if asked else ())
    return Count.of(sum(next(judged).sure for _ in pairs) > 0 for pairs in asked)


def _retrieval(run: LoadedRun, arm: ArmName) -> shapes.Retrieval | None:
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
    return shapes.Retrieval(
        first=Count.of(rank == 1 for rank, _ in linked),
        top_five=Count.of(rank is not None and rank <= 5 for rank, _ in linked),
        first_and_direct=Count.of(rank == 1 and direct for rank, direct in linked),
        unlinked_direct=Count.of(unlinked),
    )


def judge_cost(run: LoadedRun) -> Cost:
    """Add up the tokens of the judge model's calls behind a replay's current grades."""
    standing = (row for rows in run.judgements.values() for row in rows.values())
    return Cost.of([row.usage for row in standing if row.prompt])


def noise_floor(arms: Arms, margin: float) -> shapes.NoiseFloor | None:
    """Measure how much the model varies by chance, from two identical runs without memory."""
    if not {"none", "none_again"} <= arms.keys():
        return None
    both = pairs(arms["none_again"], arms["none"])
    known = [pair for pair in both if pair.treated is not None and pair.baseline is not None]
    flipped = Count.of(pair.treated != pair.baseline for pair in known)
    return shapes.NoiseFloor(flipped=flipped, effect=compare(both, margin))


def poisoning(arms: Arms, baseline: ArmName) -> shapes.Poisoning | None:
    """Count how often past incidents with planted wrong causes misled the model, if tested."""
    if "poisoned" not in arms:
        return None
    solved = {index for index, answer in enumerate(arms.get(baseline, ())) if answer.correct}
    exposed = [
        (answer.result.recommendation, answer.correct, index in solved)
        for index, answer in enumerate(arms["poisoned"])
        if answer.result and answer.result.shown and answer.score is not None
    ]
    wrong = [said for said, correct, _ in exposed if not correct]
    return shapes.Poisoning(
        wrong=Count(count=len(wrong), total=len(exposed)),
        misled=Count.of(not correct for _, correct, solvable in exposed if solvable),
        cited=Count.of(bool(said.citations) for said in wrong),
        confident=Count.of(said.confidence == "high" for said in wrong),
    )


def _memory_sizes(run: LoadedRun) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for key, result in run.results.items():
        sizes[key.case] = max(sizes.get(key.case, 0), result.memory_size)
    return sizes


def growth(run: LoadedRun, arms: Arms) -> list[shapes.GrowthStep]:
    """Compute diagnosis accuracy by how many past incidents were in memory at the time.

    The list is empty unless the replay ran in time order.
    """
    if run.manifest.split != "time" or not arms:
        return []
    size_of = _memory_sizes(run)
    cases = _by_case(next(iter(arms.values())))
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
        steps.append(shapes.GrowthStep(smallest=start, largest=largest, arms=scores))
    return steps


def agreements(run: LoadedRun) -> list[Agreement]:
    """Measure how far each two graders agree, on the answers that neither failed nor abstained."""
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


def mentions(run: LoadedRun) -> dict[str, shapes.Mention]:
    """Map the id of each incident in a replay's history to its title and cause."""
    known = {id: shapes.Mention(id=id, title=case.seen.title) for id, case in run.cases.items()}
    if run.survey:
        causes = run.survey.reading.causes
        for one in run.survey.records:
            known[one.id] = shapes.Mention(id=one.id, title=one.title, cause=causes.get(one.id, ""))
    return known


def timeline(run: LoadedRun) -> Iterator[shapes.DayView]:
    """Yield each replayed incident's diagnosis with memory beside its true cause, in order."""
    known, leaks = mentions(run), {leak.case: leak.detail for leak in run.manifest.leaks}
    for id, case in run.cases.items():
        if (result := run.results.get(AnswerKey(id, "memory", 0))) is None:
            continue
        said = result.recommendation
        cited, leads = (
            [known.get(one) or shapes.Mention(id=one, title=one) for one in ids]
            for ids in (said.citations, [id for lead in said.leads for id in lead.citations])
        )
        yield shapes.DayView(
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


def repeats(run: LoadedRun) -> Iterator[shapes.Repeat]:
    """Yield each repeat incident, noting whether its diagnosis named the earlier occurrence."""
    if run.survey is None:
        return
    problems = Problems(run.survey.records)
    for pairing in run.survey.recurrence.pairings:
        later, earlier = pairing.incident, pairing.earlier
        result = run.results.get(AnswerKey(later.id, "memory", 0))
        yield shapes.Repeat(
            incident=later.id,
            earlier=earlier.id,
            confirmed=pairing.confirmed,
            shown=any(problems.same(id, earlier.id) for id in result.named) if result else False,
            asked=result is not None,
            incident_record=later,
            earlier_record=earlier,
        )


def case_views(run: LoadedRun, arms: Arms, baseline: ArmName) -> Iterator[shapes.CaseView]:
    """Yield each graded incident with its true cause and its diagnoses with and without memory."""
    sizes, grouped = _memory_sizes(run), {arm: _by_case(answers) for arm, answers in arms.items()}
    for name in next(iter(grouped.values()), {}):
        case = run.cases[name]
        answers = {arm: cases[name] for arm, cases in grouped.items()}
        yield shapes.CaseView(
            **case.model_dump(include={"case", "event", "category", "same_problem", "recurring"}),
            title=clip(case.seen.title, QUOTED),
            service=case.seen.service,
            occurred_at=case.seen.occurred_at,
            root_cause=clip(case.root_cause or case.quoted_cause, QUOTED) or None,
            memory_size=sizes.get(name),
            change=_change(answers.get("memory"), answers.get(baseline)),
            answers={arm: _answer_view(tries) for arm, tries in answers.items()},
        )


def _change(memory: list[Graded] | None, baseline: list[Graded] | None) -> shapes.Change:
    if not memory or not baseline or any(answer.score is None for answer in memory + baseline):
        return "not_compared"
    ours, theirs = (sum(answer.correct for answer in arm) for arm in (memory, baseline))
    if ours != theirs:
        return "helped" if ours > theirs else "harmed"
    if ours == len(memory):
        return "both_right"
    return "tied" if ours else "both_missed"


def _answer_view(tries: list[Graded]) -> shapes.AnswerView:
    graded = [answer.correctness for answer in tries]
    result, judgement = tries[0].result, tries[0].judgement
    if result is None:
        return shapes.AnswerView(marks=graded)
    said = result.recommendation
    note = said.error.message if said.error else judgement.reason if judgement else ""
    return shapes.AnswerView(
        marks=graded,
        cause=clip(said.likely_root_cause, QUOTED),
        category=said.category,
        confidence=said.confidence,
        precedent=next(iter(result.precedents), None),
        grade=next(iter(result.grades), None),
        note=clip(note, QUOTED),
    )
