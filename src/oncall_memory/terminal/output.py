"""Writes results to standard output, and progress and logs to standard error."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

from pydantic import BaseModel

from oncall_memory.masking.secrets import MaskingFilter

# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

_progress = logging.getLogger("oncall_memory.progress")


def say(text: str = "") -> None:
    """Print a line on standard output, with terminal control characters replaced."""
    print(printable(text), flush=True)


def print_json(value: object) -> None:
    data = value.model_dump(mode="json") if isinstance(value, BaseModel) else value
    print(json.dumps(data, indent=2))


def printable(text: str) -> str:
    """Replace the characters that could move the cursor or restyle the terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        return json.dumps(line | ({"exception": record.exc_text} if record.exc_text else {}))


def configure_logging(format: str = "text", level: str = "warning") -> None:
    """Send logs to standard error as text or JSON lines, with secrets masked.

    `level` applies only to this package. Below warning, libraries would log URLs and payloads.
    """
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(MaskingFilter())
    plain = _TextFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
    handler.setFormatter(_JsonFormatter() if format == "json" else plain)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("oncall_memory").setLevel(level.upper())
    _progress.setLevel(logging.INFO if format == "json" else logging.CRITICAL)


def progress(message: str) -> None:
    """Print a progress message on standard error."""
    if _progress.level == logging.INFO:
        _progress.info("%s", message)
    else:
        print(printable(message), file=sys.stderr, flush=True)
