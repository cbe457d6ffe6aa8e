"""A provider-neutral estimate of how many tokens a text takes."""

import re

# Tokenisers split digits, punctuation and non-ASCII text far more finely than English words.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,3}|\n|[^\S\n]{2,8}|\S")


def estimate_tokens(text: str) -> int:
    """Estimate the tokens in a text. It errs on the high side, so that a budget holds."""
    return len(_PIECE.findall(text))


def shorten(text: str, tokens: int) -> str:
    """Cut a text to at most `tokens`, ending in an ellipsis if anything was cut."""
    end = 0
    for count, piece in enumerate(_PIECE.finditer(text), start=1):
        if count > tokens:
            head = text[:end]
            last_space = head.rfind(" ", max(0, end - 20))
            if last_space > 0 and not text[end].isspace():
                head = head[:last_space]
            return head.rstrip() + "…" if tokens > 0 else ""
        if count < tokens:
            end = piece.end()
    return text
