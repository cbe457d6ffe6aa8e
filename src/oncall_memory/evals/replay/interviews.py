"""The questions that `oncall eval label` and `oncall eval confirm` ask in a terminal."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from oncall_memory.errors import InputError
from oncall_memory.evals.replay.labels import (
    Label,
    Labeller,
    LabelTask,
    categories,
    category_warnings,
)
from oncall_memory.insights.models import Pairing
from oncall_memory.records.decisions import NewDecision
from oncall_memory.records.models import Incident, validate
from oncall_memory.terminal.interview import Question, Undo, ask, interview
from oncall_memory.terminal.output import say

# A record as a decision left it, and a function that undoes the decision and returns the record.
Saved = tuple[Incident, Callable[[], Awaitable[Incident]]]
Save = Callable[[NewDecision], Awaitable[Saved]]
Answer = dict[str, Any]  # the fields of a `Label`; none for a question that was skipped


class _Prompt(NamedTuple):
    incident_id: str
    heading: str  # printed once for the questions in a row that share it
    ask: Callable[[], Answer]


def saving_with(write: Callable[[Incident], Incident]) -> Save:
    """Make a save function that applies an edit to an incident and passes it to `write`.

    This is for incidents in files, which have no edit log. Undo writes the old incident back.
    """

    async def save(new: NewDecision) -> Saved:
        (edit,) = new.edits

        async def undo() -> Incident:
            return write(edit.seen)

        return write(edit.seen.model_copy(update=edit.values)), undo

    return save


async def label_incidents(incidents: Sequence[Incident], save: Save, only: str | None) -> None:
    """Ask in the terminal for incidents' missing labels, or for all of the incident `only`."""
    labeller, prompts = Labeller(incidents), []
    tasks, numbered = list(labeller.tasks(only)), list[str]()
    for warning in category_warnings(incidents):
        say(f"Warning: {warning}")
    for number, task in enumerate(tasks, start=1):
        heading = f"[{number:,} of {len(tasks):,}] {_describe(task)}"
        asking = {
            "symptoms": partial(_ask_symptoms, task),
            "category": partial(_ask_category, labeller, numbered),
            "recurrence": partial(_ask_recurrence, task),
        }
        prompts += [_Prompt(task.incident.id, heading, asking[need]) for need in task.needs]
    if prompts:
        await _ask_all(prompts, labeller, save, warn=True)
    else:
        say("Nothing is left to label. To change an answer, use --incident ID.")


async def confirm_repeats(
    pairings: Sequence[Pairing], incidents: Sequence[Incident], save: Save
) -> None:
    """Ask the user whether each pair of incidents is the same problem, and save the answers.

    The co-pilot's own diagnosis is not shown, so that it cannot bias them.
    """
    there = {incident.id for incident in incidents if incident.status == "resolved"}
    proposed = [p for p in pairings if not p.confirmed and {p.incident.id, p.earlier.id} <= there]
    prompts = []
    for number, pair in enumerate(proposed, start=1):
        heading = f"[{number:,} of {len(proposed):,}]" + "".join(
            f"\n  {_name(one.id, one.occurred_at, one.title)}"
            f"\n    {one.cause or 'No cause is recorded.'}"
            for one in (pair.earlier, pair.incident)
        )
        prompts.append(_Prompt(pair.incident.id, heading, partial(_ask_same, pair.earlier.id)))
    if prompts:
        await _ask_all(prompts, Labeller(incidents), save, warn=False)
    else:
        say("No proposed repeat waits for an answer.")


