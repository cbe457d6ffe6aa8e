"""Labelled reports, each asked of several histories and measured by the product's own code."""

import json
import random
import shelve
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import yaml
from platformdirs import user_cache_path

from oncall_memory.evals.first_reports import find_records
from oncall_memory.imports.reader import read_paths
from oncall_memory.matching.failures.extract import Extract
from oncall_memory.matching.failures.features import Table
from oncall_memory.matching.profile import profile_of
from oncall_memory.records.links import Problems
from oncall_memory.records.models import Incident, Observation
from oncall_memory.retrieval.candidates import CandidateSearch, by_date
from oncall_memory.retrieval.history import IncidentIndex
from oncall_memory.retrieval.vectors import PassageVectors

CACHE = user_cache_path("oncall-memory") / "training"
PUBLIC = ("dfds", "moj", "mybinder")
INVENTED = yaml.safe_load(Path(__file__).with_name("invented.yaml").read_text())
_SMALL_HISTORIES = (1, 5)
_EVERY_UNLINKED, _EVERY_REPEATED = 25, 60
_ALIKE = 6
_LATEST = (8, 40)  # the sizes of the young histories that are cut from a long one
_AFTER_ALL = datetime(2029, 1, 1, tzinfo=UTC)  # when undated reports are asked
# Real logs hold errors that have nothing to do with the incident.
_NOISE = (
    "ERROR failed to export spans: collector unavailable",
    "ERROR request aborted by client",
    "ERROR GET /favicon.ico failed: file does not exist",
)


@dataclass(frozen=True)
class Labelled:
    """A report, with the ids of the same failure and of others that a responder would want."""

    seen: Observation
    same: set[str]
    related: set[str] = field(default_factory=set)
    foreign: bool = False  # it is from another field altogether


@dataclass(frozen=True)
class Example:
    """One report against one history."""

    organisation: str
    whole: bool  # the history is not a sample
    asked: Labelled
    table: Table
    same: np.ndarray  # whether each candidate is the same failure
    useful: np.ndarray  # that, or related
    present: bool  # the history holds the same failure, among the candidates or not


class Shelf:
    """Keeps passage vectors on disk between runs, as `StoredVectors` does in the ledger."""

    def __init__(self, shelf: shelve.Shelf) -> None:
        self._shelf = shelf

    async def load(self, ids: Collection[str]) -> dict[str, tuple[str, bytes]]:
        return {id: self._shelf[id] for id in ids if id in self._shelf}

    async def save(self, entries: Mapping[str, tuple[str, bytes]]) -> None:
        self._shelf.update(entries)


class Organisation:
    """A history from which examples are drawn."""

    def __init__(self, name: str, records: Sequence[Incident], vectors: Shelf) -> None:
        self.name, self.records, self._vectors = name, records, vectors
        self._extracts = {record.id: Extract.of(record) for record in records}

    def history(self, records: Iterable[Incident]) -> IncidentIndex:
        history = IncidentIndex(None, vectors=PassageVectors(self._vectors))
        for record in records:
            self.add(history, record)
        return history

    def add(self, history: IncidentIndex, record: Incident) -> None:
        history.add(record, self._extracts[record.id])

    async def ask(self, asked: Labelled, history: IncidentIndex, whole: bool = True) -> Example:
        await history.embed_all()
        search = CandidateSearch(asked.seen, profile_of(asked.seen), history)
        candidates = await search.find()
        ids = [one.incident.id for one in candidates]
        return Example(
            self.name,
            whole,
            asked,
            search.table(candidates),
            np.isin(ids, list(asked.same)),
            np.isin(ids, list(asked.same | asked.related)),
            any(map(history.get, asked.same)),
        )

    async def ask_twice(self, asked: Labelled, history: IncidentIndex) -> list[Example]:
        """Ask with the records of the same failure, and without."""
        examples = [await self.ask(asked, history)]
        if right := [record for id in sorted(asked.same) if (record := history.get(id))]:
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
            for sample in self._samples(asked, whole, draw):
                yield await self.ask(asked, self.history(sample), whole=False)

    async def foreign_examples(self) -> AsyncIterator[Example]:
        """Reports from other fields, against the whole history and against five of its records."""
        few = random.Random(self.name).sample(self.records, 5)
        for records in (self.records, few):
            history = self.history(records)
            for seen in other_fields()[0::2]:
                asked = Labelled(seen, set(), foreign=True)
                yield await self.ask(asked, history, whole=records is self.records)

    def _samples(
        self, asked: Labelled, whole: IncidentIndex, draw: random.Random
    ) -> Iterator[list[Incident]]:
        """Small histories with and without the same failure. A young one is of few subjects."""
        alike = dict(whole.records.search(profile_of(asked.seen).terms, _ALIKE))
        right = [record for record in self.records if record.id in asked.same]
        for size in _SMALL_HISTORIES:
            wrong = [record for record in self.records if record.id not in asked.same]
            draw.shuffle(wrong)
            if draw.random() < 0.5:
                wrong.sort(key=lambda record: record.id not in alike)
            if asked.seen.service and draw.random() < 0.7:
                wrong.sort(key=lambda record: record.service != asked.seen.service)
            yield wrong[:size]
            if right:
                yield [draw.choice(right), *wrong[: size - 1]]


