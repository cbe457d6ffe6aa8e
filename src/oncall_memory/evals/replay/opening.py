"""Opens a replay's folder: begins a new run, or checks that it is the same one resumed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from oncall_memory.errors import ConflictError, InputError
from oncall_memory.evals.first_reports import FirstReport
from oncall_memory.evals.replay.batch import QUESTIONS
from oncall_memory.evals.replay.folder import RunFolder
from oncall_memory.evals.replay.prepare import Design, RunLimits, prepare
from oncall_memory.evals.replay.rows import (
    AnswerRecord,
    Manifest,
)
from oncall_memory.evals.replay.run import Replay
from oncall_memory.evals.replay.schedule import LEDGER, Source
from oncall_memory.evals.runs.progress import (
    check_folder,
    lock_folder,
)
from oncall_memory.evals.runs.runlog import read_lines
from oncall_memory.llm.batch import require_batch_format
from oncall_memory.llm.factory import (
    judge_target,
    model_target,
    without_servers,
)
from oncall_memory.settings import Settings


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
