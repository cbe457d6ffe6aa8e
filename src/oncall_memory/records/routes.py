"""The routes that write to the ledger and browse it."""

import asyncio
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import ConfigDict, Field, SkipValidation, create_model

from oncall_memory.access.models import needs
from oncall_memory.alerts.models import Episode
from oncall_memory.app import App
from oncall_memory.ops.deleting import Deletion
from oncall_memory.records.decisions import Decision
from oncall_memory.records.intake import admit_remedies
from oncall_memory.records.ledger import admit_correction
from oncall_memory.records.listing import Filters, IncidentPage, ServiceCount
from oncall_memory.records.models import MAX_ITEMS, MAX_NAME, FrozenModel, Incident, Outcome, Remedy
from oncall_memory.records.resolving import Resolution
from oncall_memory.records.revisions import Revision
from oncall_memory.retrieval.document import to_document
from oncall_memory.surfaces.http import (
    SPELLED_RIGHT,
    ActorDep,
    AppDep,
    EditorDep,
    IncidentId,
    only_text,
)

_REVISIONS = 50

router = APIRouter(prefix="/api", tags=["incidents"], dependencies=[Depends(only_text)])


class IncidentDetail(FrozenModel):
    """An incident with its latest revisions, its reviews and labels, and its indexing status."""

    incident: Incident
    revision: int = Field(description="The latest. Send it as `expected_revision` with a change.")
    revisions: list[Revision] = Field(description=f"The latest {_REVISIONS}, oldest first.")
    decisions: list[Decision] = Field(description="Undone ones too. Oldest first.")
    warnings: list[str] = Field(description="What in the record looks like a slip.")
    corrected: list[str] = Field(description="Fields that a person changed; imports leave them.")
    created_at: datetime
    updated_at: datetime
    retained: str | None = Field(description="The text that memory keeps; null unless resolved.")
    indexed: bool = Field(description="Hindsight is up to date with this record.")
    episode: Episode | None = Field(description="The alerts behind it, if it came from any.")


class AddedRemedies(FrozenModel):
    remedies: list[Remedy] = Field(min_length=1, max_length=MAX_ITEMS)


class UndoneDecision(FrozenModel):
    ids: list[str] = Field(description="The records that it concerned.")


class RevisionPage(FrozenModel):
    items: list[Revision] = Field(description="Oldest first.")
    total: int


_TYPES: dict[str, Any] = {name: field.annotation for name, field in Incident.model_fields.items()}
_TYPES |= {"fix": str | None, "outcome": Outcome | None}
_FIELDS: dict[str, Any] = {n: (Annotated[kind, SkipValidation], None) for n, kind in _TYPES.items()}
# Only described here. The ledger validates it, as it does for every other caller.
_AnyFields: Any = create_model("_AnyFields", **_FIELDS)


class RecordFields(_AnyFields):
    """A request body with any incident fields. `fix` and `outcome` together add one remedy."""

    model_config = ConfigDict(extra="allow")

    def sent(self) -> dict[str, Any]:
        """Return the fields that the request held."""
        return {n: value for n, value in self if n in self.model_fields_set}


@router.post("/incidents/resolve", dependencies=SPELLED_RIGHT)
@needs("responder")
async def resolve(
    app: AppDep,
    actor: EditorDep,
    record: RecordFields,
    dry_run: Annotated[bool, Query(description="Store nothing; show what would be kept.")] = False,
    diagnosis_id: Annotated[
        str | None, Query(max_length=MAX_NAME, description="The saved diagnosis that it answers.")
    ] = None,
    overwrite: Annotated[
        bool | None,
        Query(
            description="Whether sent lists, logs and write-up replace a known incident's own, or "
            "add to them. By default they add to an open one's, and replace a resolved one's."
        ),
    ] = None,
    only_if_open: Annotated[bool, Query(description="Refuse unless `id` is still open.")] = False,
) -> Resolution:
    """Record how an incident ended. For an existing incident, only the sent fields change."""
    return await app.resolver.resolve(
        record.sent(),
        actor=actor,
        overwrite=overwrite,
        only_if_open=only_if_open,
        diagnosis_id=diagnosis_id,
        dry_run=dry_run,
    )


@router.get("/incidents")
@needs("viewer")
async def list_incidents(app: AppDep, filters: Annotated[Filters, Query()]) -> IncidentPage:
    """Search or list the records, a page at a time."""
    return await app.listing.page(filters)


