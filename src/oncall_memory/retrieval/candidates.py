"""Chooses the few incidents that are worth a close look, and measures each against the report."""

import asyncio
import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, islice, zip_longest

import numpy as np

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import Vectors
from oncall_memory.matching.failures.boilerplate import find_boilerplate
from oncall_memory.matching.failures.features import Candidate, Report, Table, feature_table
from oncall_memory.matching.failures.keys import Key, keys_of
from oncall_memory.matching.failures.passages import title_words
from oncall_memory.matching.profile import Profile, profile_of, write_up_of
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.document import query_text
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.memory import Query
from oncall_memory.retrieval.vectors import mean_of

_CANDIDATES = 48  # only these are judged, whatever the size of the history
_EMBEDDED_ON_DEMAND = 24  # of those, so that a diagnosis just after an import is not slow
_LINKS_FOLLOWED = 6  # from this many of the first candidates
_RARE = 3  # the most failures that a key may stand in and still single them out
_RECALL_HALVED_AT = 5  # the rank at which one of memory's hits counts half as much as its first
_PLAIN_MENTIONS = 3  # of a service in a write-up, from which it is about that service
_DEADLINE = 30.0  # seconds; a memory's own timeout is normally shorter


def memory_query(seen: Observation, profile: Profile) -> Query:
    return Query(text=query_text(seen, profile), limit=_CANDIDATES, as_of=seen.occurred_at)


async def ask_memory(seen: Observation, profile: Profile, history: IncidentIndex) -> list[str]:
    """The ids that memory recalls. Raises `UnavailableError` if it does not answer."""
    if history.memory is None:
        raise UnavailableError("Hindsight is not available.")
    try:
        hits = await asyncio.wait_for(history.memory.recall(memory_query(seen, profile)), _DEADLINE)
    except TimeoutError as error:
        raise UnavailableError("Hindsight did not answer in time.") from error
    return [hit.id for hit in hits]


