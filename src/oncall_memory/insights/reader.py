"""Compare each record with the earlier ones, and keep the result up to date as records change."""

import asyncio
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np

from oncall_memory.errors import UnavailableError
from oncall_memory.insights.failures import by_time
from oncall_memory.insights.models import Match, Reading
from oncall_memory.insights.wording import stated_cause, title_subjects
from oncall_memory.matching.causes import CausePair, same_cause
from oncall_memory.matching.embedding import embed_blocking
from oncall_memory.matching.fitted import Judgement
from oncall_memory.matching.profile import telling_terms
from oncall_memory.records.models import Incident
from oncall_memory.records.names import Services
from oncall_memory.text.index import WordIndex
from oncall_memory.text.stemming import terms

# Cosines of words weighted for rarity.
_RELATED_TITLE = 0.3
_SAME_TITLE = 0.8
_SAME_REPORT = 0.6  # needed as well, where no cause can be compared
# For write-ups: the cosines of the titles, of the summaries and of the causes' meanings, added.
# Write-ups from one template all score high, so the bar rises with a history's usual best score.
_LOWEST_BAR, _HIGHEST_BAR = 0.7, 1.5
_UNLIKE_AT_FIRST = 10  # scores of 0 that are added, since a short history may be all repeats
_WORTH_EMBEDDING = 0.15
# One component fails for many reasons, and its write-ups all read alike. So what they say of the
# cause and the fix must have words in common too.
_SAME_DIAGNOSIS = 0.2
_LIKELY = 0.6  # the probability of one cause

_CANDIDATES = 8
_LATEST_OF_SERVICE = 4  # compared whatever their words, since a cause can be wholly reworded
_KEPT = 3  # matches of one incident
_BRIEF = 400  # characters of a cause that is stated, not told
_SUMMARY = 600  # characters of a description
_DIAGNOSIS = 2_000  # characters of a cause that is told at length
_TYPICAL_OF = 200  # write-ups from which the history's typical cause is taken
# Rarity drifts as a history grows, so all is read again when that is cheap or overdue.
_SMALL = 200
_DRIFT = 0.2

_NOISE = re.compile(r"https?://\S+|\d{4}-\d\d-\d\d|\d\d?:\d\d")
_NO_CAUSE = frozenset(terms("unknown unclear undetermined none n/a na tbd todo root cause yet not"))
_LABELS: dict[str, object] = {"duplicate_of": None, "group": None, "category": None, "rulings": []}


@dataclass(frozen=True)
class _Record:
    incident: Incident
    service: str | None
    cause: str
    stated: bool  # the cause is a person's brief statement
    written_up: bool
    title: list[str]
    summary: list[str]
    diagnosis: list[str]  # the words of its cause and its fix

    @classmethod
    def of(cls, incident: Incident, services: Services) -> Self:
        cause, service = stated_cause(incident), incident.service
        known = bool(set(terms(cause)) - _NO_CAUSE)
        stated = known and 0 < len(incident.root_cause or "") <= _BRIEF
        parts = [incident.title, incident.description[:_SUMMARY], *incident.symptoms[:10], cause]
        parts += [finding.quote for finding in incident.findings if finding.kind == "fix"]
        found = [one.quote for one in incident.findings if one.kind != "failed"] or [cause]
        found += [remedy.action for remedy in incident.remedies if not remedy.failed]
        found += [(incident.root_cause or "")[:_DIAGNOSIS]]

        def words(*texts: str) -> list[str]:
            return telling_terms(_NOISE.sub(" ", "\n".join(texts)), service)

        return cls(
            incident,
            services.key(service),
            cause,
            stated,
            known and not stated,
            words(incident.title),
            words(*(part[:_SUMMARY] for part in parts)),
            words(*found),
        )