def other_fields() -> list[Observation]:
    """Reports that no history here is about. Fitting sees every second one, from the first."""
    lines = Path(__file__).with_name("other_fields.txt").read_text().splitlines()
    parts = (line.partition(" | ") for line in lines if not line.startswith("#"))
    return [
        Observation(title=title, description=description, occurred_at=_AFTER_ALL)
        for title, _, description in parts
    ]


def read_records(path: Path) -> list[Incident]:
    """The records of a file or a folder: masked, and oldest first."""
    return sorted((record.masked() for record in read_paths([path]).incidents), key=by_date)


async def all_examples(data: Path, cache: Path) -> list[Example]:
    cache.mkdir(parents=True, exist_ok=True)
    with shelve.open(cache / "vectors") as shelf:
        vectors = Shelf(shelf)
        examples = [example async for example in _wikimedia(data, vectors)]
        sets = {name: _public(data, name) for name in PUBLIC}
        sets |= {name: _invented(name) for name in INVENTED}
        for name, (records, reports) in sets.items():
            organisation = Organisation(name, records, vectors)
            examples += [example async for example in organisation.examples(reports)]
            examples += [example async for example in organisation.foreign_examples()]
        return examples + [example async for example in _hadoop(data, vectors)]


def _labelled(page: dict, records: Sequence[Incident]) -> Labelled:
    ids = find_records([*page["relevant"], *page.get("related", [])], records)
    same, related = ({ids[name] for name in page.get(key, [])} for key in ("relevant", "related"))
    return Labelled(Observation(**{"occurred_at": _AFTER_ALL} | page), same, related)


def _public(data: Path, name: str) -> tuple[list[Incident], list[Labelled]]:
    records = read_records(data / "postmortems" / name)
    pages = map(json.loads, (data / "labels" / "pages.jsonl").read_text().splitlines())
    return records, [_labelled(page, records) for page in pages if page["corpus"] == name]


async def _wikimedia(data: Path, vectors: Shelf) -> AsyncIterator[Example]:
    """Consecutive first reports, each against all that came before it and against the latest."""
    records = read_records(data / "wikimedia" / "reports")
    wikimedia = Organisation("wikimedia", records, vectors)
    history = wikimedia.history([])
    for page in map(json.loads, (data / "wikimedia" / "pages.jsonl").read_text().splitlines()):
        asked, own = _labelled(page, records), find_records([page["file"]], records)[page["file"]]
        now = asked.seen.occurred_at.timestamp()
        earlier = [one for one in records if by_date(one)[0] <= now and one.id != own]
        history.remove(own)  # an earlier report of its day has let it in
        for record in earlier:
            if not history.get(record.id):
                wikimedia.add(history, record)
        for example in await wikimedia.ask_twice(asked, history):
            yield example
        for size in _LATEST:
            yield await wikimedia.ask(asked, wikimedia.history(earlier[-size:]), whole=False)
    async for example in wikimedia.foreign_examples():
        yield example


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
    return records, [Labelled(seen, same) for seen, same in reports]


async def _hadoop(data: Path, vectors: Shelf) -> AsyncIterator[Example]:
    """The earlier half only, each report against those before it. The later half is a test."""
    records = read_records(data / "hadoop" / "incidents.jsonl")
    records = records[: len(records) // 2]
    links, members = Problems(records), defaultdict(set)
    for record in records:
        members[links.of(record.id)].add(record.id)
    problems = {record.id: members[links.of(record.id)] for record in records}
    hadoop = Organisation("hadoop", records, vectors)
    history = hadoop.history([])
    for number, record in enumerate(records):
        relevant = set(filter(history.get, problems[record.id]))
        if relevant or (number + 1) % _EVERY_UNLINKED == 0:
            for example in await hadoop.ask_twice(Labelled(record.seen(), relevant), history):
                yield example
        hadoop.add(history, record)
        if (number + 1) % _EVERY_REPEATED == 0:  # however large the history, a repeat is a repeat
            old = records[number // 2]
            twins = {one.id for one in history if one.title == old.title}
            again = old.seen().model_copy(
                update={"description": "", "occurred_at": record.occurred_at}
            )
            yield await hadoop.ask(Labelled(again, twins | problems[old.id]), history, whole=False)
