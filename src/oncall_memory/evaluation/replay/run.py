"""Begin or resume a replay in a folder: answer what it lacks, grade, and report."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from oncall_memory.diagnosis import Evidence, conclude
from oncall_memory.errors import ConflictError, UnavailableError
from oncall_memory.evaluation.replay.arms import ARMS
from oncall_memory.evaluation.replay.collector import EvidenceCollector
from oncall_memory.evaluation.replay.folder import RunFolder
from oncall_memory.evaluation.replay.graders import GRADERS, grade
from oncall_memory.evaluation.replay.prepare import Design, RunLimits, prepare
from oncall_memory.evaluation.replay.report import write_report
from oncall_memory.evaluation.replay.rows import Key, Manifest, ResultRow
from oncall_memory.evaluation.replay.schedule import Schedule, Source
from oncall_memory.evaluation.runs import (
    Banks,
    Meter,
    Paused,
    Progress,
    Record,
    Stage,
    check_folder,
    hold,
    read_lines,
    save_progress,
    supervise,
    write_lines,
)
from oncall_memory.incidents import Incident
from oncall_memory.llm import BeforeCall, Gateway, make_gateway, make_judge
from oncall_memory.memory.hindsight import HindsightServer
from oncall_memory.settings import Settings

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay.calls import Calls

LEDGER_COPY = "ledger.jsonl"  # kept only until the run has finished

# Asking again after a bad reply would give an arm two tries; after these, there was no reply.
_PROVIDER_FAULTS = ("timeout", "unavailable")


class Replay:
    """Get one from `open_replay`."""

    def __init__(
        self,
        folder: RunFolder,
        schedule: Schedule,
        manifest: Manifest,
        settings: Settings,
        limits: RunLimits,
    ) -> None:
        self.folder = folder
        self.manifest = manifest
        self.pending: list[Key] = []
        self._schedule = schedule
        self._settings = settings
        self._limits = limits
        self._gateway = make_gateway(settings) if manifest.model != "none" else None
        self._judge = make_judge(settings) if GRADERS[manifest.grader].needs_judge else None
        self._meter = Meter(limits, completion_tokens=settings.completion_tokens)
        self._collector = EvidenceCollector(schedule, manifest, (), settings)
        self._stage: Stage = "starting"
        self._planned = self._answered = 0

    def begin(self) -> None:
        """Call it with the folder held: see what is left to do."""
        self.manifest = self.folder.manifest()
        planned, saved = self.manifest.planned(), self.folder.results()
        self.pending = [key for key in planned if not self._stands(saved.get(key))]
        self._planned, self._answered = len(planned), len(planned) - len(self.pending)
        self._collector = EvidenceCollector(
            self._schedule, self.manifest, self.pending, self._settings
        )
        save_progress(self.folder.path, self.progress())

    def progress(self) -> Progress:
        retaining = self._stage == "answering" and self._collector.retaining
        return Progress(
            stage="remembering" if retaining else self._stage,
            answered=self._answered,
            planned=self._planned,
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
        await asyncio.to_thread(write_report, self.folder)
        if pause:
            progress = self.progress().paused(pause.reason, pause.message)
        else:
            progress = self.progress().model_copy(update={"state": "finished"})
            (path / LEDGER_COPY).unlink(missing_ok=True)
        save_progress(path, progress)
        return progress

    def _stands(self, row: ResultRow | None) -> bool:
        if row is None:
            return False
        error = row.recommendation.error
        return not (self._limits.retry_failed and error and error.kind in _PROVIDER_FAULTS)

    async def _work(self, hindsight: HindsightServer, database_url: str) -> None:
        banks = Banks(hindsight, self._settings)
        self._stage = "answering"
        if self.pending and self._gateway:
            from oncall_memory.evaluation.replay.calls import open_calls

            at_once = self._limits.calls_at_once(self.manifest.model)
            async with open_calls(
                database_url, self._settings, self.manifest, self._gateway, at_once
            ) as calls:
                if self._limits.retry_failed:  # or the failures would come back from there
                    await calls.checkpoints.discard()
                await self._answer_all(banks, calls)
                await calls.checkpoints.discard()
        elif self.pending:
            await self._answer_all(banks, None)
        if self._judge:
            self._stage = "grading"
            await grade(self.folder, self.manifest.grader, self._meter.around(self._judge))

    async def _answer_all(self, banks: Banks, calls: "Calls | None") -> None:
        """The collector goes on to the next case while the model answers the last."""
        running: set[asyncio.Task[None]] = set()
        try:
            async with aclosing(self._collector.evidence(banks)) as gathered:
                async for key, evidence in gathered:
                    if calls and ARMS[key.arm].asks_model:
                        await _until_fewer(running, calls.width)
                        gateway = self._meter.around(calls.gateway_for(key))
                        running.add(asyncio.create_task(self._answer(key, evidence, gateway)))
                    else:
                        await self._answer(key, evidence, None)
            await _until_fewer(running, 1)
        except Paused:
            # The calls under way are paid for.
            await asyncio.gather(*running, return_exceptions=True)
            raise
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    async def _answer(self, key: Key, evidence: Evidence, gateway: Gateway | None) -> None:
        diagnosis = await conclude(evidence, gateway, ARMS[key.arm].value)
        self.folder.add_results(ResultRow.of(*key, diagnosis))
        self._answered += 1


async def _until_fewer(running: set[asyncio.Task[None]], than: int) -> None:
    """Wait until fewer tasks run, raising what any that has ended raised."""
    while True:
        for task in [task for task in running if task.done()]:
            running.remove(task)
            task.result()
        if len(running) < than:
            return
        await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)


LEDGER = "ledger"

_FOLLOW_FROM_OTHERS = ("history_digest", "cases", "labels")


class _Copied(Record):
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
    replay = Replay(folder, prepared.schedule, prepared.manifest, settings, limits)
    with hold(path):
        if folder.exists():
            _require_same(folder, prepared.manifest)
        else:
            folder.create(prepared.manifest, prepared.cases)
            if source.name == LEDGER:
                write_lines(path / LEDGER_COPY, (_Copied(incident=i) for i in source.incidents))
        replay.begin()
        yield replay


def _require_same(folder: RunFolder, wanted: Manifest) -> None:
    saved = folder.manifest()
    names = saved.differences(wanted)
    if not names:
        return
    changes = [
        f"{name} was {_value(saved, name)} and is now {_value(wanted, name)}"
        for name in names
        if name not in _FOLLOW_FROM_OTHERS and not ("model" in names and name not in dict(saved))
    ]
    if "history_digest" in names:
        changes.insert(0, f"the history has changed since it was read from {saved.source}")
    raise ConflictError(
        f"{folder.path} holds a different run: {'; '.join(changes) or 'its cases differ'}. "
        "Repeat the first command and settings to resume it, or give another folder."
    )


def _value(manifest: Manifest, name: str) -> str:
    value = {**manifest.settings, **dict(manifest)}.get(name)
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "unset" if value is None else str(value)
