"""Chooses a replay's test incidents, grading method and strategies before it starts."""

import hashlib
import uuid
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from operator import attrgetter
from typing import NamedTuple, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from oncall_memory.changes.models import WINDOW, RecentChange
from oncall_memory.errors import InputError
from oncall_memory.evals.replay.arms import ArmName, choose_arms
from oncall_memory.evals.replay.drafts import needs_draft
from oncall_memory.evals.replay.graders import GRADERS, PRECEDENT, Grader, GraderName
from oncall_memory.evals.replay.labels import categories, category_warnings
from oncall_memory.evals.replay.leaks import Audit, Leak, audit
from oncall_memory.evals.replay.rows import DEFAULT_MARGIN, CaseRow, Manifest
from oncall_memory.evals.replay.schedule import ReplaySource, Schedule, seeded_hash
from oncall_memory.evals.runs.budget import Cap
from oncall_memory.insights.wording import stated_cause
from oncall_memory.llm.protocol import TEMPERATURE
from oncall_memory.records.models import FrozenModel, Incident, Observation
from oncall_memory.records.names import Services, category_key
from oncall_memory.settings import Settings

_SHARED = {"split", "repeats", "limit", "one_per_event", "seed", "margin"}  # by design and manifest
_CHANGES = 10  # as many as a live diagnosis is told
_WRITE_UP = 24_000  # characters that a grader is given; a spreadsheet's cell holds them


class Design(FrozenModel):
    """A replay's fixed options: how history is split, what is compared, and how it is graded."""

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
    draft: bool = Field(
        default=True, description="The model drafts symptom-only reports from write-ups."
    )

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        """Rebuild the options that a replay was started with from its manifest, to resume it."""
        return cls(
            **manifest.model_dump(include={*_SHARED, "grader"}),
            arms=[*manifest.arms, *manifest.not_run],
            allow_leaks=manifest.lookup_test,
            draft=bool(manifest.to_draft),
        )


class RunLimits(Cap):
    """A replay's spending cap, concurrency and retry options, which may change on resume."""

    model_config = ConfigDict(extra="forbid")

    concurrency: int | None = Field(
        default=None, ge=1, le=64, description="Model calls at once. Default: 1 for Ollama, else 4."
    )
    retry_failed: bool = Field(
        default=False, description="Ask again where the provider was down or too slow."
    )
    batch: bool = Field(
        default=False, description="Call no model: write its calls to a file, and read the replies."
    )

    @model_validator(mode="after")
    def _no_cap_on_a_batch(self) -> Self:
        if self.batch and (self.max_tokens or self.max_calls):
            raise InputError("A batch makes no calls to cap. Limit the cases.", field="batch")
        return self

    def calls_at_once(self, model: str) -> int:
        # Ollama serves one request at a time, so others would wait out their timeouts.
        return self.concurrency or (1 if model.startswith("ollama:") else 4)


class AllCasesLeakError(InputError):
    """Raised when every test incident's cause is given away, so a replay can measure nothing."""

    def __init__(self, found: Audit) -> None:
        super().__init__(
            f"Every case that can be graded leaks under the {found.split} split, so there is "
            "nothing to measure. Choose another split, or allow leaks for a lookup test.",
            field="split",
        )
        self.audit = found


class Prepared(NamedTuple):
    """A replay that is ready to run: its schedule, its manifest and the incidents to diagnose."""

    schedule: Schedule
    manifest: Manifest
    cases: list[CaseRow]


