"""A record on its way in from a file: checked, masked, and with its source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from oncall_memory.errors import InputError
from oncall_memory.imports.attachments import ATTACHMENTS
from oncall_memory.imports.sources import DATED, NUMBER, Attached, Origin, Source, digest, digests
from oncall_memory.masking.secrets import mask
from oncall_memory.records.intake import MaskedRecord, admit, masked_id
from oncall_memory.records.models import MAX_NAME, MAX_TITLE, Incident
from oncall_memory.records.revisions import Revision, read_revisions


@dataclass(frozen=True, eq=False)
class Arrival:
    read_id: str  # before masking, which is how the importer knows it
    record: MaskedRecord
    origin: Origin
    source: Source
    past: Sequence[Revision]  # from an export
    attached: Mapping[str, Sequence[Attached]]

    @property
    def incident(self) -> Incident:
        return self.record.incident

    @property
    def is_write_up(self) -> bool:
        """It is a whole document, written afterwards."""
        return self.incident.retrospective and self.origin.line is None


def admit_all(
    records: Sequence[Incident], origins: Mapping[str, Origin]
) -> tuple[list[Arrival], dict[str, str]]:
    """The arrivals, and by id why each of the others cannot be stored. CPU-bound."""
    arrivals, refusals = [], {}
    for record in records:
        try:
            arrivals.append(_arrival(record, origins.get(record.id, Origin())))
        except InputError as error:
            refusals[record.id] = str(error)
    return arrivals, refusals


def _arrival(incident: Incident, origin: Origin) -> Arrival:
    past = read_revisions(origin.attached["revisions"]) if "revisions" in origin.attached else []
    attached = {kind.name: kind.read(origin.attached.get(kind.name, ())) for kind in ATTACHMENTS}
    record = admit(incident)
    said = digests(record.incident)
    said |= {k: digest(v) for k, v in ((NUMBER, origin.number), (DATED, origin.dated)) if v}
    if origin.assumed_service:
        said.pop("service", None)
    renamed = origin.made_id not in (None, incident.id)  # another record of the import had it
    source = Source(
        at=datetime.now(UTC),
        file_key=digest(origin.file_key),
        file=mask(origin.file)[-MAX_TITLE:].strip() or "-",
        sheet=origin.sheet and mask(origin.sheet)[:MAX_NAME],
        line=origin.line,
        key=(renamed and masked_id(origin.made_id)) or record.incident.id,
        stated=origin.made_id is None,
        said=said,
        boilerplate=sorted(map(mask, origin.boilerplate)),
    )
    return Arrival(incident.id, record, origin, source, past, attached)
