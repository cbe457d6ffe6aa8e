"""Secrets in HTTP headers."""

import re
from collections.abc import Iterator

from oncall_memory.masking.spans import Span, looks_random, mixes_letters_and_digits

_IS = r"""\\*+["']?+\]?+ ?(?:=>|[:=]) ?(?:\[(?!masked))?+\\*+["']?+"""
_CREDENTIAL = r"[\w.~+/=:%|-]"
_AUTHORIZATION = re.compile(
    rf"authorization{_IS}(?:(?:digest|oauth) (?P<fields>\w+=[^\r\n]++)"
    rf"|(?P<scheme>(?:bearer|basic|token|negotiate|ntlm|api-?key|bot|ssws|splunk|geniekey) ++)?"
    rf"(?P<value>{_CREDENTIAL}++))"
)
_BEARER = re.compile(rf"bearer(?: |%20)({_CREDENTIAL}{{8,}}+)")
_ABOUT_A_HEADER = re.compile("tokens?=?|auth[a-z]*|header|realm=|error=|null|undefined|none")

_CRUMB = r"""[\w.%-]{1,100}+=(?:"[^\s";,]++"|[^\s;"'\\])*+"""
_COOKIE = re.compile(rf"cookies?{_IS}({_CRUMB}(?:; ?{_CRUMB})*+)")


def find_headers(text: str, lower: str) -> Iterator[Span]:
    for match in _AUTHORIZATION.finditer(lower):
        if match["fields"]:
            yield *match.span("fields"), "token"
        elif match["scheme"]:
            if not _ABOUT_A_HEADER.fullmatch(match["value"]):
                yield *match.span("value"), "token"
        elif looks_random(text[match.start("value") : match.end()]):
            yield *match.span("value"), "token"
    for match in _BEARER.finditer(lower):
        value = text[match.start(1) : match.end()]
        if looks_random(value) or mixes_letters_and_digits(value):
            yield *match.span(1), "token"
    for match in _COOKIE.finditer(lower):
        yield *match.span(1), "cookie"
