"""Stores diagnoses for their permanent links, and takes a deleted incident's text out of them."""

import asyncio
import json
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import bindparam, delete, func, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.diagnosis.models import SavedAnalysis, SavedComparison
from oncall_memory.errors import ConflictError, NotFoundError
from oncall_memory.records.intake import subject
from oncall_memory.records.models import FrozenModel
from oncall_memory.records.rows import among
from oncall_memory.records.tables import diagnoses, incidents

_BATCH = 50
_KEY = re.compile(r"[0-9A-Za-z]+")
_NO_SUCH = "There is no such diagnosis. It may have expired, or been deleted with its incident."

REMOVED = "[Removed with a deleted incident]"
_NOTE = "An incident that this answer drew on has been deleted, and its text removed from here."
_QUOTED_WORDS = 3  # so many words in a row make a quotation
_TOKEN = re.compile(r"[0-9A-Za-z_\u00c0-\u0dff]+|\w")
_IDENTIFIER = re.compile(r"(?=.{6}).*(?:[0-9_]|[a-z][A-Z])")
# Parts of a prompt in which a model may have put any record into words of its own.
_MODELS_WORDS = re.compile(r"(?ms)<reflection>.*?</reflection>|^Ruled out today: [^\n]*\n")
_PROMPT_FIELD = re.compile(r"(?m)^(?!Relevance|Date|When)(?:[\w ]{1,30}: )?(.+)")
# Fields that hold our own vocabulary, or a comparison with the report, and no record's prose.
_NOT_PROSE = {
    *("id", "incident_id", "duplicate_of", "category", "occurred_at", "created_at", "kind"),
    *("grade", "outcome", "confidence", "model_confidence", "answered_by", "recalled_by", "by"),
    *("model", "instructions", "outdated", "resolved_as", "places", "same_failure", "verdict"),
    "citations",
}


class _Stored(FrozenModel):
    saved: SavedAnalysis | SavedComparison = Field(discriminator="kind")


class SavedDiagnoses:
    """Stores diagnoses in Postgres for their permanent links. Searches never use them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def save(self, saved: SavedAnalysis | SavedComparison, quotes: Collection[str]) -> None:
        """Store a diagnosis. `quotes` are the ids of the incidents whose text it may contain."""
        needed = {*quotes, *filter(None, [saved.incident_id])}
        row = saved.model_dump(include={"id", "created_at", "incident_id"})
        row |= {"subject": subject(saved.seen), "body": _Stored(saved=saved).model_dump_json()}
        async with self._database.transaction() as connection:
            # The lock makes a deletion that races with this either see the row or prevent it.
            quoted = select(incidents.c.id).where(among(incidents.c.id, needed))
            found = await connection.scalars(quoted.with_for_update(read=True, key_share=True))
            if set(found) != needed:
                raise ConflictError("An incident that it quotes was deleted meanwhile.")
            await connection.execute(insert(diagnoses).values(**row, quotes=[*quotes]))

    async def load(self, key: str) -> SavedAnalysis | SavedComparison:
        """Load a saved diagnosis by id, noting which of its past incidents were edited since."""
        query = select(diagnoses).where(diagnoses.c.id == key)
        async with self._database.snapshot() as connection:
            row = (await connection.execute(query)).first() if _KEY.fullmatch(key) else None
            if row is None:
                raise NotFoundError(_NO_SUCH)
            saved = _Stored.model_validate_json(row.body).saved
            # The prompt quotes many more incidents than the answer shows.
            shown = among(incidents.c.id, {one.id for one in saved.precedents} & {*row.quotes})
            changed = select(incidents.c.id).where(shown, incidents.c.updated_at > row.created_at)
            outdated = sorted(await connection.scalars(changed))
        owners = {"resolved_as": row.resolved_as, "incident_id": row.incident_id}
        return saved.model_copy(update={"outdated": outdated, **owners})

    async def expire(self, before: datetime) -> None:
        """Delete the diagnoses that were made before this time."""
        async with self._database.transaction() as connection:
            await connection.execute(delete(diagnoses).where(diagnoses.c.created_at < before))


async def delete_diagnoses_of(
    connection: AsyncConnection, key: str, subjects: Collection[str]
) -> list[Any]:
    """Delete the saved diagnoses of incident `key`, and return each one's id and report hash.

    Those that belong to no incident are deleted too if their report's hash is in `subjects`.
    """
    owners = diagnoses.c.resolved_as, diagnoses.c.incident_id
    unowned = among(diagnoses.c.subject, subjects) & func.coalesce(*owners).is_(None)
    gone = delete(diagnoses).where((owners[0] == key) | (owners[1] == key) | unowned)
    return list(await connection.execute(gone.returning(diagnoses.c.id, diagnoses.c.subject)))


async def redact_some(connection: AsyncConnection, key: str) -> list[str]:
    """Remove incident `key`'s text from one batch of saved diagnoses, and return their ids."""
    quoting = select(diagnoses.c.id, diagnoses.c.body).where(diagnoses.c.quotes.contains([key]))
    batch = quoting.order_by(diagnoses.c.id).limit(_BATCH).with_for_update()
    if found := (await connection.execute(batch)).all():
        bodies = await asyncio.to_thread(
            lambda: [{"link": row.id, "redacted": _redacted(row.body, key)} for row in found]
        )
        others = func.array_remove(diagnoses.c.quotes, key)
        rewrite = update(diagnoses).where(diagnoses.c.id == bindparam("link"))
        await connection.execute(rewrite.values(body=bindparam("redacted"), quotes=others), bodies)
    return [row.id for row in found]


