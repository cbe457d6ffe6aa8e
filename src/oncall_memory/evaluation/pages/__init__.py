"""Whether reports find the incidents that someone has said they should."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.pages.reading import Page, match_to_history, read_pages
    from oncall_memory.evaluation.pages.scoring import (
        Asked,
        PageScores,
        ask_pages,
        describe_scores,
        reliability,
        score_pages,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Asked",
    "Page",
    "PageScores",
    "ask_pages",
    "describe_scores",
    "match_to_history",
    "read_pages",
    "reliability",
    "score_pages",
]
