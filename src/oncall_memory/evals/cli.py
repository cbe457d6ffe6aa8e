"""The `oncall check` command, and the group `oncall eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from oncall_memory.errors import InputError, UnavailableError
from oncall_memory.surfaces.commands import DemoOption, JsonOption, with_app
from oncall_memory.terminal.output import print_json, progress, say

if TYPE_CHECKING:
    from oncall_memory.app import App

REGRESSED = 3  # an exit code
_BASELINE = Path("oncall-baseline.json")


class _EvalCommands(TyperGroup):
    """The `oncall eval` command group, imported lazily so that `oncall --help` stays quick."""

    def list_commands(self, ctx: Any) -> list[str]:
        from oncall_memory.evals.replay import cli

        self.commands = typer.main.get_group(cli.app).commands
        return list(self.commands)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return self.commands[cmd_name] if cmd_name in self.list_commands(ctx) else None


app = typer.Typer(
    cls=_EvalCommands,
    help="Measure whether memory helps on your own history.",
    no_args_is_help=True,
)


def check(
    presets: Annotated[
        Path | None, typer.Argument(help="Incidents, as JSON Lines. Default: the baseline's.")
    ] = None,
    baseline: Annotated[Path, typer.Option(help="The saved baseline.")] = _BASELINE,
    save: Annotated[bool, typer.Option("--save", help="Make these answers the baseline.")] = False,
    demo: DemoOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run presets through compare and diff against a baseline. Exits with 3 on a regression."""
    from oncall_memory.demo.sample import sample_presets
    from oncall_memory.diagnosis.presets import read_presets
    from oncall_memory.evals.regression import Baseline, CheckResult, read_baseline, run_check
    from oncall_memory.evals.runs.runlog import write_json

    saved = read_baseline(baseline)  # also with --save, so that no other file is overwritten
    if saved is None and not (save and (presets or demo)):
        raise InputError(
            f"There is no baseline at {baseline}. Save one with `oncall check PRESETS --save`, "
            "or try `oncall check --demo --save`."
        )
    if saved and demo and not saved.demo:
        raise InputError(f"{baseline} is of the team's history. Give --demo another --baseline.")
    sample = demo or bool(saved and saved.demo and not presets)
    if saved and saved.demo and not sample and not save:
        raise InputError(f"{baseline} is of the sample history. Add --demo, or --save a new one.")
    if sample:
        progress("Checking the fictional sample history, not the team's.")
    kept = [snapshot.preset for snapshot in saved.snapshots] if saved else []
    chosen = read_presets(presets) if presets else kept or sample_presets()

    async def run(app: "App") -> CheckResult:
        model = app.settings.model
        if model == "none":
            progress("No model is set, so there is no answer without memory to check.")
        if saved and saved.model != model:
            progress(f"The model is {model}; the baseline was taken with {saved.model}.")
        lag = await app.indexing.catch_up()
        if lag.pending > lag.stuck or (await app.health.report()).memory.state != "up":
            raise UnavailableError("Hindsight does not hold the history, so nothing was checked.")
        history, earlier = await app.diagnoses.history(), None if save else saved
        result, snapshots = await run_check(chosen, app.diagnoses.compare, history, earlier)
        if save and result.passed:
            write_json(baseline, Baseline(model=model, demo=sample, snapshots=snapshots))
        return result

    result = with_app(run, demo=sample)
    if as_json:
        print_json(result)
    else:
        say("\n".join(result.lines(baseline if save else None)))
    raise typer.Exit(0 if result.passed else REGRESSED)
