"""Merges the results of several replays, such as those of different teams' histories."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from oncall_memory.errors import InputError
from oncall_memory.evals.replay.folder import LoadedRun, RunFolder
from oncall_memory.evals.replay.rows import AnswerRecord, LeakRow

Row = TypeVar("Row", bound=AnswerRecord | LeakRow)

_MUST_MATCH = ("model", "grader", "split", "repeats", "margin", "lookup_test")


def pool(folders: Sequence[RunFolder]) -> LoadedRun:
    """Merge several replays' results, keeping the diagnosis strategies that all of them ran.

    An event that appears in two replays of a history with the same name counts once.
    """
    runs = [folder.load() for folder in folders]
    manifests = [run.manifest for run in runs]
    if len({manifest.run_id for manifest in manifests}) < len(manifests):
        raise InputError("A replay is given twice.")
    for name in _MUST_MATCH:
        if len(values := {str(getattr(manifest, name)) for manifest in manifests}) > 1:
            raise InputError(f"The replays differ in {name}: {' and '.join(sorted(values))}.")
    numbered = list(enumerate(runs, start=1))
    cases = {
        f"{n}/{id}": case.model_copy(
            update={"case": f"{n}/{id}", "event": f"{run.manifest.source}/{case.event}"}
        )
        for n, run in numbered
        for id, case in run.cases.items()
    }
    together = {
        "source": ", ".join(dict.fromkeys(manifest.source for manifest in manifests)),
        "incidents": sum({m.source: m.incidents for m in manifests}.values()),
        "arms": [arm for arm in manifests[0].arms if all(arm in m.arms for m in manifests)],
        "cases": list(cases),
        "leaks": [_numbered(leak, n) for n, run in numbered for leak in run.manifest.leaks],
        "unusable": dict(sum((Counter(m.unusable) for m in manifests), Counter[str]())),
        "retrospective": any(manifest.retrospective for manifest in manifests),
        "notes": [f"{m.source}: {note}" for m in manifests for note in m.notes],
    }
    results = [_numbered(row, n) for n, run in numbered for row in run.results.values()]
    pooled = LoadedRun(
        manifest=manifests[0].model_copy(update=together),
        cases=cases,
        results={row.key: row for row in results},
        drafts={},
        survey=None,
    )
    for n, run in numbered:
        for rows in (*run.first_judgements.values(), *run.judgements.values()):
            for row in rows.values():
                pooled.take(_numbered(row, n))
    return pooled


def _numbered(row: Row, run: int) -> Row:
    return row.model_copy(update={"case": f"{run}/{row.case}"})  # type: ignore[return-value]
