"""Everything that is fixed before a replay's first answer: audit, cases, arms and labels."""

import hashlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from pydantic import JsonValue

from oncall_memory.errors import InputError
from oncall_memory.evaluation.replay.arms import choose_arms
from oncall_memory.evaluation.replay.cases import Schedule
from oncall_memory.evaluation.replay.categories import categories, category_warnings
from oncall_memory.evaluation.replay.leak_audit import Audit, audit
from oncall_memory.evaluation.replay.options import Design
from oncall_memory.evaluation.replay.outcomes import UNGRADABLE, gradable
from oncall_memory.evaluation.replay.rows import CaseRow, GraderName, LeakRow, Manifest
from oncall_memory.evaluation.replay.source import Source
from oncall_memory.incidents import Incident, category_key
from oncall_memory.llm import TEMPERATURE
from oncall_memory.settings import Settings


class AllLeak(InputError):
    """No case is left once those that leak are set aside."""

    def __init__(self, found: Audit) -> None:
        super().__init__(
            f"Every case that can be graded leaks under the {found.split} split, so there is "
            "nothing to measure. Choose another split, or allow leaks for a lookup test.",
            field="split",
        )
        self.audit = found


@dataclass(frozen=True, kw_only=True)
class Prepared:
    schedule: Schedule
    manifest: Manifest
    cases: list[CaseRow]


def prepare(source: Source, design: Design, settings: Settings) -> Prepared:
    """Needs no service. The same history, design and settings give the same cases."""
    schedule = source.schedule(design.split, design.seed)
    found = audit(schedule)
    incidents = list(schedule.incidents.values())
    labels = sorted(categories(incidents))
    rows = list(_case_rows(schedule, labels))
    clean = [row for row in rows if design.allow_leaks or row.case not in found.leaking]
    if not clean:
        raise AllLeak(found)
    grader = design.grader or _usable_grader(clean, labels, settings)
    _require_usable(grader, rows, labels, settings)
    usable = [row for row in clean if gradable(row, grader)]
    if not usable:
        raise AllLeak(found)

    unusable = dict(found.unusable)
    if grader == "precedent":
        usable = clean  # the unlinked cases show how often a direct match is claimed without one
    elif len(usable) < len(clean):
        unusable[UNGRADABLE[grader]] = len(clean) - len(usable)
    cases = _sample(usable, design, grader)

    # What a model says has no bearing on which precedent comes first.
    model = "none" if grader == "precedent" else settings.model
    reflect = settings.reflect and model != "none"
    arms, not_run = choose_arms(design.arms, grader, model, reflect=reflect, labels=bool(labels))
    notes = [*found.notes, *(category_warnings(incidents) if grader == "label" else ())]
    if len(cases) < len(usable):
        how = "one of each event" if design.one_per_event else "spread over the events"
        notes.append(f"It asked a seeded sample of {len(cases):,} of {len(usable):,} cases, {how}.")
    manifest = Manifest(
        run_id=uuid.uuid4().hex,
        release=version("oncall-memory"),
        source=source.name,
        history_digest=history_digest(source.incidents),
        incidents=schedule.records,
        split=schedule.split,
        grader=grader,
        model=model,
        judge_model=settings.judge_model if grader == "judge" else "none",
        seed=design.seed,
        margin=design.margin,
        repeats=design.repeats,
        limit=design.limit,
        one_per_event=design.one_per_event,
        arms=arms,
        not_run=not_run,
        # Under a judge, a list of causes would be a hint, unless no model is there to take it.
        labels=labels if grader == "label" or model == "none" else [],
        settings=_settings(settings, model, reflect),
        cases=[row.case for row in cases],
        unusable=unusable,
        leaks=[LeakRow(case=leak.case, kind=leak.kind, detail=leak.detail) for leak in found.leaks],
        lookup_test=design.allow_leaks,
        retrospective=any(row.retrospective for row in cases),
        notes=notes,
    )
    return Prepared(schedule=schedule, manifest=manifest, cases=cases)


def history_digest(incidents: Sequence[Incident]) -> str:
    digest = hashlib.sha256()
    for incident in incidents:
        # Without defaults, so that a field added by a later release changes nothing.
        digest.update(incident.model_dump_json(exclude_defaults=True).encode())
    return digest.hexdigest()


def _case_rows(schedule: Schedule, labels: Sequence[str]) -> Iterator[CaseRow]:
    spelling = {category_key(label): label for label in labels}
    for fold in schedule.folds:
        held: dict[str, list[str]] = defaultdict(list)  # by problem
        for step in fold.steps:
            for memory in step.retain:
                held[schedule.problems[memory.id]].append(memory.id)
            for case in step.cases:
                incident = case.incident
                yield CaseRow(
                    case=case.id,
                    event=case.event,
                    seen=incident.seen(),
                    root_cause=incident.root_cause,
                    category=spelling.get(category_key(incident.category)),
                    remedies=incident.remedies,
                    recurring=None if case.cause == "unknown" else case.cause == "recurring",
                    same_problem=held[schedule.problems[case.id]] if case.linked else [],
                    retrospective=incident.retrospective,
                )


def _usable_grader(rows: list[CaseRow], labels: Sequence[str], settings: Settings) -> GraderName:
    if len(labels) > 1 and any(gradable(row, "label") for row in rows):
        return "label"
    if any(gradable(row, "precedent") for row in rows) and settings.judge_model == "none":
        return "precedent"
    if any(gradable(row, "judge") for row in rows):
        return "human" if settings.judge_model == "none" else "judge"
    return "precedent"


def _require_usable(
    grader: GraderName, rows: list[CaseRow], labels: Sequence[str], settings: Settings
) -> None:
    if not any(gradable(row, grader) for row in rows):
        reason = f"every case has {UNGRADABLE[grader]}"
    elif grader == "label" and len(labels) < 2:
        reason = "there is only one category, so every arm would be right"
    elif grader == "judge" and settings.judge_model == "none":
        reason = "ONCALL_JUDGE_MODEL is not set"
    else:
        return
    raise InputError(
        f"The {grader} grader cannot be used: {reason}. `oncall eval plan` says what can be.",
        field="grader",
    )


def _sample(rows: list[CaseRow], design: Design, grader: GraderName) -> list[CaseRow]:
    """A draw by seed and id alone. Every event gives one record before any gives a second."""

    def lot(name: str) -> bytes:
        return hashlib.sha256(f"{design.seed}:sample:{name}".encode()).digest()

    drawn: Counter[str] = Counter()
    places = {}
    for row in sorted(rows, key=lambda row: (not gradable(row, grader), lot(row.case))):
        if not (design.one_per_event and drawn[row.event]):
            places[row.case] = (not gradable(row, grader), drawn[row.event], lot(row.event))
        drawn[row.event] += 1
    chosen = set(sorted(places, key=places.__getitem__)[: design.limit])
    return [row for row in rows if row.case in chosen]


def _settings(settings: Settings, model: str, reflect: bool) -> dict[str, JsonValue]:
    """What else can change an answer. Addresses may move, and may hold secrets."""
    chosen: dict[str, JsonValue] = {
        "strategies": [*sorted(settings.strategies)],
        "service_aliases": {**settings.service_aliases},
        "reflect": reflect,
    }
    if model != "none":
        chosen["temperature"] = TEMPERATURE
        chosen |= settings.model_dump(
            include={"prompt_tokens", "completion_tokens", "model_context", "reasoning_effort"}
        )
    return chosen
