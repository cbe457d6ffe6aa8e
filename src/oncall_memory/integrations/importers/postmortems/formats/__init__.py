"""Documents of other formats as Markdown, for the one reader of outlines."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.integrations.importers.postmortems.formats.archive import is_docx, unpack
    from oncall_memory.integrations.importers.postmortems.formats.document import Document, is_pdf
    from oncall_memory.integrations.importers.postmortems.formats.html import (
        from_docx,
        from_html,
        from_web_archive,
    )
    from oncall_memory.integrations.importers.postmortems.formats.pdf import from_pdf
    from oncall_memory.integrations.importers.postmortems.formats.wiki import from_jira, from_wiki
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "Document",
    "from_docx",
    "from_html",
    "from_jira",
    "from_pdf",
    "from_web_archive",
    "from_wiki",
    "is_docx",
    "is_pdf",
    "unpack",
]