def prepare(
    source: ReplaySource, design: Design, settings: Settings, schedule: Schedule | None = None
) -> Prepared:
    """Choose a replay's test incidents, grading method and diagnosis strategies to compare.

    An incident whose cause is given away by its text or by memory is left out, unless `design`
    allows that. Pass `schedule` to avoid computing it again.
    """
    schedule = schedule or source.schedule(design.split, design.seed)
    found = audit(schedule)
    incidents = list(schedule.incidents.values())
    labels = sorted(categories(incidents))
    rows = list(case_rows(schedule, labels))
    draftable = set()
    if design.draft and settings.model != "none":
        draftable = {case.id for case in schedule.cases if needs_draft(case.incident)}

    def leaks_under(grader: Grader) -> list[Leak]:
        """List where a test incident's cause is given away, except in text to be rewritten."""
        replaced = () if grader.ranking_only else draftable
        return [x for x in found.leaks if not (x.kind == "giveaway" and x.case in replaced)]

    def clean_under(grader: Grader) -> list[CaseRow]:
        leaking = {leak.case for leak in leaks_under(grader)}
        return [row for row in rows if design.allow_leaks or row.case not in leaking]

    by_preference = sorted(GRADERS.values(), key=lambda grader: grader.preference)
    # With no model, a report that waited for people's grades would say nothing at first.
    ready = (one for one in by_preference if one.rule or settings.model != "none")
    usable_now = (one for one in ready if not _obstacle(one, clean_under(one), labels, settings))
    grader = GRADERS[design.grader] if design.grader else next(usable_now, PRECEDENT)
    leaks, clean = leaks_under(grader), clean_under(grader)
    if not clean:
        raise AllCasesLeakError(found)

    unusable = dict(found.unusable)
    if grader.ranking_only:
        # Any case may be linked later. One that leaks is shown for its day, and never counted.
        usable = rows if schedule.split == "time" else clean
    elif reason := _obstacle(grader, rows, labels, settings):
        raise InputError(f"The {grader.name} grader cannot be used: {reason}.", field="grader")
    elif not (usable := [row for row in clean if grader.gradable(row)]):
        raise AllCasesLeakError(found)
    elif len(usable) < len(clean):
        unusable[grader.ungradable] = len(clean) - len(usable)
    cases = _sample(usable, design, grader, {row.case for row in clean})

    # What a model says has no bearing on which precedent comes first.
    model, drafted = ("none", set()) if grader.ranking_only else (settings.model, draftable)
    reflect = settings.reflect and model != "none"
    arms, not_run = choose_arms(design.arms, grader, model, reflect=reflect, labels=bool(labels))
    notes = [*found.notes, *(category_warnings(incidents) if grader.needs_labels else ())]
    if source.reports:
        notes.append(
            "The incidents were asked in the words of a file of first reports. If those were "
            "written once the cause was known, a live incident may be harder."
        )
    if len(cases) < len(usable):
        how = "one of each event" if design.one_per_event else "spread over the events"
        notes.append(f"It asked a seeded sample of {len(cases):,} of {len(usable):,} cases, {how}.")
    manifest = Manifest(
        **design.model_dump(include=_SHARED) | {"split": schedule.split},
        run_id=uuid.uuid4().hex,
        release=version("oncall-memory"),
        source=source.name,
        history_digest=history_digest(source.incidents),
        unlabelled_digest=history_digest(source.incidents, "duplicate_of", "extra", "rulings"),
        reports_digest=_reports_digest(source),
        incidents=schedule.records,
        grader=grader.name,
        model=model,
        judge_model=settings.judge_model if grader.needs_judge else "none",
        arms=arms,
        not_run=not_run,
        # Under a judge, a list of causes would be a hint, unless no model is there to take it.
        labels=labels if grader.needs_labels or model == "none" else [],
        settings=_settings(settings, model, reflect),
        cases=[row.case for row in cases],
        unusable=unusable,
        leaks=leaks,
        to_draft=[row.case for row in cases if row.case in drafted],
        lookup_test=design.allow_leaks,
        retrospective=any(row.retrospective for row in cases),
        notes=notes,
    )
    return Prepared(schedule, manifest, _with_changes(cases, source.changes, settings))


# Read from a write-up, and so apt to change with a release.
_READ = ("findings", "impact_minutes", "trigger", "trigger_proposed_by", "action_items")


