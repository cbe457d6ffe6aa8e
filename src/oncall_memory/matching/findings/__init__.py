"""The sentences of a write-up that state its cause, its fix and what was tried in vain."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.matching.findings.classifier import (
        find_in_write_up,
        with_findings,
        with_findings_if_few,
    )
    from oncall_memory.matching.findings.features import is_plan, names_an_act
    from oncall_memory.matching.findings.names import ServiceNames
    from oncall_memory.matching.findings.picking import pick_findings
    from oncall_memory.matching.findings.sentences import Sentence, sentences_of
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Sentence",
    "ServiceNames",
    "find_in_write_up",
    "is_plan",
    "names_an_act",
    "pick_findings",
    "sentences_of",
    "with_findings",
    "with_findings_if_few",
]
