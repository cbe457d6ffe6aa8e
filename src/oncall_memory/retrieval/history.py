"""The in-memory search index of resolved incidents, which diagnoses draw on."""

from collections import defaultdict
from collections.abc import Iterator

from oncall_memory.matching.failures.extract import Extract
from oncall_memory.matching.failures.keys import ExactKey, names_of
from oncall_memory.matching.profile import Profile, profile_of, telling_terms, write_up_of
from oncall_memory.records.feed import RelevanceFeedback
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services
from oncall_memory.retrieval.feedback import kept_hashes, term_hashes
from oncall_memory.retrieval.memory import Memory
from oncall_memory.retrieval.vectors import PassageVectors
from oncall_memory.text.index import WordIndex

# The share of terms in common at which feedback given for one report holds for another.
_FEEDBACK_OVERLAP = 0.5
_MOST_HOLDERS = 30
_EMBEDDED_AT_ONCE = 20
_SEARCHED_LOGS = 50_000  # characters
_INDEXED = dict.fromkeys(("terms", "write_up", "lines"), ())


class IncidentIndex:
    """An in-memory search index of the resolved incidents, by keyword and by embedding.

    Hindsight (`memory`) only suggests ids, and all incident text comes from here. The caller keeps
    both up to date, and lists in `unindexed` the ids that Hindsight still lacks.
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
        self._incidents: dict[str, Incident] = {}
        self.extracts: dict[str, Extract] = {}  # without what the word indexes hold
        self.by_service: defaultdict[str | None, set[str]] = defaultdict(set)  # ids, by its key
        # By a report's subject and an incident's id: the report's term hashes, and the verdict.
        self.feedback: dict[tuple[str, str], tuple[frozenset[str], bool]] = {}

    def __len__(self) -> int:
        return len(self._incidents)

    def __iter__(self) -> Iterator[Incident]:
        return iter(list(self._incidents.values()))

    def __getitem__(self, id: str) -> Incident:
        return self._incidents[id]

    def get(self, id: str) -> Incident | None:
        return self._incidents.get(id)

    def with_line(self, key: str) -> list[Incident]:
        """List the latest incidents whose report contains a line with the hash `key`."""
        return [self[id] for id in self._lines.holding([key], _MOST_HOLDERS)]

    def with_key(self, key: ExactKey) -> list[Incident]:
        """List the incidents that contain this exact phrase, or none if it is too common."""
        ids = self.records.holding(telling_terms(key.text), _MOST_HOLDERS)
        pasts = [self[id] for id in ids if len(ids) < _MOST_HOLDERS]
        return [past for past in pasts if key.occurs_in(_searched_text(past))]

    def linked_to(self, id: str) -> list[str]:
        """List the ids of the incidents that incident `id` mentions, or that mention it."""
        named = [self._names.holding([mention], 2) for mention in self.extracts[id].mentions]
        linked = [ids[0] for ids in named if len(ids) == 1]
        for name in sorted(names_of(self[id])):
            if self._names.holding([name], 2) == [id]:
                linked += self._mentions.holding([name], _MOST_HOLDERS)
        return [other for other in dict.fromkeys(linked) if other != id]

    async def embed_all(self) -> None:
        """Compute embeddings for every incident that does not have them yet."""
        waiting = [incident for incident in self if not self.vectors.holds(incident)]
        for start in range(0, len(waiting), _EMBEDDED_AT_ONCE):
            batch = waiting[start : start + _EMBEDDED_AT_ONCE]
            await self.vectors.of([one for one in batch if self.get(one.id) is one])

    def add(self, incident: Incident, extract: Extract | None = None) -> None:
        """Add or replace an incident in the index, or remove it if it is not resolved."""
        self.remove(incident.id)
        if incident.status != "resolved":
            return
        extract, key = extract or Extract.of(incident), self.services.key(incident.service)
        when = incident.occurred_at.timestamp() if incident.occurred_at else 0
        for index, terms in (
            (self.reports, extract.terms),
            (self._lines, extract.lines),
            (self._names, sorted(names_of(incident))),
            (self._mentions, extract.mentions),
            (self.records, extract.terms + extract.write_up),
        ):
            index.add(incident.id, terms, group=key, priority=when)
        self.by_service[key].add(incident.id)
        self._incidents[incident.id] = incident
        self.extracts[incident.id] = extract.model_copy(update=_INDEXED)

    def remove(self, id: str) -> None:
        if past := self._incidents.pop(id, None):
            del self.extracts[id]
            self.by_service[self.services.key(past.service)].remove(id)
            self.vectors.discard(id)
        for index in (self.reports, self.records, self._lines, self._names, self._mentions):
            index.remove(id)

    def add_feedback(self, given: RelevanceFeedback) -> None:
        """Note whether a person found an incident relevant to a report. The latest verdict wins."""
        report = kept_hashes(given.seen) or term_hashes(profile_of(given.seen).terms)
        self.feedback.pop((given.subject, given.incident_id), None)
        self.feedback[given.subject, given.incident_id] = (report, given.relevant)

    def feedback_for(self, profile: Profile) -> dict[str, bool]:
        """Map past incidents' ids to whether people voted them relevant to a similar report."""
        report = term_hashes(profile.terms)
        return {
            id: relevant
            for (_, id), (earlier, relevant) in self.feedback.items()
            if report and len(report & earlier) >= _FEEDBACK_OVERLAP * len(report | earlier)
        }


def _searched_text(past: Incident) -> str:
    seen = (past.title, *past.symptoms, past.description, past.logs[:_SEARCHED_LOGS])
    return "\n".join([*seen, write_up_of(past)])
