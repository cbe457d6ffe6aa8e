"""The incidents that a diagnosis may draw on."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from oncall_memory.matching.failures.extract import Extract
from oncall_memory.matching.failures.keys import Key, names_of
from oncall_memory.matching.profile import Profile, profile_of, write_up_of
from oncall_memory.records.models import Incident, Observation
from oncall_memory.records.names import Services
from oncall_memory.retrieval.feedback import kept_hashes, term_hashes
from oncall_memory.retrieval.memory import Memory
from oncall_memory.retrieval.vectors import PassageVectors
from oncall_memory.text.index import WordIndex
from oncall_memory.text.signature import Signature

# The share of terms in common at which feedback given for one report holds for another.
_FEEDBACK_OVERLAP = 0.5
_MOST_HOLDERS = 30
_EMBEDDED_AT_ONCE = 20
_SEARCHED_LOGS = 50_000  # characters


@dataclass(frozen=True, kw_only=True, slots=True)
class Remembered:
    incident: Incident
    service_key: str | None
    signature: Signature
    explained: tuple[str, ...]
    errors: tuple[str, ...]
    frames: tuple[str, ...]
    mentions: tuple[str, ...]


class IncidentIndex:
    """Resolved incidents as the ledger has them, with their word indexes.

    Memory only suggests ids; every text that is shown or sent comes from here. The owner keeps
    this and the memory up to date, and lists in `unindexed` what the memory still lacks.
    """

    def __init__(
        self,
        memory: Memory | None,
        *,
        services: Services | None = None,
        recency: bool = True,
        vectors: PassageVectors | None = None,
    ) -> None:
        self.memory = memory
        self.services = services or Services()
        self.recency = recency
        self.unindexed: set[str] = set()
        self.vectors = vectors or PassageVectors()
        self.reports = WordIndex()  # what was seen
        self.records = WordIndex()  # that, and all that was written afterwards
        self._lines = WordIndex()  # of what was seen
        self._names = WordIndex()  # by which other records may mention each
        self._mentions = WordIndex()
        self._remembered: dict[str, Remembered] = {}
        self._by_service: defaultdict[str | None, set[str]] = defaultdict(set)
        self._feedback: dict[str, dict[str, tuple[frozenset[str], bool]]] = {}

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
        return len(self._by_service.get(service_key, ()))

    def of_service(self, service_key: str | None) -> list[Incident]:
        return [self._remembered[id].incident for id in self._by_service.get(service_key, ())]

    def with_line(self, key: str) -> list[Incident]:
        """The latest incidents whose report holds the line with this `line_key`."""
        return [self._remembered[id].incident for id in self._lines.holding([key], _MOST_HOLDERS)]

    def with_key(self, key: Key) -> list[Incident]:
        """The incidents that hold the key word for word. None do, if its words are common."""
        ids = self.records.holding(key.terms, _MOST_HOLDERS)
        pasts = [self._remembered[id].incident for id in ids if len(ids) < _MOST_HOLDERS]
        return [past for past in pasts if key.stands_in(_searched_text(past))]

    def linked_to(self, id: str) -> list[str]:
        """The ids of the records that this one names, and of those that name it."""
        past = self._remembered[id]
        named = [self._names.holding([mention], 2) for mention in past.mentions]
        linked = [ids[0] for ids in named if len(ids) == 1]
        for name in sorted(names_of(past.incident)):
            if self._names.holding([name], 2) == [id]:
                linked += self._mentions.holding([name], _MOST_HOLDERS)
        return [other for other in dict.fromkeys(linked) if other != id]

    async def embed_all(self) -> None:
        """Embed what has not been, so that the whole history can be searched by meaning."""
        waiting = [incident for incident in self if not self.vectors.holds(incident)]
        for start in range(0, len(waiting), _EMBEDDED_AT_ONCE):
            batch = waiting[start : start + _EMBEDDED_AT_ONCE]
            await self.vectors.of([one for one in batch if self.get(one.id) is one])

    def add(self, incident: Incident, extract: Extract | None = None) -> None:
        """Add or replace a masked incident. One that is not resolved is removed."""
        self.remove(incident.id)
        if incident.status != "resolved":
            return
        extract, key = extract or Extract.of(incident), self.services.key(incident.service)
        when = incident.occurred_at.timestamp() if incident.occurred_at else 0
        mentions = (*extract.mentions, *filter(None, [(incident.duplicate_of or "").casefold()]))
        for index, terms in (
            (self.reports, extract.terms),
            (self._lines, extract.lines),
            (self._names, sorted(names_of(incident))),
            (self._mentions, mentions),
            (self.records, extract.terms + extract.write_up),
        ):
            index.add(incident.id, terms, group=key, priority=when)
        self._by_service[key].add(incident.id)
        self._remembered[incident.id] = Remembered(
            incident=incident,
            service_key=key,
            signature=extract.signature,
            explained=extract.explained,
            errors=tuple(extract.errors),
            frames=tuple(extract.frames),
            mentions=mentions,
        )

    def remove(self, id: str) -> None:
        if past := self._remembered.pop(id, None):
            self._by_service[past.service_key].remove(id)
            self.vectors.discard(id)
        for index in (self.reports, self.records, self._lines, self._names, self._mentions):
            index.remove(id)

    def add_feedback(
        self, subject: str, seen: Observation, incident_id: str, relevant: bool
    ) -> None:
        """A person said whether this incident was relevant to that report. The latest word wins."""
        self.forget_feedback(subject, incident_id)
        report = kept_hashes(seen) or term_hashes(profile_of(seen).terms)
        self._feedback.setdefault(incident_id, {})[subject] = (report, relevant)

    def forget_feedback(self, subject: str, incident_id: str) -> None:
        self._feedback.get(incident_id, {}).pop(subject, None)

    def feedback_for(self, profile: Profile) -> dict[str, bool]:
        """What people said of incidents when they saw a report like this one."""
        report = term_hashes(profile.terms)
        return {
            id: relevant
            for id, given in self._feedback.items()
            for earlier, relevant in given.values()
            if report and len(report & earlier) >= _FEEDBACK_OVERLAP * len(report | earlier)
        }


def _searched_text(past: Incident) -> str:
    seen = (past.title, *past.symptoms, past.description, past.logs[:_SEARCHED_LOGS])
    return "\n".join([*seen, write_up_of(past)])
