"""Stores people's votes on whether a past incident was relevant to a report."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import Row, delete, func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.db.schema import state
from oncall_memory.errors import NotFoundError
from oncall_memory.records import rows
from oncall_memory.records.decisions import Edit, NewDecision, in_force, store
from oncall_memory.records.intake import masked_and_shortened, offloaded, size_of, subject
from oncall_memory.records.models import Observation, validate
from oncall_memory.records.revisions import Actor
from oncall_memory.records.tables import decisions, feedback
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS

_ERASED = "[A deleted incident]"


def term_hashes(terms: Iterable[str]) -> frozenset[str]:
    """Hash a report's search terms, so that similar reports can be found without its text."""
    return frozenset(hashlib.blake2s(term.encode(), digest_size=4).hexdigest() for term in terms)


def kept_hashes(seen: Observation) -> frozenset[str] | None:
    """Return the word hashes stored in place of a deleted report, or None if it is intact."""
    return frozenset(seen.description.split()) if seen.title == _ERASED else None


async def erase_reports(
    connection: AsyncConnection,
    subjects: Collection[str],
    terms_of: Callable[[Observation], Iterable[str]],
) -> None:
    """Replace deleted reports' text in stored relevance feedback with hashes of their words.

    `subjects` are the hashes that identify the reports. The feedback still counts in ranking.
    """
    naming = update(decisions).where(
        rows.among(decisions.c.details["subject"].as_string(), subjects)
    )
    unnamed = func.regexp_replace(decisions.c.summary, "“.*", "a deleted incident.")
    await connection.execute(naming.values(summary=unnamed))
    given = select(feedback.c.subject, feedback.c.seen).where(
        rows.among(feedback.c.subject, subjects)
    )
    for row in (await connection.execute(given.distinct())).all():
        seen = Observation.model_validate_json(row.seen)
        if kept_hashes(seen) is None:
            hashes = " ".join(sorted(term_hashes(terms_of(seen))))
            erased = Observation(title=_ERASED, description=hashes).model_dump_json()
            same = (feedback.c.subject == row.subject) & (feedback.c.seen == row.seen)
            await connection.execute(update(feedback).where(same).values(seen=erased))


class FeedbackStore:
    """Stores people's feedback on whether a past incident was relevant to a report."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, seen: Observation, verdicts: Mapping[str, bool], *, actor: Actor) -> None:
        """Store whether each past incident, by id, was relevant to the report `seen`."""
        if not verdicts:
            return
        _, kept = await offloaded(size_of(seen), masked_and_shortened, seen, REMEMBERED_LOG_TOKENS)
        report = {
            "subject": subject(kept),
            "seen": validate(Observation, dict(kept)).model_dump_json(),
        }
        async with self._database.writing() as (connection, change):
            records = await rows.load(connection, verdicts)
            if len(records) != len(verdicts):
                raise NotFoundError("A marked precedent is not in the ledger. No mark was stored.")
            for id, relevant in verdicts.items():
                last = await _last_verdict(connection, id, report["subject"])
                if last and (last.details["relevant"], last.author) == (relevant, actor.author):
                    continue
                summary = f"Marked it {'' if relevant else 'not '}relevant to “{kept.title}”."
                details = {"subject": report["subject"], "relevant": relevant}
                new = NewDecision("relevance", summary, [Edit(records[id].incident, {})], details)
                await store(connection, change, new, actor)
                mark = {
                    "relevant": relevant,
                    "author": actor.author,
                    "at": func.now(),
                    "change": change,
                }
                adding = insert(feedback).values(incident_id=id, **report, **mark)
                await connection.execute(
                    adding.on_conflict_do_update(
                        None, ["subject", "incident_id"], set_=report | mark
                    )
                )


async def restore_mark(connection: AsyncConnection, undone: Row[Any], change: int) -> None:
    """Undo a vote on a past incident's relevance, restoring the previous vote if there was one."""
    id, report = undone.incident_id, undone.details.get("subject")
    this = (feedback.c.incident_id == id) & (feedback.c.subject == report)
    if last := await _last_verdict(connection, id, report):
        mark = {"relevant": last.details["relevant"], "author": last.author, "at": last.at}
        await connection.execute(update(feedback).where(this).values(**mark, change=change))
    else:
        await connection.execute(delete(feedback).where(this))
        await connection.execute(update(state).values(last_deletion=change))


async def _last_verdict(connection: AsyncConnection, id: str, report: str) -> Row[Any] | None:
    verdicts = (await in_force(connection, "relevance", [id]))[id]
    return next((one for one in reversed(verdicts) if one.details.get("subject") == report), None)
