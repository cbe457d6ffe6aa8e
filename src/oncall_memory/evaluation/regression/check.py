"""Run the presets, and compare what they come to with a baseline."""

from collections.abc import Awaitable, Callable, Sequence

from oncall_memory.diagnosis import Comparison, IncidentIndex
from oncall_memory.errors import InputError
from oncall_memory.evaluation.presets import Preset
from oncall_memory.evaluation.regression import rules
from oncall_memory.evaluation.regression.baseline import Baseline, CheckResult, Finding, Snapshot
from oncall_memory.incidents import Observation


async def run_check(
    presets: Sequence[Preset],
    compare: Callable[[Observation], Awaitable[Comparison]],
    history: IncidentIndex,
    baseline: Baseline | None,
) -> tuple[CheckResult, list[Snapshot]]:
    """Without a baseline, only the rules that need none apply."""
    saved = {one.preset.name: one for one in baseline.snapshots} if baseline else {}
    names = [preset.name for preset in presets]
    if not len(history):
        raise InputError("The ledger has no resolved incident, so there is nothing to check.")
    if baseline and saved.keys().isdisjoint(names):
        raise InputError("The baseline has none of these presets. Save a new one with --save.")

    findings, snapshots = [], []
    changes = [f"{name}: in the baseline, but not run." for name in saved if name not in names]
    for preset in presets:
        comparison = await compare(preset.incident)
        now = rules.snapshot(preset, comparison)
        faults = list(rules.faults(preset, comparison, history))
        if before := saved.get(preset.name):
            faults += rules.regressions(before, now)
            changes += [f"{preset.name}: {change}" for change in rules.changes(before, now)]
        elif baseline:
            changes.append(f"{preset.name}: not in the baseline.")
        elif now.specifics:
            changes.append(
                f"{preset.name}: the answer without memory shares these names with a precedent, "
                f"which the baseline accepts as general knowledge: {', '.join(now.specifics)}."
            )
        findings += [Finding(preset=preset.name, kind=kind, message=text) for kind, text in faults]
        snapshots.append(now)
    result = CheckResult(passed=not findings, presets=names, regressions=findings, changes=changes)
    return result, snapshots
