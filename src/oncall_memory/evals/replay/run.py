"""Starts or resumes a replay: makes the missing diagnoses, grades them and writes the report."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oncall_memory.diagnosis.models import Evidence
from oncall_memory.diagnosis.pipeline import BUDGET_SHARES, conclude, too_long
from oncall_memory.errors import ConflictError
from oncall_memory.evals.first_reports import FirstReport
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.batch import BatchFiles, all_requested, batch_targets
from oncall_memory.evals.replay.collector import EvidenceCollector
from oncall_memory.evals.replay.drafts import draft_report
from oncall_memory.evals.replay.folder import HISTORY, RunFolder
from oncall_memory.evals.replay.graders import GRADERS
from oncall_memory.evals.replay.grading.service import grade
from oncall_memory.evals.replay.prepare import Design, Prepared, RunLimits, prepare
from oncall_memory.evals.replay.report.summary import write_report
from oncall_memory.evals.replay.rows import (
    PROVIDER_FAULTS,
    AnswerKey,
    DraftRow,
    Manifest,
    ResultRow,
)
from oncall_memory.evals.replay.schedule import LEDGER, ReplaySource
from oncall_memory.evals.replay.survey import Survey
from oncall_memory.evals.runs.banks import Banks
from oncall_memory.evals.runs.budget import SpendingMeter
from oncall_memory.evals.runs.folder import describe_changes
from oncall_memory.evals.runs.progress import AwaitingReply, OutageWatch, Progress, Stage, TaskPool
from oncall_memory.llm.factory import make_gateway, make_judge
from oncall_memory.llm.gateway import BeforeCall
from oncall_memory.llm.protocol import Gateway
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.settings import Settings

if TYPE_CHECKING:
    from oncall_memory.evals.replay.calls import DurableCalls

_FIXED = {"split", "grader", "model", "seed", "margin", "repeats", "limit", "one_per_event"}


@contextmanager
def open_replay(
    path: Path,
    source: ReplaySource,
    design: Design,
    settings: Settings,
    limits: RunLimits,
    reports: Sequence[FirstReport] = (),
) -> Iterator["Replay"]:
    """Create or resume the replay in the folder `path`, and yield it with the folder locked.

    If the options are invalid, or differ from the saved replay's, it raises and writes nothing.
    """
    folder = RunFolder(path)
    folder.require_usable()
    if folder.exists():
        design = design.model_copy(update={"grader": design.grader or folder.manifest().grader})
        source = folder.kept_history(source.name) or source
    if reports:
        source = source.asking(reports)
    prepared = prepare(source, design, settings)
    replay = Replay(folder, source, prepared, settings, limits)
    with folder.locked():
        if folder.exists():
            # Once every prompt is in a batch's files, no setting can change one.
            settings_matter = not (limits.batch and all_requested(folder))
            _require_same(folder, prepared.manifest, settings_matter)
            if prepared.manifest.history_digest != folder.manifest().history_digest:
                folder.follow_labels(source.incidents)
        else:
            folder.create(prepared.manifest, prepared.cases)
            if source.name == LEDGER or limits.batch:
                folder.keep_history(source)
        replay.begin()
        yield replay


def _require_same(folder: RunFolder, wanted: Manifest, settings_matter: bool) -> None:
    """Raise if a replay is resumed with another history or other options, naming what differs."""
    saved = folder.manifest()

    def fixed(manifest: Manifest) -> dict[str, object]:
        design = manifest.model_dump(include={*_FIXED, "lookup_test"})
        settings = manifest.settings if settings_matter and saved.model == wanted.model else {}
        return {**design, "arms": sorted(manifest.arms), **settings}

    changes = describe_changes(fixed(saved), fixed(wanted))
    if saved.reports_digest != wanted.reports_digest:
        changes.insert(0, "it began with other first reports, or none")
    only_relabelled = saved.unlabelled_digest == wanted.unlabelled_digest
    if saved.history_digest != wanted.history_digest and not only_relabelled:
        changes.insert(0, f"the history has changed since it was read from {saved.source}")
    if changes or saved.labels != wanted.labels:
        raise ConflictError(
            f"The replay {folder.path.name} is a different run: "
            f"{'; '.join(changes) or 'its labels differ'}. "
            "Resume it with its first settings, or start a new one elsewhere."
        )


@dataclass
class _CaseAnswers:
    """One incident's diagnoses so far, kept so that all can be redone if a prompt is too long."""

    shares: list[float] = field(default_factory=lambda: list(BUDGET_SHARES))  # the first is in use
    saved: list[tuple[AnswerKey, Evidence, float]] = field(default_factory=list)


