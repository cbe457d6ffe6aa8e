"""What is kept of diagnoses: the answers, and people's feedback on their precedents."""

from oncall_memory.incidents.saved.diagnoses import SavedDiagnoses, delete_diagnoses_of, redact_some
from oncall_memory.incidents.saved.feedback import (
    FeedbackStore,
    TermsOf,
    erase_reports,
    kept_hashes,
    term_hashes,
)

__all__ = [
    "FeedbackStore",
    "SavedDiagnoses",
    "TermsOf",
    "delete_diagnoses_of",
    "erase_reports",
    "kept_hashes",
    "redact_some",
    "term_hashes",
]
