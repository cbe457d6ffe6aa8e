"""Diagnoses test incidents and compares the results with a saved baseline (`oncall check`)."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from oncall_memory.diagnosis.answer.citing import day
from oncall_memory.diagnosis.answer.sources import is_quoted_from, unsupported
from oncall_memory.diagnosis.models import Comparison, Confidence, Recommendation
from oncall_memory.diagnosis.presets import Preset
from oncall_memory.errors import InputError
from oncall_memory.evals.runs.runlog import VersionedModel, read_json
from oncall_memory.matching.profile import seen_text
from oncall_memory.records.models import FrozenModel, Incident, Observation
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.models import Grade
from oncall_memory.text.wording import counted

FaultKind = Literal[
    "citation_lost",
    "wrong_date",
    "baseline_leak",
    "analogy_promoted",
    "unearned_confidence",
    "not_checked",
]
Fault = tuple[FaultKind, str]

_DAY_AFTER_AN_ID = r"[\s,(]{1,3}(?:on |of |from )?(\d{4}-\d\d-\d\d|undated)"


class Snapshot(FrozenModel):
    """The stable parts of a test incident's diagnosis, such as citations and confidence."""

    preset: Preset
    citations: dict[str, str] = Field(description="The day of each cited incident, by id.")
    grades: dict[str, Grade] = Field(description="Of every precedent, by id.")
    confidence: Confidence
    specifics: list[str] = Field(description="Precedents' names in the answer without memory.")


class Baseline(VersionedModel):
    """The saved diagnoses of test incidents, which `oncall check` compares new ones with."""

    kind: Literal["baseline"] = "baseline"
    model: str
    demo: bool = Field(description="It was taken on the sample history.")
    snapshots: list[Snapshot] = Field(min_length=1)


class BrokenRule(FrozenModel):
    """A regression that `oncall check` found in the diagnosis of one test incident."""

    preset: str
    kind: FaultKind
    message: str


class CheckResult(FrozenModel):
    """The outcome of `oncall check`: pass or fail, the regressions, and harmless changes."""

    passed: bool
    presets: list[str]
    regressions: list[BrokenRule]
    changes: list[str] = Field(description="Differences from the baseline that fail nothing.")

    def lines(self, saving_to: Path | None) -> Iterator[str]:
        """Format the result for a terminal. `saving_to` is the baseline file, with `--save`."""
        yield from (
            f"FAILED   {one.preset}: {one.message} ({one.kind})" for one in self.regressions
        )
        yield from (f"note     {change}" for change in self.changes)
        tried = counted(len(self.presets), "preset")
        if self.passed:
            yield f"Saved {tried} to {saving_to}." if saving_to else f"No regression in {tried}."
        else:
            outcome = "No baseline was saved." if saving_to else "To accept a change, use --save."
            yield f"{counted(len(self.regressions), 'failure')} in {tried}. {outcome}"


def read_baseline(path: Path) -> Baseline | None:
    """Read a saved baseline, or return None if there is no such file."""
    try:
        return read_json(path, Baseline) if path.exists() else None
    except InputError as error:
        raise InputError(f"{error} Is it a baseline of `oncall check`?") from None


def _snapshot(preset: Preset, comparison: Comparison) -> Snapshot:
    days = {precedent.id: day(precedent.occurred_at) for precedent in comparison.precedents}
    # Identifiers and versions that the incident does not give and its precedents do.
    records = [p.model_dump_json(exclude={"score", "reasons"}) for p in comparison.precedents]
    said, given = _answer_text(comparison.without_memory), _report_text(preset)
    invented = unsupported(said, "\n".join([given, *records]), counts=False)
    return Snapshot(
        preset=preset,
        citations={id: days.get(id, "undated") for id in comparison.with_memory.citations},
        grades={precedent.id: precedent.grade for precedent in comparison.precedents},
        confidence=comparison.with_memory.confidence,
        specifics=sorted(set(unsupported(said, given, counts=False)) - set(invented)),
    )


def _faults(preset: Preset, comparison: Comparison, history: IncidentIndex) -> Iterator[Fault]:
    """Yield the faults in a test incident's diagnoses that fail even without a baseline.

    Examples are a wrongly dated citation, and high confidence with no evidence.
    """
    arms = {"with": comparison.with_memory, "without": comparison.without_memory}
    for name, answer in arms.items():
        if answer.error and answer.error.kind != "no_model":
            yield "not_checked", f"The answer {name} memory failed: {answer.error.message}"
    if comparison.recalled_by == "keyword":
        yield "not_checked", "Recall fell back to keywords, so Hindsight's part was not checked."
    yield from _wrong_dates(comparison, history)
    yield from _leaks(preset, comparison)

    if comparison.without_memory.confidence == "high":
        yield "unearned_confidence", "Confidence without memory is high."
    service, answer = preset.incident.service, comparison.with_memory
    where = service or "this incident"
    cited = [incident for id in answer.citations if (incident := history.get(id))]
    if answer.confidence == "high" and not any(_is_of(one, service, history) for one in cited):
        yield "unearned_confidence", f"Confidence is high, but it cites nothing of {where}."


