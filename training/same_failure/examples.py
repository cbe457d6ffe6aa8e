"""Labelled reports, each asked of several histories and measured by the product's own code."""

import json
import random
import shelve
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from platformdirs import user_cache_path

from oncall_memory.imports.reader import read_paths
from oncall_memory.matching.embedding import embed
from oncall_memory.matching.failures.extract import Extract
from oncall_memory.matching.failures.features import feature_table
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.memory import Hit, Query
from oncall_memory.retrieval.precedents import find_candidates
from oncall_memory.retrieval.vectors import PassageVectors

CACHE = user_cache_path("oncall-memory") / "training"
PUBLIC = ("dfds", "moj", "mybinder")
INVENTED = yaml.safe_load(Path(__file__).with_name("invented.yaml").read_text())
_SMALL_HISTORIES = (1, 5)
_EVERY_UNLINKED, _EVERY_REPEATED = 25, 60
_AFTER_ALL = "2027-01-01"  # when the undated reports are asked, so that fitting can be repeated
# Real logs hold errors that have nothing to do with the incident.
_NOISE = (
    "ERROR failed to export spans: collector unavailable",
    "ERROR request aborted by client",
    "ERROR GET /favicon.ico failed: file does not exist",
)

Labelled = tuple[Observation, set[str]]


@dataclass(frozen=True)
class Example:
    """One report against one history."""

    organisation: str
    whole: bool  # the history is not a sample
    title: str
    table: dict[str, np.ndarray]
    labels: np.ndarray  # whether each candidate is the same failure
    present: bool  # the history holds the same failure, among the candidates or not


class Shelf:
    """A `VectorStore` on disk."""

    def __init__(self, shelf: shelve.Shelf) -> None:
        self._shelf = shelf

    async def load(self, ids: Collection[str]) -> dict[str, tuple[str, bytes]]:
        return {id: self._shelf[id] for id in ids if id in self._shelf}

    async def save(self, entries: Mapping[str, tuple[str, bytes]]) -> None:
        self._shelf.update(entries)


class KeptVectors(PassageVectors):
    def discard(self, id: str) -> None:
        """A record that leaves one history is still in the others."""


class NearestMemory:
    """Stands in for Hindsight as a source of candidates. No feature uses a memory's scores."""

    def __init__(self, history: IncidentIndex) -> None:
        self._history = history

    async def recall(self, query: Query) -> Sequence[Hit]:
        records = list(self._history)
        (asked,) = await embed([query.text])
        scores = [float((one @ asked).max()) for one in await self._history.vectors.of(records)]
        best = np.argsort(scores)[::-1][: query.limit]
        return [Hit(id=records[row].id, text="", score=scores[row]) for row in best]


class Organisation:
    def __init__(self, name: str, records: Sequence[Incident], vectors: PassageVectors) -> None:
        self.name, self.records, self._vectors = name, records, vectors
        self._extracts = {record.id: Extract.of(record) for record in records}

    def history(self, records: Iterable[Incident]) -> IncidentIndex:
        history = IncidentIndex(None, vectors=self._vectors)
        history.memory = NearestMemory(history)
        for record in records:
            self.add(history, record)
        return history

    def add(self, history: IncidentIndex, record: Incident) -> None:
        history.add(record, self._extracts[record.id])

    async def ask(self, asked: Labelled, history: IncidentIndex, whole: bool = True) -> Example:
        seen, relevant = asked
        found = await find_candidates(seen, profile_of(seen), history)
        return Example(
            self.name,
            whole,
            seen.title,
            feature_table(found.report, found.measured),
            np.array([one.incident.id in relevant for one in found.measured]),
            any(map(history.get, relevant)),
        )

    async def ask_twice(self, asked: Labelled, history: IncidentIndex) -> list[Example]:
        """With the records of the same failure, and without."""
        examples = [await self.ask(asked, history)]
        if right := [record for id in sorted(asked[1]) if (record := history.get(id))]:
            for record in right:
                history.remove(record.id)
            if history:
                examples.append(await self.ask(asked, history))
            for record in right:
                self.add(history, record)
        return examples

    async def examples(self, reports: Iterable[Labelled]) -> AsyncIterator[Example]:
        draw, whole = random.Random(self.name), self.history(self.records)
        for asked in reports:
            for example in await self.ask_twice(asked, whole):
                yield example
            for sample in self._samples(asked, draw):
                yield await self.ask(asked, self.history(sample), whole=False)

    def _samples(self, asked: Labelled, draw: random.Random) -> Iterator[list[Incident]]:
        """Small histories with and without the same failure. A young one is of few services."""
        seen, relevant = asked
        right = [record for record in self.records if record.id in relevant]
        for size in _SMALL_HISTORIES:
            wrong = [record for record in self.records if record.id not in relevant]
            draw.shuffle(wrong)
            if seen.service and draw.random() < 0.7:
                wrong.sort(key=lambda record: record.service != seen.service)
            yield wrong[:size]
            if right:
                yield [draw.choice(right), *wrong[: size - 1]]


