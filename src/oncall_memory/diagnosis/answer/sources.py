"""Finds quotations, identifiers, versions and counts that an answer has and its sources lack."""

import re

_NAME = re.compile(
    r"(?<![\w./-])(?:"
    r"v?\d+(?:\.\d+){2,}|v\d+(?:\.\d+)?"  # versions and addresses
    r"|[A-Za-z]\w*(?:-\w+)*-(?:\w*\d\w*|service|svc|api|db|worker|gateway|proxy|queue|prod)"
    r"(?:-\w+)*"  # host, ticket and service names
    r"|[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+"  # snake_case
    r"|[A-Za-z]\w+(?:\.[A-Za-z]\w+)+"  # dotted names
    r"|[a-z]{2,}(?:[A-Z][a-z0-9]+)+|(?:[A-Z][a-z0-9]+){3,}"  # camelCase
    r"|[A-Z]\w+(?:Exception|Error|Service)"
    r"|(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}"  # commits
    r")(?![\w-])"
)
_NUMBER = re.compile(r"(?<![\w.-])\d+(?:,\d{3})*(?:\.\d+)?(?!xx|\.?\d)")
_ANY_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_EXAMPLE = re.compile(r"(?i)\b(?:e\.g\.|for example|such as|for instance)[^);\n]*?(?=[);\n]|\. |$)")
_COMMON = frozenset({"per-service", "cross-service", "inter-service", "self-service", "node.js"})
_QUOTATION = re.compile(
    r"“([^”\n]+)”|\"([^\"\n]+)\"|`([^`\n]+)`|(?<!\w)['‘]([^\n]{1,300}?)['’](?!\w)|「([^」\n]+)」"
)
_ELLIPSIS = re.compile(r"…|\.\.\.")
_OF_A_LOG = re.compile(r"(?i)\b(?:log(?:s|ged)?|errors?|messages?|lines?)\b[^.]{0,30}$")
_SHORTEST_QUOTATION = 3  # words; fewer are a name or a term


def is_quoted_from(quotation: str, source: str) -> bool:
    """Whether `quotation` occurs in `source`, ignoring case and punctuation.

    An ellipsis in the quotation stands for any words.
    """
    text, at = bare_words(source), 0
    pieces = [piece for part in _ELLIPSIS.split(quotation) if (piece := bare_words(part)).strip()]
    for piece in pieces:
        # Scripts without spaces can be quoted from anywhere.
        if (at := text.find(piece if piece.isascii() else piece.strip(), at)) < 0:
            return False
    return bool(pieces)


def invented_quotations(text: str, sources: str, *, of_logs: bool) -> list[str]:
    """Find the quotations in `text` that are not in `sources`.

    With `of_logs`, only quoted log lines and errors count, since advice also quotes commands to
    run.
    """
    stated = _EXAMPLE.sub(" ", text)
    found = [
        quotation
        for match in _QUOTATION.finditer(stated)
        if len((quotation := match[match.lastindex or 0]).split()) >= _SHORTEST_QUOTATION
        and not (of_logs and (match[3] or not _OF_A_LOG.search(stated[: match.start()])))
        and not is_quoted_from(quotation, sources)
    ]
    return list(dict.fromkeys(found))


def unsupported(text: str, sources: str, *, counts: bool) -> list[str]:
    """Find the identifiers, versions and numbers in `text` that are not in `sources`.

    Examples ("such as ...") are skipped, and so are plain numbers unless `counts` is set.
    """
    stated, known = _EXAMPLE.sub(" ", text), _plain(sources)
    found = [
        name
        for name in _NAME.findall(stated)
        if name.lower() not in _COMMON and not _mentions(known, name)
    ]
    if counts:
        numbers = {number.replace(",", "") for number in _ANY_NUMBER.findall(sources)}
        numbers |= {number.lstrip("0") for number in numbers}
        claimed = _NUMBER.findall(_NAME.sub(" ", stated))
        found += [n for n in claimed if n.replace(",", "") not in numbers and n not in ("0", "1")]
    return list(dict.fromkeys(found))


def bare_words(text: str) -> str:
    """Reduce a text to its words in lower case, with a space on both sides of each."""
    return " " + " ".join(re.findall(r"\w+", text.casefold())) + " "


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", "-", text.casefold())


def _mentions(known: str, name: str) -> bool:
    """Whether the name occurs whole, so that 2.4.1 is not found in 2.4.15."""
    bare = re.sub(r"^v(?=\d)", "", _plain(name))
    return re.search(rf"(?<!\d){re.escape(bare)}(?!\d)", known) is not None
