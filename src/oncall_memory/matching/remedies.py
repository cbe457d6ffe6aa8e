"""Recognise advice that repeats a remedy, in whatever words.

Grammar splits each text into the acts that it tells of; a fitted model compares two acts.
"""

import asyncio
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from oncall_memory.matching.fitted import (
    Features,
    Judgement,
    Meanings,
    judgement,
    meanings_of,
    probability,
)
from oncall_memory.matching.language import DISMISSAL, PROHIBITION
from oncall_memory.text.stemming import terms

YES_FROM, MAYBE_FROM = 0.8, 0.35
_LONGEST = 2_000
_MOST_ACTS = 12

_INSTANCES = "replica|pod|instance|worker|consumer|server"
# Embeddings hardly tell "raise" from "lower", so the commonest verbs are a feature of their own.
_VERBS = {
    "restart": r"re-?start\w*|reboot\w*|bounc\w+|recycl\w+"
    r"|(?:kill|delet)\w* (?=(?:\S+ ){0,3}pods?)",
    "roll back": r"roll\w*[ -]?back|roll\w* (?=(?:\S+ ){1,3}back\b)|revert\w*|rollout undo"
    r"|(?:re-?)?deploy\w* (?=the (?:previous|prior|last good|old))",
    "scale down": r"scal\w+ (?=(?:\S+ ){0,4}down\b)",
    "scale up": r"scal(?:e|es|ed|ing)\b|(?:add|increas|rais|doubl)\w* "
    rf"(?=(?:\S+ ){{0,3}}(?:node|{_INSTANCES})s?\b"
    r"(?!['’]| (?:mem|cpu|lim)))",
    "clear": r"flush\w*|clear\w*|purg\w+|invalidat\w+|wip(?:e|ed|ing)\b",
    "fail over": r"fail\w*[ -]?over|promot\w+",
    "raise": r"increas\w+|rais\w+|bump\w*|doubl\w+|enlarg\w+|extend\w*",
    "lower": r"decreas\w+|lower\w*|reduc\w+|shrink\w*",
    "disable": r"disabl\w+|(?:turn|switch)\w* off",
    "enable": r"(?:re-?)?enabl\w+|(?:turn|switch)\w* on",
}
_VERB = re.compile("|".join(rf"\b(?P<verb{i}>{p})" for i, p in enumerate(_VERBS.values())))
# Acts that are complete without an object: "try a restart".
_STANDALONE = {"restart", "roll back", "scale up", "scale down", "fail over"}
_OPPOSITES = ({"raise", "lower"}, {"enable", "disable"}, {"scale up", "scale down"})
_GENERIC = frozenset(
    terms(
        f"{_INSTANCES} service deployment deploy app application container process "
        "release version change last latest previous recent affected back kubectl rollout "
        "up down out immediately first number count size rolling full entire unhealthy failing "
        "needed"
    )
)
_OBJECT_END = re.compile(
    r"[,(]|\s(?:and|or|to|from|so|if|when|while|because|after|before|with|using|by|for|then)\s"
)
_CLAUSE_END = re.compile(r"[.!?;](?:\s|$)|\n|\s[—–]\s?|\s-\s|,?\s(?:but|then|just|instead,)\s")
_CONDITION = re.compile(
    r"^\W*(?:(?:if|when|unless|should|to avoid|without)\b[^,]*,"
    r"|to avoid|without(?= \w+(?<!ing) ))"
)
_INSPECTION = re.compile(
    r"^\W*(?:check|inspect|look|review|monitor|watch|verify|confirm|count|compare|read"
    r"|find|see|search|list|investigate|examine|identify)\b"
    r".*?(?=,|\b(?:and|by)\b|$)"
)
# A clause whose subject is not the people at work tells a result: "and the errors stopped".
_STATEMENT = re.compile(
    r"(?!(?:we|i|team)\b)(?:(?:the|this|that|it|which)\b|\S+ (?:\w+ed|was|were)\b)"
)
_CONJUNCTION = re.compile(r",? and |, ")


class RemedyPair(NamedTuple):
    """A suggested fix and an action taken earlier, to be checked for being the same remedy."""

    advice: str
    action: str
    services: Sequence[str | None] = ()  # names that stand for "the service" in either
    fixes: Sequence[str] = ()  # advice to do one of these is not taken for the action
    whole: bool = False  # every act of `action` must be advised, not just one
    done: bool = False  # `advice` tells of what was done, so "it did not help" takes nothing back


class Act(NamedTuple):
    """One thing that is done to a system, such as "restart the pods"."""

    text: str  # with a common verb in its usual form
    target: str  # the words after the verb
    verb: str | None  # one of the common ones
    objects: frozenset[str]
    generic: bool  # aimed at the service as a whole


async def same_remedy(pairs: Sequence[RemedyPair]) -> list[Judgement]:
    """Judge, for each pair, whether its `advice` recommends repeating its past `action`."""
    return await asyncio.to_thread(lambda: [_judge(pair) for pair in pairs]) if pairs else []


