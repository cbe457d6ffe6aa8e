"""Parses a model's reply into a typed answer, ignoring any prose or code fence around it."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from pydantic import ValidationError

from oncall_memory.llm.protocol import Answer, Failure

_DECODER = json.JSONDecoder(strict=False)  # models put real line breaks in strings
_OPENING = re.compile(r'\{\s*+["}]')
_ESCAPED_NUL = re.compile(r"(\\\\)|\\u0000")
_MOST_OBJECTS = 20

CUT_OFF = Failure(
    kind="cut_off",
    message="The reply ran out of tokens before it was complete (ONCALL_COMPLETION_TOKENS).",
)


def storable(text: str) -> str:
    """Remove what UTF-8 or Postgres cannot hold: lone surrogates and NUL."""
    return text.encode(errors="replace").decode().replace("\0", "")


def parse(text: str, schema: type[Answer], *, ran_out: bool = False) -> Answer | Failure:
    """Return the first JSON object that fits the schema, also from a code fence or from prose."""
    if not text.lstrip().startswith("{"):
        text = text.rpartition("</think>")[2]  # some templates leave out the opening tag
    problem = None
    for candidate in islice(_objects(text), _MOST_OBJECTS):
        try:
            return schema.model_validate_json(candidate)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "answer"
            problem = problem or f"The reply does not fit the schema ({where}: {first['msg']})."
    if ran_out:
        return CUT_OFF
    if not text.strip():
        return Failure(kind="empty", message="The reply was empty.")
    return Failure(kind="unparsable", message=problem or "The reply holds no valid JSON object.")


def _objects(text: str) -> Iterator[str]:
    """Yield each JSON object in a model's reply, stopping at the first malformed one."""
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, opening.start())
            encoded = json.dumps(value, ensure_ascii=False)
        except (ValueError, RecursionError):
            return
        yield storable(_ESCAPED_NUL.sub(r"\1", encoded))
