"""What is fixed before a replay's first answer: its design, audit, cases, arms and labels."""

import hashlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

from pydantic import ConfigDict, Field, JsonValue

from oncall_memory.errors import InputError
from oncall_memory.evaluation.replay.arms import ArmName, choose_arms
from oncall_memory.evaluation.replay.graders import GRADERS, PRECEDENT, Grader, GraderName
from oncall_memory.evaluation.replay.labels import categories, category_warnings
from oncall_memory.evaluation.replay.leaks import Audit, audit
from oncall_memory.evaluation.replay.rows import DEFAULT_MARGIN, CaseRow, LeakRow, Manifest
from oncall_memory.evaluation.replay.schedule import Schedule, Source
from oncall_memory.evaluation.runs import Cap
from oncall_memory.incidents import FrozenModel, Incident, category_key
from oncall_memory.llm import TEMPERATURE
from oncall_memory.settings import Settings


class Design(FrozenModel):
    """What is asked and how it is judged. It is fixed once the run has begun."""

    model_config = ConfigDict(extra="forbid")

    split: str = Field(default="time", max_length=40, description="time, group, novel or first:N.")
    grader: GraderName | None = Field(default=None, description="Default: the first usable one.")
    arms: list[ArmName] | None = Field(
        default=None, max_length=50, description="`memory` and its baseline always run."
    )
    repeats: int = Field(default=1, ge=1, le=100)
    limit: int | None = Field(default=None, ge=1, description="Ask a seeded sample of the cases.")
    one_per_event: bool = Field(default=False, description="Ask one record of each event.")
    seed: int = Field(default=0, ge=0, lt=2**32)
    margin: float = Field(default=DEFAULT_MARGIN, gt=0, lt=1, description="0.1 is 10 points.")
    allow_leaks: bool = Field(default=False, description="Makes the run a lookup test.")

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        """The design that resumes a run."""
        return cls(
            split=manifest.split,
            grader=manifest.grader,
            arms=[*manifest.arms, *manifest.not_run],
            repeats=manifest.repeats,
            limit=manifest.limit,
            one_per_event=manifest.one_per_event,
            seed=manifest.seed,
            margin=manifest.margin,
            allow_leaks=manifest.lookup_test,
        )


class RunLimits(Cap):
    """What a run may spend until it pauses. Each resume may choose anew."""

    model_config = ConfigDict(extra="forbid")

    concurrency: int | None = Field(
        default=None, ge=1, le=64, description="Model calls at once. Default: 1 for Ollama, else 4."
    )
    retry_failed: bool = Field(
        default=False, description="Ask again where the provider was down or too slow."
    )

    def calls_at_once(self, model: str) -> int:
        # Ollama serves one request at a time, so others would wait out their timeouts.
        return self.concurrency or (1 if model.startswith("ollama:") else 4)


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
    rows = list(case_rows(schedule, labels))
    clean = [row for row in rows if design.allow_leaks or row.case not in found.leaking]
    if not clean:
        raise AllLeak(found)
    grader = GRADERS[design.grader] if design.grader else _usable_grader(clean, labels, settings)
    if reason := _obstacle(grader, rows, labels, settings):
        raise InputError(
            f"The {grader.name} grader cannot be used: {reason}. "
            "`oncall eval plan` says what can be.",
            field="grader",
        )
    usable = [row for row in clean if grader.gradable(row)]
    if not usable:
        raise AllLeak(found)

    unusable = dict(found.unusable)
    if grader.ranking_only:
        usable = clean  # the unlinked cases show how often a direct match is claimed without one
    elif len(usable) < len(clean):
        unusable[grader.ungradable] = len(clean) - len(usable)
    cases = _sample(usable, design, grader)

    # What a model says has no bearing on which precedent comes first.
    model = "none" if grader.ranking_only else settings.model
    reflect = settings.reflect and model != "none"
    arms, not_run = choose_arms(design.arms, grader, model, reflect=reflect, labels=bool(labels))
    notes = [*found.notes, *(category_warnings(incidents) if grader.needs_labels else ())]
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
        grader=grader.name,
        model=model,
        judge_model=settings.judge_model if grader.needs_judge else "none",
        seed=design.seed,
        margin=design.margin,
        repeats=design.repeats,
        limit=design.limit,
        one_per_event=design.one_per_event,
        arms=arms,
        not_run=not_run,
        # Under a judge, a list of causes would be a hint, unless no model is there to take it.
        labels=labels if grader.needs_labels or model == "none" else [],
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


def case_rows(schedule: Schedule, labels: Sequence[str]) -> Iterator[CaseRow]:
    spelling = {category_key(label): label for label in labels}
    for fold in schedule.folds:
        held: dict[str, list[str]] = defaultdict(list)  # by problem
        for step in fold.steps:
            for memory in step.retain:
                held[schedule.problems.of(memory.id)].append(memory.id)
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
                    same_problem=held[schedule.problems.of(case.id)] if case.linked else [],
                    retrospective=incident.retrospective,
                )


def _usable_grader(rows: list[CaseRow], labels: Sequence[str], settings: Settings) -> Grader:
    preferred = sorted(GRADERS.values(), key=lambda grader: grader.preference)
    return next((one for one in preferred if not _obstacle(one, rows, labels, settings)), PRECEDENT)


def _obstacle(
    grader: Grader, rows: list[CaseRow], labels: Sequence[str], settings: Settings
) -> str | None:
    if not any(map(grader.gradable, rows)):
        return f"every case has {grader.ungradable}"
    if grader.needs_labels and len(labels) < 2:
        return "there is only one category, so every arm would be right"
    if grader.needs_judge and settings.judge_model == "none":
        return "ONCALL_JUDGE_MODEL is not set"
    return None


def _sample(rows: list[CaseRow], design: Design, grader: Grader) -> list[CaseRow]:
    """A draw by seed and id alone. Every event gives one record before any gives a second."""

    def lot(name: str) -> bytes:
        return hashlib.sha256(f"{design.seed}:sample:{name}".encode()).digest()

    drawn: Counter[str] = Counter()
    places = {}
    for row in sorted(rows, key=lambda row: (not grader.gradable(row), lot(row.case))):
        if not (design.one_per_event and drawn[row.event]):
            places[row.case] = (not grader.gradable(row), drawn[row.event], lot(row.event))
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
