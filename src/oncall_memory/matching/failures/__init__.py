"""Whether a past incident is the same failure as a report: a small fitted model."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.matching.failures.extract import Extract, extractor_version
    from oncall_memory.matching.failures.features import (
        Candidate,
        Report,
        describe_match,
        feature_table,
    )
    from oncall_memory.matching.failures.passages import passages_of
    from oncall_memory.matching.failures.probability import CERTAIN, same_failure
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "CERTAIN",
    "Candidate",
    "Extract",
    "Report",
    "describe_match",
    "extractor_version",
    "feature_table",
    "passages_of",
    "same_failure",
]
