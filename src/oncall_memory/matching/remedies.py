"""Recognise advice that repeats a remedy, in whatever words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from oncall_memory.matching.judgement import NO, YES, Judgement
from oncall_memory.text import terms

_LONGEST = 2_000
_OVERLAP = 0.6

_ACTS = {
    "restart": r"re-?start\w*|reboot\w*|bounc\w+|recycl\w+"
    r"|(?:kill|delet)\w* (?=(?:\S+ ){0,3}pods?)",
    "roll back": r"roll\w*[ -]?back|roll\w* (?=(?:\S+ ){1,3}back\b)|revert\w*|rollout undo"
    r"|(?:re-?)?deploy\w* (?=the (?:previous|prior|last good|old))",
    "scale down": r"scal\w+ (?=(?:\S+ ){0,4}down\b)",
    "scale up": r"scal(?:e|es|ed|ing)\b|(?:add|increas|rais|doubl)\w* "
    r"(?=(?:\S+ ){0,3}(?:replica|pod|instance|node|worker|consumer|server)s?\b"
    r"(?! (?:mem|cpu|lim)))",
    "clear": r"flush\w*|clear\w*|purg\w+|invalidat\w+|wip(?:e|ed|ing)\b",
    "fail over": r"fail\w*[ -]?over|promot\w+",
    "raise": r"increas\w+|rais\w+|bump\w*|doubl\w+|enlarg\w+|extend\w*",
    "lower": r"decreas\w+|lower\w*|reduc\w+|shrink\w*",
    "disable": r"disabl\w+|(?:turn|switch)\w* off",
    "enable": r"(?:re-?)?enabl\w+|(?:turn|switch)\w* on",
}
_ACT = re.compile("|".join(rf"\b(?P<act{i}>{p})" for i, p in enumerate(_ACTS.values())))
# Acts that are complete without an object: "try a restart".
_STANDALONE = {"restart", "roll back", "scale up", "scale down", "fail over"}
_GENERIC = frozenset(
    terms(
        "pod service instance deployment deploy app application container process server replica "
        "release version change last latest previous recent affected back kubectl rollout "
        "up down out immediately first number count size rolling full entire unhealthy failing "
        "needed"
    )
)
_OBJECT_END = re.compile(
    r"[,(]|\s(?:and|or|to|from|so|if|when|while|because|after|before|with|using|by|for|then)\s"
)
_CLAUSE_END = re.compile(r"[.!?;](?:\s|$)|\n|\s[—–]\s?|\s-\s|,?\s(?:but|then|just|instead,)\s")
_NEGATION = re.compile(
    r"\b(?:do not|don[’']t|should not|shouldn[’']t|must not|never|avoid\w*|instead of|rather than"
    r"|without|no need to|refrain from)\b(?! (?:hesitate|forget|wait|delay))"
)
_DISMISSED = re.compile(
    r"\b(?:(?:did|does|will|would) ?n[o’']t (?:help|work|fix)|won[’']t (?:help|work|fix)"
    r"|(?:failed|made (?:it|things) worse) (?:before|last time|in \S*\d))"
)
_CONDITION = re.compile(
    r"^\W*(?:(?:if|when|unless|should|to avoid|without)\b[^,]*,"
    r"|to avoid|without(?= \w+(?<!ing) ))"
)
_INSPECTION = re.compile(
    r"^\W*(?:check|inspect|look|review|monitor|watch|verify|confirm|count|compare|read)\b"
    r".*?(?=,|\b(?:and|by)\b|$)"
)


@dataclass(frozen=True)
class _Act:
    kind: str
    objects: frozenset[str]
    generic: bool  # aimed at the service as a whole


class RemedyPair(NamedTuple):
    advice: str
    action: str
    services: Sequence[str | None] = ()  # names that stand for "the service" in either
    fixes: Sequence[str] = ()  # advice that follows one of these may include the action


async def same_remedy(pairs: Sequence[RemedyPair]) -> list[Judgement]:
    """Whether each `advice` says to do its `action`. Advice against it does not."""
    return [
        YES
        if repeats(advice, action, services)
        and not any(_part_of_fix(advice, action, fix, services) for fix in fixes)
        else NO
        for advice, action, services, fixes in pairs
    ]


def repeats(advice: str, action: str, services: Sequence[str | None] = ()) -> bool:
    generic = _GENERIC.union(terms(" ".join(name for name in services if name)))
    told = _instructions(advice)
    head = next(iter(_clauses(action)), "")
    # An action may begin with a look around: "Checked the logs, then restarted the pods".
    tried = next(filter(None, (list(_acts(c, generic)) for c in _instructions(action))), [])
    advised = [act for clause in told for act in _acts(clause, generic)]
    if tried:
        return any(_same_act(one, other) for one in tried for other in advised)
    wanted = set(terms(head)) - generic or set(terms(head))
    shared = max((len(wanted.intersection(terms(clause))) for clause in told), default=0)
    return shared >= min(4, max(1, _OVERLAP * len(wanted)))


def _part_of_fix(advice: str, failed: str, fix: str, services: Sequence[str | None]) -> bool:
    """A restart that failed alone may be the last step of the fix that then worked."""
    rest = set(terms(fix[:_LONGEST])) - set(terms(failed[:_LONGEST])) - _GENERIC
    covered = len(rest.intersection(terms(advice)))
    return repeats(fix, failed, services) and covered >= max(2, _OVERLAP * len(rest))


def _clauses(text: str) -> list[str]:
    plain = re.sub(r"[_`*]", " ", text[:_LONGEST].casefold())
    return [clause for part in _CLAUSE_END.split(plain) if (clause := " ".join(part.split()))]


def _instructions(advice: str) -> list[str]:
    """The parts of the advice that say to do something."""
    kept = []
    for clause in _clauses(advice):
        clause = _INSPECTION.sub("", _CONDITION.sub("", clause))
        if _DISMISSED.search(clause):
            continue
        before, *after = _NEGATION.split(clause, maxsplit=1)
        kept.append(before)
        # "Instead of X, do Y" goes on; "do not X, Y or Z" does not.
        if after and not re.search(r"\bn?or\b", after[0]):
            kept.append(after[0].partition(",")[2])
    return kept


def _acts(clause: str, generic: frozenset[str]) -> Iterator[_Act]:
    for match in _ACT.finditer(clause):
        kind = list(_ACTS)[int(str(match.lastgroup).removeprefix("act"))]
        named = set(terms(_OBJECT_END.split(clause[match.end() :] + " ", maxsplit=1)[0]))
        if not named and kind not in _STANDALONE:  # "a cache flush"
            named = set(terms(clause[: match.start()])[-2:])
        objects = frozenset(term for term in named - generic if not term.isdigit())
        yield _Act(kind, objects, generic=not objects or bool(named & generic))


def _same_act(one: _Act, other: _Act) -> bool:
    if one.kind != other.kind:
        return False
    if one.kind in _STANDALONE:
        return bool(one.objects & other.objects) or (one.generic and other.generic)
    fewest = min(len(one.objects), len(other.objects))
    if not fewest:
        return one.objects == other.objects
    return len(one.objects & other.objects) >= min(2, _OVERLAP * fewest)
