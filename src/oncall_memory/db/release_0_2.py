"""Turns the reviews, labels and relevance marks that release 0.2 stored into decisions.

The migration that adds decisions applies this to a ledger or backup, and an import to a line of an
export. It works on the JSON that was stored, so that it does not change with today's models.
"""

import hashlib
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

Json = dict[str, Any]

_SUMMARIES = {
    "symptoms_confirmed": "Confirmed that the symptoms say only what was seen.",
    "first_occurrence": "Marked it as a first occurrence.",
    "not_the_same": "Said that it is not the same as {}.",
}
_REVIEWED_FIELDS = {"root_cause", "remedies", "service"}


def split_extra(extra: Mapping[str, Any]) -> tuple[Json, list[Json]]:
    """Separate release 0.2's labels from the user's own fields in an incident's `extra`.

    Returns (the user's fields, the labels as `Ruling` JSON), such as "first_occurrence".
    """
    own, rulings = dict(extra), list[Json]()
    for kind in ("symptoms_confirmed", "first_occurrence"):
        if own.get(kind) in ("true", "false") and own.pop(kind) == "true":
            rulings.append({"kind": kind, "others": []})
    if isinstance(own.get("not_the_same_as"), str):
        rulings.append({"kind": "not_the_same", "others": own.pop("not_the_same_as").splitlines()})
    return own, rulings


def with_decisions(export: Json) -> Json:
    """Convert an incident exported by release 0.2 to the current format for reviews and labels."""
    if "rulings" in export:
        return export
    extra, rulings = split_extra(export.get("extra") or {})
    found = [*_labels(export, rulings), *_reviews(export), *_marks(export)]
    for decision in found:  # the same at every import of this export
        named = f"{export['id']} {decision['kind']} {decision['summary']} {decision['details']}"
        decision["id"] = hashlib.sha256(named.encode()).hexdigest()[:12]
    rest = {name: value for name, value in export.items() if name != "review"}
    return rest | {"extra": extra, "rulings": rulings, "decisions": found}


def _labels(export: Json, rulings: list[Json]) -> Iterator[Json]:
    """Convert a 0.2 incident's labels, such as "first_occurrence", to `decisions` rows."""
    for ruling in rulings:
        made = (
            revision
            for revision in export["revisions"]
            for change in revision["changes"]
            if change["field"] == "extra" and ruling in split_extra(change["after"])[1]
        )
        revision = next(made, export["revisions"][-1] | {"changes": []})
        changes = [change for change in revision["changes"] if change["field"] != "extra"]
        changes.append({"field": "rulings", "before": [], "after": [ruling]})
        summary = _SUMMARIES[ruling["kind"]].format(", ".join(ruling["others"][:10]))
        yield _decision("label", summary, revision, changes, {})


def _reviews(export: Json) -> Iterator[Json]:
    """Convert a 0.2 incident's last write-up review to a row of the `decisions` table.

    Its edits are taken from the correction that was made right after the review began.
    """
    for review in export.get("review") or []:
        began = datetime.fromisoformat(review["at"])
        made = (
            revision
            for revision in export["revisions"]
            if timedelta() <= datetime.fromisoformat(revision["at"]) - began < timedelta(seconds=30)
            and revision["kind"] == "corrected"
            and {change["field"] for change in revision["changes"]} <= _REVIEWED_FIELDS
        )
        revision = next(made, {"at": review["at"], "changes": []})
        confirmed = [finding for finding in export.get("findings", []) if finding["confirmed"]]
        # A home knows the findings as they were. An export has only those that were confirmed.
        before = review.get("findings") or [{**one, "confirmed": False} for one in confirmed]
        changes = [
            *revision["changes"],
            {"field": "findings", "before": before, "after": confirmed},
        ]
        details = {"rejected": review["rejected"]}
        yield _decision("review", "Reviewed the write-up.", revision, changes, details)


def _marks(export: Json) -> Iterator[Json]:
    """Convert a 0.2 incident's relevance feedback to rows of the `decisions` table."""
    for mark in export.get("feedback") or []:
        summary = f"Marked it {'' if mark['relevant'] else 'not '}relevant to a report."
        details = {"subject": mark["subject"], "relevant": mark["relevant"]}
        yield _decision("relevance", summary, mark, [], details)


def _decision(kind: str, summary: str, made: Json, changes: list[Json], details: Json) -> Json:
    signed = {"at": made["at"], "author": made.get("author")}
    return {"kind": kind, "summary": summary, **signed, "changes": changes, "details": details}
