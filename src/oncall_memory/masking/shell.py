"""Splits text into lines and words much as a shell would, keeping each word's place."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# A line goes on after a continuation mark, and when it asks for a value that then stands alone.
_LINE = re.compile(
    r"""(?: [^\n]*+ (?: (?: (?<=[\\`^|]) | (?<=[\\`^|][\r ]) ) \n (?!\n)
                      | (?: (?<=[:>]) | (?<=[:>][\r ]) ) \s{1,80}+ (?=\S++[ \r]*+(?:\n|\Z)) )
        ){0,100}+ [^\n]*+""",
    re.VERBOSE,
)
_WORD = re.compile(
    r"""  \\{1,8}+[nrt]                                         # a written-out space
        | (?P<operator> \|\|?+ | && | ;(?!\S) )
        | < (?P<tag> /?[\w-]{1,40}+ ) >
        | (?<![^\W_]) (?P<prefix> -h?\w | [\w.-]{1,80}+[=:%] )?
          (?P<quote> \\{0,8}+["'] | `(?!\s) ) (?P<quoted> [^\n]{0,2000}? ) (?P=quote) :?+
        | (?P<bare> (?: [^\s"'`|\\<;&] | [;&](?![\s&]|\Z) | <(?!/) | \\(?![\snrt"'\\]) )++ )""",
    re.VERBOSE,
)
_PUNCTUATION = "()[]{},.^*"
_CONTEXT = 8  # words
END = "|"  # stands for any operator that ends a command


class Word(NamedTuple):
    """A word of a shell command, without its quotes, and the offset at which it ends."""

    text: str
    end: int


def lines(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of a text's lines, joining continued shell lines."""
    return (line.span() for line in _LINE.finditer(text) if line.end() > line.start())


def split(text: str, start: int, end: int, outer: Sequence[Word] = ()) -> Iterator[list[Word]]:
    """Split `text[start:end]` into shell words, yielding a list for it and for each quoted phrase.

    A quoted phrase may be a command itself. Its list begins with the words before it, passed as
    `outer`, for context.
    """
    words = list(outer)
    for match in _WORD.finditer(text, start, end):
        if match["operator"]:
            words.append(Word(END, match.end()))
        elif tag := match["tag"]:
            if not tag.startswith("/") and tag != "name":
                words.append(Word(f"--{tag}", match.end()))  # it labels a value as a flag does
        elif match["quoted"]:
            name = ":" if match[0].endswith(":") else ""  # a key in JSON
            words.append(
                Word((match["prefix"] or "") + match["quoted"] + name, match.end("quoted"))
            )
            if any(mark in match["quoted"] for mark in " \"'"):
                yield from split(text, *match.span("quoted"), words[-_CONTEXT:-1])
        elif (bare := match["bare"]) and bare.strip(_PUNCTUATION):
            trimmed = bare if bare.endswith("]") and "[" in bare else bare.rstrip(")]},.")
            words.append(Word(trimmed.lstrip("({"), match.start() + len(trimmed)))
    yield words