async def _ask_all(prompts: list[_Prompt], labeller: Labeller, save: Save, *, warn: bool) -> None:
    shown = None

    async def question_at(place: int, skipped: int) -> Question | None:
        return partial(answer, prompts[place]) if place < len(prompts) else None

    async def answer(prompt: _Prompt) -> Undo | None:
        nonlocal shown
        if prompt.heading != shown:
            say(f"\n{(shown := prompt.heading)}")
        label = validate(Label, prompt.ask())
        new = labeller.decision(prompt.incident_id, label)
        if not new.edits[0].values:
            return None
        incident, take_back = await save(new)
        labeller.records[incident.id] = incident
        for warning in labeller.warnings(incident, label) if warn else ():
            say(f"Warning: {warning}")

        async def undo() -> None:
            labeller.records[incident.id] = await take_back()

        return undo

    say(f"Answers saved: {await interview(question_at):,}.")


def _name(id: str, began: datetime | None, detail: str | None) -> str:
    return ", ".join(filter(None, (id, f"{began:%Y-%m-%d}" if began else None, detail)))


def _describe(task: LabelTask) -> str:
    incident = task.incident
    fields = (
        ("Title:", incident.title),
        ("Description:", incident.description),
        *(("Symptom:", symptom) for symptom in incident.symptoms),
        ("Cause:", task.cause),
        ("Category:", incident.category),
        ("Repeats:", incident.duplicate_of),
    )
    lines = (f"  {name:<13}" + text.replace("\n", "\n" + " " * 15) for name, text in fields if text)
    return "\n".join([_name(incident.id, incident.occurred_at, incident.service), *lines])


def _ask_either(question: str, no: str = "no") -> bool | None:
    """Ask a yes/no question in the terminal, with `no` as the word for no. None if skipped."""
    reply = ask(f"{question} (y)es, ({no[0]}){no[1:]}").lower()
    if reply not in ("", "y", "yes", "n", "no", no[0], no):
        raise InputError(f"Answer y or {no[0]}.")
    return reply[0] == "y" if reply else None


def _ask_same(earlier: str) -> Answer:
    same = _ask_either("The same problem?")
    return {} if same is None else {"duplicate_of" if same else "not_the_same_as": earlier}


def _ask_symptoms(task: LabelTask) -> Answer:
    if task.giveaway:
        say(task.giveaway)
    fair = _ask_either("Do title, description and symptoms say only what was seen?", "rewrite")
    answer: Answer = {"confirm_symptoms": fair is not None}
    if fair is False:
        say("Write what was known before the diagnosis. Enter keeps a field, and - empties it.")
        for name in ("title", "description"):
            if text := ask(name.capitalize()):
                answer[name] = "" if text == "-" else text
        if symptoms := ask("Symptoms, separated by ;"):
            answer["symptoms"] = [] if symptoms == "-" else symptoms.split(";")
    return answer


def _ask_category(labeller: Labeller, names: list[str]) -> Answer:
    """Ask the user for an incident's cause category, from a numbered list or as a new name.

    New categories are appended to `names`, so that the numbers stay the same between questions.
    """
    names += sorted(categories(labeller.resolved).keys() - names, key=str.casefold)
    listed = {str(number): name for number, name in enumerate(names, start=1)}
    for number, name in listed.items():
        say(f"  {number}. {name}")
    hint = "a number or a new name" if names else "such as expired_credential"
    reply = ask(f"Why did it happen, not where? Cause category, {hint}")
    if reply.isdecimal() and reply not in listed:
        raise InputError("That number is not on the list.")
    return {"category": listed.get(reply, reply)} if reply else {}


def _ask_recurrence(task: LabelTask) -> Answer:
    listed = {str(number): one for number, one in enumerate(task.proposals, start=1)}
    for number, earlier in listed.items():
        say(f"  {number}. {_name(earlier.id, earlier.occurred_at, earlier.service)}")
        for line in filter(None, (earlier.title, earlier.cause)):
            say("     " + " ".join(line.split()))
    reply = ask("Is it the same problem as an earlier one? A number, an id or (n)o")
    if reply.lower() in ("n", "no"):
        return {"first_occurrence": True}
    # Ids may be numbers too, so only a number on the list is a choice from it.
    return {"duplicate_of": listed[reply].id if reply in listed else reply} if reply else {}
