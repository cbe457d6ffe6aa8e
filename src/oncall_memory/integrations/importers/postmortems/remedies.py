"""The remedies that a write-up lists under their own headings.

An outcome is taken only where the text states it outright. Whether anything else helped is for
the findings to suggest and for a person to confirm.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from oncall_memory.incidents import MAX_ITEM
from oncall_memory.integrations.importers.batch import Record
from oncall_memory.matching.findings import is_plan, names_an_act
from oncall_memory.text import sentences

_CLAUSE_END = re.compile(r"; |, (?=nor did )|, (?:so|then|and then) ")
_DID_NOT_HELP = re.compile(
    r"(?i)(?P<action>.+?)(?:,? (?:but|which)(?: it| this| that)?)? (?:(?:did not|didn['’]t)"
    r" (?:help|work)|had no effect|(?P<worse>made (?:\w+ ){1,2}worse))"
)
_NOR_DID = re.compile(r"nor did (?P<action>.+)")
_DID = re.compile(r"(?:but )?(?P<action>.+) did")
_LONGEST = 600  # characters of a sentence in which an outcome is looked for


def failed_remedies(failed: Iterable[str], setbacks: Iterable[str]) -> Iterator[Record]:
    """What stands under "Failed attempts", and the acts among "What didn't work"."""
    for action in (*failed, *filter(names_an_act, setbacks)):
        yield {"action": action[:MAX_ITEM], "outcome": "FAILED"}


def resolution_remedies(resolution: Sequence[str]) -> Iterator[Record]:
    """Each stated outcome, then the rest of the section, without its plans, as UNVERIFIED."""
    rest = []
    for line in resolution:
        kept = []
        for sentence in () if line.startswith("[ ]") else sentences(line.removeprefix("[x] ")):
            stated, remainder = _stated_outcomes(sentence)
            yield from stated
            kept += [remainder] if remainder and not is_plan(remainder) else []
        rest.append(" ".join(kept))
    if action := "\n".join(filter(None, rest)):
        yield {"action": action[:MAX_ITEM]}


def _stated_outcomes(sentence: str) -> tuple[list[Record], str]:
    """Reads "A did not help, nor did B; C did". Returns those remedies, and the other clauses."""
    stated: list[Record] = []
    others = []
    for clause in _CLAUSE_END.split(sentence.rstrip(".!")) if len(sentence) < _LONGEST else ():
        if (said := _DID_NOT_HELP.fullmatch(clause)) and names_an_act(said["action"]):
            outcome = "MADE_WORSE" if said["worse"] else "FAILED"
        elif stated and (said := _NOR_DID.fullmatch(clause)):
            outcome = "FAILED"
        elif stated and (said := _DID.fullmatch(clause)) and names_an_act(said["action"]):
            outcome = "MADE_WORSE" if stated[-1]["outcome"] == "MADE_WORSE" else "WORKED"
        else:
            others.append(clause)
            continue
        stated.append({"action": said["action"], "outcome": outcome, "note": sentence})
    return stated, "; ".join(others) if stated else sentence