def history_digest(incidents: Sequence[Incident], *without: str) -> str:
    """Hash a history, leaving out the fields `without`, so that a change in it is noticed."""
    digest = hashlib.sha256()
    for incident in incidents:
        # Without defaults and findings, so that what a later release adds changes nothing.
        text = incident.model_dump_json(exclude_defaults=True, exclude={*_READ, *without})
        digest.update(text.encode())
    return digest.hexdigest()


def _reports_digest(source: ReplaySource) -> str:
    reports = sorted(one.model_dump_json(exclude_defaults=True) for one in source.reports.values())
    return hashlib.sha256("".join(reports).encode()).hexdigest() if reports else ""


def case_rows(schedule: Schedule, labels: Sequence[str]) -> Iterator[CaseRow]:
    """Yield a `cases.jsonl` row for each test incident, its category spelt as in `labels`."""
    spelling = {category_key(label): label for label in labels}
    for case in schedule.cases:
        incident = case.incident
        yield CaseRow(
            case=case.id,
            event=case.event,
            seen=incident.seen(),
            root_cause=incident.root_cause,
            category=spelling.get(category_key(incident.category)),
            write_up=(incident.narrative or "")[:_WRITE_UP],
            quoted_cause=stated_cause(incident) if incident.narrative else "",
            remedies=incident.remedies,
            recurring=case.recurring,
            same_problem=case.same_problem,
            retrospective=incident.retrospective,
        )


def _with_changes(
    rows: Iterable[CaseRow], changes: Iterable[RecentChange], settings: Settings
) -> list[CaseRow]:
    """Add to each test incident its service's deploys and other changes just before it began."""
    services, when = Services(settings.service_aliases), attrgetter("at")
    by_service: dict[str | None, list[RecentChange]] = defaultdict(list)
    for change in sorted(changes, key=when):
        by_service[services.key(change.service)].append(change)

    def recent(seen: Observation) -> list[RecentChange]:
        if not (seen.service and seen.occurred_at):
            return []
        own = by_service[services.key(seen.service)]
        start = bisect_left(own, seen.occurred_at - WINDOW, key=when)
        end = bisect_left(own, seen.occurred_at, key=when)
        return own[start:end][::-1][:_CHANGES]

    return [row.model_copy(update={"changes": recent(row.seen)}) for row in rows]


def _obstacle(
    grader: Grader, rows: list[CaseRow], labels: Sequence[str], settings: Settings
) -> str | None:
    """Say why this grader cannot be used on these test incidents, or return None if it can."""
    if not any(map(grader.gradable, rows)):
        return f"every case has {grader.ungradable}"
    if grader.needs_labels and len(labels) < 2:
        return "there is only one category, so every arm would be right"
    if grader.needs_judge and settings.judge_model == "none":
        return "no judge model is set (ONCALL_JUDGE_MODEL)"
    return None


def _sample(rows: list[CaseRow], design: Design, grader: Grader, clean: set[str]) -> list[CaseRow]:
    """Sample the incidents to diagnose, spread over distinct events and preferring gradable ones.

    `clean` holds the ids of those whose answer does not leak, which come first.
    """

    def lot(name: str) -> bytes:
        return seeded_hash(design.seed, f"sample:{name}")

    not_counted = {row.case: (row.case not in clean, not grader.gradable(row)) for row in rows}
    drawn: Counter[str] = Counter()
    places = {}
    for row in sorted(rows, key=lambda row: (not_counted[row.case], lot(row.case))):
        if not (design.one_per_event and drawn[row.event]):
            places[row.case] = (not_counted[row.case], drawn[row.event], lot(row.event))
        drawn[row.event] += 1
    chosen = set(sorted(places, key=places.__getitem__)[: design.limit])
    return [row for row in rows if row.case in chosen]


def _settings(settings: Settings, model: str, reflect: bool) -> dict[str, JsonValue]:
    """Return the settings that can affect a diagnosis, without URLs, which may hold secrets."""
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