class Replay:
    """A replay that is ready to run, with its folder locked. Get one from `open_replay`."""

    def __init__(
        self,
        folder: RunFolder,
        source: ReplaySource,
        prepared: Prepared,
        settings: Settings,
        limits: RunLimits,
    ) -> None:
        self.folder = folder
        self.manifest = manifest = prepared.manifest
        self._source = source
        self._schedule = prepared.schedule
        self._settings = settings
        self._limits = limits
        self._at_once = limits.calls_at_once(manifest.model)
        self._meter = SpendingMeter(limits, completion_tokens=settings.completion_tokens)
        self._stage: Stage = "starting"
        self._batch: BatchFiles | None = None
        self._model: Gateway | None = None
        self._judge: Gateway | None = None
        # Here already, so that a faulty setting is refused before anything is written.
        if limits.batch:
            self._targets = batch_targets(settings, manifest)
        elif manifest.model != "none":
            self._model = make_gateway(settings, before_call=self._meter.wait)
        if GRADERS[manifest.grader].needs_judge and not limits.batch:
            self._judge = make_judge(settings, before_call=self._meter.wait)

    def begin(self) -> None:
        """Load the replay's saved progress, and work out which model calls remain to be made."""
        run = self.folder.load()
        self.manifest = manifest = run.manifest
        if self._limits.batch and self._batch is None:
            (model, judge), retry = self._targets, self._limits.retry_failed
            self._batch = BatchFiles(self.folder.path, manifest.run_id, model, retry_failed=retry)
            self._model = self._batch.gateway(model)
            self._judge = self._batch.gateway(judge) if judge else None
        self._pending = {k for k in manifest.planned() if self._must_ask(run.results.get(k))}
        self._undrafted = set(manifest.to_draft) - run.drafts.keys()
        self._answered = {k for k, row in run.results.items() if row.prompt and row.status == "ok"}
        self._collector = EvidenceCollector(self._schedule, run, self.unasked, self._settings)
        self._outage = OutageWatch(
            f"{manifest.model} does not answer",
            has_answered=bool(self._answered),
            pauses_at_once=not self._batch,
        )
        self.folder.save_progress(self.progress())

    def _must_ask(self, saved: ResultRow | None) -> bool:
        """Whether a diagnosis must be made: none is saved, or it failed and may be retried."""
        if saved is None or (error := saved.recommendation.error) is None:
            return saved is None
        if self._batch and self._batch.has_answer(saved.key):
            return True
        return self._limits.retry_failed and error.kind in PROVIDER_FAULTS

    @property
    def unasked(self) -> set[AnswerKey]:
        """The keys of the diagnoses that still need a Hindsight search for past incidents."""
        return self._pending - self._batch.questions.keys() if self._batch else self._pending

    def progress(self) -> Progress:
        manifest, collector = self.manifest, self._collector
        planned = len(manifest.cases) * len(manifest.arms) * manifest.repeats
        return Progress(
            stage="remembering" if collector.retaining else self._stage,
            answered=planned - len(self._pending),
            planned=planned,
            drafted=len(manifest.to_draft) - len(self._undrafted),
            to_draft=len(manifest.to_draft),
            retained=collector.retained,
            to_retain=collector.to_retain,
            calls=self._meter.calls,
            tokens=self._meter.tokens,
            batch=self._limits.batch,
        )

    async def run(
        self,
        hindsight: HindsightServer,
        database_url: str,
        watch: Callable[[Progress], None] = lambda progress: None,
        before_call: BeforeCall | None = None,
    ) -> Progress:
        """Run the replay until it finishes or pauses, write its report and return its progress."""
        self._meter.rate_limit = before_call
        work = self._work(Banks(hindsight, self._settings), database_url)
        progress = await self.folder.supervise(work, self.progress, watch)
        report = await asyncio.to_thread(write_report, self.folder)
        more = any(step.kind in ("retry", "judge") for step in report.next_steps)
        if progress.state == "finished" and not more and self.manifest.source == LEDGER:
            (self.folder.path / HISTORY).unlink(missing_ok=True)
        if self._batch:
            requests = await self._batch.write_requests(with_failed=progress.reason == "model")
            progress = progress.model_copy(update={"requests": requests})
        self.folder.save_progress(progress)
        return progress

    async def _work(self, banks: Banks, database_url: str) -> None:
        if self.folder.survey() is None:
            history = (self._source.incidents, self._schedule, self._settings.service_aliases)
            self.folder.save_survey(await asyncio.to_thread(Survey.of, *history))
        if self._undrafted and self._model:
            self._stage = "drafting"
            await self._draft_all(self._metered(self._model))
            self._end_round("draft")
            self.begin()
        self._stage = "answering"
        if self._pending and self._model and not self._batch:
            await self._answer_durably(banks, self._model, database_url)
        else:
            await self._answer_all(banks)
        self._end_round("answer")
        if self._judge:
            self._stage = "grading"
            judge = self._metered(self._judge)
            await grade(self.folder, self.manifest.grader, judge, batch=self._limits.batch)
            self._end_round("judgement")

    def _metered(self, gateway: Gateway) -> Gateway:
        return gateway if self._batch else self._meter.around(gateway)

    def _end_round(self, wanted: str) -> None:
        if self._batch:
            self._batch.pause_if_waiting(wanted)

    async def _draft_all(self, gateway: Gateway) -> None:
        def save(row: DraftRow) -> None:
            self.folder.add_draft(row)
            self._undrafted.discard(row.case)

        async def draft(case: str) -> None:
            if case not in self._undrafted:  # failures on either side of it are not in a row
                self._outage.report(case, None)
                return
            with suppress(AwaitingReply):
                row = await draft_report(self._schedule.incidents[case], gateway)
                failure = row.error.message if row.error else None
                self._outage.report(case, failure, partial(save, row))

        async with TaskPool() as tasks:
            for case in self.manifest.to_draft:
                await tasks.start(draft, case, at_once=self._at_once)
        self._outage.finish()

    async def _answer_durably(self, banks: Banks, model: Gateway, database_url: str) -> None:
        from oncall_memory.evals.replay.calls import open_calls

        opening = open_calls(database_url, self._settings, self.manifest, model, self._at_once)
        async with opening as calls:
            # A call that got no reply would otherwise come back from its checkpoint.
            if self._limits.retry_failed:
                await calls.discard()
            try:
                await self._answer_all(banks, calls)
            finally:
                if self._outage.pause or not self._pending:
                    await calls.discard()

    async def _answer_all(self, banks: Banks, calls: "DurableCalls | None" = None) -> None:
        """Make every pending diagnosis: find its past incidents, then ask the model or batch."""
        case, answers = None, _CaseAnswers()
        if self.unasked:
            async with TaskPool() as tasks, aclosing(self._collector.evidence(banks)) as found:
                async for key, evidence in found:
                    if key.case != case:
                        case, answers = key.case, _CaseAnswers()
                    arm = ARMS[key.arm].value
                    if calls and arm.asks_model:
                        question = (calls, answers, key, evidence)
                        await tasks.start(self._ask, *question, at_once=calls.at_once)
                    elif self._batch and arm.asks_model:
                        self._batch.add_question(key, evidence)
                    else:
                        self._save(ResultRow.of(key, await conclude(evidence, None, arm)))
        if self._batch:
            await self._take_replies(self._batch)
        self._outage.finish()

    async def _ask(
        self, calls: "DurableCalls", case: _CaseAnswers, key: AnswerKey, evidence: Evidence
    ) -> None:
        """Ask the model for one diagnosis and save it, shrinking a prompt that is too long.

        The incident's other diagnoses are then redone at the smaller size, to keep them comparable.
        """
        share = 0.0
        while share != case.shares[0]:
            share = case.shares[0]
            gateway = self._meter.around(calls.gateway_for(key, share))
            diagnosis = await conclude(evidence, gateway, ARMS[key.arm].value, share)
            if too_long(diagnosis) and share == case.shares[0] and case.shares[1:]:
                case.shares.pop(0)
        self._take(ResultRow.of(key, diagnosis, share))
        case.saved.append((key, evidence, share))
        while larger := next((one for one in case.saved if one[2] > case.shares[0]), None):
            case.saved.remove(larger)
            await self._ask(calls, case, *larger[:2])

    async def _take_replies(self, batch: BatchFiles) -> None:
        for key in self.manifest.planned():
            if key in self._pending:
                with suppress(AwaitingReply):
                    self._take(ResultRow.of(key, await batch.answer(key)))
            elif key in self._answered:  # failures on either side of it are not in a row
                self._outage.report(key.case, None, arm=key.arm)

    def _take(self, row: ResultRow) -> None:
        """Save a diagnosis, holding back a failed one until a model outage is ruled out."""
        failure = row.recommendation.error.message if row.recommendation.error else None
        self._outage.report(row.case, failure, partial(self._save, row), row.arm)

    def _save(self, row: ResultRow) -> None:
        self.folder.add_results(row)
        self._pending.discard(row.key)
