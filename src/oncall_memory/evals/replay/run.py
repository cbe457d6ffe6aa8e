"""Runs a replay: drafts the reports, gets the answers it lacks, grades and reports."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oncall_memory.diagnosis.models import Evidence
from oncall_memory.diagnosis.pipeline import BUDGET_SHARES, conclude, too_long
from oncall_memory.errors import ConflictError, InputError
from oncall_memory.evals.first_reports import FirstReport
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.batch import QUESTIONS, BatchFiles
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
    AnswerRecord,
    DraftRow,
    Manifest,
    ResultRow,
)
from oncall_memory.evals.replay.schedule import LEDGER, Source
from oncall_memory.evals.replay.survey import Survey
from oncall_memory.evals.runs.banks import Banks
from oncall_memory.evals.runs.budget import SpendingMeter
from oncall_memory.evals.runs.outage import OutageWatch
from oncall_memory.evals.runs.progress import (
    AwaitingReply,
    Paused,
    Progress,
    Stage,
    check_folder,
    lock_folder,
    save_progress,
    supervise,
)
from oncall_memory.evals.runs.runlog import read_lines
from oncall_memory.llm.batch import require_batch_format
from oncall_memory.llm.factory import (
    judge_target,
    make_gateway,
    make_judge,
    model_target,
    without_servers,
)
from oncall_memory.llm.gateway import BeforeCall
from oncall_memory.llm.protocol import Gateway
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.settings import Settings

if TYPE_CHECKING:
    from oncall_memory.evals.replay.calls import Calls


@dataclass
class _CaseAnswers:
    """The answers of one case. If a prompt is too long all of them shrink, as in a comparison."""

    shares: list[float] = field(default_factory=lambda: list(BUDGET_SHARES))  # the first is in use
    saved: list[tuple[AnswerKey, Evidence, float]] = field(default_factory=list)


class Replay:
    """A replay with its folder held. Get one from `open_replay`."""

    def __init__(
        self,
        folder: RunFolder,
        source: Source,
        prepared: Prepared,
        settings: Settings,
        limits: RunLimits,
    ) -> None:
        self.folder = folder
        self.manifest = manifest = prepared.manifest
        self.pending: set[AnswerKey] = set()
        self._source = source
        self._schedule = prepared.schedule
        self._settings = settings
        self._limits = limits
        self._meter = SpendingMeter(limits, completion_tokens=settings.completion_tokens)
        self._stage: Stage = "starting"
        self._batch: BatchFiles | None = None
        self._undrafted: set[str] = set()
        self._to_draft = len(manifest.to_draft)
        self._connect(None)  # so that a faulty setting is refused before anything is written

    def begin(self) -> None:
        """See what is left to do. Call it with the folder held."""
        run = self.folder.load()
        self.manifest = manifest = run.manifest
        if self._limits.batch and self._batch is None:
            self._open_batch()
        self.pending = {k for k in manifest.planned() if not self._stands(run.results.get(k))}
        self._undrafted = set(manifest.to_draft) - run.drafts.keys()
        self._answered = {k for k, row in run.results.items() if row.prompt and row.status == "ok"}
        self._collector = EvidenceCollector(self._schedule, run, self.unasked, self._settings)
        self._outage = OutageWatch(
            f"{manifest.model} does not answer",
            has_answered=bool(self._answered),
            pauses_at_once=not self._batch,
        )
        save_progress(self.folder.path, self.progress())

    @property
    def unasked(self) -> set[AnswerKey]:
        """The answers whose evidence is still to be gathered, which takes Hindsight."""
        return self.pending - self._batch.questions.keys() if self._batch else self.pending

    def progress(self) -> Progress:
        retaining = self._stage == "answering" and self._collector.retaining
        planned = len(self.manifest.cases) * len(self.manifest.arms) * self.manifest.repeats
        return Progress(
            stage="remembering" if retaining else self._stage,
            answered=planned - len(self.pending),
            planned=planned,
            drafted=self._to_draft - len(self._undrafted),
            to_draft=self._to_draft,
            retained=self._collector.retained,
            to_retain=self._collector.to_retain,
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
        """Go on until the run is finished or paused. Either way, the folder then has a report."""
        path = self.folder.path
        if not self._batch:
            self._connect(before_call)
        progress = await supervise(self._work(hindsight, database_url), path, self.progress, watch)
        report = await asyncio.to_thread(write_report, self.folder)
        more = any(step.kind in ("retry", "judge") for step in report.next_steps)
        if progress.state == "finished" and not more and self.manifest.source == LEDGER:
            (path / HISTORY).unlink(missing_ok=True)
        if self._batch:
            requests = await self._batch.write_requests(with_failed=progress.reason == "model")
            progress = progress.model_copy(update={"requests": requests})
        save_progress(path, progress)
        return progress

    def _connect(self, before_call: BeforeCall | None) -> None:
        settings, manifest = self._settings, self.manifest
        asks, judged = manifest.model != "none", GRADERS[manifest.grader].needs_judge
        self._gateway = make_gateway(settings, before_call=before_call) if asks else None
        self._judge = make_judge(settings, before_call=before_call) if judged else None

    def _open_batch(self) -> None:
        """Put files in place of the model and the judge."""
        model, judge = model_target(self._settings), judge_target(self._settings)
        assert model
        self._batch = batch = BatchFiles(
            self.folder.path, self.manifest.run_id, model, retry_failed=self._limits.retry_failed
        )
        self._gateway = batch.gateway(model)
        self._judge = batch.gateway(judge) if self._judge and judge else None

    def _stands(self, row: ResultRow | None) -> bool:
        """Whether this answer is saved, and is not to be asked again."""
        if row is None or (error := row.recommendation.error) is None:
            return row is not None
        if self._batch and self._batch.has_answer(row.key):
            return False
        return not (self._limits.retry_failed and error.kind in PROVIDER_FAULTS)

    async def _work(self, hindsight: HindsightServer, database_url: str) -> None:
        batch = self._batch
        if self.folder.survey() is None:
            history = (self._source.incidents, self._schedule, self._settings.service_aliases)
            self.folder.save_survey(await asyncio.to_thread(Survey.of, *history))
        if self._undrafted and self._gateway:
            self._stage = "drafting"
            await self._draft_all(self._metered(self._gateway))
            if batch:
                batch.pause_if_waiting("draft")
            self.begin()
        banks = Banks(hindsight, self._settings)
        self._stage = "answering"
        if batch:
            await self._answer_in_batch(banks, batch)
            batch.pause_if_waiting("answer")
        elif self.pending and self._gateway:
            await self._answer_durably(banks, self._gateway, database_url)
        elif self.pending:
            await self._answer_all(banks, None)
        if self._judge:
            self._stage = "grading"
            judge = self._metered(self._judge)
            await grade(self.folder, self.manifest.grader, judge, batch=bool(batch))
            if batch:
                batch.pause_if_waiting("judgement")

    def _metered(self, gateway: Gateway) -> Gateway:
        return gateway if self._batch else self._meter.around(gateway)

    async def _draft_all(self, gateway: Gateway) -> None:
        def save(row: DraftRow) -> None:
            self.folder.add_draft(row)
            self._undrafted.discard(row.case)

        async def draft(case: str) -> None:
            with suppress(AwaitingReply):
                row = await draft_report(self._schedule.incidents[case], gateway)
                failure = row.error.message if row.error else None
                self._outage.report(case, failure, partial(save, row))

        async with _side_by_side() as running:
            for case in self.manifest.to_draft:
                await _until_fewer(running, self._limits.calls_at_once(self.manifest.model))
                if case in self._undrafted:
                    running.add(asyncio.create_task(draft(case)))
                else:
                    self._outage.report(case, None)
        self._outage.finish()

    async def _answer_in_batch(self, banks: Banks, batch: BatchFiles) -> None:
        """Gather the evidence that is still lacking, then take what replies there are."""
        if self.unasked:
            async with aclosing(self._collector.evidence(banks)) as found:
                async for key, evidence in found:
                    if ARMS[key.arm].asks_model:
                        batch.add_question(key, evidence)
                    else:
                        await self._answer_without_model(key, evidence)
        for key in self.manifest.planned():
            if key in self.pending:
                with suppress(AwaitingReply):
                    self._take(ResultRow.of(key, await batch.answer(key)))
            elif key in self._answered:  # failures on either side of it are not in a row
                self._outage.report(key.case, None, arm=key.arm)
        self._outage.finish()

    async def _answer_durably(self, banks: Banks, gateway: Gateway, database_url: str) -> None:
        from oncall_memory.evals.replay.calls import open_calls

        at_once = self._limits.calls_at_once(self.manifest.model)
        async with open_calls(
            database_url, self._settings, self.manifest, gateway, at_once
        ) as calls:
            # A call that got no reply would otherwise come back from its checkpoint.
            if self._limits.retry_failed:
                await calls.checkpoints.discard()
            try:
                await self._answer_all(banks, calls)
            finally:
                if self._outage.pause or not self.pending:
                    await calls.checkpoints.discard()

    async def _answer_all(self, banks: Banks, calls: "Calls | None") -> None:
        """The collector goes on to the next case while the model answers the last."""
        case, answers = None, _CaseAnswers()
        async with _side_by_side() as running, aclosing(self._collector.evidence(banks)) as found:
            async for key, evidence in found:
                if key.case != case:
                    case, answers = key.case, _CaseAnswers()
                if calls and ARMS[key.arm].asks_model:
                    await _until_fewer(running, calls.width)
                    running.add(asyncio.create_task(self._ask(key, evidence, answers, calls)))
                else:
                    await self._answer_without_model(key, evidence)
        self._outage.finish()

    async def _ask(
        self, key: AnswerKey, evidence: Evidence, case: _CaseAnswers, calls: "Calls"
    ) -> None:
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
            await self._ask(*larger[:2], case, calls)

    async def _answer_without_model(self, key: AnswerKey, evidence: Evidence) -> None:
        self._save(ResultRow.of(key, await conclude(evidence, None, ARMS[key.arm].value)))

    def _take(self, row: ResultRow) -> None:
        """Save a model's answer, unless it is a failure that turns out to be part of an outage."""
        failure = row.recommendation.error.message if row.recommendation.error else None
        self._outage.report(row.case, failure, partial(self._save, row), row.arm)

    def _save(self, row: ResultRow) -> None:
        self.folder.add_results(row)
        self.pending.discard(row.key)


