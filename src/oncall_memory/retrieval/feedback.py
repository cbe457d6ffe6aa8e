"""People's verdicts on whether a precedent was relevant to what they saw."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Mapping

from sqlalchemy import func, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from oncall_memory.db.database import Database
from oncall_memory.errors import NotFoundError
from oncall_memory.records.intake import masked_and_shortened, offloaded, size_of, subject
from oncall_memory.records.models import Observation, validate
from oncall_memory.records.revisions import Actor
from oncall_memory.records.rows import among
from oncall_memory.records.tables import feedback, incidents
from oncall_memory.text.digest import REMEMBERED_LOG_TOKENS

_ERASED = "[A deleted incident]"

TermsOf = Callable[[Observation], Iterable[str]]


def term_hashes(terms: Iterable[str]) -> frozenset[str]:
    """Feedback compares reports by these, so that it can outlive a report's text."""
    return frozenset(hashlib.blake2s(term.encode(), digest_size=4).hexdigest() for term in terms)


def kept_hashes(seen: Observation) -> frozenset[str] | None:
    """Of a report that was deleted with its incident, all that is left. Otherwise None."""
    return frozenset(seen.description.split()) if seen.title == _ERASED else None


async def erase_reports(
    connection: AsyncConnection, subjects: Collection[str], terms_of: TermsOf
) -> None:
    """Take these reports' text out of the feedback on other records, which goes on counting."""
    given = select(feedback.c.subject, feedback.c.seen).where(among(feedback.c.subject, subjects))
    for row in (await connection.execute(given.distinct())).all():
        seen = Observation.model_validate_json(row.seen)
        if kept_hashes(seen) is None:
            hashes = " ".join(sorted(term_hashes(terms_of(seen))))
            erased = Observation(title=_ERASED, description=hashes).model_dump_json()
            same = (feedback.c.subject == row.subject) & (feedback.c.seen == row.seen)
            await connection.execute(update(feedback).where(same).values(seen=erased))


class FeedbackStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, seen: Observation, verdicts: Mapping[str, bool], *, actor: Actor) -> None:
        """`verdicts` is by precedent id. A later verdict on a report replaces the earlier."""
        if not verdicts:
            return
        _, kept = await offloaded(size_of(seen), masked_and_shortened, seen, REMEMBERED_LOG_TOKENS)
        shared = {
            "subject": subject(kept),
            "seen": validate(Observation, dict(kept)).model_dump_json(),
            "author": actor.author,
        }
        async with self._database.writing() as (connection, change):
            known = select(func.count()).where(among(incidents.c.id, verdicts))
            if await connection.scalar(known) != len(verdicts):
                raise NotFoundError("A marked precedent is not in the ledger. No mark was stored.")
            statement = insert(feedback).values(at=func.now(), change=change, **shared)
            newer = {c.name: c for c in statement.excluded if not feedback.c[c.name].primary_key}
            await connection.execute(
                statement.on_conflict_do_update(None, ["subject", "incident_id"], set_=newer),
                [{"incident_id": key, "relevant": value} for key, value in verdicts.items()],
            )
