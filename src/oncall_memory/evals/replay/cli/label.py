"""`oncall eval label`, and the questions that it asks in a terminal."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from oncall_memory.errors import InputError
from oncall_memory.evals.replay.cli.history import FileArgument, from_file, from_ledger
from oncall_memory.evals.replay.labels import Label, Labeller, LabelTask, category_warnings
from oncall_memory.insights.models import Pairing
from oncall_memory.insights.wording import stated_cause
from oncall_memory.records.decisions import NewDecision
from oncall_memory.records.models import Incident, validate
from oncall_memory.surfaces.commands import AuthorOption, actor, with_app
from oncall_memory.terminal.interview import Question, Undo, ask, interview
from oncall_memory.terminal.output import say

if TYPE_CHECKING:
    from oncall_memory.app import App


# Stores a decision about one record. Returns the record, and what gives it back as it was.
Save = Callable[[NewDecision], Awaitable[tuple[Incident, Callable[[], Awaitable[Incident]]]]]
Answer = dict[str, Any]  # the fields of a `Label`; none for a question that was skipped


def saving_to_ledger(app: "App", author: str | None) -> Save:
    """Store answers as the ledger's decisions."""

    async def save(new: NewDecision) -> tuple[Incident, Callable[[], Awaitable[Incident]]]:
        id = await app.decisions.make(lambda: new, actor=actor(author))

        async def undo() -> Incident:
            return (await app.decisions.undo(str(id), actor=actor(author)))[0]

        return await app.ledger.get(new.edits[0].seen.id), undo

    return save


def saving_with(write: Callable[[Incident], Awaitable[Incident]]) -> Save:
    """Store answers by writing the whole record, as to a file, which keeps no decisions."""

    async def save(new: NewDecision) -> tuple[Incident, Callable[[], Awaitable[Incident]]]:
        (edit,) = new.edits
        return await write(edit.seen.model_copy(update=edit.values)), partial(write, edit.seen)

    return save


class _Question(NamedTuple):
    incident_id: str
    introduce: Callable[[], None]
    ask: Callable[[], Answer]


async def _label_all(incidents: Sequence[Incident], save: Save, *, only: str | None = None) -> None:
    labeller = Labeller(incidents)
    tasks = list(labeller.tasks(only))
    for warning in category_warnings(incidents):
        say(f"Warning: {warning}")
    if not tasks:
        say("Nothing is left to label. To change an answer, use --incident ID.")
        return
    questions = []
    for number, task in enumerate(tasks, start=1):
        introduce = partial(_introduce, task.incident, f"[{number:,} of {len(tasks):,}]")
        for need in task.needs:
            asking = partial(_QUESTIONS[need], task, labeller)
            questions.append(_Question(task.incident.id, introduce, asking))
    await _go_through(questions, labeller, save, warn=True)


async def confirm_repeats(
    pairings: Sequence[Pairing], incidents: Sequence[Incident], save: Save
) -> None:
    """Whether the earlier one would have been shown is not said, lest it sway the answer."""
    there = {incident.id for incident in incidents if incident.status == "resolved"}
    proposed = [p for p in pairings if not p.confirmed and {p.incident.id, p.earlier.id} <= there]
    if not proposed:
        say("No proposed repeat waits for an answer.")
        return
    questions = [
        _Question(
            pairing.incident.id,
            partial(_introduce_pair, pairing, f"[{number:,} of {len(proposed):,}]"),
            partial(_same_problem, pairing),
        )
        for number, pairing in enumerate(proposed, start=1)
    ]
    await _go_through(questions, Labeller(incidents), save, warn=False)


async def _go_through(
    questions: Sequence[_Question], labeller: Labeller, save: Save, *, warn: bool
) -> None:
    introduced = None

    async def question_at(place: int, skipped: int) -> Question | None:
        return partial(answer, questions[place]) if place < len(questions) else None

    async def answer(question: _Question) -> Undo | None:
        nonlocal introduced
        if question.introduce is not introduced:
            (introduced := question.introduce)()
        label = validate(Label, question.ask())
        new = labeller.decision(question.incident_id, label)
        if not new.edits[0].values:
            return None
        incident, take_back = await save(new)
        labeller.update(incident)
        for warning in labeller.warnings(incident, label) if warn else ():
            say(f"Warning: {warning}")

        async def undo() -> None:
            labeller.update(await take_back())

        return undo

    say(f"Answers saved: {await interview(question_at):,}.")


