"""Replaces secrets and e-mail addresses with `[MASKED:kind]`, and leaves the rest as it is."""

import logging
import re

from oncall_memory.masking import commands, named, shapes
from oncall_memory.masking.spans import PLACEHOLDER, Finder, Span

# The surest come first. E-mail is last, because `password@host` looks like an address.
_FINDERS: tuple[Finder, ...] = (
    shapes.find_private_keys,
    shapes.find_tokens,
    shapes.find_url_secrets,
    named.find_headers,
    commands.find_statement_passwords,
    named.find_named,
    commands.find_in_commands,
    commands.find_in_blocks,
    shapes.find_emails,
)
_MAX_PASSES = 6
# As a terminal gets it, as JSON and shells write it out, and as pasting leaves it.
_COLOUR = re.compile(
    r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e)|\^\[)\[[\d;]{0,20}m"
    r"|\[(?:0|[39]\d|[01];[\d;]{1,16})m(?!s?[\]:])"
)


def mask(text: str) -> str:
    """Replace each secret and e-mail address in a text with `[MASKED:kind]`.

    It is idempotent, and takes linear time. A text that holds a secret also loses its terminal
    colour codes, since those can stand between a name and its value.
    """
    plain = _COLOUR.sub("", text)
    if plain != text and (masked := _mask_all(plain)) != plain:
        return masked
    return _mask_all(text)


def _mask_all(text: str) -> str:
    # A placeholder makes a word boundary, which can expose a secret glued to the one it replaced.
    lower = _lower(text)
    settled = 0
    for find in _FINDERS * _MAX_PASSES:
        masked = _replace(text, sorted(find(text, lower)))
        if masked != text:
            text, lower, settled = masked, _lower(masked), 0
        elif (settled := settled + 1) == len(_FINDERS):
            break
    return text


def _lower(text: str) -> str:
    # The dotted capital I is the one letter whose lower case is longer.
    return text.replace("İ", "I").lower()


def _replace(text: str, spans: list[Span]) -> str:
    parts = []
    done = 0
    for start, end, kind in spans:
        if start < done:
            done = max(done, end)
        elif not PLACEHOLDER.fullmatch(text, start, end):
            parts += [text[done:start], f"[MASKED:{kind}]"]
            done = end
    return "".join([*parts, text[done:]])


class MaskingFilter(logging.Filter):
    """A logging filter that masks secrets in a record's message, arguments, traceback and stack.

    Add it to handlers: a logger's filters do not see the records of its children.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        try:
            message = record.getMessage()
        except Exception:
            # Logging would report the bad format itself, and print the arguments unmasked.
            message = f"{record.msg} {record.args!r}"
        record.msg, record.args = mask(message), None

        if record.exc_info and not record.exc_text:
            record.exc_text = logging.Formatter().formatException(record.exc_info)
        if record.exc_text and (trace := mask(record.exc_text)) != record.exc_text:
            # Some handlers would render the exception afresh.
            record.exc_text, record.exc_info = trace, None
        if record.stack_info:
            record.stack_info = mask(record.stack_info)
        return True
