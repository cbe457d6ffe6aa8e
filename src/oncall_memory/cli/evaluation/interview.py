"""The questions of `oncall eval label`, asked in a terminal."""

import signal
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from oncall_memory.cli.common import say
from oncall_memory.errors import InputError
from oncall_memory.evaluation.replay import (
    Label,
    Labeller,
    LabelTask,
    category_warnings,
    cause_in_short,
)
from oncall_memory.incidents import Incident, validate

Save = Callable[[str, dict[str, Any]], Awaitable[Incident]]
Answer = dict[str, Any]  # the fields of a `Label`; none for a question that was skipped


class _Stop(Exception):
    """The person has had enough."""


async def interview(incidents: Sequence[Incident], save: Save, *, only: str | None = None) -> None:
    labeller = Labeller(incidents)
    tasks = list(labeller.tasks(only))
    for warning in category_warnings(incidents):
        say(f"Warning: {warning}")
    if not tasks:
        say("Nothing is left to label. To change an answer, use --incident ID.")
        return
    say("Enter skips a question and q stops. Each answer is saved at once.")
    saved = 0
    try:
        for number, task in enumerate(tasks, start=1):
            _introduce(task.incident, f"[{number:,} of {len(tasks):,}]")
            for need in task.needs:
                if changes := _answered(_QUESTIONS[need], task, labeller):
                    incident = await save(task.incident.id, changes)
                    labeller.update(incident)
                    saved += 1
                    for warning in labeller.warnings(incident, changes):
                        say(f"Warning: {warning}")
    except _Stop:
        say("\nStopped. Run the same command to go on.")
    say(f"Answers saved: {saved:,}.")


def _answered(
    question: Callable[[LabelTask, Labeller], Answer], task: LabelTask, labeller: Labeller
) -> dict[str, Any]:
    """Ask until the answer is valid, and return what it changes."""
    while True:
        try:
            return labeller.changes(task.incident.id, validate(Label, question(task, labeller)))
        except InputError as error:
            say(str(error))


def _introduce(incident: Incident, position: str) -> None:
    date = f"{incident.occurred_at:%Y-%m-%d}" if incident.occurred_at else None
    say(f"\n{position} " + ", ".join(filter(None, (incident.id, incident.service, date))))
    fields = (
        ("Title", incident.title),
        ("Description", incident.description),
        *(("Symptom", symptom) for symptom in incident.symptoms),
        ("Cause", cause_in_short(incident, 250)),
        ("Category", incident.category),
        ("Repeats", incident.duplicate_of),
    )
    for name, text in fields:
        if text:
            say(f"  {name + ':':<13}" + text.replace("\n", "\n" + " " * 15))


def _symptoms(task: LabelTask, labeller: Labeller) -> Answer:
    if task.giveaway:
        say(task.giveaway)
    reply = _ask("Do title, description and symptoms say only what was seen? (y)es, (r)ewrite")
    if not reply:
        return {}
    if reply.lower() in ("y", "yes"):
        return {"confirm_symptoms": True}
    if reply.lower() not in ("r", "rewrite", "n", "no"):
        raise InputError("Answer y or r.")
    say("Write what was known before the diagnosis. Enter keeps a field, and - empties it.")
    answer: Answer = {"confirm_symptoms": True}
    if title := _ask("Title"):
        answer["title"] = "" if title == "-" else title
    if description := _ask("Description"):
        answer["description"] = "" if description == "-" else description
    if symptoms := _ask("Symptoms, separated by ;"):
        answer["symptoms"] = [] if symptoms == "-" else symptoms.split(";")
    return answer


def _category(task: LabelTask, labeller: Labeller) -> Answer:
    names = sorted(labeller.categories(), key=str.casefold)
    for number, name in enumerate(names, start=1):
        say(f"  {number}. {name}")
    hint = "a number or a new name" if names else "such as expired_credential"
    reply = _ask(f"Why did it happen, not where? Cause category, {hint}")
    return {"category": _chosen(reply, names)} if reply else {}


def _recurrence(task: LabelTask, labeller: Labeller) -> Answer:
    for number, earlier in enumerate(task.proposals, start=1):
        date = f"{earlier.occurred_at:%Y-%m-%d}" if earlier.occurred_at else None
        say(f"  {number}. " + ", ".join(filter(None, (earlier.id, earlier.service, date))))
        for line in filter(None, (earlier.title, earlier.cause)):
            say("     " + " ".join(line.split()))
    reply = _ask("Is it the same problem as an earlier one? A number, an id or (n)o")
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


def _ask(question: str) -> str:
    # The event loop's own handler would not interrupt a wait for input.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        reply = input(f"{question}: ").strip()
    except (EOFError, KeyboardInterrupt):
        raise _Stop from None
    finally:
        signal.signal(signal.SIGINT, handler)
    if reply.lower() == "q":
        raise _Stop
    return reply