def _redacted(body: str, key: str) -> str:
    """Return a saved diagnosis's JSON without the text of the incident `key`.

    It works on the raw JSON, so that it also handles what older releases saved.
    """
    saved = json.loads(body)["saved"]
    notes = [note for note in saved["notes"] if note != _NOTE]
    cleaned = _Redaction(saved, key).clean({**saved, "notes": notes})
    return json.dumps({"saved": {**cleaned, "notes": [*cleaned["notes"], _NOTE]}})


class _Redaction:
    """Removes one incident's text, and quotations of it, from a saved diagnosis."""

    def __init__(self, saved: dict[str, Any], key: str) -> None:
        self._key = key
        self._named = re.compile(rf"(?<![\w-]){re.escape(key)}(?![\w-])")
        line = re.escape(" ".join(key.split()))
        # The record in a prompt: at length, or in a line after its age.
        self._block = re.compile(
            rf"(?ms)<past_incident>\nid: {line}\n(.*?)</past_incident>\n?"
            rf"|^id: {line} \| [^|\n]*\| ([^\n]*)\n"
        )
        answer = saved.get("recommendation") or saved["with_memory"]
        by_model = answer["answered_by"] == "model"
        parts = [part for part in _objects(saved) if _is_of_one_record(part)]
        own = list(_prose(part for part in parts if self._is_ours(part)))
        shared = list(_prose([saved["seen"], *(p for p in parts if not self._is_ours(p))]))
        # The model is shown more of a record than the answer lists.
        exchange = saved.get("exchange") or saved.get("with_memory_exchange")
        if exchange and (block := self._block.search(prompt := exchange["prompt"]["text"])):
            own += [text for text in _PROMPT_FIELD.findall(block[1] or block[2]) if " " in text]
            shared.append(self._without_block(prompt))
        self._fingerprints = set().union(*map(_fingerprints, own)).difference(*map(_pieces, shared))
        # A model that relied on the record may have put it in words of its own.
        causes = [answer, *answer.get("leads", [])]
        self._paraphrased = by_model and any(key in c.get("citations", ()) for c in causes)

    def clean(self, value: Any, name: str = "") -> Any:
        """Copy a JSON value without the deleted incident's text. `name` is the value's key."""
        if value == self._key and name == "duplicate_of":
            return None
        if name == "citations":
            return [id for id in value if id != self._key]
        if name in _NOT_PROSE or name in ("seen", "without_memory_exchange"):
            return value
        if name == "without_memory":  # the model saw no record; our checks of its answer did
            return value | {part: self.clean(value[part]) for part in ("avoid", "flags")}
        if _is_of_one_record(value):  # another record's own words stay, even if they name this one
            ours = value.keys() & {"reasons", "duplicate_of"}
            return value | {part: self.clean(value[part], part) for part in ours}
        if isinstance(value, list):
            items = (self.clean(item) for item in value if not self._is_ours(item))
            return [item for item in items if item != REMOVED]
        if isinstance(value, dict):
            return self._object(value)
        return self._text(value, name) if isinstance(value, str) else value

    def _object(self, value: dict[str, Any]) -> dict[str, Any]:
        cleaned = {name: self.clean(part, name) for name, part in value.items()}
        if "likely_root_cause" in value:
            if self._key in value["citations"] and (
                value["answered_by"] == "model" or value["citations"][0] == self._key
            ):
                cleaned |= {"likely_root_cause": REMOVED, "recommended_fix": REMOVED, "runbook": []}
                cleaned |= {"check": None, "against": None}
            if self._paraphrased and value["answered_by"] == "model":
                cleaned["flags"] = [flag for flag in cleaned["flags"] if flag["incident_id"]]
                for flag in cleaned["flags"]:
                    flag["subject"] = REMOVED
            if cleaned["likely_root_cause"] == REMOVED:
                cleaned["confidence"] = "unknown"
        return cleaned

    def _text(self, text: str, name: str) -> str:
        if name in ("raw_reply", "contrast_summary") and self._paraphrased:
            return REMOVED
        if name in ("text", "memory_block"):  # a prompt
            lines = self._without_block(text).split("\n")
            return "\n".join(REMOVED if self._quotes(line, prompt=True) else line for line in lines)
        return REMOVED if self._quotes(text, prompt=False) else text

    def _without_block(self, prompt: str) -> str:
        return _MODELS_WORDS.sub("", self._block.sub("", prompt))

    def _quotes(self, text: str, *, prompt: bool) -> bool:
        # An id such as `7` also occurs in other people's sentences.
        named = len(self._key) > 3 and not prompt and self._named.search(text)
        return bool(named) or not self._fingerprints.isdisjoint(_pieces(text))

    def _is_ours(self, value: object) -> bool:
        """Whether this part of a saved answer describes or cites the incident being erased."""
        if not isinstance(value, dict):
            return False
        behind = value.get("citations", []) if "cause" in value else []
        return self._key in (value.get("id"), value.get("incident_id"), *behind)


