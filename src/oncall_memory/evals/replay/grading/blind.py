"""Prepares a diagnosis for blind grading, by removing signs of whether it used memory."""

import hashlib
import json
import re

from pydantic import Field

from oncall_memory.evals.replay.arms import ARMS
from oncall_memory.evals.replay.rows import CaseRow, Manifest, ResultRow
from oncall_memory.records.models import FrozenModel
from oncall_memory.text.tokens import shorten

_SEEN_TOKENS = 400

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
_DATE = rf"\d{{4}}-\d\d-\d\d(?:T[\d:.]+Z?)?|(?:\d\d? )?{_MONTH} (?:\d\d?,? )?\d{{4}}"
_ID = r"\b(?:INC|incident)[-_ #]{1,2}[0-9a-f-]*\d[\w-]*|\bINC\d+|\[[A-Z]?\d+\]|\bP\d\b"
# A mention of memory, or of its absence, once ids and dates have become this character.
_GAP = "\x00"
_MEMORY = (
    r"(?:(?:the|an?|any|our|no|this|that) )?"
    r"(?:(?:(?:past|previous|prior|earlier|historical|similar|recalled|matching|relevant) ){1,3}"
    r"(?:incidents?|outages?|cases?|precedents?|occurrences?|postmortems?|evidence|history)"
    r"|precedents?|(?:incident|team) (?:history|memory)|historical (?:data|context|patterns?))\b"
)
_REFERENCE = rf"(?:(?:(?:the )?(?:incident|outage) )?(?:(?:on|of|from|in) )?{_GAP}|\b{_MEMORY})"
_LEAD_IN = (
    r"(?:(?:just |exactly |the )?same (?:cause )?as|(?:just |exactly )?(?:as|like)|similar to"
    r"|based on|according to|consistent with|matching|matches|mirroring|per|see|cf\.|given"
    r"|with|without|a (?:repeat|recurrence) of|by analogy with)"
    r"(?: (?:seen|observed|documented|happened|was the case))?(?: (?:in|on|with|during))?"
)
_CITATION = re.compile(
    rf"(?:\b{_LEAD_IN} )?{_REFERENCE}(?:[ ,(]{{1,3}}(?:and )?{_REFERENCE}\)?)*"
    r"(?: (?:(?:is|are|was|were) )?(?:available|found|provided|shows?|suggests?)\b(?: that\b)?)?",
    re.IGNORECASE,
)
_ASIDE = re.compile(rf"[(\[][^()\[\]]*(?:{_GAP}|\b{_MEMORY})[^()\[\]]*[)\]]", re.IGNORECASE)


class BlindItem(FrozenModel):
    """An incident, its true cause and a diagnosis to grade, with signs of memory removed.

    Diagnoses of one incident that read the same share an item.
    """

    item: str = Field(description="An id that says nothing of the arm.")
    incident: str
    true_cause: str = Field(description="The root cause, if one is stated, and the write-up.")
    answer: str
    other_causes: list[str] = Field(default=[], description="Only a judge model grades these.")


def blind_item(run_id: str, case: CaseRow, result: ResultRow, *, all_causes: bool) -> BlindItem:
    """Prepare a diagnosis for blind grading: its likeliest cause, or all if `all_causes`."""
    given = result.recommendation
    # The wording around the prior's label is the same every time, and would name the arm.
    stated = given.likely_root_cause if ARMS[result.arm].asks_model else ""
    answer = _blinded(stated or given.category or "", result)
    others = [_blinded(cause, result) for cause in result.other_causes if all_causes]
    digest = hashlib.sha256(json.dumps([run_id, case.case, answer, *others]).encode()).hexdigest()
    seen = case.seen
    lines = [seen.title, seen.service and f"Service: {seen.service}", *seen.symptoms]
    return BlindItem(
        item=f"item-{digest[:12]}",  # the prefix keeps spreadsheets from reading a number
        incident=shorten("\n".join(filter(None, [*lines, seen.description])), _SEEN_TOKENS),
        true_cause=_truth(case),
        answer=answer,
        other_causes=others,
    )


def _truth(case: CaseRow) -> str:
    """Return the reference text for grading: an incident's true cause, then its write-up.

    The cause comes first because the text may be cut to fit the judge model's prompt.
    """
    if not case.write_up:
        return case.root_cause or case.category or ""
    lead = case.root_cause or (case.quoted_cause and f"From the write-up: {case.quoted_cause}")
    return f"{lead}\n\nThe write-up:\n{case.write_up}".lstrip()


def not_blind(manifest: Manifest) -> str | None:
    """Return a warning if the form of a replay's answers reveals which ones used memory."""
    if manifest.model == "none":
        return (
            "Grading is not blind: with no model, each arm words its answers in its own way, by "
            "quoting a past incident or naming a category."
        )
    if bare := [arm for arm in manifest.arms if not ARMS[arm].asks_model]:
        return f"Grading is not blind for the {bare[0]} arm, whose answer is a bare category."
    return None


def _blinded(cause: str, result: ResultRow) -> str:
    """Take ids, dates and talk of earlier incidents out of a stated cause."""
    text = " ".join(cause.replace(_GAP, "").split())
    ids = {*result.precedents, *result.given, *result.recommendation.citations}
    for known in sorted(ids, key=len, reverse=True):
        # An id such as 503 or "dns" is also an ordinary word, and is then left where it is one.
        cue = r"(?:incident #?|#|(?<=\[))" if known.isdigit() or known.isalpha() else ""
        text = re.sub(rf"(?<![\w-]){cue}{re.escape(known)}(?![\w-])", _GAP, text, flags=re.I)
    text = re.sub(rf"{_ID}|\b(?:{_DATE})", _GAP, text, flags=re.IGNORECASE)
    text = " ".join(_CITATION.sub("", _ASIDE.sub("", text)).split())
    # Close the holes, which would themselves show that something was cited.
    text = re.sub(r" (?=[,;:.](?: |$))", "", text)
    text = re.sub(r"[,;:.]+([,;:.])(?= |$)", r"\1", text)
    text = re.sub(r"^(?:[,;:.–—-]+ )+", "", text).rstrip(" ,;:.–—-")
    return text[:1].upper() + text[1:]
