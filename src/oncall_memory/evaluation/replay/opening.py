"""Begin a replay in a folder, or take up the one that is there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oncall_memory.errors import ConflictError
from oncall_memory.evaluation.replay.folder import RunFolder
from oncall_memory.evaluation.replay.options import Design, RunLimits
from oncall_memory.evaluation.replay.prepare import prepare
from oncall_memory.evaluation.replay.rows import Manifest
from oncall_memory.evaluation.replay.run import LEDGER_COPY, Replay
from oncall_memory.evaluation.replay.source import Source
from oncall_memory.evaluation.runs import Record, check_folder, hold, read_lines, write_lines
from oncall_memory.incidents import Incident
from oncall_memory.settings import Settings

LEDGER = "ledger"

_FOLLOW_FROM_OTHERS = ("history_digest", "cases", "labels")


class _Copied(Record):
    incident: Incident


@contextmanager
def open_replay(
    path: Path, source: Source, design: Design, settings: Settings, pace: RunLimits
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
    replay = Replay(folder, prepared.schedule, prepared.manifest, settings, pace)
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