def _is_of_one_record(value: object) -> bool:
    """Whether a JSON value in a saved diagnosis holds only one past incident's own text."""
    if not isinstance(value, dict) or value.keys() & {"message", "seen", "citations"}:
        return False
    return bool(value.get("id") or value.get("incident_id"))


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Yield every JSON object inside a value, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)


def _prose(parts: Iterable[dict[str, Any]]) -> Iterator[str]:
    """Yield the free text in these JSON objects, skipping ids, dates and fixed labels."""
    for part in _objects(list(parts)):
        for name, value in part.items():
            if name not in _NOT_PROSE and name != "reasons":
                texts = value if isinstance(value, list) else [value]
                yield from (text for text in texts if isinstance(text, str))


def _fingerprints(text: str) -> set[str]:
    """Return the word runs and identifiers by which a quotation of this text is recognised."""
    tokens = _TOKEN.findall(text)
    identifiers = {token.casefold() for token in tokens if _IDENTIFIER.match(token)}
    return _runs(tokens, min(_QUOTED_WORDS, len(tokens))) | identifiers if tokens else set()


def _pieces(text: str) -> set[str]:
    """Return every sequence of up to three consecutive words in the text."""
    tokens = _TOKEN.findall(text)
    return {run for size in range(1, _QUOTED_WORDS + 1) for run in _runs(tokens, size)}


def _runs(tokens: list[str], size: int) -> set[str]:
    return {" ".join(tokens[i : i + size]).casefold() for i in range(len(tokens) - size + 1)}
