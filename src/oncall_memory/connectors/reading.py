"""Opens a connector's source, and hands what it fetches to the importers. Nothing is stored."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any

import httpx

from oncall_memory.connectors.git import Git
from oncall_memory.connectors.models import (
    ConnectorConfig,
    Fetched,
    Item,
    SampleRecord,
    SourceError,
    is_web_address,
)
from oncall_memory.connectors.sites import Confluence, GitHub, Jira
from oncall_memory.errors import InputError
from oncall_memory.imports.models import Notice, ReadOptions, cause_of
from oncall_memory.imports.reader import InputFile, read_inputs
from oncall_memory.imports.sources import Origin, digest
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import Incident
from oncall_memory.runbooks.models import Runbook
from oncall_memory.runbooks.reader import read_runbook_files

# `listing` gives all of a source's items or raises, and never a part of them. `fetch` yields each
# as a file that an importer reads, and leaves out one that has just gone.
Source = Git | Confluence | Jira | GitHub

_SITES: dict[str, Any] = {"confluence": Confluence, "jira": Jira, "github": GitHub}
_SAMPLE = 10
_QUOTED = 200  # characters of a cause
_EXPORT = "It is an export, with revisions in other people's names. An admin may import it."
_NOTHING = "It holds nothing to read yet. Check the address, and any paths, query or labels."


@asynccontextmanager
async def open_source(config: ConnectorConfig) -> AsyncIterator[Source]:
    """Yield the client of the repository or site that a connector names."""
    if config.kind == "git":
        # No clone is kept: it would be an unmasked copy, which deleting a record does not reach.
        with tempfile.TemporaryDirectory(prefix="oncall-git-") as folder:
            yield Git(config, Path(folder))
        return
    try:
        site = _SITES[config.kind](config)
    except httpx.InvalidURL:
        raise SourceError("That is not a web address. Copy it from the browser.") from None
    async with aclosing(site.api.http):
        yield site


@dataclass(frozen=True)
class SourceRecord:
    """An incident or runbook that a connector fetched, with hashes to recognise it later."""

    record: Any
    item: Item
    origin: Origin
    place: str | None  # of its item, if the item is this record and no other
    content: list[str]  # any of these shows that it is the same record under another name
    own_id: str | None = None  # if the file states one, or holds several records

    @property
    def fingerprints(self) -> list[str]:
        """Hashes of the location, content and id, to recognise this record when fetched again."""
        return list(filter(None, [self.place, *self.content, self.own_id]))


@dataclass
class ParsedItems:
    """The incidents or runbooks parsed from a connector's files, with errors and warnings."""

    records: list[SourceRecord]
    unread: list[Notice]
    warnings: list[Notice] = field(default_factory=list)
    boilerplate: list[str] = field(default_factory=list)  # lines that many documents share


def read_incidents(
    fetched: Sequence[Fetched], options: ReadOptions, boilerplate: Collection[str] = ()
) -> ParsedItems:
    """Parse a connector's fetched files, pages or issues into incidents.

    The `boilerplate` lines that earlier syncs found are left out.
    """
    items = {item.key: item for item, _ in fetched}
    inputs = [InputFile(item.name, item.key, data, named=False) for item, data in fetched]
    reading, shared = read_inputs(inputs, options, boilerplate)
    records, unread = [], [*reading.problems]
    for incident in reading.incidents:
        origin = reading.origins[incident.id]
        if origin.attached:
            unread.append(Notice(file=origin.file, reason=_EXPORT))
            continue
        item = items[origin.file_key]
        place = item.key if item.is_issue or origin.line is None else None
        content = []
        if origin.made_id:  # an id that the file states is all that tells who it is
            began, text = str(incident.occurred_at or ""), incident.narrative
            content += [digest(["text", began, text])] if text and place else []
            content += [digest(["title", began, incident.title])] if began else []
        # The id that is made up for a document is also that of a recurrence in another folder.
        own_id = None if origin.made_id and place else digest(["id", origin.made_id or incident.id])
        records.append(SourceRecord(_linked(incident, item), item, origin, place, content, own_id))
    gave_records = {one.item.name for one in records}
    unread += [notice for notice in reading.skipped if notice.file not in gave_records]

    # A line that some write-up kept may be a cause that recurs, which the next one must keep too.
    kept = "\n".join(incident.narrative or "" for incident in reading.incidents)
    lasting = {*boilerplate, *(line for line in shared if line not in kept)}
    storable = sorted(line for line in lasting if mask(line) == line)
    return ParsedItems(records, unread, reading.warnings, storable)


def read_runbooks(fetched: Sequence[Fetched], options: ReadOptions) -> ParsedItems:
    """Parse a connector's fetched files or pages into runbooks.

    Pass all of them at once, because one runbook may link to another for its steps.
    """
    items = {item.name: item for item, _ in fetched}
    reading = read_runbook_files([(item.name, data) for item, data in fetched], options)
    names, records = [reading.files[id] for id in reading.runbooks], []
    for runbook, name in zip(reading.runbooks.values(), names, strict=True):
        item = items[name]
        # A catalogue holds a runbook for each alert.
        place = digest(["runbook", item.key, runbook.title if names.count(name) > 1 else ""])
        content = [digest(["steps", runbook.steps]), digest(["runbook title", runbook.title])]
        records.append(SourceRecord(_linked(runbook, item), item, Origin(), place, content))
    skipped = [notice for notice in reading.skipped if notice.file not in names]
    return ParsedItems(records, [*reading.problems, *skipped])


def _linked(record: Incident | Runbook, item: Item) -> Incident | Runbook:
    """Set a record's `source_url` to where it was fetched from, unless it has a web URL already."""
    if is_web_address(record.source_url):
        return record
    return record.model_copy(update={"source_url": mask(item.link)})


def notice_lines(notices: Iterable[Notice]) -> list[str]:
    """Format an import's errors and warnings as lines, without advice on command-line flags."""
    return list(dict.fromkeys(mask(str(notice.without_flags())) for notice in notices))


async def read_sample(
    config: ConnectorConfig, options: ReadOptions
) -> tuple[int, list[SampleRecord], list[str]]:
    """Preview a connector by reading up to ten of its source's files, pages or issues.

    Returns how many the source has in all, the records in the sample, and warnings about those.
    """
    try:
        async with open_source(config) as source:
            listed = await source.listing()
            step = max(1, len(listed) // _SAMPLE)
            fetched = [one async for one in source.fetch(listed[::step][:_SAMPLE])]
    except SourceError as error:
        raise InputError(str(error), field="url") from None
    except (LookupError, TypeError, AttributeError):
        reason = f"It does not answer as {config.kind.title()} does. Check the address."
        raise InputError(reason, field="url") from None
    if listed and not fetched:
        raise InputError("The account may list what is there, but not read it.", field="token_env")
    read = read_runbooks if config.runbooks else read_incidents
    parsed = await asyncio.to_thread(read, fetched, options)
    notes = notice_lines([*parsed.unread, *parsed.warnings][:50]) if listed else [_NOTHING]
    return len(listed), [_sample(one.record) for one in parsed.records[:_SAMPLE]], notes


def _sample(record: Incident | Runbook) -> SampleRecord:
    if isinstance(record, Runbook):
        return SampleRecord(title=record.title, link=record.source_url)
    record = record.masked()
    cause = shorten(cause_of(record) or "", _QUOTED, placeholder="…") or None
    return SampleRecord(
        title=record.title, link=record.source_url, occurred_at=record.occurred_at, cause=cause
    )
