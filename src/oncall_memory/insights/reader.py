"""Finds the incidents that repeat earlier ones, and keeps the result up to date.

Each incident's text is searched for among the others, as in a diagnosis. A repeat is one that
is probably the same failure, and whose cause may be the same too.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from oncall_memory.insights.failures import by_time
from oncall_memory.insights.models import HistoryReading, RepeatMatch
from oncall_memory.insights.wording import stated_cause
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.failures.features import Candidate
from oncall_memory.matching.failures.probability import CERTAIN, LIKELY, judge
from oncall_memory.matching.fitted import Judgement
from oncall_memory.matching.language import RECURRENCE
from oncall_memory.matching.profile import profile_of, write_up_of
from oncall_memory.matching.services import ServiceGuesser
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services
from oncall_memory.retrieval.candidates import CandidateSearch
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.text.stemming import terms

# A pair's score is the probability of the same failure, times the square of that of the same
# cause: one component's causes all read alike, so only a high one says much.
_PROPOSED_FROM = 0.2
_CLEAR = 0.45  # needed where both state their cause, and of a record's second match
_UNKNOWN_CAUSE = 0.53  # stands in for that probability where a record gives no cause
_COMPARED = 4  # of the likeliest, and as many of its service's latest: a cause can be reworded
_KEPT = 3  # matches of one incident
_BRIEF = 400  # characters of a cause that is stated, not told
_SUMMARY = 600  # characters of a description
# Rarity drifts as a history grows, so all is read again when that is cheap or overdue.
_SMALL = 50
_DRIFT = 0.2

_NO_CAUSE = frozenset(terms("unknown unclear undetermined none n/a na tbd todo root cause yet not"))
# What people change without changing what a record says of its failure.
_LABELS: dict[str, object] = {
    **dict.fromkeys(("duplicate_of", "group", "category", "trigger", "trigger_proposed_by")),
    **{name: [] for name in ("rulings", "action_items")},
}


class _Rival(NamedTuple):
    """A candidate earlier occurrence of an incident, with the probability of a true match."""

    candidate: Candidate
    probability: float


class HistoryReader:
    """Finds the incidents that repeat earlier ones. It blocks, and is not thread-safe."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._records: dict[str, Incident] = {}  # as last read
        self._reading = HistoryReading()
        self._start_over([])

    def read(self, incidents: Iterable[Incident]) -> HistoryReading:
        """Find likely repeats among resolved incidents, reusing earlier work where it can."""
        now = {one.id: one for one in sorted(incidents, key=by_time) if one.status == "resolved"}
        before = self._records
        changed = {id for id in now | before if _is_reworded(before.get(id), now.get(id))}
        if changed:
            self._changes += len(changed)
            if len(now) <= _SMALL or self._changes > _DRIFT * len(now):
                self._start_over(now.values())
            # One that loses a match may have had a next best.
            orphans = {id for id, found in self._matches.items() if not changed.isdisjoint(found)}
            for id in changed | orphans:
                self._history.remove(id)
                self._matches.pop(id, None)
            new = [_unlabelled(one) for one in now.values() if not self._history.get(one.id)]
            asyncio.run(self._add(new))
            self._reading = HistoryReading(
                matches=[match for id in now for match in self._matches.get(id, {}).values()],
                causes={id: self._causes[id] for id in now if self._causes[id]},
                subjects={id: self._subjects[id] for id in now if self._subjects[id]},
            )
        self._records = now
        return self._reading

    def _start_over(self, incidents: Iterable[Incident]) -> None:
        self._history = IncidentIndex(None, services=self._services, recency=False)
        self._names = ServiceGuesser((), [one for one in incidents if not one.service])
        self._causes: dict[str, str] = {}
        self._subjects: dict[str, list[str]] = {}
        # By the later incident's id, and then the earlier's.
        self._matches: dict[str, dict[str, RepeatMatch]] = defaultdict(dict)
        self._changes = 0

    async def _add(self, incidents: Sequence[Incident]) -> None:
        """Index new incidents, and compare each with the others to find repeats."""
        for incident in incidents:
            self._causes[incident.id] = stated_cause(incident)
            self._subjects[incident.id] = [] if incident.service else self._names.subjects(incident)
            self._history.add(incident)
        to_come = {incident.id for incident in incidents}
        for incident in incidents:
            rivals, cause = self._rivals(incident, to_come), self._known_cause(incident)
            to_come.remove(incident.id)
            pairs = [
                CausePair(cause, self._known_cause(one.candidate.incident), incident.service)
                for one in rivals
            ]
            for rival, judgement in zip(rivals, await same_cause(pairs), strict=True):
                self._weigh(incident, rival, judgement)

    def _rivals(self, incident: Incident, hidden: Collection[str]) -> list[_Rival]:
        """Find the past incidents that `incident` may repeat, except the ids in `hidden`."""
        links = self._history.linked_to(incident.id)
        told = incident.description[:_SUMMARY]
        if not _states_cause(incident):  # one component's outages all open alike
            fixes = [finding.quote for finding in incident.findings if finding.kind == "fix"]
            told = "\n".join([told, self._known_cause(incident), *fixes])
        seen = incident.seen().model_copy(update={"description": told, "occurred_at": None})
        search = CandidateSearch(seen, profile_of(seen), self._history, hidden=hidden)
        candidates = search.measure([*search.choose(search.by_words()), *links])
        verdicts = judge(search.table(candidates)) if candidates else []
        rivals = [
            _Rival(candidate, verdict.probability)
            for candidate, verdict in zip(candidates, verdicts, strict=True)
            if not candidate.other_service
        ]
        rivals.sort(key=lambda one: -one.probability)
        if rivals and RECURRENCE.search(f"{incident.description}\n{write_up_of(incident)}"):
            links = [*links, rivals[0].candidate.incident.id]
        own = (one.candidate.incident for one in rivals if one.candidate.same_service)
        latest = {one.id for one in sorted(own, key=by_time)[-_COMPARED:]}
        # A write-up that names another, or says that this has happened before, speaks for itself.
        return [
            _Rival(candidate, max(chance, LIKELY) if candidate.incident.id in links else chance)
            for rank, (candidate, chance) in enumerate(rivals)
            if rank < _COMPARED or candidate.incident.id in {*latest, *links}
        ]

    def _known_cause(self, incident: Incident) -> str:
        cause = self._causes[incident.id]
        return cause if set(terms(cause)) - _NO_CAUSE else ""

    def _weigh(self, incident: Incident, rival: _Rival, cause: Judgement) -> None:
        """Score how likely two incidents are to be one problem, and record a good match."""
        other, one_service = rival.candidate.incident, rival.candidate.same_service
        unscored = {"yes": 1.0, "maybe": _UNKNOWN_CAUSE, "no": 0.0}[cause.answer]
        one_cause = unscored if cause.probability is None else cause.probability
        score = rival.probability * one_cause**2
        stated = _states_cause(incident) and _states_cause(other)
        # Causes that merely name the same place are a maybe too, so then more has to agree.
        agreed = one_service and rival.probability >= LIKELY and _share_a_fix(incident, other)
        sure = stated and (
            (one_service or rival.probability >= CERTAIN)
            if cause.sure
            else cause.possible and cause.probability is not None and agreed
        )
        least = _CLEAR if stated and cause.probability is not None else _PROPOSED_FROM
        if sure or score >= least:
            earlier, later = sorted((incident, other), key=by_time)
            new = RepeatMatch(
                incident=later.id, earlier=earlier.id, score=round(score, 3), sure=sure
            )
            found = {**self._matches[later.id], earlier.id: new}
            best = sorted(found.values(), key=lambda match: (not match.sure, -match.score))[:_KEPT]
            kept = [best[0], *(one for one in best[1:] if one.sure or one.score >= _CLEAR)]
            self._matches[later.id] = {match.earlier: match for match in kept}


def _unlabelled(incident: Incident) -> Incident:
    return incident.model_copy(update=_LABELS)


def _is_reworded(old: Incident | None, new: Incident | None) -> bool:
    """Whether an incident was added, removed or edited, ignoring its labels and action items."""
    return old is not new and not (old and new and _unlabelled(old) == _unlabelled(new))


def _states_cause(incident: Incident) -> bool:
    return 0 < len(incident.root_cause or "") <= _BRIEF


def _share_a_fix(one: Incident, other: Incident) -> bool:
    a, b = ({r.action.casefold() for r in x.remedies if not r.failed} for x in (one, other))
    return bool(a & b)
