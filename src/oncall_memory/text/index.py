"""An in-process word index whose weights come only from the documents now in it."""

import heapq
import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

# The usual BM25 constants.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
# In a small index one shared word would stand out like a match. These temper its z-scores.
_STAND_INS = 8  # documents that score 0
_LEAST_SPREAD = 0.5

T = TypeVar("T")


def interleave(rankings: Iterable[Iterable[T]]) -> Iterator[T]:
    """Merge rankings: the first of each, then the second of each, and so on, without repeats."""
    return (one for one in dict.fromkeys(chain(*zip_longest(*rankings))) if one is not None)


class _Entry(NamedTuple):
    slot: int
    term_ids: NDArray[np.int32]
    weights: NDArray[np.float32]  # 1 + log(count)


class WordIndex:
    """An in-memory search index of documents' terms, with BM25 and TF-IDF cosine scores.

    Results do not depend on the order in which documents were added or removed.
    """

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        self._vocabulary: dict[str, int] = {}
        self._group_ids: dict[str | None, int] = {}
        self._total_length = 0
        # By term. Postings alternate slot and count; those of removed documents stay, inert.
        self._frequency = array("i")
        self._postings: list[array[int]] = []
        # By slot. A removed document has length 0.
        self._ids: list[str] = []
        self._lengths = array("i")
        self._groups = array("i")
        self._priorities = array("d")

    def __len__(self) -> int:
        return len(self._entries)

    def add(
        self, id: str, terms: Sequence[str], *, group: str | None = None, priority: float = 0
    ) -> None:
        """Add or replace a document. Among equal scores, a higher `priority` is found first."""
        self.remove(id)
        if not terms:
            return
        slot, counts = len(self._ids), Counter(terms)
        term_ids = [self._term_id(term) for term in counts]
        for term_id, count in zip(term_ids, counts.values(), strict=True):
            self._frequency[term_id] += 1
            self._postings[term_id].extend((slot, count))
        weights = 1 + np.log(np.fromiter(counts.values(), dtype=np.float32))
        self._entries[id] = _Entry(slot, np.array(term_ids, dtype=np.int32), weights)
        self._ids.append(id)
        self._lengths.append(len(terms))
        self._groups.append(self._group_ids.setdefault(group, len(self._group_ids)))
        self._priorities.append(priority)
        self._total_length += len(terms)

    def remove(self, id: str) -> None:
        entry = self._entries.pop(id, None)
        if entry is None:
            return
        for term_id in entry.term_ids.tolist():
            self._frequency[term_id] -= 1
        self._total_length -= self._lengths[entry.slot]
        self._lengths[entry.slot] = 0

    def search(
        self, terms: Iterable[str], limit: int, *, group: str | None = None
    ) -> list[tuple[str, float]]:
        """Return the ids and BM25 scores of the documents that best match the terms.

        `group` limits the search to the documents that were added with that group.
        """
        scores = self._bm25(terms)
        wanted = scores > 0
        if group is not None:
            wanted &= np.array(self._groups) == self._group_ids.get(group, -1)
        slots = np.flatnonzero(wanted)
        if len(slots) > limit > 0:
            slots = slots[scores[slots] >= np.partition(scores[slots], -limit)[-limit]]
        rows = zip(slots.tolist(), scores[slots].tolist(), strict=True)
        ordered = sorted((-score, -self._priorities[s], self._ids[s]) for s, score in rows)
        return [(id, -score) for score, _, id in ordered[:limit]]

    def z_scores(self, terms: Iterable[str], ids: Sequence[str]) -> NDArray[np.float64]:
        """Return the BM25 score of each of `ids` for the terms, as a z-score over all documents."""
        scores, count = self._bm25(terms), len(self) + _STAND_INS
        mean = scores.sum() / count
        spread = math.sqrt(max(0, scores @ scores / count - mean**2)) + _LEAST_SPREAD
        found = [scores[entry.slot] if entry else 0 for entry in map(self._entries.get, ids)]
        return np.asarray(np.subtract(found, mean) / spread).round(6)

    def holding(self, terms: Iterable[str], limit: int) -> list[str]:
        """List the ids of the documents that contain all the terms, highest priority first."""
        term_ids = [self._vocabulary.get(term, -1) for term in set(terms)]
        if not term_ids or -1 in term_ids:
            return []
        rarest, *others = sorted((self._postings[t] for t in term_ids), key=len)
        slots = set(rarest[::2]).intersection(*(postings[::2] for postings in others))
        found = ((-self._priorities[s], self._ids[s]) for s in slots if self._lengths[s])
        return [id for _, id in heapq.nsmallest(limit, found)]

    def known(self, terms: Iterable[str]) -> set[str]:
        """Return the given terms that occur in at least one indexed document."""
        return {t for t in terms if t in self._vocabulary and self._frequency[self._vocabulary[t]]}

    def cosines(self, terms: Sequence[str], ids: Sequence[str]) -> list[float]:
        """Give the TF-IDF cosine of `terms` with each document; 0 for one that is not indexed."""
        entries = [self._entries[id] for id in ids if id in self._entries]
        if not terms or not entries:
            return [0.0] * len(ids)
        frequency = np.array(self._frequency)
        query, squares = np.zeros(len(frequency)), 0.0
        for term, count in Counter(terms).items():
            weight = (1 + math.log(count)) * self.rarity(term)
            squares += weight**2
            if term in self._vocabulary:
                query[self._vocabulary[term]] = weight
        term_ids = np.concatenate([entry.term_ids for entry in entries])
        weights = np.concatenate([entry.weights for entry in entries]).astype(np.float64)
        weights *= 1 + np.log((len(self) + 1) / (np.maximum(frequency[term_ids], 1) + 1))
        starts = np.cumsum([0] + [len(entry.term_ids) for entry in entries[:-1]])
        dots = np.add.reduceat(weights * query[term_ids], starts)
        norms = np.sqrt(np.add.reduceat(weights**2, starts) * squares)
        found = iter((dots / norms).round(6).tolist())
        return [next(found) if id in self._entries else 0.0 for id in ids]

    def coverage(self, terms: Sequence[str], ids: Sequence[str]) -> list[float]:
        """Return, for each document of `ids`, the IDF-weighted share of the terms it contains."""
        rarities = {term: self.rarity(term) for term in sorted(set(terms))}
        shares, total = np.zeros(len(self._frequency)), sum(rarities.values())
        for term, rarity in rarities.items():
            if term in self._vocabulary:
                shares[self._vocabulary[term]] = rarity / total
        entries = map(self._entries.get, ids)
        return [round(float(shares[e.term_ids].sum()), 6) if e else 0.0 for e in entries]

    def held(self, terms: Iterable[str], id: str) -> set[str]:
        """Return the given terms that occur in the document with this id."""
        term_ids = set(self._entries[id].term_ids.tolist()) if id in self._entries else set()
        return {term for term in terms if self._vocabulary.get(term) in term_ids}

    def rarity(self, term: str) -> float:
        """Return a term's inverse document frequency. An unknown term counts as seen once."""
        term_id = self._vocabulary.get(term)
        frequency = 0 if term_id is None else self._frequency[term_id]
        return 1 + math.log((max(len(self), 1) + 1) / (max(frequency, 1) + 1))

    def _bm25(self, terms: Iterable[str]) -> NDArray[np.float64]:
        """Return every document's BM25 score for the terms, in an array by storage position."""
        known = [self._vocabulary[term] for term in sorted(self.known(terms))]
        lengths = np.array(self._lengths)
        if not known:
            return np.zeros(len(lengths))
        pairs = np.frombuffer(b"".join(self._postings[t] for t in known), dtype=np.int32)
        slots, counts = pairs[0::2], pairs[1::2]
        frequency = np.array([self._frequency[t] for t in known])
        rarity = np.log(1 + (len(self) - frequency + 0.5) / (frequency + 0.5))
        relative = lengths * len(self) / self._total_length
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * relative)
        gains = np.repeat(rarity, [len(self._postings[t]) // 2 for t in known])
        gains *= counts * (_SATURATION + 1) / (counts + damping[slots])
        scores = np.bincount(slots, weights=gains, minlength=len(lengths))
        return np.where(lengths > 0, scores, 0).round(6)

    def _term_id(self, term: str) -> int:
        term_id = self._vocabulary.get(term)
        if term_id is None:
            term_id = self._vocabulary[term] = len(self._postings)
            self._frequency.append(0)
            self._postings.append(array("i"))
        return term_id