@router.get("/incidents/{id}")
@needs("viewer")
async def get_incident(app: AppDep, id: IncidentId) -> IncidentDetail:
    """Get one incident, with its latest revisions and people's reviews and labels of it."""
    return await _detail(app, id)


@router.get("/incidents/{id}/revisions")
@needs("viewer")
async def revisions(
    app: AppDep,
    id: IncidentId,
    limit: Annotated[int, Query(ge=1, le=200)] = _REVISIONS,
    offset: Annotated[int, Query(ge=0, le=1_000_000_000)] = 0,
) -> RevisionPage:
    """List a record's revisions, oldest first, a page at a time."""
    items, total = await app.ledger.summaries(id, range(offset + 1, offset + limit + 1))
    return RevisionPage(items=items, total=total)


@router.get("/incidents/{id}/revisions/{number}")
@needs("viewer")
async def as_of_revision(app: AppDep, id: IncidentId, number: int) -> Incident:
    """Get an incident as it was right after one of its revisions."""
    return await app.ledger.as_of(id, number)


@router.patch("/incidents/{id}")
@needs("responder")
async def correct(
    app: AppDep, id: IncidentId, changes: RecordFields, actor: EditorDep
) -> IncidentDetail:
    """Correct some fields of an incident. Later imports do not overwrite them."""
    sent = await admit_correction(changes.sent())
    return await _once_indexed(app, await app.ledger.correct(id, sent, actor=actor))


@router.post("/incidents/{id}/remedies")
@needs("responder")
async def add_remedies(
    app: AppDep, id: IncidentId, added: AddedRemedies, actor: EditorDep
) -> IncidentDetail:
    """Add tried remedies to an incident, or set the outcome of ones that were unverified."""
    sent = await admit_remedies(added.remedies)
    return await _once_indexed(app, await app.ledger.correct(id, sent, actor=actor))


@router.post("/incidents/{id}/retire")
@needs("responder")
async def retire(app: AppDep, id: IncidentId, actor: EditorDep) -> IncidentDetail:
    """Exclude an incident from diagnoses without deleting it. Imports do not revive it."""
    return await _once_indexed(app, await app.ledger.retire(id, actor=actor))


@router.post("/incidents/{id}/restore")
@needs("admin")
async def restore(app: AppDep, id: IncidentId, actor: EditorDep) -> IncidentDetail:
    """Give a retired incident its previous status, open or resolved."""
    return await _once_indexed(app, await app.ledger.unretire(id, actor=actor))


@router.delete("/incidents/{id}")
@needs("admin")
async def delete(app: AppDep, id: IncidentId, actor: EditorDep) -> Deletion:
    """Delete an incident permanently, with its revisions and any incident merged into it.

    Its text is also removed from the saved diagnoses that quote it.
    """
    return await app.deleter.delete(id, actor=actor)


@router.post("/decisions/{id}/undo")
@needs("responder")
async def undo_decision(app: AppDep, id: str, actor: ActorDep) -> UndoneDecision:
    """Undo a person's decision on incidents, such as a review or a label. Later edits stay."""
    return UndoneDecision(ids=[one.id for one in await app.decisions.undo(id, actor=actor)])


@router.get("/services")
@needs("viewer")
async def services(app: AppDep) -> list[ServiceCount]:
    """List the services in the incident history, those with the most incidents first."""
    return await app.listing.services()


async def _once_indexed(app: App, incident: Incident) -> IncidentDetail:
    """Wait for Hindsight to index a changed incident, and return the incident's details."""
    await app.indexing.indexed(incident.id)
    return await _detail(app, incident.id)


async def _detail(app: App, incident_id: str) -> IncidentDetail:
    entry = await app.ledger.entry(incident_id)
    incident, retained = entry.incident, None
    if incident.status == "resolved":
        retained = (await asyncio.to_thread(to_document, entry.remembered)).text
    latest = range(entry.revision - _REVISIONS + 1, entry.revision + 1)
    return IncidentDetail(
        incident=incident,
        revision=entry.revision,
        revisions=(await app.ledger.summaries(incident_id, latest))[0],
        decisions=await app.decisions.of(incident.id),
        warnings=await app.ledger.doubts(incident),
        corrected=sorted(entry.corrected),
        created_at=entry.created_at,
        updated_at=entry.updated_at,
        episode=await app.alerts.episode(incident.id),
        retained=retained,
        indexed=not await app.outbox.waiting(incident.id),
    )