class HistoryReader:
    """It blocks, so call it off the event loop, and from one thread at a time."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._reading = Reading()
        self._start_over()

    def read(self, incidents: Iterable[Incident]) -> Reading:
        """In a large history, only new and reworded records are compared. Labels change nothing."""
        now = {
            incident.id: incident.model_copy(update=_LABELS)
            for incident in sorted(incidents, key=by_time)
            if incident.status == "resolved"
        }
        stale = {id for id, record in self._records.items() if now.get(id) != record.incident}
        changed = stale | (now.keys() - self._records.keys())
        if not changed:
            return self._reading
        self._changes += len(changed)
        if len(now) <= _SMALL or self._changes > _DRIFT * len(now):
            self._start_over()
        else:
            # One that loses a match may have had a next best.
            orphans = {id for id, found in self._matches.items() if stale & found.keys()}
            for id in stale | orphans:
                del self._records[id]
                self._matches.pop(id, None)
                self._best_told.pop(id, None)
                self._titles.remove(id)
                self._summaries.remove(id)
                self._diagnoses.remove(id)
        self._compare([incident for id, incident in now.items() if id not in self._records])
        usual = median([*self._best_told.values(), *[0] * _UNLIKE_AT_FIRST])
        bar = min(2 * usual, _HIGHEST_BAR)
        matches = (match for id in now for match in self._matches.get(id, {}).values())
        self._reading = Reading(
            matches=[match for match in matches if match not in self._told or match.score >= bar],
            causes={id: record.cause for id, record in self._records.items() if record.cause},
            subjects=title_subjects(list(now.values())),
        )
        return self._reading

    def _start_over(self) -> None:
        self._records: dict[str, _Record] = {}
        self._matches: dict[str, dict[str, Match]] = defaultdict(dict)  # by later, then earlier id
        self._titles, self._summaries, self._diagnoses = WordIndex(), WordIndex(), WordIndex()
        self._latest: dict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_LATEST_OF_SERVICE))
        self._typical: np.ndarray | None = None
        self._told: set[Match] = set()  # the matches of write-ups, which must clear the bar
        self._best_told: dict[str, float] = {}
        self._changes = 0

    def _compare(self, incidents: Sequence[Incident]) -> None:
        """All are indexed before any is scored, so that rarity is that of the whole history."""
        records = [_Record.of(incident, self._services) for incident in incidents]
        rows = []
        for record, others in [(record, self._index(record)) for record in records]:
            ids = [other.incident.id for other in others]
            titles = self._titles.cosines(record.title, ids)
            summaries = self._summaries.cosines(record.summary, ids)
            rows += [(record, *row) for row in zip(others, titles, summaries, strict=True)]
        stated = [row for row in rows if row[0].stated and row[1].stated]
        pairs = [
            CausePair(one.cause, other.cause, one.incident.service) for one, other, *_ in stated
        ]
        for row, judgement in zip(stated, asyncio.run(same_cause(pairs)), strict=True):
            self._by_stated_causes(*row, judgement)
        for one, other, title, summary in rows:
            if one.stated and other.stated:
                continue
            if all(record.stated or record.written_up for record in (one, other)):
                # A stock title counts only as far as the rest bears it out.
                if (score := min(title, 2 * summary) + summary) >= _WORTH_EMBEDDING:
                    score += self._meaning(one, other)
                later = max(one.incident, other.incident, key=by_time).id
                self._best_told[later] = max(score, self._best_told.get(later, 0))
                possible = score >= _LOWEST_BAR and self._diagnosed_alike(one, other)
                self._keep(one, other, score, possible=possible, told=True)
            elif title >= _SAME_TITLE:
                bare = not (one.incident.description and other.incident.description)
                self._keep(one, other, title, possible=bare or summary >= _SAME_REPORT)

    def _index(self, record: _Record) -> list[_Record]:
        """Add a record, and return the known ones that are worth comparing with it."""
        id, when = record.incident.id, by_time(record.incident)[0].timestamp()
        found = self._summaries.search(record.summary, _CANDIDATES)
        found += self._titles.search(record.title, _CANDIDATES // 2, group=record.service)
        ids = [id for id, _ in found]
        if record.service:
            own = self._summaries.search(record.summary, _CANDIDATES, group=record.service)
            ids += [*(id for id, _ in own), *self._latest[record.service]]
            self._latest[record.service].append(id)
        others = [self._records[one] for one in dict.fromkeys(ids) if one in self._records]
        self._records[id] = record
        self._titles.add(id, record.title, group=record.service, priority=when)
        self._summaries.add(id, record.summary, group=record.service, priority=when)
        self._diagnoses.add(id, record.diagnosis, group=record.service, priority=when)
        return [other for other in others if len({record.service, other.service} - {None}) < 2]

    def _by_stated_causes(
        self, one: _Record, other: _Record, title: float, summary: float, cause: Judgement
    ) -> None:
        """One cause is one failure on one service. With no service, the titles must agree too."""
        one_service = one.service is not None and one.service == other.service
        fixes = (
            {r.action.casefold() for r in x.incident.remedies if not r.failed} for x in (one, other)
        )
        same_fix = bool(set.intersection(*fixes))
        if cause.sure:
            sure, possible = one_service or title >= _SAME_TITLE, title >= _RELATED_TITLE
        else:
            # Causes that merely name the same place are a maybe too, so more has to agree.
            likely = cause.possible and (same_fix or (cause.probability or 0) >= _LIKELY)
            possible = likely and title >= _SAME_TITLE
            sure = possible and one_service and same_fix
        score = title + summary + (1.0 if cause.sure else cause.probability or 0.0)
        self._keep(one, other, score, possible=sure or possible, sure=sure)

    def _diagnosed_alike(self, one: _Record, other: _Record) -> bool:
        (cosine,) = self._diagnoses.cosines(one.diagnosis, [other.incident.id])
        return cosine >= _SAME_DIAGNOSIS

    def _meaning(self, one: _Record, other: _Record) -> float:
        """The cosine of two causes, apart from what all this history's causes have in common.

        It is 0 without the embedding model, so that only closer wording is then proposed.
        """
        with suppress(UnavailableError):
            if self._typical is None:
                told = [record for record in self._records.values() if record.written_up]
                vectors = _embedded(told[:_TYPICAL_OF])
                # The few causes of a short history may all be one, so it is shrunk towards none.
                self._typical = vectors.sum(axis=0) / (len(vectors) + 5)
            if (pair := _embedded([one, other])).any(axis=1).all():
                a, b = pair - self._typical
                return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))
        return 0.0

    def _keep(
        self,
        one: _Record,
        other: _Record,
        score: float,
        *,
        possible: bool,
        sure: bool = False,
        told: bool = False,
    ) -> None:
        if possible:
            earlier, later = sorted((one.incident, other.incident), key=by_time)
            new = Match(incident=later.id, earlier=earlier.id, score=round(score, 3), sure=sure)
            if told:
                self._told.add(new)
            found = {**self._matches[later.id], earlier.id: new}
            best = sorted(found.values(), key=lambda match: (not match.sure, -match.score))[:_KEPT]
            self._matches[later.id] = {match.earlier: match for match in best}


def _embedded(records: Sequence[_Record]) -> np.ndarray:
    return embed_blocking([_NOISE.sub(" ", record.cause) for record in records])
