"""Groups of options that commands share, each declared once as a dataclass."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from oncall_memory.surfaces.client import call
from oncall_memory.surfaces.commands import AuthorOption, DemoOption, JsonOption
from oncall_memory.surfaces.record_input import (
    CategoryOption,
    CauseOption,
    FixOption,
    OutcomeOption,
    RevisionOption,
)
from oncall_memory.terminal.output import print_json, say


@dataclass(frozen=True, kw_only=True)
class Options:
    """Options of every command that calls the API. Subclass fields become query parameters."""

    demo: DemoOption = False
    as_json: JsonOption = False

    def call(self, method: str, path: str, body: object = None, **query: Any) -> Any:
        """Send one API request with these command-line options, and return the parsed response."""
        own = {name: value for name, value in vars(self).items() if name != "as_json"}
        return call(method, path, body, **own, **query)

    def print(self, answer: object, *lines: str) -> None:
        """Print `answer` as JSON if `--json` was given, and otherwise print `lines`."""
        if self.as_json:
            print_json(answer)
        elif lines:
            say("\n".join(lines))


@dataclass(frozen=True, kw_only=True)
class WriteOptions(Options):
    """The command-line options of a command that writes to the ledger."""

    author: AuthorOption = None


@dataclass(frozen=True, kw_only=True)
class EditOptions(WriteOptions):
    """The options of a command that changes an existing record."""

    expected_revision: RevisionOption = None


@dataclass(frozen=True, kw_only=True)
class ResolveOptions(EditOptions):
    """The options of a command that resolves an incident."""

    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be remembered; store nothing.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class ResolutionFields:
    """The command-line options that say how an incident ended, such as its cause and fix."""

    root_cause: CauseOption = None
    fix: FixOption = None
    outcome: OutcomeOption = None
    category: CategoryOption = None
    impact_minutes: Annotated[
        str | None, typer.Option(metavar="N", help="How long users were affected.")
    ] = None
    trigger: Annotated[
        str | None,
        typer.Option(
            help="What set it off: release, configuration, upgrade, capacity, traffic, provider, "
            "expiry or operator."
        ),
    ] = None


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expand each dataclass parameter of a command into one Typer option for each field."""
    parameters = signature(command).parameters.values()
    groups = {one.name: one.annotation for one in parameters if one.kind is Parameter.KEYWORD_ONLY}

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**given: object) -> None:
        for name, group in groups.items():
            given[name] = group(**{n: given.pop(n) for n in signature(group).parameters})
        command(**given)

    flat = [one for one in parameters if one.name not in groups]
    flat += [one for group in groups.values() for one in signature(group).parameters.values()]
    run.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {one.name: one.annotation for one in flat}
    return run
