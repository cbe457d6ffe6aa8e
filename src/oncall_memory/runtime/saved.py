"""Diagnoses and comparisons, kept for their permanent links."""

import secrets
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from oncall_memory.diagnosis import Comparison, Diagnosis, offload_if_large
from oncall_memory.errors import ConflictError, UnavailableError
from oncall_memory.incidents import FrozenModel, Observation, shortened
from oncall_memory.runtime.app import App

_KEPT_LOG_TOKENS = 8_000


class _Linked(FrozenModel):
    id: str | None = Field(description="For /api/diagnoses/{id}. Null if it was not saved.")
    created_at: datetime
    seen: Observation = Field(description="The report, masked, with long logs digested.")
    outdated: list[str] = Field(
        default=[], description="Precedents that were corrected or retired since."
    )
    resolved_as: str | None = Field(default=None, description="The incident that it became.")
    incident_id: str | None = Field(default=None, description="The open incident that it is of.")


class SavedAnalysis(Diagnosis, _Linked):
    kind: Literal["analysis"] = "analysis"


class SavedComparison(Comparison, _Linked):
    kind: Literal["comparison"] = "comparison"


class _Stored(FrozenModel):
    saved: SavedAnalysis | SavedComparison = Field(discriminator="kind")


async def analyze_and_save(
    app: App, seen: Observation, *, of: str | None = None, without_model: str | None = None
) -> SavedAnalysis:
    seen, link = await _masked(seen)
    link = link.model_copy(update={"incident_id": of})
    saved = SavedAnalysis(
        **link.__dict__, **dict(await app.analyze(seen, without_model=without_model))
    )
    return saved.model_copy(update=await _save(app, saved))


async def compare_and_save(app: App, seen: Observation) -> SavedComparison:
    seen, link = await _masked(seen)
    saved = SavedComparison(**link.__dict__, **dict(await app.compare(seen)))
    return saved.model_copy(update=await _save(app, saved))


async def load_saved(app: App, key: str) -> SavedAnalysis | SavedComparison:
    """As it was answered. It is a record of that answer, and never memory."""
    kept = await app.ledger.diagnoses.get(key)
    since = {"outdated": kept.outdated, "resolved_as": kept.resolved_as}
    return _Stored.model_validate_json(kept.body).saved.model_copy(update=since)


async def _masked(seen: Observation) -> tuple[Observation, _Linked]:
    """Masked before it is shortened: a cut could leave a secret unrecognisable."""
    safe = await offload_if_large(seen, seen.masked)
    kept = await offload_if_large(safe, lambda: shortened(safe, _KEPT_LOG_TOKENS))
    return safe, _Linked(id=secrets.token_hex(12), created_at=datetime.now(UTC), seen=kept)


async def _save(app: App, saved: SavedAnalysis | SavedComparison) -> dict[str, object]:
    """An answer that cannot be saved is still given. Returns what to change in it then."""
    try:
        await app.ledger.diagnoses.save(
            str(saved.id),
            _Stored(saved=saved).model_dump_json(),
            about=saved.seen,
            quotes=[precedent.id for precedent in saved.precedents],
            at=saved.created_at,
        )
    except (ConflictError, UnavailableError) as error:
        return {"id": None, "notes": [*saved.notes, f"This answer has no permanent link. {error}"]}
    return {}
