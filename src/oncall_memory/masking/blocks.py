"""Secrets that stand on lines of their own, under a line that says what they are."""

import re
from collections.abc import Iterator

from oncall_memory.masking import shell
from oncall_memory.masking.arguments import find_values
from oncall_memory.masking.spans import Span

_SECRETS = r"[\w.-]{0,40}?(?:secrets?|credentials?|creds|passwords?|tokens|api_?keys)"
_INDENTED = r"""["']?+:[ {\[]{0,4}+\r?\n(?P<body>(?:(?P=indent)[ \t-][^\n]*+\n?)++)"""
_KEY = r"""(?m)^(?P<indent>[ \t]{0,80}+)["']?+"""
_BLOCKS = [
    (anchor, re.compile(pattern))
    for anchor, pattern in [
        ("\n", rf"{_KEY}(?:{_SECRETS}|stringdata){_INDENTED}"),  # YAML and JSON
        ("kind: secret", rf"{_KEY}data{_INDENTED}"),
        ("]", rf"(?m)^\[{_SECRETS}\]\r?\n(?P<body>(?:[\w \t\"][^\n]*+\n?)++)"),  # INI and TOML
        # A here-document that is a password command's input
        (
            "<<",
            r"(?:passw|login)[^\n<]{0,200}+<<-? ?['\"]?\w++['\"]?\r?\n(?P<body>(?:\S++\r?\n){1,4})",
        ),
    ]
]


def find_in_blocks(text: str, lower: str) -> Iterator[Span]:
    for anchor, pattern in _BLOCKS:
        if anchor in lower:
            for block in pattern.finditer(lower):
                for words in shell.split(text, *block.span("body")):
                    yield from find_values(words)
