"""An incident from its opening to its close."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from oncall_memory.alerts.regrouping import Regrouping
from oncall_memory.alerts.service import Alerts
from oncall_memory.changes.models import RecentChange
from oncall_memory.changes.service import Changes
from oncall_memory.diagnosis.models import Situation
from oncall_memory.diagnosis.service import Diagnoses, SavedAnalysis
from oncall_memory.errors import InputError, NotFoundError
from oncall_memory.live import documents
from oncall_memory.live.questions import HistoryAnswer, Question, ask
from oncall_memory.live.state import (
    LiveIncident,
    Prefill,
    Rediagnosis,
    answer_of,
    news,
    since_last,
)
from oncall_memory.llm.protocol import Gateway
from oncall_memory.records.combining import with_notes
from oncall_memory.records.ledger import Ledger
from oncall_memory.records.models import MAX_TEXT, Incident, Observation, validate
from oncall_memory.records.revisions import Actor
from oncall_memory.records.timeline import Event, end_of_alerts, notes_in
from oncall_memory.records.updates import Timelines, id_for

_RETOLD = 5  # the latest diagnoses, whose cause the timeline shows beside their link


class LiveIncidents:
    """Opens, diagnoses and shows the incidents that people are working."""

    def __init__(
        self,
        timelines: Timelines,
        ledger: Ledger,
        diagnoses: Diagnoses,
        changes: Changes,
        alerts: Alerts,
        regrouping: Regrouping,
        gateway: Callable[[], Gateway | None],
    ) -> None:
        self._timelines = timelines
        self._ledger = ledger
        self._diagnoses = diagnoses
        self._changes = changes
        self._alerts = alerts
        self._regrouping = regrouping
        self._gateway = gateway

    async def open(
        self,
        seen: Observation,
        *,
        actor: Actor,
        origin: str | None = None,
        diagnosis_id: str | None = None,
    ) -> str:
        """Open an incident and return its id. It may begin with a saved diagnosis of its report."""
        if diagnosis_id:
            saved = await self._diagnoses.load(diagnosis_id)
            if saved.kind != "analysis" or saved.incident_id not in (None, id_for(diagnosis_id)):
                reason = "it is a comparison, or belongs to an incident already"
                raise InputError(f"diagnosis_id: {reason}", field="diagnosis_id")
        id = await self._timelines.open(seen, actor=actor, origin=origin or diagnosis_id)
        if diagnosis_id:
            await self._timelines.diagnosed(id, diagnosis_id, author=actor.author)
        return id

    async def diagnose(
        self, incident_id: str, *, actor: Actor, without_model: str | None = None
    ) -> Rediagnosis:
        """With the notes, logs, remedies and changes so far. It goes on the timeline."""
        author, asked_at = actor.author, datetime.now(UTC)
        incident = await self._ledger.get_open(incident_id)
        changes = await self._changes_of(incident)
        events = _with_changes((await self._timelines.snapshot(incident.id)).events, changes)
        saved = await self._diagnoses.analyze_and_save(
            _all_that_was_seen(incident, events),
            situation=Situation(tried=incident.remedies, changes=changes),
            of=incident.id,
            without_model=without_model,
        )
        if saved.id:
            await self._timelines.diagnosed(incident.id, saved.id, author=author, at=asked_at)
        return _compared(saved, await self._saved(events, 1), events)

    async def ask(self, incident_id: str, question: str) -> HistoryAnswer:
        """Answer from past incidents, those like this one first. Nothing is recorded."""
        question = validate(Question, {"question": question}).question
        snapshot = await self._timelines.snapshot(incident_id)
        seen = _all_that_was_seen(snapshot.incident, snapshot.events)
        return await ask(question, seen, await self._diagnoses.history(), self._gateway())

    async def view(self, incident_id: str) -> LiveIncident:
        snapshot = await self._timelines.snapshot(incident_id)
        incident, changes = snapshot.incident, await self._changes_of(snapshot.incident)
        events = _with_changes(snapshot.events, changes)
        saved = await self._saved(events, _RETOLD)
        for position, one in saved.items():
            told = {"text": answer_of(one).likely_root_cause}
            events[position] = events[position].model_copy(update=told)
        diagnosis, unseen = None, None
        if saved:
            position, latest = saved.popitem()
            diagnosis = _compared(latest, saved, events[:position])
            unseen = news(latest, events[position:], changes)
        write_up = await asyncio.to_thread(with_notes, incident.narrative, notes_in(events))
        end = end_of_alerts(incident, events)
        return LiveIncident(
            incident=incident,
            revision=snapshot.revision,
            timeline=events,
            episode=await self._alerts.episode(incident.id),
            related=await self._regrouping.related(incident),
            changes=changes,
            diagnosis=diagnosis,
            not_diagnosed=unseen,
            resolution=Prefill(narrative=write_up, resolved_at=incident.resolved_at or end),
        )

    async def handover(self, incident_id: str) -> str:
        return await asyncio.to_thread(documents.handover, await self.view(incident_id))

    async def postmortem(self, incident_id: str) -> str:
        return await asyncio.to_thread(documents.postmortem, await self.view(incident_id))

    async def _changes_of(self, incident: Incident) -> list[RecentChange]:
        now = datetime.now(UTC)
        until = now if incident.status == "open" else incident.known_at or now
        return await self._changes.around(
            incident.service, incident.occurred_at or until, until=until
        )

    async def _saved(self, events: Sequence[Event], most: int) -> dict[int, SavedAnalysis]:
        """The latest diagnoses, by their place among the events, but for any that was erased."""
        found = {}
        for position in [n for n, event in enumerate(events) if event.kind == "diagnosis"][-most:]:
            with suppress(NotFoundError):
                saved = await self._diagnoses.load(events[position].about or "")
                if isinstance(saved, SavedAnalysis):
                    found[position] = saved
        return found


def _with_changes(events: Sequence[Event], changes: Sequence[RecentChange]) -> list[Event]:
    made = [
        Event(at=one.at, kind="change", author=one.author, text=one.summary, about=one.url)
        for one in changes
    ]
    return sorted([*made, *events], key=lambda event: event.at)


def _all_that_was_seen(incident: Incident, events: Sequence[Event]) -> Observation:
    """Notes go in without their authors and times, which would only mislead a search."""
    notes = "\n".join(notes_in(events))
    description = f"{incident.description[: MAX_TEXT // 2]}\n{notes[1 - MAX_TEXT // 2 :]}"
    return incident.seen().model_copy(update={"description": description.strip()})


def _compared(
    latest: SavedAnalysis, earlier: Mapping[int, SavedAnalysis], events: Sequence[Event]
) -> Rediagnosis:
    """`events` are those that came before `latest`."""
    last = max(earlier, default=None)
    said = [] if last is None else since_last(earlier[last], latest, events[last:])
    return Rediagnosis(**dict(latest), since_last=said)
