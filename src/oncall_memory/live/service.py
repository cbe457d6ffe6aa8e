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
from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.live import documents
from oncall_memory.live.questions import HistoryAnswer, Question, ask
from oncall_memory.live.ruled_out import (
    RULINGS,
    RuledOut,
    causes_by_key,
    keyed_causes,
    still_ruled_out,
)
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
from oncall_memory.records.timeline import Event, EventKind, end_of_alerts, notes_in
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
        ruled_out = still_ruled_out(events, await causes_by_key(events, self._diagnoses))
        saved = await self._diagnoses.analyze_and_save(
            _all_that_was_seen(incident, events),
            situation=Situation(tried=incident.remedies, ruled_out=[*ruled_out], changes=changes),
            of=incident.id,
            without_model=without_model,
        )
        if saved.id:
            await self._timelines.diagnosed(incident.id, saved.id, author=author, at=asked_at)
        return _compared(saved, await self._saved(events, 1), events)

    async def rule_out(
        self, incident_id: str, number: int, *, actor: Actor, diagnosis_id: str | None = None
    ) -> RuledOut:
        """Rule out a cause of the latest diagnosis, by its number from 1.

        With `diagnosis_id`, the one that the person read, it is refused if a newer one has come.
        """
        live = await self.view(incident_id)
        if diagnosis_id and live.diagnosis and diagnosis_id != live.diagnosis.id:
            raise ConflictError(
                "There is a newer diagnosis, whose causes may differ. Read it first."
            )
        causes = keyed_causes(live.diagnosis) if live.diagnosis else []
        if not 1 <= number <= len(causes):
            reason = f"the latest diagnosis has no cause {number}"
            raise InputError(
                f"cause: {reason if live.diagnosis else 'diagnose it first'}.", field="cause"
            )
        if (cause := causes[number - 1]) not in live.ruled_out:
            await self._mark(incident_id, "ruled_out", cause, actor)
        return cause

    async def reconsider(self, incident_id: str, key: str, *, actor: Actor) -> RuledOut:
        """Take back the ruling out of the cause with this key."""
        found = [one for one in (await self.view(incident_id)).ruled_out if one.key == key]
        if not found:
            raise NotFoundError("No such cause is ruled out.")
        await self._mark(incident_id, "reconsidered", found[-1], actor)
        return found[-1]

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
        causes = await causes_by_key(events, self._diagnoses)
        for position, event in enumerate(events):
            if event.kind in RULINGS and event.about in causes:
                events[position] = event.model_copy(update={"text": causes[event.about].cause})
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
            ruled_out=still_ruled_out(events, causes),
            not_diagnosed=unseen,
            resolution=Prefill(narrative=write_up, resolved_at=incident.resolved_at or end),
        )

    async def handover(self, incident_id: str) -> str:
        return await asyncio.to_thread(documents.handover, await self.view(incident_id))

    async def postmortem(self, incident_id: str) -> str:
        live, history = await self.view(incident_id), await self._diagnoses.history()
        ids = [live.incident.duplicate_of or ""]
        ids += answer_of(live.diagnosis).citations if live.diagnosis else []
        cited = [one for id in dict.fromkeys(ids) if (one := history.get(id))]
        return await asyncio.to_thread(documents.postmortem, live, cited)

    async def _mark(self, incident_id: str, kind: EventKind, cause: RuledOut, actor: Actor) -> None:
        event = Event(at=datetime.now(UTC), kind=kind, author=actor.author, about=cause.key)
        await self._timelines.mark(incident_id, event)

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
    """Return the incident's report with its notes added to the description.

    Their authors and times are left out, since they would only mislead a search.
    """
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
