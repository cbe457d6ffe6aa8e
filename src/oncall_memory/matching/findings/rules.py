"""What a write-up says was tried. In doubt a remedy is UNVERIFIED: WORKED gets recommended."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from oncall_memory.incidents import MAX_ITEM
from oncall_memory.matching.excerpts import explains
from oncall_memory.matching.judgement import MAYBE, YES, Judgement
from oncall_memory.text import sentences

_PLAN = re.compile(
    r"(?i)^\[ \]|\b(?:will|should|could be|might|plan(?:s|ned|ning)? to|going to|needs? to|todo"
    r"|to be done|consider(?:ing)?|intend|propos\w+|next (?:week|sprint|quarter))\b"
)
_DID = (
    r"(?:restart|reboot|revert|roll|increas|rais|reduc|lower|remov|delet|add|updat|upgrad|downgrad"
    r"|replac|recreat|restor|(?:re-?)?(?:deploy|enabl|attach|index|configur|creat)|disabl|scal"
    r"|drain|cordon|flush|clear|purg|renew|rotat|patch|chang|switch|mov|migrat|kill|block"
    r"|bump|pinn|resiz|recycl|correct|fix|resolv|mitigat|repair)ed|(?:re-?)?applied|reran|rebuilt"
    r"|reset|freed|rollback|failed over"
)
_VERB = re.compile(rf"(?i)\b(?:{_DID})\b")
# Before a participle, these make it an adjective, a wish or a denial.
_UNDONE = re.compile(
    r"(?i)\b(?:an?|be|for|to|of|with|on|the|use)\s+$|(?:\b(?:nothing|never|not|no)\b|n['’]t)[^,;]*$"
)
_ORDER = re.compile(
    r"(?i)\W*(?:add|move|use|create|implement|investigate|improve|ensure|make|set up|write"
    r"|introduce|review|document|monitor|automate|migrate|replace|upgrade)\s"
)
_NO_HELP = re.compile(
    r"(?i)(?:.*(?:\||\d:\d\d\S*(?: [-–])?) )?(?P<action>[^|]{3,160}?)[,;]? "
    r"(?:(?:but|which|and) (?:it |this |that )?)?(?:(?P<worse>(?:only )?made (?:\w+ ){1,3}worse)"
    r"|(?:did not|didn['’]t) (?:help|work|fix|resolve)|had no effect|made no difference"
    r"|without (?:success|effect)|to no avail|with no (?:effect|luck|change)"
    r"|(?:the )?(?:errors?|problem|issue|alerts?) (?:came back|returned|persisted|continued))\b"
    r"(?:[^,;]*[,;] (?:so|then|and then|but) (?P<rest>.*))?"
)
_ATTEMPT = re.compile(
    rf"(?i)(?:an? |the |we |tried |first )*(?:{_DID}|restart|reboot|revert|flush|failover"
    r"|(?!(?:some|no|any|every)thing|logging|monitoring|alerting|routing|billing)\w{3,}ing)\b"
)
# A sentence that tells of trouble, in words that `_NO_HELP` does not take apart.
_SETBACK = re.compile(
    r"(?i)\b(?:worse|only (?:delayed|helped|bought)|no avail"
    r"|unsuccessful\w*|without success|came back|persisted|no effect"
    r"|(?:did not|didn['’]t) (?:help|work|fix|resolve))\b"
)
_RELAPSE = re.compile(
    r"(?i)(?:(?:but|however,) )?(?:it|this|that|the \w+|errors?) (?:only )?"
    r"(?:came back|returned$|persisted|did not help|didn['’]t help|made \w+ worse)"
)
_MARKED_RESOLVED = re.compile(r"(?i)(?:.*\| )?(?P<action>.+?)\W*\((?:\w+ )?resolved\)\W*")
_LONGEST = 600  # characters of a sentence that are looked at


Record = dict[str, Any]  # a remedy's fields, not yet validated


@dataclass(frozen=True)
class WriteUp:
    """The lines of a write-up that may tell of remedies."""

    account: Sequence[str]  # all that tells what happened, the next two included
    resolution: Sequence[str] = ()
    timeline: Sequence[str] = ()
    resolved: bool = True


@dataclass(frozen=True)
class Finding:
    kind: Literal["fix", "failed"]
    quote: str
    judgement: Judgement


async def find_in_write_up(write_ups: Sequence[WriteUp]) -> list[list[Finding]]:
    """For each write-up, what failed and what fixed it. A fix not said to be done is a maybe."""
    return [list(map(_finding, remedies_in(write_up))) for write_up in write_ups]


def remedies_in(write_up: WriteUp) -> Iterator[Record]:
    """The same findings as remedies, for importers, which read files outside the event loop."""
    yield from _failures(write_up.account)
    if fix := _fix_in(write_up.resolution, resolved=write_up.resolved):
        yield fix
    else:
        yield from _marked_resolved(write_up.timeline)


def _finding(remedy: Record) -> Finding:
    outcome = remedy.get("outcome", "UNVERIFIED")
    if outcome in ("FAILED", "MADE_WORSE"):
        return Finding("failed", remedy["note"], YES)
    return Finding("fix", remedy["action"], YES if outcome == "WORKED" else MAYBE)


def is_plan(text: str) -> bool:
    return bool(_PLAN.search(text))


def _failures(lines: Iterable[str]) -> Iterator[Record]:
    for sentence in (sentence[:_LONGEST] for line in lines for sentence in sentences(line)):
        found = _NO_HELP.match(sentence)
        if found and _ATTEMPT.match(found["action"]):
            outcome = "MADE_WORSE" if found["worse"] else "FAILED"
            yield {"action": found["action"], "outcome": outcome, "note": sentence}


def _fix_in(resolution: Iterable[str], *, resolved: bool) -> Record | None:
    """It WORKED only if the incident is over and the text tells of something that was done."""
    resolution = list(resolution)
    setbacks = [s for line in resolution for s in sentences(line) if _RELAPSE.match(s)]
    resolved = resolved and not setbacks  # which of the steps it was about is not known
    kept = [
        [*filter(None, map(_remedy_part, sentences(line.removeprefix("[x] "))))]
        for line in resolution
        if not line.startswith("[ ]")
    ]
    done = [any(map(_was_done, line)) for line in kept]
    if any(done):  # what comes before is as a rule the cause, and an order beside it is a plan
        kept = [[s for s in line if not _ORDER.match(s)] for line in kept[done.index(True) :]]
    action = "\n".join(" ".join(line) for line in kept if line)[:MAX_ITEM]
    outcome = "WORKED" if resolved and any(done) else "UNVERIFIED"
    return {"action": action, "outcome": outcome} if action else None


def _marked_resolved(timeline: Iterable[str]) -> Iterator[Record]:
    for line in timeline:
        found = _MARKED_RESOLVED.fullmatch(line[:_LONGEST])
        if found and _was_done(found["action"]):
            yield {"action": found["action"], "note": "The timeline marks this as resolving it."}


def _remedy_part(sentence: str) -> str | None:
    if (failure := _NO_HELP.match(sentence[:_LONGEST])) and failure["rest"]:
        sentence = failure["rest"]
    elif failure:
        return None
    # A cause, or what was not done, stays in the narrative.
    beside = explains(sentence) or (_VERB.search(sentence) and not _ORDER.match(sentence))
    if is_plan(sentence) or _SETBACK.search(sentence) or (beside and not _was_done(sentence)):
        return None
    return sentence


def _was_done(sentence: str) -> bool:
    text = sentence[:_LONGEST]
    verbs = (
        v
        for v in _VERB.finditer(text)
        if v[0] == "rollback" or not _UNDONE.search(text[: v.start()])
    )
    return not _ORDER.match(text) and any(verbs)
