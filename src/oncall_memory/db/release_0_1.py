"""Repairs what release 0.1 misread when it imported, once, as its records enter a newer ledger.

Migration 0014 applies this to a ledger or backup, and an import to a line of an export. It works on
the JSON that was stored, so that it does not change with today's models.
"""

import re
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

# That importer wrote a section's text straight under its heading.
_RESOLUTION = re.compile(
    r"(?im)^## .{0,60}(?:solution|resolved|fix|recovery|mitigation|workaround|actions taken).*\n"
    r"(?:\n## .*\n)*."
)
# It read every file that was not UTF-8 as Windows-1252. Western text has no such run of accents.
_WRONG_ENCODING = re.compile(r"[\x80-\u02ff\u2013-\u2122\ufffd]{4}")


def repair(export: Json) -> Json:
    """Fix release 0.1's import mistakes in an incident, given and returned as export JSON.

    It resets remedy outcomes that 0.1 guessed, and lets wrongly decoded text be imported again.
    Data with a recorded source file came from a later release, and is left alone.
    """
    revisions, sources = export["revisions"], export.get("sources", [])
    now, repaired = datetime.now(UTC).isoformat(), dict(export)

    remedies = export.get("remedies", [])
    if not any("remedies" in source["said"] for source in sources):
        repaired["remedies"] = [
            {**remedy, "outcome": "UNVERIFIED"} if _was_guessed(remedy, export) else remedy
            for remedy in remedies
        ]
    if repaired.get("remedies", remedies) != remedies:
        change = {"field": "remedies", "before": remedies, "after": repaired["remedies"]}
        revision = {"number": len(revisions) + 1, "at": now, "kind": "imported", "author": None}
        repaired["revisions"] = [*revisions, {**revision, "changes": [change]}]

    # Bytes were lost, so the text cannot be mended. A source that says nothing lets an import of
    # the original file recognise the record by its time and service, and replace the text.
    is_imported = bool(revisions) and revisions[0]["kind"] == "imported"
    if is_imported and not sources and _WRONG_ENCODING.search(export["title"]):
        file = {"file_key": "0", "file": "A file that was read in the wrong encoding"}
        repaired["sources"] = [
            {**file, "key": export["id"], "stated": False, "said": {}, "at": now}
        ]
    return repaired


def _was_guessed(remedy: Json, export: Json) -> bool:
    """Whether release 0.1 marked a remedy WORKED only because it was under "Resolution"."""
    if remedy.get("outcome") != "WORKED" or remedy.get("note") is not None:
        return False
    if not (heading := _RESOLUTION.search(export.get("narrative") or "")):
        return False
    below = heading.string[heading.start() :]
    sentences = re.split(r"(?<=[.!?]) |\n", remedy["action"], maxsplit=20)[:20]
    is_quoted = all(sentence in below for sentence in sentences)
    return is_quoted and _first_given_by(remedy, export["revisions"]) == "imported"


def _first_given_by(remedy: Json, revisions: list[Json]) -> str | None:
    """Return the kind of revision, such as "imported", that first added a remedy."""
    edits = [(r["kind"], c) for r in revisions for c in r["changes"] if c["field"] == "remedies"]
    first = edits[0][1]["before"] if edits else [remedy]
    states = [(revisions[0]["kind"], first)] if revisions else []
    states += [(kind, change["after"]) for kind, change in edits]
    return next((kind for kind, remedies in states if remedy in (remedies or [])), None)
