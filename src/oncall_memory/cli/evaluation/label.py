"""`oncall eval label`."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oncall_memory.cli.common import AuthorOption, actor, say, with_app
from oncall_memory.cli.evaluation.source import FileArgument, from_file, from_ledger
from oncall_memory.errors import InputError

if TYPE_CHECKING:
    from oncall_memory.incidents import Incident
    from oncall_memory.runtime import App


def label(
    file: FileArgument = None,
    out: Annotated[
        Path | None, typer.Option(help="With a FILE: the .jsonl file to write, or to go on with.")
    ] = None,
    incident: Annotated[
        str | None, typer.Option(help="Ask every question about this one id, to change an answer.")
    ] = None,
    author: AuthorOption = None,
) -> None:
    """Confirm symptoms, set cause categories and link recurrences. Each answer is saved at once."""
    from oncall_memory.cli.evaluation.interview import interview

    async def in_ledger(app: "App") -> None:
        correct = await app.ledger.corrector(actor=actor(author))
        await interview((await from_ledger(app)).incidents, correct, only=incident)

    if file is None and out is None:
        with_app(in_ledger, hindsight=False)
    elif file is None or out is None:
        raise InputError("FILE and --out go together: the labelled records go to a new file.")
    else:
        copy = _Copy(file, out)
        asyncio.run(interview(list(copy.incidents.values()), copy.correct, only=incident))
        say(f"The records are in {out}.")


class _Copy:
    """The labelled copy of a file, which itself is never written."""

    def __init__(self, file: Path, out: Path) -> None:
        if out.suffix != ".jsonl":
            raise InputError("--out must name a .jsonl file.", field="out")
        self._out = out
        self.incidents = _by_id(file)
        if out.exists():
            if out.samefile(file):
                raise InputError("--out must not be the FILE that is read.", field="out")
            labelled = _by_id(out, whole=True)
            if not labelled.keys() <= self.incidents.keys():
                raise InputError(
                    f"{out} holds records that {file} does not. Choose another --out.", field="out"
                )
            say(f"Going on with {out}.")
            self.incidents |= labelled
        self._write()

    async def correct(self, incident_id: str, changes: dict[str, Any]) -> "Incident":
        from oncall_memory.incidents import masked

        self.incidents[incident_id] = masked(self.incidents[incident_id].model_copy(update=changes))
        self._write()
        return self.incidents[incident_id]

    def _write(self) -> None:
        from oncall_memory.evaluation.runs import write_bytes

        lines = (one.model_dump_json(exclude_defaults=True) for one in self.incidents.values())
        try:
            write_bytes(self._out, "".join(f"{line}\n" for line in lines).encode())
        except OSError as error:
            raise InputError(f"Cannot write {self._out}: {error.strerror}.", field="out") from None


def _by_id(file: Path, *, whole: bool = False) -> dict[str, "Incident"]:
    source = from_file(file)
    if whole and source.refused:
        raise InputError(f"Mend {file} first: saving would drop the lines that cannot be read.")
    return {incident.id: incident for incident in source.incidents}