@asynccontextmanager
async def _side_by_side() -> AsyncIterator[set[asyncio.Task[None]]]:
    """A set to add tasks to, which are awaited on the way out. A pause lets them end first."""
    running: set[asyncio.Task[None]] = set()
    try:
        yield running
        await _until_fewer(running, 1)
    except Paused:
        await asyncio.gather(*running, return_exceptions=True)  # the calls are paid for
        raise
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def _until_fewer(running: set[asyncio.Task[None]], than: int) -> None:
    """Wait until fewer tasks run, raising what any that has ended raised."""
    while True:
        for task in [task for task in running if task.done()]:
            running.remove(task)
            task.result()
        if len(running) < than:
            return
        await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)


@contextmanager
def open_replay(
    path: Path,
    source: Source,
    design: Design,
    settings: Settings,
    limits: RunLimits,
    reports: Sequence[FirstReport] = (),
) -> Iterator[Replay]:
    """Audit the history, then hold the folder. A run that is refused writes nothing."""
    folder = RunFolder(path)
    check_folder(path)
    if folder.exists():
        design = design.model_copy(update={"grader": design.grader or folder.manifest().grader})
        source = folder.kept_history(source.name) or source
    if reports:
        source = source.asking(reports)
    prepared = prepare(source, design, settings)
    if limits.batch:
        settings = _for_batch(settings, prepared.manifest)
    replay = Replay(folder, source, prepared, settings, limits)
    with lock_folder(path):
        if folder.exists():
            _require_same(folder, prepared.manifest, all_asked=limits.batch and _all_asked(folder))
            if prepared.manifest.history_digest != folder.manifest().history_digest:
                folder.follow_labels(source.incidents)
        else:
            folder.create(prepared.manifest, prepared.cases)
            if source.name == LEDGER or limits.batch:
                folder.keep_history(source)
        replay.begin()
        yield replay


