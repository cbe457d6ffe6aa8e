"""Takes an incident from its opening to its close."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from oncall_memory.alerts.regrouping import Regrouping
from oncall_memory.alerts.service import Alerts
from oncall_memory.changes.models import RecentChange
from oncall_memory.changes.service import Changes
from oncall_memory.diagnosis.models import SavedAnalysis, Situation
from oncall_memory.diagnosis.service import Diagnoses
from oncall_memory.errors import ConflictError, InputError, NotFoundError
from oncall_memory.live import documents
from oncall_memory.live.questions import HistoryAnswer, Question, ask
from oncall_memory.live.state import (
    RULINGS,
    LiveIncident,
    Rediagnosis,
    ResolutionDraft,
    RuledOut,
    answer_of,
    count_new_events,
    keyed_causes,
    since_last,
    still_ruled_out,
)
from oncall_memory.llm.protocol import Gateway
from oncall_memory.records.combining import with_notes
from oncall_memory.records.ledger import Ledger
from oncall_memory.records.models import MAX_TEXT, Incident, Observation, validate
from oncall_memory.records.revisions import Actor
from oncall_memory.records.timeline import Event, EventKind, end_of_alerts, notes_in
from oncall_memory.records.updates import Timelines, id_for

_DESCRIBED = 5  # the latest diagnoses, whose cause the timeline shows beside their link


@dataclass(frozen=True)
class LiveIncidents:
    """Opens, diagnoses and shows ongoing incidents."""

    timelines: Timelines
    ledger: Ledger
    diagnoses: Diagnoses
    changes: Changes
    alerts: Alerts
    regrouping: Regrouping
    gateway: Callable[[], Gateway | None]

    async def open(
        self,
        seen: Observation,
        *,
        actor: Actor,
        origin: str | None = None,
        diagnosis_id: str | None = None,
    ) -> str:
        """Open an incident from a report, optionally with a saved diagnosis, and return its id.

        `origin` identifies the report's source, such as a Slack thread, to prevent duplicates.
        """
        if diagnosis_id:
            saved = await self.diagnoses.load(diagnosis_id)
            if saved.kind != "analysis" or saved.incident_id not in (None, id_for(diagnosis_id)):
                reason = "it is a comparison, or belongs to an incident already"
                raise InputError(f"diagnosis_id: {reason}", field="diagnosis_id")
        id = await self.timelines.open(seen, actor=actor, origin=origin or diagnosis_id)
        if diagnosis_id:
            await self.timelines.diagnosed(id, diagnosis_id, author=actor.author)
        return id

    async def diagnose(
        self, incident_id: str, *, actor: Actor, without_model: str | None = None
    ) -> Rediagnosis:
        """Diagnose an open incident, and add the diagnosis to its timeline.

        If `without_model` is set, no model is called, and that text is shown as the reason.
        """
        author, asked_at = actor.author, datetime.now(UTC)
        incident = await self.ledger.get_open(incident_id)
        live = await self.view(incident.id)
        so_far = Situation(
            tried=incident.remedies, ruled_out=[*live.ruled_out], changes=live.changes
        )
        seen = _report_with_notes(incident, live.timeline)
        saved = await self.diagnoses.analyze_and_save(
            seen, situation=so_far, of=incident.id, without_model=without_model
        )
        if saved.id:
            await self.timelines.diagnosed(incident.id, saved.id, author=author, at=asked_at)
        said = since_last(live.diagnosis, saved, live.not_diagnosed) if live.diagnosis else []
        return Rediagnosis(**dict(saved), since_last=said)

    async def rule_out(
        self, incident_id: str, number: int, *, actor: Actor, diagnosis_id: str | None = None
    ) -> RuledOut:
        """Rule out a cause of an incident's latest diagnosis, by its position from 1.

        Raises `ConflictError` if `diagnosis_id` is given and is no longer the latest diagnosis.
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
        """Undo the ruling out of the cause `key`, so that diagnoses may suggest it again."""
        found = [one for one in (await self.view(incident_id)).ruled_out if one.key == key]
        if not found:
            raise NotFoundError("No such cause is ruled out.")
        await self._mark(incident_id, "reconsidered", found[-1], actor)
        return found[-1]

    async def ask(self, incident_id: str, question: str) -> HistoryAnswer:
        """Answer a question from past incidents, preferring those similar to this incident."""
        question = validate(Question, {"question": question}).question
        incident, _, events = await self.timelines.snapshot(incident_id)
        seen = _report_with_notes(incident, events)
        return await ask(question, seen, await self.diagnoses.history(), self.gateway())

    async def view(self, incident_id: str) -> LiveIncident:
        """Return an incident's present state, with its timeline and its latest diagnosis."""
        incident, revision, events = await self.timelines.snapshot(incident_id)
        changes = await self._changes_of(incident)
        events = sorted([*map(_change_event, changes), *events], key=lambda event: event.at)
        saved = await self._saved_diagnoses(events)
        causes = {cause.key: cause for one in saved.values() for cause in keyed_causes(one)}
        made = []  # each diagnosis with its place on the timeline
        for place, event in enumerate(events):
            if event.kind == "diagnosis" and event.about in saved:
                made.append((place, saved[event.about]))
                cause = answer_of(saved[event.about]).likely_root_cause
                events[place] = event.model_copy(update={"text": cause})
            elif event.kind in RULINGS and event.about in causes:
                events[place] = event.model_copy(update={"text": causes[event.about].cause})
        diagnosis, unseen, said = None, None, []
        if made:
            place, latest = made.pop()
            for start, last in made[-1:]:
                learned = count_new_events(last, events[start:place], latest.changes)
                said = since_last(last, latest, learned)
            diagnosis = Rediagnosis(**dict(latest), since_last=said)
            unseen = count_new_events(latest, events[place:], changes)
        write_up = await asyncio.to_thread(with_notes, incident.narrative, notes_in(events))
        end = incident.resolved_at or end_of_alerts(incident, events)
        return LiveIncident(
            incident=incident,
            revision=revision,
            timeline=events,
            episode=await self.alerts.episode(incident.id),
            related=await self.regrouping.related(incident),
            changes=changes,
            diagnosis=diagnosis,
            ruled_out=still_ruled_out(events, causes),
            not_diagnosed=unseen,
            resolution=ResolutionDraft(narrative=write_up, resolved_at=end),
        )

    async def postmortem(self, incident_id: str) -> str:
        """Draft an incident's postmortem, as Markdown."""
        live, history = await self.view(incident_id), await self.diagnoses.history()
        ids = [live.incident.duplicate_of or ""]
        ids += answer_of(live.diagnosis).citations if live.diagnosis else []
        cited = [one for id in dict.fromkeys(ids) if (one := history.get(id))]
        return await asyncio.to_thread(documents.postmortem, live, cited)

    async def _mark(self, incident_id: str, kind: EventKind, cause: RuledOut, actor: Actor) -> None:
        """Note on the timeline that a cause was ruled out or reconsidered."""
        event = Event(at=datetime.now(UTC), kind=kind, author=actor.author, about=cause.key)
        await self.timelines.mark(incident_id, event)

    async def _changes_of(self, incident: Incident) -> list[RecentChange]:
        """List the service's deploys and other changes shortly before and during an incident."""
        now = datetime.now(UTC)
        until = now if incident.status == "open" else incident.known_at or now
        return await self.changes.around(
            incident.service, incident.occurred_at or until, until=until
        )

    async def _saved_diagnoses(self, events: Sequence[Event]) -> dict[str, SavedAnalysis]:
        """Load a timeline's latest diagnoses, and any with a ruled-out cause, keyed by id."""
        ids = [event.about or "" for event in events if event.kind == "diagnosis"][-_DESCRIBED:]
        ids += [str(event.about).partition("-")[0] for event in events if event.kind in RULINGS]
        found = {}
        for id in set(ids):
            with suppress(NotFoundError):  # it has been erased, or has expired
                if isinstance(saved := await self.diagnoses.load(id), SavedAnalysis):
                    found[id] = saved
        return found


def _change_event(one: RecentChange) -> Event:
    return Event(at=one.at, kind="change", author=one.author, text=one.summary, about=one.url)


def _report_with_notes(incident: Incident, events: Sequence[Event]) -> Observation:
    """Return the incident's report with its notes added to the description.

    Their authors and times are left out, since they would only mislead a search.
    """
    notes = "\n".join(notes_in(events))
    description = f"{incident.description[: MAX_TEXT // 2]}\n{notes[1 - MAX_TEXT // 2 :]}"
    return incident.seen().model_copy(update={"description": description.strip()})
