"""Write-ups in prose: postmortems, and the reports and comments in tickets."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.importers.postmortems.formats import from_jira
    from oncall_memory.integrations.importers.postmortems.importer import (
        ARCHIVE,
        DOCUMENT,
        MARKDOWN,
        MARKDOWN_SUFFIXES,
    )
    from oncall_memory.integrations.importers.postmortems.outline import front_matter
    from oncall_memory.integrations.importers.postmortems.writeup import (
        discussion,
        is_blank,
        without_markup,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "ARCHIVE",
    "DOCUMENT",
    "MARKDOWN",
    "MARKDOWN_SUFFIXES",
    "discussion",
    "from_jira",
    "front_matter",
    "is_blank",
    "without_markup",
]
