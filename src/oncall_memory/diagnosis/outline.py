"""Outlines an answer as headed groups of labelled lines, for the terminal, Slack and documents."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from oncall_memory.changes.models import RecentChange
from oncall_memory.diagnosis.answer.citing import day, failed_before
from oncall_memory.diagnosis.models import Avoid, Cause, Recommendation
from oncall_memory.retrieval.models import Precedent
from oncall_memory.runbooks.models import RunbookSteps
from oncall_memory.text.tokens import shorten

_MOST_AVOIDED = 5
_MOST_NEAREST = 3
_MOST_CHANGES = 5
_REMOTE = 0.02  # the probability under which a lead is only named
_TITLE_TOKENS = 40
_RUNBOOK_LINES = 10
_RELATIONS = {"yes": "As in", "maybe": "Maybe as in", "no": "Draws on"}


class Row(NamedTuple):
    """One labelled line of a displayed diagnosis, such as "Fix: restart the pool"."""

    label: str
    text: str


class Part(NamedTuple):
    """One section of a displayed diagnosis, usually one cause: a heading and labelled lines."""

    heading: str
    rows: list[Row]
    cause: Cause | None = None


def verdict(answer: Recommendation) -> str:
    """Write a diagnosis's opening line: its confidence, or that no past incident matches."""
    if answer.answered_by == "model":
        return f"{answer.confidence.capitalize()} confidence."
    said = f"{answer.confidence.capitalize()} confidence, from past incidents alone."
    if not answer.has_first_cause:
        said = answer.likely_root_cause
    remote = [lead for lead in answer.leads if _is_remote(lead.probability)]
    if any(_is_quoted(c.cause) or _is_quoted(c.fix) for c in answer.causes if c not in remote):
        said += " Quotations are unconfirmed."
    return said


def parts_of(answer: Recommendation, precedents: Sequence[Precedent]) -> list[Part]:
    """Lay out a diagnosis for display, as one section for each cause, best first.

    If it names no likeliest cause, a section of remedies to avoid comes first.
    """
    by_id = {precedent.id: precedent for precedent in precedents}
    named: set[str] = set()
    parts = []
    for number, cause in enumerate(answer.causes, start=1):
        cited = [by_id[id] for id in cause.citations if id in by_id]
        rows = [Row("Check", cause.check or ""), Row("Fix", cause.fix or "")]
        is_first = number == 1 and answer.has_first_cause
        rows += [Row("Then", step) for step in answer.runbook if is_first]
        rows.append(Row("But", cause.against or ""))
        rows += _avoided(answer.avoid if is_first else cause.avoid, cause.citations)
        rows += [Row("Caution", text) for text in _cautions(answer, number)]
        # What was promised after an incident that is only a lead is beside the point.
        promised = (p.undone for p in cited if p.undone and (is_first or p.same_failure == "yes"))
        rows.append(Row("Promised", next(promised, "")))
        if cited and answer.answered_by != "model":  # then the past incident heads the card
            heading = precedent_label(cited[0], likelihood(cited[0]))
            rows = [Row("Cause", cause.cause or ""), *rows, *_about(cited)]
            if _is_remote(cited[0].probability) and not (is_first or cited[0].feedback):
                heading, rows = precedent_label(cited[0], cited[0].id, likelihood(cited[0])), []
        else:
            heading = cause.cause or ""
            rows += [_source(past, again=past.id in named) for past in cited]
        parts.append(Part(f"{number}. {heading}", [row for row in rows if row.text], cause))
        named.update(cause.citations)
    if answer.avoid and not answer.has_first_cause:
        parts.insert(0, Part("", [*_avoided(answer.avoid)]))
    return parts


def nearest(answer: Recommendation, precedents: Sequence[Precedent]) -> list[Precedent]:
    """List up to three similar past incidents that the answer does not already cite."""
    rest = [p for p in precedents if p.id not in answer.incident_ids and p.feedback is not False]
    if answer.causes:
        rest = [precedent for precedent in rest if precedent.same_failure == "yes"]
    return rest[:_MOST_NEAREST]


