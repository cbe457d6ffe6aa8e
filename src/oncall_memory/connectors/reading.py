"""Hands fetched items to the importers, and gives each record the link to its page."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from oncall_memory.connectors.models import is_web_address
from oncall_memory.connectors.sources.base import Fetched, Item
from oncall_memory.imports.models import Notice, ReadOptions
from oncall_memory.imports.reader import InputFile, read_inputs
from oncall_memory.imports.sources import Origin, digest
from oncall_memory.masking.secrets import mask
from oncall_memory.records.models import Incident
from oncall_memory.runbooks.models import Runbook
from oncall_memory.runbooks.reader import read_runbook_files

Record = TypeVar("Record", Incident, Runbook)

_EXPORT = "It is an export, with revisions in other people's names. An admin may import it."


@dataclass(frozen=True)
class Found(Generic[Record]):
    """A record as it was read, with the digests by which it is known again."""

    record: Record
    item: Item
    origin: Origin
    place: str | None  # of its item, if the item is this record and no other
    content: list[str]  # any of these shows that it is the same record under another name
    read_id: str  # weaker: two folders may each have a file of one name

    @property
    def fingerprints(self) -> list[str]:
        return [*filter(None, [self.place]), *self.content, self.read_id]


@dataclass
class Batch(Generic[Record]):
    """What came of reading some items."""

    found: list[Found[Record]] = field(default_factory=list)
    problems: list[Notice] = field(default_factory=list)
    skipped: list[Notice] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    boilerplate: list[str] = field(default_factory=list)


def read_incidents(
    fetched: Sequence[Fetched], options: ReadOptions, boilerplate: Collection[str] = ()
) -> Batch[Incident]:
    """`boilerplate` is from earlier syncs: a lone new document cannot show what it shares."""
    items = {item.key: item for item, _ in fetched}
    inputs = [InputFile(item.name, item.key, data, named=False) for item, data in fetched]
    reading, shared = read_inputs(inputs, options, boilerplate)
    # A line that some write-up kept may be a cause that recurs, which the next one must keep too.
    kept = "\n".join(incident.narrative or "" for incident in reading.incidents)
    lasting = {*boilerplate, *(line for line in shared if line not in kept)}
    storable = sorted(line for line in lasting if mask(line) == line)
    batch = Batch[Incident]([], [*reading.problems], reading.skipped, reading.warnings, storable)
    for incident in reading.incidents:
        origin = reading.origins[incident.id]
        if origin.attached:
            batch.problems.append(Notice(file=origin.file, reason=_EXPORT))
            continue
        item = items[origin.file_key]
        is_whole = item.is_issue or origin.line is None
        content = []
        if origin.made_id:  # an id that the file states is all that tells who it is
            began, text = str(incident.occurred_at or ""), incident.narrative
            content += [digest(["text", began, text])] if text and is_whole else []
            content += [digest(["title", began, incident.title])] if began else []
        read_id = digest(["id", origin.made_id or incident.id])
        place = item.key if is_whole else None
        batch.found.append(Found(_linked(incident, item), item, origin, place, content, read_id))
    return batch


def read_runbooks(fetched: Sequence[Fetched], options: ReadOptions) -> Batch[Runbook]:
    items = {item.name: item for item, _ in fetched}
    reading = read_runbook_files([(item.name, data) for item, data in fetched], options)
    batch = Batch[Runbook](problems=reading.problems, skipped=reading.skipped)
    names = [reading.files[id] for id in reading.runbooks]
    for runbook, name in zip(reading.runbooks.values(), names, strict=True):
        item = items[name]
        # A catalogue holds a runbook for each alert.
        place = digest(["runbook", item.key, runbook.title if names.count(name) > 1 else ""])
        content = [digest(["steps", runbook.steps]), digest(["runbook title", runbook.title])]
        read_id = digest(["runbook id", item.site, runbook.id])
        batch.found.append(Found(_linked(runbook, item), item, Origin(), place, content, read_id))
    return batch


def described(notices: Iterable[Notice]) -> list[str]:
    """Word notices for a connector, which has few of an import's options."""
    return list(dict.fromkeys(mask(str(notice.without_flags())) for notice in notices))


def _linked(record: Record, item: Item) -> Record:
    """Give the record its item's link, unless its text names a web page of its own."""
    if is_web_address(record.source_url):
        return record
    return record.model_copy(update={"source_url": mask(item.link)})
