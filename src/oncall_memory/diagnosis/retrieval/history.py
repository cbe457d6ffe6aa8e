"""The incidents that a diagnosis may draw on."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from oncall_memory.diagnosis.retrieval.extract import Extract
from oncall_memory.incidents import Incident, Observation, Services
from oncall_memory.matching import Profile, profile_of
from oncall_memory.memory import Memory
from oncall_memory.text import Signature, WordIndex

# The share of terms in common at which a mark made for one report holds for another.
_MARK_OVERLAP = 0.5


@dataclass(frozen=True, kw_only=True, slots=True)
class Remembered:
    incident: Incident
    service_key: str | None
    signature: Signature
    vague: bool


class IncidentIndex:
    """Resolved incidents as the ledger has them, with their word indexes.

    Memory only suggests ids; every text that is shown or sent comes from here. The owner keeps
    this and the memory up to date, and lists in `unindexed` what the memory still lacks.
    """

    def __init__(
        self, memory: Memory | None, *, services: Services | None = None, recency: bool = True
    ) -> None:
        self.memory = memory
        self.services = services or Services()
        self.recency = recency
        self.unindexed: set[str] = set()
        self.reports = WordIndex()
        self.titles = WordIndex()
        self.write_ups = WordIndex()
        self._remembered: dict[str, Remembered] = {}
        self._by_service: Counter[str | None] = Counter()
        self._marks: dict[str, dict[frozenset[str], bool]] = {}

    def __len__(self) -> int:
        return len(self._remembered)

    def __iter__(self) -> Iterator[Incident]:
        return iter([entry.incident for entry in self._remembered.values()])

    def get(self, id: str) -> Incident | None:
        entry = self._remembered.get(id)
        return entry.incident if entry else None

    def remembered(self, id: str) -> Remembered | None:
        return self._remembered.get(id)

    def count_of(self, service_key: str | None) -> int:
        return self._by_service[service_key]

    def add(self, incident: Incident, extract: Extract | None = None) -> None:
        """Add or replace a masked incident. One that is not resolved is removed."""
        self.remove(incident.id)
        if incident.status != "resolved":
            return
        extract, key = extract or Extract.of(incident), self.services.key(incident.service)
        when = incident.occurred_at.timestamp() if incident.occurred_at else 0
        for index, terms in (
            (self.reports, extract.terms),
            (self.titles, extract.title_grams),
            (self.write_ups, extract.write_up),
        ):
            index.add(incident.id, terms, group=key, priority=when)
        self._by_service[key] += 1
        self._remembered[incident.id] = Remembered(
            incident=incident, service_key=key, signature=extract.signature, vague=extract.vague
        )

    def remove(self, id: str) -> None:
        if past := self._remembered.pop(id, None):
            self._by_service[past.service_key] -= 1
        for index in (self.reports, self.titles, self.write_ups):
            index.remove(id)

    def mark(self, seen: Observation, incident_id: str, relevant: bool) -> None:
        """A person said whether this incident was relevant to that report. The latest word wins."""
        report = frozenset(profile_of(seen).terms)
        marks = self._marks.setdefault(incident_id, {})
        marks.pop(report, None)
        marks[report] = relevant

    def marks_for(self, profile: Profile) -> dict[str, bool]:
        """What people said of incidents when they saw a report like this one."""
        report = frozenset(profile.terms)
        return {
            id: relevant
            for id, marks in self._marks.items()
            for earlier, relevant in marks.items()
            if report and len(report & earlier) >= _MARK_OVERLAP * len(report | earlier)
        }