def _is_of(incident: Incident, service: str | None, history: IncidentIndex) -> bool:
    """Whether an incident belongs to `service` or, if it has no service, mentions it."""
    if service and incident.service is None:
        return is_quoted_from(service, incident.model_dump_json())
    return not service or history.services.key(incident.service) == history.services.key(service)


def _regressions(before: Snapshot, now: Snapshot) -> Iterator[Fault]:
    """Yield how a diagnosis got worse than its saved baseline, such as a lost citation."""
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


def _changes(before: Snapshot, now: Snapshot) -> Iterator[str]:
    """Describe a diagnosis's harmless differences from its baseline, such as a new citation."""
    if before.preset.incident != now.preset.incident:
        yield "its text was edited."
    if before.confidence != now.confidence:
        yield f"confidence went from {before.confidence} to {now.confidence}."
    if gained := [id for id in now.citations if id not in before.citations]:
        yield f"it now also cites {', '.join(gained)}."
    for id, grade in before.grades.items():
        if grade != "low" and (current := now.grades.get(id)) not in (grade, "direct_match"):
            yield f"{id} went from {grade} to {current or 'not recalled'}."


def _wrong_dates(comparison: Comparison, history: IncidentIndex) -> Iterator[Fault]:
    """Yield a fault for each cited incident that does not exist or is given the wrong date."""
    answer = comparison.with_memory
    for id in answer.incident_ids:
        if (incident := history.get(id)) is None:
            yield "citation_lost", f"{id} is cited, but is not in the history."
            continue
        true = day(incident.occurred_at)
        stated = set(re.findall(_id_pattern(id) + _DAY_AFTER_AN_ID, _answer_text(answer)))
        stated |= {day(p.occurred_at) for p in comparison.precedents if p.id == id}
        for wrong in sorted(stated - {true}):
            yield "wrong_date", f"{id} is cited as of {wrong}, but the ledger says {true}."


def _leaks(preset: Preset, comparison: Comparison) -> Iterator[Fault]:
    """Yield a fault wherever past incidents show in the diagnosis made without memory."""
    answer, exchange = comparison.without_memory, comparison.without_memory_exchange
    if answer.incident_ids or any(not avoid.today for avoid in answer.avoid):
        yield "baseline_leak", "The answer without memory carries citations or warnings."
    if exchange and exchange.memory_block:
        yield "baseline_leak", "The prompt without memory holds a memory block."
    # The raw reply too: the checks take a citation out of the answer, and would hide the leak.
    texts = [
        _answer_text(answer),
        *([exchange.prompt.text, exchange.raw_reply] if exchange else []),
    ]
    said, given = "\n".join(texts), _report_text(preset)
    for id in (precedent.id for precedent in comparison.precedents):
        is_a_word, pattern = id.isdigit() or id.isalpha(), re.compile(_id_pattern(id))
        if not is_a_word and pattern.search(said) and not pattern.search(given):
            yield "baseline_leak", f"The arm without memory mentions {id}."


def _report_text(preset: Preset) -> str:
    return f"{preset.incident.service or ''}\n{seen_text(preset.incident)}"


def _answer_text(answer: Recommendation) -> str:
    parts = (part for one in answer.causes for part in (one.cause, one.check, one.fix))
    return "\n".join([*filter(None, parts), *answer.runbook])


def _id_pattern(id: str) -> str:
    return rf"(?<![\w-]){re.escape(id)}(?![\w-])"


async def run_check(
    presets: Sequence[Preset],
    compare: Callable[[Observation], Awaitable[Comparison]],
    history: IncidentIndex,
    baseline: Baseline | None,
) -> tuple[CheckResult, list[Snapshot]]:
    """Diagnose each test incident with and without memory, and look for regressions.

    Returns the result, and snapshots of the diagnoses that can be saved as a new baseline.
    """
    saved = {one.preset.name: one for one in baseline.snapshots} if baseline else {}
    names = [preset.name for preset in presets]
    if not len(history):
        raise InputError("The ledger has no resolved incident, so there is nothing to check.")
    if baseline and saved.keys().isdisjoint(names):
        raise InputError("The baseline has none of these presets. Save a new one with --save.")

    findings, snapshots = [], []
    changes = [f"{name}: in the baseline, but not run." for name in saved if name not in names]
    for preset in presets:
        comparison = await compare(preset.incident)
        now = _snapshot(preset, comparison)
        faults = list(_faults(preset, comparison, history))
        if before := saved.get(preset.name):
            faults += _regressions(before, now)
            changes += [f"{preset.name}: {change}" for change in _changes(before, now)]
        elif baseline:
            changes.append(f"{preset.name}: not in the baseline.")
        elif now.specifics:
            changes.append(
                f"{preset.name}: the answer without memory shares these names with a precedent, "
                f"which the baseline accepts as general knowledge: {', '.join(now.specifics)}."
            )
        findings += [BrokenRule(preset=preset.name, kind=kind, message=m) for kind, m in faults]
        snapshots.append(now)
    result = CheckResult(passed=not findings, presets=names, regressions=findings, changes=changes)
    return result, snapshots
