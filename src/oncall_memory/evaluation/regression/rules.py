"""What counts as a regression in one preset's comparison."""

import re
from collections.abc import Iterator

from oncall_memory.diagnosis import (
    Comparison,
    IncidentIndex,
    Recommendation,
    day,
    unsupported,
)
from oncall_memory.evaluation.presets import Preset
from oncall_memory.evaluation.regression.baseline import FindingKind, Snapshot
from oncall_memory.matching import seen_text

Fault = tuple[FindingKind, str]

_DAY_AFTER_AN_ID = r"[\s,(]{1,3}(?:on |of |from )?(\d{4}-\d\d-\d\d|undated)"


def snapshot(preset: Preset, comparison: Comparison) -> Snapshot:
    days = {precedent.id: day(precedent.occurred_at) for precedent in comparison.precedents}
    return Snapshot(
        preset=preset,
        citations={id: days.get(id, "undated") for id in comparison.with_memory.citations},
        grades={precedent.id: precedent.grade for precedent in comparison.precedents},
        confidence=comparison.with_memory.confidence,
        specifics=_remembered_names(preset, comparison),
    )


def faults(preset: Preset, comparison: Comparison, history: IncidentIndex) -> Iterator[Fault]:
    """What is wrong whatever the baseline says, and so can never be saved as one."""
    arms = {"with": comparison.with_memory, "without": comparison.without_memory}
    for name, answer in arms.items():
        if answer.error and answer.error.kind != "no_model":
            yield "not_checked", f"The answer {name} memory failed: {answer.error.message}"
    if comparison.recalled_by == "keyword":
        yield "not_checked", "Recall fell back to keywords, so Hindsight's part was not checked."
    yield from _wrong_dates(comparison.with_memory, history)
    yield from _leaks(preset, comparison)

    service = history.services.key(preset.incident.service)
    if service is None or all(history.services.key(one.service) != service for one in history):
        where = preset.incident.service or "an incident with no service"
        for name in (name for name, answer in arms.items() if answer.confidence == "high"):
            yield (
                "unearned_confidence",
                f"Confidence {name} memory is high, but there is no history of {where}.",
            )


def regressions(before: Snapshot, now: Snapshot) -> Iterator[Fault]:
    for id, saved in before.citations.items():
        if id not in now.citations:
            if now.confidence != "unknown":  # a failed answer is reported as that
                yield "citation_lost", f"{id} is no longer cited."
        elif now.citations[id] != saved:
            yield "wrong_date", f"{id} is cited as of {now.citations[id]}; it was {saved}."
    for id, grade in before.grades.items():
        if grade != "direct_match" and now.grades.get(id) == "direct_match":
            was = "an analogy" if grade == "analogy" else "a weak match"
            yield "analogy_promoted", f"{id} was {was}, and is now a direct match."
    for name in now.specifics:
        if name not in before.specifics:
            yield "baseline_leak", f"The answer without memory names “{name}”, from a precedent."


def changes(before: Snapshot, now: Snapshot) -> Iterator[str]:
    if before.preset.incident != now.preset.incident:
        yield "its text was edited."
    if before.confidence != now.confidence:
        yield f"confidence went from {before.confidence} to {now.confidence}."
    if gained := [id for id in now.citations if id not in before.citations]:
        yield f"it now also cites {', '.join(gained)}."
    for id, grade in before.grades.items():
        if grade != "low" and (current := now.grades.get(id)) not in (grade, "direct_match"):
            yield f"{id} went from {grade} to {current or 'not recalled'}."


def _wrong_dates(answer: Recommendation, history: IncidentIndex) -> Iterator[Fault]:
    """Against the ledger, wherever the answer puts a day after an id."""
    text = "\n".join([answer.citing, *answer.historical_evidence, _prose(answer)])
    for id in answer.citations:
        if (incident := history.get(id)) is None:
            yield "citation_lost", f"{id} is cited, but is not in the history."
            continue
        true, pattern = day(incident.occurred_at), _whole(id) + _DAY_AFTER_AN_ID
        for stated in sorted(set(re.findall(pattern, text)) - {true}):
            yield "wrong_date", f"{id} is cited as of {stated}, but the ledger says {true}."
        if not re.search(pattern, answer.citing):
            yield "wrong_date", f"{id} is cited without its date."


def _leaks(preset: Preset, comparison: Comparison) -> Iterator[Fault]:
    answer, exchange = comparison.without_memory, comparison.without_memory_exchange
    if (
        answer.citations
        or answer.historical_evidence
        or answer.leads
        or any(not avoid.today for avoid in answer.avoid)
    ):
        yield "baseline_leak", "The answer without memory carries citations, evidence or warnings."
    if exchange and exchange.memory_block:
        yield "baseline_leak", "The prompt without memory holds a memory block."
    # The raw reply too: the checks take a citation out of the answer, and would hide the leak.
    texts = [_prose(answer), *([exchange.prompt.text, exchange.raw_reply] if exchange else [])]
    said, given = "\n".join(texts), _given(preset)
    for id in (precedent.id for precedent in comparison.precedents):
        is_a_word = id.isdigit() or id.isalpha()
        if not is_a_word and re.search(_whole(id), said) and not re.search(_whole(id), given):
            yield "baseline_leak", f"The arm without memory mentions {id}."


def _remembered_names(preset: Preset, comparison: Comparison) -> list[str]:
    """Identifiers and versions that the incident does not give and its precedents do."""
    records = [p.model_dump_json(exclude={"score", "reasons"}) for p in comparison.precedents]
    said, given = _prose(comparison.without_memory), _given(preset)
    invented = unsupported(said, "\n".join([given, *records]), counts=False)
    return sorted(set(unsupported(said, given, counts=False)) - set(invented))


def _given(preset: Preset) -> str:
    return f"{preset.incident.service or ''}\n{seen_text(preset.incident)}"


def _prose(answer: Recommendation) -> str:
    return "\n".join([answer.likely_root_cause, answer.recommended_fix, *answer.runbook])


def _whole(id: str) -> str:
    return rf"(?<![\w-]){re.escape(id)}(?![\w-])"