async def all_examples(data: Path, cache: Path) -> list[Example]:
    cache.mkdir(parents=True, exist_ok=True)
    with shelve.open(cache / "vectors") as shelf:
        vectors, examples = KeptVectors(Shelf(shelf)), []
        sets = {name: _public(data, name) for name in PUBLIC}
        sets |= {name: _invented(name) for name in INVENTED}
        for name, (records, reports) in sets.items():
            examples += [e async for e in Organisation(name, records, vectors).examples(reports)]
        return examples + [example async for example in _hadoop(data, vectors)]


def _public(data: Path, name: str) -> tuple[list[Incident], list[Labelled]]:
    records = [
        record.masked().model_copy(update={"id": file.name})
        for file in sorted((data / "postmortems" / name).iterdir())
        if "template" not in file.name.lower() and not file.name.upper().startswith("LICEN")
        for record in read_paths([file]).incidents
    ]
    pages = map(json.loads, (data / "labels" / "pages.jsonl").read_text().splitlines())
    return records, [
        (Observation(**page, occurred_at=_AFTER_ALL), set(page["relevant"]))
        for page in pages
        if page["corpus"] == name
    ]


def _invented(name: str) -> tuple[list[Incident], list[Labelled]]:
    """The written reports, each record's own report again, and variations of both."""
    fields = ("service", "title", "description", "logs", "root_cause", "fix")
    records = [
        Incident(id=id, **dict(zip(fields, values, strict=True)))
        for id, values in INVENTED[name]["records"].items()
    ]
    written = [
        (Observation(service=service, title=title, logs=logs), set(relevant))
        for service, title, logs, relevant in INVENTED[name]["reports"]
    ]
    reports = list(written)
    for number, record in enumerate(records):
        twins = set.intersection(*[ids for _, ids in written if record.id in ids] or [{record.id}])
        seen = record.seen()
        if number % 2:
            seen = seen.model_copy(update={"description": "", "logs": ""})
        reports.append((seen, twins))
        if number % 3 == 0:
            elsewhere = records[(number + len(records) // 2) % len(records)].service
            reports.append((seen.model_copy(update={"service": elsewhere}), twins))
    for number, (seen, relevant) in enumerate(list(reports)):
        if number % 4 == 0:
            reports.append((seen.model_copy(update={"service": None}), relevant))
        elif number % 8 == 1:
            noisy = f"{_NOISE[number % len(_NOISE)]}\n{seen.logs}".strip()
            reports.append((seen.model_copy(update={"logs": noisy}), relevant))
    return records, reports


async def _hadoop(data: Path, vectors: PassageVectors) -> AsyncIterator[Example]:
    """The earlier half only, each report against those before it. The later half is a test."""
    found = read_paths([data / "hadoop" / "incidents.jsonl"]).incidents
    records = sorted(found, key=lambda record: (record.occurred_at, record.id))
    records = [record.masked() for record in records[: len(records) // 2]]
    links, members = Problems(records), defaultdict(set)
    for record in records:
        members[links.of(record.id)].add(record.id)
    problems = {record.id: members[links.of(record.id)] for record in records}
    hadoop = Organisation("hadoop", records, vectors)
    history = hadoop.history([])
    for number, record in enumerate(records):
        relevant = set(filter(history.get, problems[record.id]))
        if relevant or (number + 1) % _EVERY_UNLINKED == 0:
            for example in await hadoop.ask_twice((record.seen(), relevant), history):
                yield example
        hadoop.add(history, record)
        if (number + 1) % _EVERY_REPEATED == 0:  # however large the history, a repeat is a repeat
            old = records[number // 2]
            twins = {one.id for one in history if one.title == old.title}
            again = old.seen().model_copy(
                update={"description": "", "occurred_at": record.occurred_at}
            )
            yield await hadoop.ask((again, twins | problems[old.id]), history, whole=False)
