"""What the co-pilot would have said on each day, and whether it showed each repeat's precedent."""

from collections.abc import Iterator

from oncall_memory.evaluation.rendering import clip
from oncall_memory.evaluation.replay.folder import Run
from oncall_memory.evaluation.replay.report.shapes import QUOTED, DayView, Mention, Repeat
from oncall_memory.evaluation.replay.rows import Key
from oncall_memory.incidents.links import Problems


def mentions(run: Run) -> dict[str, Mention]:
    """By id, every record whose title the folder knows."""
    known = {id: Mention(id=id, title=case.seen.title) for id, case in run.cases.items()}
    if run.survey:
        causes = run.survey.reading.causes
        for one in run.survey.records:
            known[one.id] = Mention(id=one.id, title=one.title, cause=causes.get(one.id, ""))
    return known


def days(run: Run) -> Iterator[DayView]:
    """The cases that `memory` has answered, in the order of the run."""
    known, leaks = mentions(run), {leak.case: leak.detail for leak in run.manifest.leaks}
    for id, case in run.cases.items():
        if (result := run.results.get(Key(id, "memory", 0))) is None:
            continue
        said = result.recommendation
        cited, leads = (
            [known.get(one) or Mention(id=one, title=one) for one in ids]
            for ids in (said.citations, [lead.incident_id for lead in said.leads])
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


def repeats(run: Run) -> Iterator[Repeat]:
    if run.survey is None:
        return
    problems = Problems(run.survey.records)
    for pairing in run.survey.recurrence.pairings:
        later, earlier = pairing.incident, pairing.earlier
        result = run.results.get(Key(later.id, "memory", 0))
        yield Repeat(
            incident=later.id,
            earlier=earlier.id,
            confirmed=pairing.confirmed,
            shown=any(problems.same(id, earlier.id) for id in result.named) if result else False,
            asked=result is not None,
            incident_record=later,
            earlier_record=earlier,
        )
