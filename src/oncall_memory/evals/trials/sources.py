"""Imports the agent, task and memory under test, and detects changes to their code.

Loading runs the user's code, so only the command line may ask for it.
"""

import hashlib
import importlib
import importlib.metadata
import platform
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from oncall_memory.errors import InputError
from oncall_memory.evals.runs.folder import describe_changes
from oncall_memory.evals.trials.arms import MEMORY
from oncall_memory.evals.trials.protocol import Trial
from oncall_memory.evals.trials.rows import CodeVersion
from oncall_memory.masking.secrets import mask
from oncall_memory.retrieval.keyword import KeywordMemory
from oncall_memory.retrieval.memory import Memory


@dataclass(frozen=True)
class MemorySource:
    """A memory implementation to test: its name, and a factory for an empty one."""

    reference: str
    make: Callable[[], Memory] | None  # None: a Hindsight bank, which the runner makes and deletes


HINDSIGHT = MemorySource("hindsight", None)
_BUILT_IN = {"hindsight": HINDSIGHT, "keyword": MemorySource("keyword", KeywordMemory)}


def load_trial(reference: str) -> Trial:
    """Import the user's `Trial` that `module:name` names."""
    found = _load(reference, "task", "telco, quirk, csv, or module:name for a Trial of your own")
    if not isinstance(found, Trial):
        raise InputError(f"--task: {reference} is not an oncall_memory.Trial.", field="task")
    return found


def load_memories(options: Sequence[str], trial: Trial) -> dict[str, MemorySource]:
    """Load the memory implementations that the `--memory` options name, by condition name.

    With no option, it is the trial's own memory, or else Hindsight.
    """
    if not options:
        own = trial.memory and MemorySource(qualified_name(trial.memory), trial.memory)
        return {MEMORY: own or HINDSIGHT}
    forms = f"{', '.join(_BUILT_IN)}, or NAME=module:factory"
    memories = {}
    for option in options:
        name, _, reference = (part.strip() for part in option.partition("="))
        if not re.fullmatch(r"[\w.-]{1,40}", name):
            raise InputError(f"--memory: give {forms}, not {option!r}.", field="memory")
        if f"{MEMORY}:{name}" in memories:
            raise InputError(f"--memory: two are named {name}.", field="memory")
        source = _BUILT_IN.get(reference or name)
        if source is None:
            if not callable(factory := _load(reference, "memory", forms)):
                raise InputError(
                    f"--memory: {reference} must be a class or a function that makes an empty "
                    "memory, since each trial needs its own.",
                    field="memory",
                )
            source = MemorySource(reference, factory)
        memories[f"{MEMORY}:{name}"] = source
    return memories


def _load(reference: str, option: str, forms: str) -> object:
    module, _, name = reference.rpartition(":")
    if not (module and name):
        raise InputError(f"--{option}: give {forms}.", field=option)
    path = Path(module.removesuffix(".py"))
    sys.path.insert(0, str(Path.cwd() / path.parent))
    try:
        return getattr(importlib.import_module(path.name), name)
    except Exception as error:
        reason = f"{reference} cannot be loaded. {type(error).__name__}: {error}"
        raise InputError(f"--{option}: {reason}", field=option) from error


def qualified_name(code: object) -> str:
    """Name a function, a class or an object's class as `module:name`."""
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def record_provenance(
    agent: str, memories: Mapping[str, MemorySource], modules: Iterable[str], script: Path | None
) -> CodeVersion:
    """Record the packages' versions, and hash the user's script and imported `modules`."""
    files = {script.name: script} if script else {}
    for name in modules:
        path = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        top = name.partition(".")[0]
        installed = {"site-packages", "dist-packages"} & set(path.parts)
        if path.is_file() and not (installed or top in {*sys.stdlib_module_names, "oncall_memory"}):
            files["/".join(path.parts[-name.count(".") - 1 - (path.stem == "__init__") :])] = path
    packages = {
        metadata["Name"]: metadata["Version"]
        for found in reversed(list(importlib.metadata.distributions()))
        if "Name" in (metadata := found.metadata)
    }
    return CodeVersion(
        agent=mask(agent),
        memories={arm: source.reference for arm, source in memories.items()},
        revision=_revision() if files else None,
        files={n: hashlib.sha256(path.read_bytes()).hexdigest()[:12] for n, path in files.items()},
        packages={"python": platform.python_version(), **dict(sorted(packages.items()))},
    )


def _revision() -> str | None:
    try:
        git = subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True, text=True)
    except OSError:
        return None
    return None if git.returncode else git.stdout.strip()


def replacements(before: CodeVersion, now: CodeVersion) -> list[str]:
    """Describe which agent or memory was swapped for another since a trial began."""
    return describe_changes(*({"the agent": side.agent, **side.memories} for side in (before, now)))


def edits(before: CodeVersion, now: CodeVersion) -> list[str]:
    """Describe the changes to source files, Git revision and package versions since `before`.

    A package that was added is no change.
    """
    said = [f"{n} was edited" for n, digest in before.files.items() if now.files.get(n) != digest]
    if before.revision != now.revision:
        then, today = ((side.revision or "unknown")[:12] for side in (before, now))
        said.append(f"the Git revision was {then} and is now {today}")
    packages = {name: now.packages.get(name, "not installed") for name in before.packages}
    return said + describe_changes(before.packages, packages)
