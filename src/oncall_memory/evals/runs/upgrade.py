"""Upgrades what releases 0.1 and 0.2 wrote, format 1, to format 2 as it is read.

The files are never rewritten. Reports are not upgraded, since they are computed again.
"""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]


def upgrade(shape: str, fields: Fields) -> Fields:
    """Convert a record's fields from format 1 to 2. `shape` names the class that reads them."""
    step = _STEPS.get(shape)
    return (step(fields) if step else fields) | {"format_version": 2}


def _answer(row: Fields) -> Fields:
    """Upgrade a format 1 replay result, adding the ids of the incidents shown and cited."""
    said, precedents = row.get("recommendation", {}), row.get("precedents", [])
    cited = said.get("citations", [])
    if row.get("given") is not None:
        return row | {"named": [*cited, *(lead["incident_id"] for lead in said.get("leads", []))]}
    # 0.1 had no leads, and showed its first precedent beside every answer.
    prompt = (row.get("prompt") or {}).get("text", "")
    given = [id for id in precedents if f"\nid: {id}\n" in prompt] or cited
    return row | {"given": given, "named": [*cited, *precedents[:1]]}


def _trial_run(row: Fields) -> Fields:
    """Upgrade a format 1 trial row, marking a crash with no action as the agent's failure."""
    if "failure" in row or row.get("action") is not None or row.get("raw_reply") is not None:
        return row
    message = str(row.get("note")).removeprefix("It crashed: ")
    return row | {"failure": {"source": "agent", "message": message}}


def _notebook_entry(entry: Fields) -> Fields:
    """Upgrade a format 1 experiment log entry, renaming scores such as `test_f1` to `test`."""
    scores = entry["scores"]
    f1 = {part: scores.get(f"{part}_f1") for part in ("train", "test", "holdout")}
    return entry | {"scores": f1 | scores}


_STEPS: dict[str, Callable[[Fields], Fields]] = {
    "ResultRow": _answer,
    "RunRow": _trial_run,
    "NotebookEntry": _notebook_entry,
}
