"""Text for a person at a terminal. Nothing given to it is read as markup or as an escape."""

import os
import sys
import textwrap

from rich.console import Console
from rich.text import Text

from oncall_memory.terminal.output import printable

_WIDEST = 110
_NARROWEST_TEXT = 24
_LABEL = 11

Span = tuple[str, str]  # text, and its Rich style


def one_line(text: str) -> str:
    return " ".join(text.split())


class Screen:
    """Prints wrapped, styled terminal text. Piped output is unwrapped unless COLUMNS is set."""

    def __init__(self) -> None:
        self._console = Console(soft_wrap=True)
        self._width = sys.maxsize
        if self._console.is_terminal:
            self._width = min(self._console.width, _WIDEST)
        elif "COLUMNS" in os.environ:
            self._width = self._console.width

    def line(self, *spans: Span) -> None:
        """Print one line, made of (text, style) pairs."""
        self._console.print(Text.assemble(*((printable(text), style) for text, style in spans)))

    def heading(self, text: str) -> None:
        self.line()
        self.line((text.upper(), "bold underline"))

    def text(self, text: str, style: str = "", *, lead: Span = ("", "")) -> None:
        """Print wrapped text with a hanging indent after `lead`, a (text, style) prefix."""
        room = max(self._width - len(lead[0]), _NARROWEST_TEXT)
        for paragraph in text.splitlines():
            # Ids, addresses and paths stay whole, to be copied.
            for part in textwrap.wrap(
                paragraph, room, break_long_words=False, break_on_hyphens=False
            ):
                self.line(lead, (part, style))
                lead = (" " * len(lead[0]), "")

    def field(self, label: str, *values: str | None, style: str = "", indent: int = 0) -> None:
        """Print values beside their label, a line each. With no value, nothing is shown."""
        margin = " " * indent
        if len(label) > _LABEL and any(values):
            self.line((margin + label, style or "bold"))
            label = ""
        for value in filter(None, values):
            self.text(value, style, lead=(f"{margin}{label:<{_LABEL}} ", style or "bold"))
            label = ""

    def steps(self, label: str, steps: list[str]) -> None:
        """Print numbered steps beside their label."""
        for number, step in enumerate(steps, start=1):
            self.text(step, lead=(f"{label:<{_LABEL}} {number}. ", "bold"))
            label = ""
