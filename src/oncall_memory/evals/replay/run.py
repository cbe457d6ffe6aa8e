"""Begin or resume a replay in a folder: answer what it lacks, grade, and report."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from oncall_memory.diagnosis.models import Evidence
from oncall_memory.diagnosis.pipeline import BUDGET_SHARES, conclude, too_long
from oncall_memory.errors import ConflictError, UnavailableError
from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.collector import EvidenceCollector
from oncall_memory.evals.replay.drafts import draft_report
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.graders import GRADERS
from oncall_memory.evals.replay.grading.service import grade
from oncall_memory.evals.replay.outage import PROVIDER_FAULTS, OutageWatch
from oncall_memory.evals.replay.prepare import Design, Prepared, RunLimits, prepare
from oncall_memory.evals.replay.report.summary import write_report
from oncall_memory.evals.replay.rows import Key, Manifest, ResultRow
from oncall_memory.evals.replay.schedule import Source
from oncall_memory.evals.replay.survey import Survey
from oncall_memory.evals.runs.banks import Banks
from oncall_memory.evals.runs.budget import SpendingMeter
from oncall_memory.evals.runs.progress import (
    Paused,
    Progress,
    Stage,
    check_folder,
    lock_folder,
    save_progress,
    supervise,
)
from oncall_memory.evals.runs.runlog import VersionedModel, read_lines, write_lines
from oncall_memory.llm.factory import make_gateway, make_judge
from oncall_memory.llm.gateway import BeforeCall
from oncall_memory.llm.protocol import Gateway
from oncall_memory.records.models import Incident
from oncall_memory.retrieval.hindsight import HindsightServer
from oncall_memory.settings import Settings

if TYPE_CHECKING:
    from oncall_memory.evals.replay.calls import Calls


LEDGER = "ledger"
LEDGER_COPY = "ledger.jsonl"  # kept only while there is something to resume or to retry


@dataclass
class _CaseAnswers:
    """The answers of one case. If a prompt is too long all of them shrink, as in a comparison."""

    shares: list[float] = field(default_factory=lambda: list(BUDGET_SHARES))  # the first is in use
    saved: list[tuple[Key, Evidence, float]] = field(default_factory=list)


class Replay:
    """Get one from `open_replay`."""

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
        self.pending: set[Key] = set()
        self._source = source
        self._schedule = prepared.schedule
        self._settings = settings
        self._limits = limits
        self._gateway = make_gateway(settings) if manifest.model != "none" else None
        self._judge = make_judge(settings) if GRADERS[manifest.grader].needs_judge else None
        self._meter = SpendingMeter(limits, completion_tokens=settings.completion_tokens)
        self._stage: Stage = "starting"

    def begin(self) -> None:
        """Call it with the folder held: see what is left to do."""
        run = self.folder.load()
        self.manifest = run.manifest
        self.pending = {k for k in run.manifest.planned() if not self._stands(run.results.get(k))}
        self._undrafted = [case for case in run.manifest.to_draft if case not in run.drafts]
        self._collector = EvidenceCollector(self._schedule, run, self.pending, self._settings)
        replied = any(row.prompt and row.status == "ok" for row in run.results.values())
        self._outage = OutageWatch(run.manifest.model, has_answered=replied)
        save_progress(self.folder.path, self.progress())

    def progress(self) -> Progress:
        retaining = self._stage == "answering" and self._collector.retaining
        planned = len(self.manifest.cases) * len(self.manifest.arms) * self.manifest.repeats
        return Progress(
            stage="remembering" if retaining else self._stage,
            answered=planned - len(self.pending),
            planned=planned,
            retained=self._collector.retained,
            to_retain=self._collector.to_retain,
            calls=self._meter.calls,
            tokens=self._meter.tokens,
        )

    async def run(
        self,
        hindsight: HindsightServer,
        database_url: str,
        watch: Callable[[Progress], None] = lambda progress: None,
        before_call: BeforeCall | None = None,
    ) -> Progress:
        """Returns finished or paused. Either way, the folder then has a report of what it holds."""
        path, pause = self.folder.path, None
        if self._judge:
            self._judge = make_judge(self._settings, before_call=before_call)
        if self._gateway:
            self._gateway = make_gateway(self._settings, before_call=before_call)
        try:
            work = self._work(hindsight, database_url)
            await supervise(work, path, stop=asyncio.Event(), measure=self.progress, watch=watch)
        except Paused as paused:
            pause = paused
        except UnavailableError as error:
            pause = Paused("error", str(error))
        self._stage = "reporting"
        report = await asyncio.to_thread(write_report, self.folder)
        if pause:
            progress = self.progress().paused(pause.reason, pause.message)
        else:
            progress = self.progress().model_copy(update={"state": "finished"})
            if not any(step.kind in ("retry", "judge") for step in report.next_steps):
                (path / LEDGER_COPY).unlink(missing_ok=True)
        save_progress(path, progress)
        return progress

    def _stands(self, row: ResultRow | None) -> bool:
        if row is None:
            return False
        error = row.recommendation.error
        return not (self._limits.retry_failed and error and error.kind in PROVIDER_FAULTS)

    async def _work(self, hindsight: HindsightServer, database_url: str) -> None:
        if self.folder.survey() is None:
            history = (self._source.incidents, self._schedule, self._settings.service_aliases)
            self.folder.save_survey(await asyncio.to_thread(Survey.of, *history))
        if self._undrafted and self._gateway:
            await self._draft_all(self._meter.around(self._gateway))
            self.begin()
        banks = Banks(hindsight, self._settings)
        self._stage = "answering"
        if self.pending and self._gateway:
            await self._answer_durably(banks, self._gateway, database_url)
        elif self.pending:
            await self._answer_all(banks, None)
        if self._judge:
            self._stage = "grading"
            await grade(self.folder, self.manifest.grader, self._meter.around(self._judge))

    async def _draft_all(self, gateway: Gateway) -> None:
        async def draft(case: str) -> None:
            row = await draft_report(self._schedule.incidents[case], gateway)
            self._outage.report(case, row.error, lambda: self.folder.add_draft(row))

        async with _side_by_side() as running:
            for case in self._undrafted:
                await _until_fewer(running, self._limits.calls_at_once(self.manifest.model))
                running.add(asyncio.create_task(draft(case)))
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
                if self._outage.down or not self.pending:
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
                    self._save(
                        ResultRow.of(key, await conclude(evidence, None, ARMS[key.arm].value))
                    )
        self._outage.finish()

    async def _ask(self, key: Key, evidence: Evidence, case: _CaseAnswers, calls: "Calls") -> None:
        share = 0.0
        while share != case.shares[0]:
            share = case.shares[0]
            gateway = self._meter.around(calls.gateway_for(key, share))
            diagnosis = await conclude(evidence, gateway, ARMS[key.arm].value, share)
            if too_long(diagnosis) and share == case.shares[0] and case.shares[1:]:
                case.shares.pop(0)
        row = ResultRow.of(key, diagnosis, share)
        self._outage.report(key.case, row.recommendation.error, lambda: self._save(row))
        case.saved.append((key, evidence, share))
        while larger := next((one for one in case.saved if one[2] > case.shares[0]), None):
            case.saved.remove(larger)
            await self._ask(*larger[:2], case, calls)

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


class _Copied(VersionedModel):
    incident: Incident


@contextmanager
def open_replay(
    path: Path, source: Source, design: Design, settings: Settings, limits: RunLimits
) -> Iterator[Replay]:
    """Audit the history, then hold the folder. A run that is refused writes nothing."""
    folder = RunFolder(path)
    check_folder(path)
    if folder.exists():
        design = design.model_copy(update={"grader": design.grader or folder.manifest().grader})
        # A run may take days, and the team goes on resolving incidents.
        if source.name == LEDGER and (path / LEDGER_COPY).exists():
            copied = read_lines(path / LEDGER_COPY, _Copied)
            source = Source(LEDGER, [line.incident for line in copied])
    prepared = prepare(source, design, settings)
    replay = Replay(folder, source, prepared, settings, limits)
    with lock_folder(path):
        if folder.exists():
            _require_same(folder, prepared.manifest)
            if prepared.manifest.history_digest != folder.manifest().history_digest:
                folder.follow_labels(source.incidents)
        else:
            folder.create(prepared.manifest, prepared.cases)
            if source.name == LEDGER:
                write_lines(path / LEDGER_COPY, (_Copied(incident=i) for i in source.incidents))
        replay.begin()
        yield replay


def _require_same(folder: RunFolder, wanted: Manifest) -> None:
    saved = folder.manifest()
    names = saved.differences(wanted)
    if saved.unlabelled_digest == wanted.unlabelled_digest:
        names = [name for name in names if name != "history_digest"]
    if not names:
        return
    changes = [
        f"{name} was {_value(saved, name)} and is now {_value(wanted, name)}"
        for name in names
        if name not in ("history_digest", "labels")
        and not ("model" in names and name not in dict(saved))
    ]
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
