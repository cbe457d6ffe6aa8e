"""Records into and out of the ledger in bulk, and which file said what."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.transfer.attachments import ATTACHMENTS
    from oncall_memory.incidents.transfer.cells import COLUMNS, from_cell, unguarded
    from oncall_memory.incidents.transfer.exporting import Format
    from oncall_memory.incidents.transfer.importing import Effect, Imported, Refusal
    from oncall_memory.incidents.transfer.merging import FieldChange, KeptField
    from oncall_memory.incidents.transfer.sources import Origin, Provenance, place_name
    from oncall_memory.incidents.transfer.store import Transfer
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "ATTACHMENTS",
    "COLUMNS",
    "Effect",
    "FieldChange",
    "Format",
    "Imported",
    "KeptField",
    "Origin",
    "Provenance",
    "Refusal",
    "Transfer",
    "from_cell",
    "place_name",
    "unguarded",
]
