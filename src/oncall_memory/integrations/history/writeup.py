"""The parts of a record that a write-up states. What it does not state stays empty."""

import re
from collections.abc import Iterable, Iterator, Sequence

from oncall_memory.diagnosis.excerpts import PLANS, explains
from oncall_memory.incidents.model import MAX_ITEM, MAX_ITEMS, MAX_TEXT
from oncall_memory.integrations.history.collecting import Record
from oncall_memory.integrations.history.headings import Role
from oncall_memory.integrations.history.outline import Section
from oncall_memory.text.words import sentences

_PLACEHOLDER = re.compile(
    r"(?i)\W*(?:n/?a|none|tb[acd]|todo|unknown|pending|no response|x{3,}|\{\{.*\}\}|<[^<>]*>"
    r"|(?:still )?(?:under investigation|investigating|to be (?:determined|confirmed))"
    r"|not (?:yet )?(?:known|found|determined|identified)(?: yet)?)?\W*"
)
_PLAN = re.compile(
    r"(?i)^\[ \]|\b(?:will|should|plan(?:s|ned|ning)? to|going to|needs? to|to be done|todo"
    r"|consider(?:ing)?|intend|propos\w+|next (?:week|sprint|quarter))\b"
)
_DID = (
    r"(?:restart|reboot|revert|roll|increas|rais|reduc|lower|remov|delet|add|updat|upgrad|downgrad"
    r"|replac|recreat|restor|(?:re-?)?(?:deploy|enabl|attach|index|configur|creat)|disabl|scal"
    r"|drain|cordon|flush|clear|purg|renew|rotat|patch|chang|switch|mov|migrat|kill|fail|block"
    r"|bump|pinn|resiz|recycl|correct|fix|resolv|mitigat|repair)ed|(?:re-?)?applied|reran|rebuilt"
    r"|reset|freed|rollback"
)
_DONE = re.compile(rf"(?i)\b(?!failed(?! over))(?:{_DID})\b")
_AFTERWARDS = re.compile(
    r"(?i)\b(?:fixed|resolved|restored|mitigated|reverted|rolled back|root cause|bug in|a bug"
    r"|misconfigur\w+|accidental\w*|mistake\w*|as a result|investigations? (?:show|reveal)\w*)\b"
)
_NO_HELP = re.compile(
    r"(?i)(?:.*(?:\||\d:\d\d\S*(?: [-–])?) )?(?P<action>[^|]{3,160}?),? "
    r"(?:(?:but|which) (?:it |this |that )?)?(?:(?P<worse>made (?:it|things) worse)"
    r"|(?:did not|didn['’]t) (?:help|work|fix|resolve)|had no effect|made no difference)\b"
)
_ATTEMPT = re.compile(
    rf"(?i)(?:an? |the |we |tried )*(?:{_DID}|restart|reboot|revert|flush|failover"
    r"|(?!(?:some|no|any|every)thing|logging|monitoring|alerting|routing|billing)\w{3,}ing)\b"
)
_MARKED_RESOLVED = re.compile(r"(?i)(?:.*\| )?(?P<action>.+?)\W*\((?:\w+ )?resolved\)\W*")


def stated_in(sections: Sequence[Section], *, resolved: bool = True) -> Record:
    """Fields for a record. Sentences on the cause or the fix are kept out of what was seen."""
    return {
        "description": " ".join(_seen(passages(sections, "summary")))[:MAX_TEXT],
        "symptoms": _items(" ".join(_seen([line])) for line in passages(sections, "symptoms")),
        "root_cause": "\n".join(passages(sections, "cause"))[:MAX_TEXT] or None,
        "contributing_factors": _items(passages(sections, "factors")),
        "remedies": [*_failures(sections), *_fixes(sections, resolved)][:MAX_ITEMS],
    }


def narrative_of(sections: Sequence[Section]) -> str:
    """Plain text, with headings and plans marked so that excerpts can pass over the plans."""
    lines: list[str] = []
    for section in sections:
        mark = PLANS if section.role == "aside" else "## "
        lines += ["", mark + section.heading] if section.heading else []
        lines += [line.text for line in section.lines]
    return "\n".join(lines).strip()[:MAX_TEXT]


def passages(sections: Sequence[Section], *roles: Role | None) -> list[str]:
    return [
        line.text
        for section in sections
        if section.role in roles
        for line in section.lines
        if not line.code and not is_blank(line.text)
    ]


def is_blank(text: str) -> bool:
    return len(text) < 200 and bool(_PLACEHOLDER.fullmatch(text))


def _seen(lines: Iterable[str]) -> list[str]:
    said = (sentence for line in lines for sentence in sentences(line))
    return [s for s in said if not explains(s) and not _AFTERWARDS.search(s)]


def _items(lines: Iterable[str]) -> list[str]:
    return [line[:MAX_ITEM] for line in lines if line][:MAX_ITEMS]


def _failures(sections: Sequence[Section]) -> Iterator[Record]:
    for action in _items(passages(sections, "failed")):
        yield {"action": action, "outcome": "FAILED"}
    for line in passages(sections, None, "summary", "fix", "timeline", "context"):
        for sentence in sentences(line):
            if failure := _failure(sentence):
                yield failure


def _failure(sentence: str) -> Record | None:
    found = _NO_HELP.match(sentence[:400])
    if not found or not _ATTEMPT.match(found["action"]):
        return None
    outcome = "MADE_WORSE" if found["worse"] else "FAILED"
    return {"action": found["action"], "outcome": outcome, "note": sentence[:400]}


def _is_remedy(sentence: str) -> bool:
    """A resolution often tells the cause too; that stays in the narrative."""
    only_explains = explains(sentence) and not _DONE.search(sentence)
    return not (only_explains or _PLAN.search(sentence) or _failure(sentence))


def _fixes(sections: Sequence[Section], resolved: bool) -> Iterator[Record]:
    """A resolution WORKED only if it tells of something that was done."""
    kept = [
        [s for s in sentences(line) if _is_remedy(s)]
        for line in passages(sections, "fix")
        if not line.startswith("[ ]")
    ]
    lines = [" ".join(line) for line in kept if line]
    first = next((at for at, line in enumerate(lines) if _DONE.search(line)), 0)
    if action := "\n".join(lines[first:])[:MAX_ITEM]:
        worked = resolved and _DONE.search(action)
        yield {"action": action, "outcome": "WORKED" if worked else "UNVERIFIED"}
        return
    for line in passages(sections, "timeline"):
        found = _MARKED_RESOLVED.fullmatch(line[:1000])
        if found and _DONE.search(found["action"]):
            yield {"action": found["action"], "note": "The timeline marks this as resolving it."}
