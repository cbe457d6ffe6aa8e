"""Shortlists the past incidents that may match a new report, and compares each with it."""

import asyncio
import heapq
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import chain, islice, product

import numpy as np

from oncall_memory.errors import UnavailableError
from oncall_memory.matching.embedding import Vectors, embed, readable
from oncall_memory.matching.failures.boilerplate import find_boilerplate, without_lines
from oncall_memory.matching.failures.features import Candidate, Table, feature_table, meaning_table
from oncall_memory.matching.failures.keys import ExactKey, keys_of
from oncall_memory.matching.failures.passages import as_passage, title_words, views_of
from oncall_memory.matching.profile import (
    Profile,
    failure_terms,
    ignored_terms,
    profile_of,
    write_up_of,
)
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.document import query_text
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.memory import Query
from oncall_memory.text.index import interleave
from oncall_memory.text.stemming import word_terms, words

_CANDIDATES = 48  # only these are judged, whatever the size of the history
_RECALLED = 10  # memory's share of them: asked for more, Hindsight is slower and not repeatable
_EMBEDDED_ON_DEMAND = 24  # candidates, so that a diagnosis just after an import is not slow
_LINKS_FOLLOWED = 6  # from this many of the first candidates
_RARE = 3  # the most failures that a key may stand in and still single them out
_RECALL_HALVED_AT = 5  # the rank at which one of memory's hits counts half as much as its first
_USUAL_Z = 3  # beyond it a z-score grows with the history more than with the likeness
_PLAIN_MENTIONS = 3  # of a service in a write-up, from which it is about that service


def memory_query(seen: Observation, profile: Profile) -> Query:
    """Build the Hindsight search query for past incidents like this report."""
    return Query(text=query_text(seen, profile), limit=_RECALLED, as_of=seen.occurred_at)


