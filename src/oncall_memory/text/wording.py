"""Formats a count with its noun, and clips text to one line."""


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 day" and "1,200 days"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def clip(text: str, length: int) -> str:
    """Return the text as one line of at most `length` characters."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