def _for_batch(settings: Settings, manifest: Manifest) -> Settings:
    """The settings for writing requests, if this run has any that a batch file can carry."""
    if settings.model == "none":
        raise InputError(
            "A batch names its model in each request. Set ONCALL_MODEL.", field="batch"
        )
    if manifest.model == "none":
        raise InputError(
            f"The {manifest.grader} grader asks no model, so there is nothing to batch. "
            "Set ONCALL_JUDGE_MODEL, or choose another grader.",
            field="batch",
        )
    settings = without_servers(settings)
    for target in filter(None, (model_target(settings), judge_target(settings))):
        require_batch_format(target)
    return settings


def _all_asked(folder: RunFolder) -> bool:
    run = folder.load()
    asked = {row.key for row in read_lines(folder.path / QUESTIONS, AnswerRecord)}
    return asked.union(run.results) >= set(run.manifest.planned())


def _require_same(folder: RunFolder, wanted: Manifest, *, all_asked: bool) -> None:
    """Refuse to resume a run as another. Once every prompt is fixed, no setting can change one."""
    saved = folder.manifest()
    names = saved.differences(
        wanted.model_copy(update={"settings": saved.settings}) if all_asked else wanted
    )
    if saved.unlabelled_digest == wanted.unlabelled_digest:
        names = [name for name in names if name != "history_digest"]
    if not names:
        return
    changes = [
        f"{name} was {_value(saved, name)} and is now {_value(wanted, name)}"
        for name in names
        if name not in ("history_digest", "reports_digest", "labels")
        and not ("model" in names and name not in dict(saved))
    ]
    if "reports_digest" in names:
        changes.insert(0, "it began with other first reports, or none")
    if "history_digest" in names:
        changes.insert(0, f"the history has changed since it was read from {saved.source}")
    raise ConflictError(
        f"The replay {folder.path.name} is a different run: "
        f"{'; '.join(changes) or 'its labels differ'}. "
        "Resume it with its first settings, or start a new one elsewhere."
    )


def _value(manifest: Manifest, name: str) -> str:
    value = {**manifest.settings, **dict(manifest)}.get(name)
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)