def _introduce_pair(pairing: Pairing, position: str) -> None:
    say(f"\n{position}")
    for one in (pairing.earlier, pairing.incident):
        date = f"{one.occurred_at:%Y-%m-%d}" if one.occurred_at else "undated"
        say(f"  {date}  {one.id}  {one.title}\n    {one.cause or 'No cause is recorded.'}")


def _same_problem(pairing: Pairing) -> Answer:
    reply = ask("The same problem? (y)es, (n)o").lower()
    if reply not in ("", "y", "yes", "n", "no"):
        raise InputError("Answer y or n.")
    return (
        {"duplicate_of" if reply[0] == "y" else "not_the_same_as": pairing.earlier.id}
        if reply
        else {}
    )


def _introduce(incident: Incident, position: str) -> None:
    date = f"{incident.occurred_at:%Y-%m-%d}" if incident.occurred_at else None
    say(f"\n{position} " + ", ".join(filter(None, (incident.id, incident.service, date))))
    fields = (
        ("Title", incident.title),
        ("Description", incident.description),
        *(("Symptom", symptom) for symptom in incident.symptoms),
        ("Cause", stated_cause(incident, 250)),
        ("Category", incident.category),
        ("Repeats", incident.duplicate_of),
    )
    for name, text in fields:
        if text:
            say(f"  {name + ':':<13}" + text.replace("\n", "\n" + " " * 15))


def _symptoms(task: LabelTask, labeller: Labeller) -> Answer:
    if task.giveaway:
        say(task.giveaway)
    reply = ask("Do title, description and symptoms say only what was seen? (y)es, (r)ewrite")
    if not reply:
        return {}
    if reply.lower() in ("y", "yes"):
        return {"confirm_symptoms": True}
    if reply.lower() not in ("r", "rewrite", "n", "no"):
        raise InputError("Answer y or r.")
    say("Write what was known before the diagnosis. Enter keeps a field, and - empties it.")
    answer: Answer = {"confirm_symptoms": True}
    if title := ask("Title"):
        answer["title"] = "" if title == "-" else title
    if description := ask("Description"):
        answer["description"] = "" if description == "-" else description
    if symptoms := ask("Symptoms, separated by ;"):
        answer["symptoms"] = [] if symptoms == "-" else symptoms.split(";")
    return answer


def _category(task: LabelTask, labeller: Labeller) -> Answer:
    names = labeller.numbered_categories()
    for number, name in enumerate(names, start=1):
        say(f"  {number}. {name}")
    hint = "a number or a new name" if names else "such as expired_credential"
    reply = ask(f"Why did it happen, not where? Cause category, {hint}")
    return {"category": _chosen(reply, names)} if reply else {}


def _recurrence(task: LabelTask, labeller: Labeller) -> Answer:
    for number, earlier in enumerate(task.proposals, start=1):
        date = f"{earlier.occurred_at:%Y-%m-%d}" if earlier.occurred_at else None
        say(f"  {number}. " + ", ".join(filter(None, (earlier.id, earlier.service, date))))
        for line in filter(None, (earlier.title, earlier.cause)):
            say("     " + " ".join(line.split()))
    reply = ask("Is it the same problem as an earlier one? A number, an id or (n)o")
    if reply.lower() in ("n", "no"):
        return {"first_occurrence": True}
    ids = [earlier.id for earlier in task.proposals]
    # Ids may be numbers too, so only a number on the list is a choice from it.
    listed = {str(number): name for number, name in enumerate(ids, start=1)}
    return {"duplicate_of": listed.get(reply, reply)} if reply else {}


_QUESTIONS = {"symptoms": _symptoms, "category": _category, "recurrence": _recurrence}


def _chosen(reply: str, names: Sequence[str]) -> str:
    if not reply.isdecimal():
        return reply
    if len(reply) > 9 or not 1 <= int(reply) <= len(names):
        raise InputError("That number is not on the list.")
    return names[int(reply) - 1]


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

    async def in_ledger(app: "App") -> None:
        await _label_all(
            (await from_ledger(app)).incidents, saving_to_ledger(app, author), only=incident
        )

    if file is None and out is None:
        with_app(in_ledger, hindsight=False)
    elif file is None or out is None:
        raise InputError("FILE and --out go together: the labelled records go to a new file.")
    else:
        copy = _Copy(file, out)
        asyncio.run(
            _label_all(list(copy.incidents.values()), saving_with(copy.save), only=incident)
        )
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

    async def save(self, incident: Incident) -> Incident:
        from oncall_memory.records.intake import masked

        self.incidents[incident.id] = masked(incident)
        self._write()
        return self.incidents[incident.id]

    def _write(self) -> None:
        from oncall_memory.evals.runs.runlog import write_bytes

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
