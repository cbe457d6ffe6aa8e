"""Incident records and the ledger that holds them."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.incidents.backup import restore_backup, write_backup
    from oncall_memory.incidents.database import Database
    from oncall_memory.incidents.feed import Extracts, Feed, LedgerDelta, Position
    from oncall_memory.incidents.intake import (
        abridged,
        masked,
        masked_and_shortened,
        masked_id,
        offloaded,
        shortened,
        size_of,
    )
    from oncall_memory.incidents.ledger import Erased, Ledger
    from oncall_memory.incidents.listing import Counts, Filters, Listing, Page, ServiceCount
    from oncall_memory.incidents.model import (
        MAX_ITEM,
        MAX_ITEMS,
        MAX_NAME,
        MAX_TEXT,
        MAX_TITLE,
        Finding,
        FindingKind,
        FrozenModel,
        Incident,
        Items,
        Name,
        Observation,
        OptionalName,
        OptionalTime,
        Outcome,
        Remedy,
        Status,
        Text,
        Title,
        describe,
        validate,
    )
    from oncall_memory.incidents.names import Services, category_key, label_for, service_key
    from oncall_memory.incidents.outbox import Lag, Outbox
    from oncall_memory.incidents.revisions import Actor, Revision
    from oncall_memory.incidents.saved import (
        FeedbackStore,
        SavedDiagnoses,
        kept_hashes,
        term_hashes,
    )
    from oncall_memory.incidents.tables import model_calls
    from oncall_memory.incidents.transfer import Transfer
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "MAX_ITEM",
    "MAX_ITEMS",
    "MAX_NAME",
    "MAX_TEXT",
    "MAX_TITLE",
    "Actor",
    "Counts",
    "Database",
    "Erased",
    "Extracts",
    "Feed",
    "FeedbackStore",
    "Filters",
    "Finding",
    "FindingKind",
    "FrozenModel",
    "Incident",
    "Items",
    "Lag",
    "Ledger",
    "LedgerDelta",
    "Listing",
    "Name",
    "Observation",
    "OptionalName",
    "OptionalTime",
    "Outbox",
    "Outcome",
    "Page",
    "Position",
    "Remedy",
    "Revision",
    "SavedDiagnoses",
    "ServiceCount",
    "Services",
    "Status",
    "Text",
    "Title",
    "Transfer",
    "abridged",
    "category_key",
    "describe",
    "kept_hashes",
    "label_for",
    "masked",
    "masked_and_shortened",
    "masked_id",
    "model_calls",
    "offloaded",
    "restore_backup",
    "service_key",
    "shortened",
    "size_of",
    "term_hashes",
    "validate",
    "write_backup",
]