def nearest_rows(answer: Recommendation, precedents: Sequence[Precedent]) -> list[Row]:
    """Make a display line for each similar past incident that the answer does not cite."""
    label = "Also alike" if answer.causes else "Nearest"
    return [Row(label, reference(precedent)) for precedent in nearest(answer, precedents)]


def change_rows(changes: Sequence[RecentChange]) -> list[Row]:
    """Make a display line for each recent change to the service, such as a deployment."""
    return [
        Row("Changed", f"{c.at:%Y-%m-%d %H:%M} UTC  {shorten(c.summary, 60)} {c.url or ''}".strip())
        for c in changes[:_MOST_CHANGES]
    ]


def first_steps(runbook: RunbookSteps) -> RunbookSteps:
    """Copy a runbook with only as many whole steps as fit in about ten lines."""
    lines = accumulate(1 + step.count("\n") + len(step) // 200 for step in runbook.steps)
    count = max(1, sum(total <= _RUNBOOK_LINES for total in lines))
    more = runbook.more_steps + len(runbook.steps[count:])
    return runbook.model_copy(update={"steps": runbook.steps[:count], "more_steps": more})


def precedent_label(precedent: Precedent, *facts: str | None) -> str:
    """Format a past incident as "title (date, facts)", skipping facts already in the title."""
    title = " ".join(shorten(precedent.title, _TITLE_TOKENS).split())
    known = [fact for fact in (day(precedent.occurred_at), *facts) if fact and fact not in title]
    return f"{title} ({', '.join(known)})" if known else title


def reference(precedent: Precedent) -> str:
    """Name a past incident by its title and day, with the id by which it can be looked up."""
    return precedent_label(precedent, precedent.id)


def likelihood(precedent: Precedent) -> str | None:
    """Format the chance that a past incident is the same failure, as in "80% likely"."""
    if precedent.feedback:
        return "marked relevant by your team"
    probability = precedent.probability
    if probability is None:
        return None
    return "under 1% likely" if probability < 0.01 else f"{min(probability, 0.99):.0%} likely"


def _is_remote(probability: float | None) -> bool:
    return probability is not None and probability < _REMOTE


def _cautions(answer: Recommendation, number: int) -> list[str]:
    """List the warnings to show under an answer's cause `number`, counting from 1."""
    texts = [f"{one.cause} {one.fix}" for one in answer.causes]
    return [
        flag.message
        for flag in answer.cautions
        if number == next((n for n, text in enumerate(texts, 1) if flag.subject in text), 1)
    ]


def _about(cited: Sequence[Precedent]) -> list[Row]:
    """Make the display lines that identify the past incidents cited for one cause."""
    main, *others = cited
    return [
        Row("Both have", "; ".join(shorten(key, 30) for key in main.shared_keys[:2])),
        Row("Record", f"{main.id} {_address(main)}".strip()),
        *(Row("Also", reference(other)) for other in others),
    ]


def _source(past: Precedent, *, again: bool) -> Row:
    name = past.id if again else f"{reference(past)} {_address(past)}".strip()
    return Row(_RELATIONS[past.same_failure], name)


def _is_quoted(text: str | None) -> bool:
    return bool(text and text.startswith("“"))


def _address(precedent: Precedent) -> str:
    """Return the URL of a past incident's postmortem, or "" if it has none."""
    return precedent.source_url if precedent.source_url and "://" in precedent.source_url else ""


def _avoided(avoid: Sequence[Avoid], cited: Sequence[str] = ()) -> Iterator[Row]:
    """Yield one "Avoid" display line for each distinct failed remedy."""
    by_action: dict[str, Avoid] = {}
    for one in avoid:
        by_action.setdefault(one.action.casefold(), one)
    for one in [*by_action.values()][:_MOST_AVOIDED]:
        has_note = one.note and (one.today or not one.unconfirmed)
        note = f": {shorten(one.note or '', 40)}" if has_note else "."
        yield Row("Avoid", failed_before(one, named=[one.incident_id] == cited) + note)
    if (more := len(by_action) - _MOST_AVOIDED) > 0:
        yield Row("Avoid", f"And {more} more that failed.")