@lru_cache(maxsize=4096)
def acts_in(
    text: str, services: tuple[str | None, ...] = (), *, done: bool = False
) -> tuple[Act, ...]:
    """Parse the actions, such as "restart the pods", that a text recommends.

    Checks and "do not" advice are skipped. With `done`, the text describes past work, so an action
    that "did not help" still counts. `services` are names that stand for the whole service.
    """
    generic = _GENERIC.union(terms(" ".join(name for name in services if name)))
    text = DISMISSAL.sub("", text.casefold()) if done else text
    parts = (part.strip() for told in _instructions(text) for part in _CONJUNCTION.split(told))
    return tuple(_act(part, generic) for part in parts if terms(part))[:_MOST_ACTS]


def act_features(one: Act, other: Act, meanings: Meanings) -> Features:
    """Compute similarity features for two actions, from their verbs, objects and embeddings."""
    same_verb = one.verb is not None and one.verb == other.verb
    shared = len(one.objects & other.objects)
    a, b = set(terms(one.text)), set(terms(other.text))
    features = {
        "words": len(a & b) / len(a | b),
        "objects": shared / max(1, min(len(one.objects), len(other.objects))),
        "same verb": same_verb,
        "other verb": bool(one.verb and other.verb) and not same_verb,
        "opposite verb": {one.verb, other.verb} in _OPPOSITES,
        "each names more": bool(one.objects - other.objects and other.objects - one.objects),
        "same verb, same things": same_verb and bool(shared) and one.objects == other.objects,
        "same verb, both generic": same_verb and one.generic and other.generic,
        "same verb, other things": same_verb and not (shared or one.generic or other.generic),
    }
    if one.text in meanings and other.text in meanings:
        features["meaning"] = float(meanings[one.text] @ meanings[other.text])
        unshared = [_unshared(one, other), _unshared(other, one)]
        if same_verb and all(unshared) and not (one.generic and other.generic):
            # The verb alone makes such acts close, so what they are done to must decide.
            names = meanings_of(unshared)
            features["other names"] = 1
            if len(names) == 2:
                features["names"] = float(names[unshared[0]] @ names[unshared[1]])
    return features


def _judge(pair: RemedyPair) -> Judgement:
    services = tuple(pair.services)
    advised = acts_in(pair.advice, services, done=pair.done)
    tried = acts_in(pair.action, services, done=True)
    if pair.whole:
        tried = tuple(a for a in tried if a.verb or not _STATEMENT.match(a.text)) or tried
    fixes = [acts_in(fix, services, done=True) for fix in pair.fixes]
    meanings = meanings_of(act.text for acts in (advised, tried, *fixes) for act in acts)

    def among(act: Act, others: Sequence[Act]) -> float:
        chances = (probability("remedy", act_features(act, other, meanings)) for other in others)
        return 1 if act in others else max(chances, default=0)

    def covers(acts: Sequence[Act], fix: Sequence[Act]) -> bool:
        return all(among(act, acts) >= YES_FROM for act in fix)

    # A restart that failed alone may be the last step of the fix that then worked.
    if any(fix and covers(advised, fix) and not covers(tried, fix) for fix in fixes):
        in_fix = [act for fix in fixes if covers(advised, fix) for act in fix]
        advised = tuple(act for act in advised if among(act, in_fix) < YES_FROM)
    # An act that surely belongs to a fix is not taken for one that it only resembles.
    of_fixes = [act for fix in fixes for act in fix]
    advised = tuple(
        a for a in advised if among(a, tried) >= YES_FROM or among(a, of_fixes) < YES_FROM
    )
    each = [among(act, advised) for act in tried] or [0]
    return judgement(min(each) if pair.whole else max(each), yes=YES_FROM, maybe=MAYBE_FROM)


def _unshared(one: Act, other: Act) -> str:
    """Return the words naming the target of action `one` that action `other` does not share."""
    own = one.objects - other.objects
    return " ".join(word for word in one.target.split() if not own.isdisjoint(terms(word)))


def _instructions(advice: str) -> list[str]:
    """Extract from a suggested fix the clauses that tell the reader to do something."""
    kept = []
    for part in _CLAUSE_END.split(re.sub(r"[_`*]", " ", advice[:_LONGEST].casefold())):
        clause = _INSPECTION.sub("", _CONDITION.sub("", " ".join(part.split())))
        if DISMISSAL.search(clause):
            continue
        before, *after = PROHIBITION.split(clause, maxsplit=1)
        kept.append(before)
        # "Instead of X, do Y" goes on; "do not X, Y or Z" does not.
        if after and not re.search(r"\bn?or\b", after[0]):
            kept.append(after[0].partition(",")[2])
    return kept


def _act(clause: str, generic: frozenset[str]) -> Act:
    if not (match := _VERB.search(clause)):
        objects = frozenset(terms(clause)) - generic
        return Act(clause, clause.partition(" ")[2], None, objects, generic=False)
    verb = list(_VERBS)[int(str(match.lastgroup).removeprefix("verb"))]
    target = _OBJECT_END.split(clause[match.end() :] + " ", maxsplit=1)[0].strip()
    named = set(terms(target))
    if not named and verb not in _STANDALONE:  # "a cache flush"
        named = set(terms(clause[: match.start()])[-2:])
    objects = frozenset(term for term in named - generic if not term.isdigit())
    text = f"{verb} {target}" if terms(target) else clause.replace(match[0], f"{verb} ")
    return Act(text, target, verb, objects, generic=not objects or bool(named & generic))