class Search:
    """One report, compared with the part of a history that came before it."""

    def __init__(
        self,
        seen: Observation,
        profile: Profile,
        history: IncidentIndex,
        hidden: Collection[str] = (),
    ) -> None:
        """Prepare the report. The records whose ids are `hidden` are never candidates."""
        self.seen = seen
        self._hidden = hidden
        self.history = history
        self.skipped_later = False  # a match was left out for beginning after the report
        self._service = history.services.key(seen.service)
        self._own_records = history.count_of(self._service) if self._service else 0
        self._boilerplate = find_boilerplate(seen, history.with_line)
        if self._boilerplate.lines:
            profile = self._without_boilerplate(profile)
        # The name of a service that no record has is a word like any other.
        self.report = Report.of(profile, seen.service if self._own_records else None)
        self._keys = self._find_keys()

    def by_words(self) -> list[list[str]]:
        """Several rankings of the history by the report's keys and words, each best first."""
        records, report = self.history.records, self.report
        views = [view for view in report.views if view != report.terms]
        found = [records.search(terms, _CANDIDATES) for terms in (report.terms, *views)]
        if 0 < self._own_records < len(self.history):
            # The same failure on many other services must not crowd out this one's.
            found.append(records.search(report.terms, _CANDIDATES, group=self._service))
        by_key = sorted(self._keys, key=lambda id: -max(self._keys[id].values()))
        return [by_key, *([id for id, _ in ranking] for ranking in found)]

    def by_meaning(self, views: Vectors) -> list[str]:
        """The embedded incidents that are closest in meaning."""
        return list(islice(filter(self._earlier, self.history.vectors.nearest(views)), _CANDIDATES))

    def choose(self, rankings: Sequence[Sequence[str]]) -> list[str]:
        """The ids of the candidates, taken from each ranking in turn."""
        history = self.history
        listed = {id: past for id in chain(*rankings) if (past := history.get(id))}
        earlier = {id: past for id, past in listed.items() if self._earlier(id)}
        self.skipped_later = len(earlier) < len(listed)
        rankings = [[id for id in ranking if id in earlier] for ranking in rankings]
        first = islice(_in_turn(rankings), _LINKS_FOLLOWED)
        rankings.append([other for id in first for other in history.linked_to(id)])
        if history.recency:
            rankings.append(_newest(earlier.values(), _CANDIDATES))
        if 0 < self._own_records <= _CANDIDATES:
            # A report in other words may share none with its record.
            rankings.append(_newest(history.of_service(self._service), _CANDIDATES))
        chosen = list(islice(filter(self._earlier, _in_turn(rankings)), _CANDIDATES))
        return chosen + self.others(chosen, _CANDIDATES - len(chosen))

    def others(self, taken: Collection[str], count: int) -> list[str]:
        """Incidents that are not yet taken: the closest in words, and then the newest."""
        if count <= 0:
            return []
        wanted = len(taken) + count
        closest = [id for id, _ in self.history.records.search(self.report.terms, wanted)]
        newest = _newest((past for past in self.history if self._earlier(past.id)), wanted)
        left = (id for id in dict.fromkeys([*closest, *newest]) if id not in taken)
        return list(islice(filter(self._earlier, left), count))

    def affordable(self, ids: Sequence[str]) -> list[str]:
        """These candidates, less those that would make a diagnosis wait too long to embed them."""
        holds = self.history.vectors.holds
        waiting = [id for id in ids if (past := self.history.get(id)) and not holds(past)]
        return [id for id in ids if id not in waiting[_EMBEDDED_ON_DEMAND:]]

    def measure(self, ids: Sequence[str], recalled: Sequence[str] = ()) -> list[Candidate]:
        """Measure by their words these incidents, and any that a person marked for this report."""
        history, report = self.history, self.report
        feedback = history.feedback_for(report.profile)
        ids = sorted(filter(self._earlier, {*ids, *feedback}))
        indexes = (history.reports, history.records)
        # The title counts alone too, so that a long story cannot drown it.
        asked = (report.terms, report.views[0])
        words = np.max([index.cosines(terms, ids) for index in indexes for terms in asked], axis=0)
        coverage = np.max([history.records.coverage(view, ids) for view in report.views], axis=0)
        bm25 = history.records.z_scores(report.terms, ids)
        ranks = {id: rank for rank, id in enumerate(filter(self._earlier, recalled))}
        return [
            Candidate(
                incident=past.incident,
                signature=past.signature,
                explained=past.explained,
                errors=past.errors,
                frames=past.frames,
                bm25=bm25[row],
                words=words[row],
                coverage=coverage[row],
                keys=self._keys.get(id, {}),
                links=history.linked_to(id),
                same_form=id in self._boilerplate.forms,
                recalled=1 / (1 + ranks[id] / _RECALL_HALVED_AT) if id in ranks else 0,
                same_service=self._own_records > 0 and self.on_service(past.incident),
                other_service=bool(self._service) and past.service_key not in (self._service, None),
                service_rarity=1 - (self._own_records - 1) / len(history),
                days_apart=self._days_since(past.incident) if history.recency else None,
                feedback=feedback.get(id),
            )
            for row, id in enumerate(ids)
            if (past := history.remembered(id))
        ]

    async def with_meaning(
        self, candidates: Sequence[Candidate], views: Vectors
    ) -> list[Candidate]:
        """Add how close in meaning each is. Raises `UnavailableError` without the model."""
        vectors = await self.history.vectors.of([one.incident for one in candidates])
        return [
            replace(candidate, closeness=views @ passages.T, to_mean=views @ mean_of(passages))
            for candidate, passages in zip(candidates, vectors, strict=True)
        ]

    def table(self, candidates: Sequence[Candidate]) -> Table:
        """The candidates' features, with what the whole history makes of the report."""
        words = {term for term in self.report.terms if term.isalpha()}
        known = len(self.history.records.known(words)) / max(1, len(words))
        return feature_table(self.report, candidates) | {
            "known_words": np.full(len(candidates), known),
            "history": np.full(len(candidates), float(len(self.history) - len(self._hidden))),
        }

    def on_service(self, past: Incident) -> bool:
        """Whether the record is of the report's service, or has none and is plainly about it."""
        if past.service or not self._service:
            return self.history.services.same(past.service, self.seen.service)
        spelled = "[ _-]?".join(re.findall(r"[^\W_]+", (self.seen.service or "").casefold()))
        name = re.compile(rf"(?<![\w-]){spelled}(?![\w-])")
        text = f"{past.description}\n{write_up_of(past)}".casefold()
        if name.search(past.title.casefold()):
            return True
        return len(name.findall(text)) >= _PLAIN_MENTIONS

    def _without_boilerplate(self, profile: Profile) -> Profile:
        strip = self._boilerplate.removed_from
        left = {"symptoms": [], "description": strip(profile.prose), "logs": strip(profile.logs)}
        stripped = profile_of(self.seen.model_copy(update=left))
        return replace(stripped, frames=profile.frames, signature=profile.signature)

    def _find_keys(self) -> dict[str, dict[Key, float]]:
        """By id, the report's keys that a record holds, and how far each singles it out."""
        found: defaultdict[str, dict[Key, float]] = defaultdict(dict)
        for key in [] if self.report.profile.vague else keys_of(self.report.profile):
            if self.history.services.same(key.text, self.seen.service):
                continue
            holders = [past for past in self.history.with_key(key) if self._earlier(past.id)]
            failures = len({title_words(past.title) for past in holders})
            for past in holders:
                found[past.id][key] = min(1, _RARE / failures)
        return found

    def _earlier(self, id: str) -> bool:
        """Whether the history holds this incident, and it did not begin after the report."""
        past = self.history.get(id)
        return past is not None and id not in self._hidden and not began_after(past, self.seen)

    def _days_since(self, past: Incident) -> int | None:
        """Counts whole dates, which keeps the order steady through a day."""
        then, now = past.occurred_at, self.seen.occurred_at or datetime.now(UTC)
        return abs((now.date() - then.date()).days) if then else None


def began_after(past: Incident, seen: Observation) -> bool:
    # With no time given it is now, give or take a wrong time zone.
    as_of = seen.occurred_at or datetime.now(UTC) + timedelta(days=1)
    return bool(past.occurred_at and past.occurred_at > as_of)


def by_date(past: Incident) -> tuple[float, str]:
    """A sort key. An incident with no date counts as the oldest."""
    return (past.occurred_at.timestamp() if past.occurred_at else 0, past.id)


def _in_turn(rankings: Iterable[Iterable[str]]) -> Iterator[str]:
    """The first of each ranking, then the second of each, and so on, without repeats."""
    return iter(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*rankings)))))


def _newest(incidents: Iterable[Incident], count: int) -> list[str]:
    return [past.id for past in heapq.nlargest(count, incidents, key=by_date)]
