"""The `oncall review` command."""

import re
from functools import partial
from typing import Annotated

import typer

from oncall_memory.errors import InputError
from oncall_memory.records.models import FindingKind, validate
from oncall_memory.review.decisions import Acceptance, ReviewDecision
from oncall_memory.review.models import ReviewQueue, ReviewTask
from oncall_memory.surfaces.client import Api, incident_path, with_api
from oncall_memory.surfaces.options import WriteOptions, with_options
from oncall_memory.terminal.interview import Question, Undo, ask, interview
from oncall_memory.terminal.output import print_json, printable, say
from oncall_memory.terminal.screen import Screen, one_line

_KINDS: dict[str, FindingKind] = {"c": "cause", "f": "fix", "x": "failed"}
_KEYS = """\
Answer with what is right; the rest is rejected.
  1 3         these proposals          a    the best cause and the best fix
  c7 f12 x9   sentence 7 is the cause, 12 the fix, and 9 failed
  t           the proposed trigger     t=KIND  another, or t=none
  s           the proposed service     s=NAME  another, last on the line
  w  show the write-up    n  none is right"""


@with_options
def review(
    incident: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Review this one, even if it is done.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last review of ID.")] = False,
    *,
    options: WriteOptions,
) -> None:
    """Confirm or reject the causes and fixes that were read from write-ups."""
    if undo and not incident:
        raise InputError("--undo needs the id of an incident.")
    if incident and undo:
        restored = options.call("POST", f"{_path(incident)}/undo")
        options.print(restored, f"The review of {restored['id']} is undone.")
    elif options.as_json:
        print_json(options.call("GET", _path(incident) if incident else "/review", limit=100))
    else:
        with_api(lambda api: _review_all(api, options.author, incident), demo=options.demo)


def _path(id: str) -> str:
    return f"{incident_path(id)}/review"


async def _review_all(api: Api, author: str | None, only: str | None) -> None:
    """Prompt the user to confirm the causes and fixes found in each unreviewed write-up.

    `only` limits this to the incident with that id.
    """

    async def question_at(place: int, skipped: int) -> Question | None:
        if only:
            task = ReviewTask(**await api.call("GET", _path(only)))
            return None if place else partial(review_one, task, "")
        queue = ReviewQueue(**await api.call("GET", "/review", offset=skipped, limit=1))
        position = f"[{queue.total - skipped:,} to go] "
        return partial(review_one, queue.items[0], position) if queue.items else None

    async def decisions(id: str) -> object:
        return (await api.call("GET", incident_path(id)))["decisions"]

    async def review_one(task: ReviewTask, position: str) -> Undo | None:
        _show(task, position)
        if (decision := _ask_for_decision(task)) is None:
            return None
        before, path = await decisions(task.id), _path(task.id)
        sent = decision.model_dump(mode="json")
        await api.call("POST", path, sent, author=author, expected_revision=task.revision)
        is_new = await decisions(task.id) != before
        return partial(api.call, "POST", f"{path}/undo", author=author) if is_new else None

    if await question_at(0, 0) is None:
        say("Nothing to review.")
        return
    say(_KEYS)
    saved = await interview(question_at)
    left = (await api.call("GET", "/review", limit=1))["total"]
    say(f"\nReviewed: {saved:,}. Still to review: {left:,}.")


def _proposals(task: ReviewTask) -> list[Acceptance]:
    return [Acceptance(kind=finding.kind, quote=finding.quote) for finding in task.findings]


def _show(task: ReviewTask, position: str) -> None:
    screen = Screen()
    day = f"{task.occurred_at:%Y-%m-%d}" if task.occurred_at else None
    about = ", ".join(filter(None, (task.id, task.service, day)))
    screen.line()
    screen.line((position, ""), (one_line(task.title), "bold"), (f" ({about})", "dim"))
    screen.field("Opens with", one_line(" ".join(task.sentences[:2])), style="dim")
    screen.field("Has cause", one_line(task.root_cause or "")[:300], style="dim")
    for number, proposal in enumerate(_proposals(task), start=1):
        at = next((at for at, s in enumerate(task.sentences) if proposal.quote.startswith(s)), 0)
        screen.text(one_line(proposal.quote), lead=(f"{number} {proposal.kind:<10}", "bold"))
        if task.findings[number - 1].confirmed:
            screen.text("Confirmed earlier. Name it again to keep it.", "dim", lead=(" " * 12, ""))
        elif at:
            screen.text(
                f"After: {one_line(task.sentences[at - 1])[:150]}", "dim", lead=(" " * 12, "")
            )
    if not _proposals(task):
        say("Nothing was found in it. w shows its sentences, to pick from.")
    screen.field("t trigger" if task.trigger_is_proposed else "Has trigger", task.trigger)
    screen.field("s service", ", or ".join(task.proposed_services))


def _ask_for_decision(task: ReviewTask) -> ReviewDecision | None:
    """Prompt the user to pick a write-up's cause and fix. Returns None if they skip it."""
    while typed := ask("Your answer"):
        if typed.lower() == "w":
            for number, sentence in enumerate(task.sentences, start=1):
                say(f"{number:>4}  {' '.join(sentence.split())}")
            continue
        try:
            return _parse_answer(typed, task)
        except InputError as error:
            say(f"{error}\n{_KEYS}")
    return None


def _parse_answer(typed: str, task: ReviewTask) -> ReviewDecision:
    """Parse the user's picks of a write-up's cause and fix, typed as in `1 f12 t`.

    There, `1` is the first suggestion, `f12` makes sentence 12 the fix, and `t` accepts the
    suggested trigger.
    """
    choices, _, service = typed.partition("s=")
    proposals, accepted = _proposals(task), []
    trigger: str | None = None
    for word in choices.lower().replace(",", " ").split():
        picked = re.fullmatch(r"([cfx]?)([1-9][0-9]{0,5})", word)
        at = int(picked[2]) - 1 if picked else 0
        if word == "a":
            best = {proposal.kind: proposal for proposal in reversed(proposals)}
            accepted += [best[kind] for kind in best if kind != "failed"]
        elif word.startswith("t=") or (word == "t" and task.trigger):
            trigger = word[2:] or task.trigger
        elif word == "s" and task.proposed_services:
            service = service or task.proposed_services[0]
        elif picked and picked[1] and at < len(task.sentences):
            accepted.append(Acceptance(kind=_KINDS[picked[1]], quote=task.sentences[at]))
        elif picked and not picked[1] and at < len(proposals):
            accepted.append(proposals[at])
        elif word != "n":
            raise InputError(f"{printable(word[:40])!r} is not one of the choices.")
    rejected = [one for one, found in zip(proposals, task.findings, strict=True) if found.confirmed]
    return validate(
        ReviewDecision,
        {"accepted": accepted, "rejected": rejected, "service": service, "trigger": trigger},
    )