class CandidateSearch:
    """Finds earlier incidents that may match one report, and computes their match features."""

    def __init__(
        self,
        seen: Observation,
        profile: Profile,
        history: IncidentIndex,
        hidden: Collection[str] = (),
    ) -> None:
        """Set up the search for one report. Incidents whose ids are in `hidden` are excluded."""
        self.seen = seen
        self.history = history
        self.notes: list[str] = []  # what was missing or left out, for the user
        self.recalled: list[str] | None = None  # the ids of memory's hits, if it answered
        self.meaning: Table = {}  # the candidates' closeness in meaning, if they were embedded
        self._as_reported = profile
        self._hidden = hidden
        self._service = history.services.key(seen.service)
        self._own_ids = history.by_service.get(self._service, ()) if self._service else ()
        lines, self._same_form = find_boilerplate(seen, history.with_line)
        if lines:
            prose, logs = (without_lines(text, lines) for text in (profile.prose, profile.logs))
            left = seen.model_copy(update={"symptoms": [], "description": prose, "logs": logs})
            profile = replace(profile_of(left), frames=profile.frames, signature=profile.signature)
        self.profile = profile
        # Sharing a service is measured apart, but a name that no record has is a plain word.
        ignored = ignored_terms(seen.service if self._own_ids else None)
        self.terms = [term for term in profile.terms if term not in ignored]
        kept = set(self.terms)
        self._views = [[t for t in failure_terms(view) if t in kept] for view in views_of(profile)]

    async def find(self, *, recall: bool = False, also: Collection[str] = ()) -> list[Candidate]:
        """Shortlist past incidents by keywords and embeddings and, if `recall`, by Hindsight.

        The ids in `also` are always included.
        """
        history = self.history
        _, (views, rankings) = await asyncio.gather(self._ask_memory(recall), self._ask_ledger())
        ids = self.choose([self.recalled or [], *rankings])
        if views is not None:
            waiting = [id for id in ids if not history.vectors.holds(history[id])]
            ids = [id for id in ids if id not in waiting[_EMBEDDED_ON_DEMAND:]]
        candidates = self.measure([*ids, *also])
        if views is not None and candidates:
            passages = await history.vectors.of([one.incident for one in candidates])
            failures = len({title_words(one.incident.title) for one in candidates})
            self.meaning = meaning_table(views, passages, history.vectors.centre(), failures)
        if self.recalled is not None and (lag := len(history.unindexed)):
            self.notes.append(
                f"Not in Hindsight yet, so searched in the ledger: {lag:,} of the history."
            )
        return candidates

    def by_words(self) -> list[list[str]]:
        """Run several keyword searches for the report. Returns a ranked list of ids for each."""
        records = self.history.records
        views = [view for view in self._views if view != self.terms]
        found = [records.search(terms, _CANDIDATES) for terms in (self.terms, *views)]
        if 0 < len(self._own_ids) < len(self.history):
            # The same failure on many other services must not crowd out this one's.
            found.append(records.search(self.terms, _CANDIDATES, group=self._service))
        by_key = sorted(self._keys, key=lambda id: -max(self._keys[id].values()))
        return [by_key, *([id for id, _ in ranking] for ranking in found)]

    def choose(self, rankings: Sequence[Sequence[str]]) -> list[str]:
        """Merge ranked lists of incident ids into a shortlist, adding linked and recent ones."""
        history = self.history
        listed = set(filter(history.get, chain(*rankings)))
        earlier = set(filter(self._earlier, listed))
        if earlier != listed:
            self.notes.append("Incidents that began after this one were left out.")
        rankings = [[id for id in ranking if id in earlier] for ranking in rankings]
        first = islice(interleave(rankings), _LINKS_FOLLOWED)
        rankings.append([other for id in first for other in history.linked_to(id)])
        if history.recency:
            rankings.append(self._newest(earlier, _CANDIDATES))
        if len(self._own_ids) <= _CANDIDATES:
            # A report in other words may share none with its record.
            rankings.append(self._newest(self._own_ids, _CANDIDATES))
        chosen = list(islice(filter(self._earlier, interleave(rankings)), _CANDIDATES))
        return chosen + self.others(chosen, _CANDIDATES - len(chosen))

    def others(self, taken: Collection[str], count: int) -> list[str]:
        """Return up to `count` incident ids not in `taken`: keyword matches, then the newest."""
        if count <= 0:
            return []
        wanted = len(taken) + count
        closest = [id for id, _ in self.history.records.search(self.terms, wanted)]
        newest = self._newest((one.id for one in self.history if self._earlier(one.id)), wanted)
        left = (id for id in dict.fromkeys([*closest, *newest]) if id not in taken)
        return list(islice(filter(self._earlier, left), count))

    def measure(self, ids: Iterable[str]) -> list[Candidate]:
        """Compare past incidents with the new report: shared phrases, service, age and links.

        It covers `ids`, and any incident that a person rated for a similar report.
        """
        history = self.history
        feedback = history.feedback_for(self.profile)
        chosen = [history[id] for id in sorted(filter(self._earlier, {*ids, *feedback}))]
        return [
            Candidate(
                incident=past,
                extract=history.extracts[past.id],
                keys=self._keys.get(past.id, {}),
                links=history.linked_to(past.id),
                same_form=past.id in self._same_form,
                same_service=bool(self._own_ids) and self.on_service(past),
                other_service=bool(self._service and past.service) and past.id not in self._own_ids,
                days_apart=self._days_since(past) if history.recency else None,
                feedback=feedback.get(past.id),
            )
            for past in chosen
        ]

    def table(self, candidates: Sequence[Candidate]) -> Table:
        """Compute the features by which the shortlisted past incidents are ranked."""
        history, records = self.history, self.history.records
        ids = [one.incident.id for one in candidates]
        # The title counts alone too, so that a long story cannot drown it.
        asked = product((history.reports, records), (self.terms, self._views[0]))
        hits = enumerate(filter(self._earlier, self.recalled or ()))
        recalled = {id: 1 / (1 + rank / _RECALL_HALVED_AT) for rank, id in hits}
        plain = {term for term in self.terms if term.isalpha()}
        table = feature_table(self.profile, candidates) | self.meaning
        # It says nothing where nearly all the history is of the report's service.
        table["same_service"] *= 1 - (len(self._own_ids) - 1) / max(1, len(history))
        return table | {
            "bm25": _USUAL_Z * np.arcsinh(records.z_scores(self.terms, ids) / _USUAL_Z),
            "words": np.max([index.cosines(terms, ids) for index, terms in asked], axis=0),
            "coverage": np.max([records.coverage(view, ids) for view in self._views], axis=0),
            "recalled": np.array([recalled.get(id, 0) for id in ids]),
            "known_words": np.full(len(ids), len(records.known(plain)) / max(1, len(plain))),
            "history": np.full(len(ids), float(max(1, len(history) - len(self._hidden)))),
        }

    def shared_words(self, id: str) -> list[str]:
        """List the words that past incident `id` shares with the report, rarest first."""
        held = self.history.records.held(self._spellings, id)
        return list(dict.fromkeys(word for term, word in self._spellings.items() if term in held))

    def on_service(self, past: Incident) -> bool:
        """Whether a past incident affected the same service as the new report."""
        if past.service or not self._service:
            return past.id in self._own_ids
        spelled = "[ _-]?".join(re.findall(r"[^\W_]+", (self.seen.service or "").casefold()))
        name = re.compile(rf"(?<![\w-]){spelled}(?![\w-])")
        text = f"{past.description}\n{write_up_of(past)}".casefold()
        if name.search(past.title.casefold()):
            return True
        return len(name.findall(text)) >= _PLAIN_MENTIONS

    async def _ask_memory(self, wanted: bool) -> None:
        try:
            if wanted and self.history.memory:
                hits = await self.history.memory.recall(memory_query(self.seen, self._as_reported))
                self.recalled = [hit.id for hit in hits]
            elif wanted:
                raise UnavailableError("Hindsight is not available.")
        except UnavailableError as error:
            self.notes.insert(0, f"{error} Precedents were found in the ledger alone.")

    async def _ask_ledger(self) -> tuple[Vectors | None, list[list[str]]]:
        """Search the local indexes. Returns the report's embeddings and ranked lists of ids."""
        if self.history and readable(self.profile.title):
            try:
                views = await embed([as_passage(view) for view in views_of(self.profile)])
                nearest = filter(self._earlier, self.history.vectors.nearest(views))
                return views, [list(islice(nearest, _CANDIDATES)), *self.by_words()]
            except UnavailableError as error:
                self.notes.append(f"{error} Precedents were compared by their words alone.")
        return None, self.by_words()

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Map the report's stemmed terms, rarest first, to the words that they came from."""
        first = {t: word for word in reversed(words(self.profile.text)) for t in word_terms(word)}
        rarity = self.history.records.rarity
        terms = sorted(first.keys() & self.terms, key=lambda term: (-rarity(term), term))
        return {term: first[term] for term in terms}

    @cached_property
    def _keys(self) -> dict[str, dict[ExactKey, float]]:
        """Map incident ids to the report's exact phrases that they contain, weighted by rarity."""
        found: defaultdict[str, dict[ExactKey, float]] = defaultdict(dict)
        for key in [] if self.profile.vague else keys_of(self.profile):
            if self.history.services.same(key.text, self.seen.service):
                continue
            holders = [past for past in self.history.with_key(key) if self._earlier(past.id)]
            failures = len({title_words(past.title) for past in holders})
            for past in holders:
                found[past.id][key] = min(1, _RARE / failures)
        return found

    def _earlier(self, id: str) -> bool:
        """Whether incident `id` is indexed, not excluded, and began no later than the report."""
        past = self.history.get(id)
        return past is not None and id not in self._hidden and not began_after(past, self.seen)

    def _days_since(self, past: Incident) -> int | None:
        """Count the calendar days between a past incident and the report. None if undated."""
        then, now = past.occurred_at, self.seen.occurred_at or datetime.now(UTC)
        return abs((now.date() - then.date()).days) if then else None

    def _newest(self, ids: Iterable[str], count: int) -> list[str]:
        return heapq.nlargest(count, ids, key=lambda id: by_date(self.history[id]))


def began_after(past: Incident, seen: Observation) -> bool:
    """Whether an incident began after the report, or after tomorrow if the report has no date."""
    as_of = seen.occurred_at or datetime.now(UTC) + timedelta(days=1)
    return bool(past.occurred_at and past.occurred_at > as_of)


def by_date(past: Incident) -> tuple[float, str]:
    """Give the key that sorts incidents by date. One with no date counts as the oldest."""
    return (past.occurred_at.timestamp() if past.occurred_at else 0, past.id)
