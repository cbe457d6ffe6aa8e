"""Reads a sample of a source, to check a connector before it is added. Nothing is stored."""

import asyncio
from textwrap import shorten

from oncall_memory.connectors.models import ConnectorConfig, SampleRecord
from oncall_memory.connectors.reading import described, read_incidents, read_runbooks
from oncall_memory.connectors.sources.base import SourceError
from oncall_memory.connectors.sources.registry import open_source
from oncall_memory.errors import InputError
from oncall_memory.imports.models import ReadOptions, cause_of

_SAMPLE = 10
_QUOTED = 200  # characters of a cause
_NOTHING = "It holds nothing to read yet. Check the address, and any paths, query or labels."


async def preview(
    config: ConnectorConfig, options: ReadOptions
) -> tuple[int, list[SampleRecord], list[str]]:
    """Return how many items the source lists, the records of a sample, and notes on those."""
    try:
        async with open_source(config) as source:
            listed = await source.listing()
            step = max(1, len(listed) // _SAMPLE)
            fetched = [one async for one in source.fetch(listed[::step][:_SAMPLE])]
    except SourceError as error:
        raise InputError(str(error), field="url") from None
    except (LookupError, TypeError):
        reason = f"It does not answer as {config.kind.title()} does. Check the address."
        raise InputError(reason, field="url") from None
    if listed and not fetched:
        raise InputError("The account may list what is there, but not read it.", field="token_env")
    if config.runbooks:
        books = await asyncio.to_thread(read_runbooks, fetched, options)
        records = [
            SampleRecord(title=b.record.title, link=b.record.source_url) for b in books.found
        ]
        notices = [*books.problems, *books.skipped]
    else:
        batch = await asyncio.to_thread(read_incidents, fetched, options)
        records = [
            SampleRecord(
                title=incident.title,
                link=incident.source_url,
                occurred_at=incident.occurred_at,
                cause=shorten(cause_of(incident) or "", _QUOTED, placeholder="…") or None,
            )
            for incident in (one.record.masked() for one in batch.found[:_SAMPLE])
        ]
        notices = [*batch.problems, *batch.warnings, *batch.skipped]
    return len(listed), records[:_SAMPLE], described(notices[:50]) if listed else [_NOTHING]
