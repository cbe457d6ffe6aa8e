"""Credentials in URLs and connection strings, webhook URLs, and e-mail addresses."""

import re
from collections.abc import Iterator

from oncall_memory.masking.spans import Span, before, looks_random

# A password may hold anything, @ and / too, so it runs to the last @ before the query or the
# next URL. Digits and then a slash are a port, except in a database's URL, whose path has no @.
_USERINFO = re.compile(
    r"""://(?: (?:\[MASKED:\w+\]|[^\s:/"<>\[]{0,128}+) : (?!\d{1,5}(?:[/,"']|\?\w+=))
               (?P<password> (?: (?!://|["'][,:}\]]) [^\s@] ){0,2048}+
                   (?: @ (?: (?!://|[?&]\w+=|["'][,:}\]]) [^\s@] ){0,128}+ (?=@) ){0,8}+ )
             | (?P<token> [\w-]{20,256}+ )
           )@""",
    re.VERBOSE,
)
_AFTER_FALSE_PORT = re.compile(r"://[^\s:/@]{0,128}+:(\d{1,5}/[^\s@?\"']{0,256}+)@")
_DATABASE_SCHEME = re.compile(
    r"\b(?:postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|amqps?|mssql)(?:\+\w+)?\Z"
)
_WITHOUT_SCHEME = re.compile(r"@(?:tcp\(|unix\(|[\w.-]{1,253}+:\d{2,5}\b)")
_PASSWORD_BACKWARDS = re.compile(r"""([^\s:"']{1,128}+)(?<!/):[\w.-]{1,64}+(?![^\s"'=(])""")

_IN_URL = r"[^\s&\"'<>\\)]"
_BY_PLACE = [
    (anchor, re.compile(re.escape(anchor) + rest), kind)
    for anchor, rest, kind in [
        ("hooks.slack.com", r"\\?/[a-z]+\\?/((?:[\w/-]|\\/){8,})", "webhook"),
        ("/api/webhooks/", r"\d{10,}/([\w-]{20,})", "webhook"),  # Discord
        ("webhook.office.com/", rf"webhook\w*/({_IN_URL}{{20,}})", "webhook"),
        ("api.telegram.org/bot", r"(\d+:[\w-]{20,})", "token"),
        ("jdbc:oracle:", r"\w{1,8}:\w{1,64}/([^\s@]{1,128})@", "password"),
        ("signature=", rf"(?<=[?&;_ ,-]signature=)({_IN_URL}{{12,}})", "signature"),
        ("sig=", rf"(?<=[?&;]sig=)({_IN_URL}{{8,}})", "signature"),
        ("key=", r"(?<=[?&]key=)([\w%+/=-]{20,})", "api_key"),
        ("code=", r"(?<=[?&]code=)([\w%/=.-]{24,})", "token"),
    ]
]
_CONSTANT = re.compile(r"[A-Z]++(?:_[A-Z]++)++|[a-z]++(?:[_-][a-z]++)++")  # an error's code


def find_url_secrets(text: str, lower: str) -> Iterator[Span]:
    if "@" in text:
        for match in _USERINFO.finditer(text):
            if match["password"]:
                yield *match.span("password"), "password"
            elif match["token"] and looks_random(match["token"]):
                yield *match.span("token"), "token"
        for match in _AFTER_FALSE_PORT.finditer(text):
            if _DATABASE_SCHEME.search(lower, max(0, match.start() - 30), match.start()):
                yield *match.span(1), "password"
        for match in _WITHOUT_SCHEME.finditer(text):
            at = match.start()
            password = _PASSWORD_BACKWARDS.match(before(text, at, 200))
            if password and not text.startswith("@sha", at):
                yield at - password.end(1), at, "password"
    for anchor, pattern, kind in _BY_PLACE:
        if anchor in lower:
            for match in pattern.finditer(lower):
                if not _CONSTANT.fullmatch(text, *match.span(1)):
                    yield *match.span(1), kind


_DOMAIN = r"(?!v?\d+\.[\dx]\b|v?\d+\.\d)(?:[\w-]{1,63}+\.){1,8}([^\W\d_]{2,24}+)(?![\w(])"
_DOMAINS = [(sign, re.compile(sign + _DOMAIN)) for sign in ("@", "%40")]
_MAILBOX_BACKWARDS = re.compile(r"(?:(?![nrt]\\|m\d\d?[\[;])[\w.+-]|'(?=[od]\b)|b2%){1,64}")
# What follows the last dot in systemd units, file names and the names of private hosts.
_NOT_A_DOMAIN = re.compile(
    "service|socket|timer|target|mount|slice|scope|device|path|swap"
    "|png|jpe?g|gif|svg|webp|[cm]?js|[jt]sx|ts|css|json|ya?ml|log|conf|tgz|gz|jar|sock"
    "|internal|local|localdomain|lan|svc"
)
_MACHINE_ACCOUNTS = frozenset({"git", "root", "ubuntu", "ec2-user", "rabbit"})


def find_emails(text: str, lower: str) -> Iterator[Span]:
    for sign, pattern in _DOMAINS:
        if sign not in lower:
            continue
        for domain in pattern.finditer(lower):
            at = domain.start()
            mailbox = _MAILBOX_BACKWARDS.match(before(lower, at, 70))
            if not mailbox or _NOT_A_DOMAIN.fullmatch(domain[1]):
                continue
            start = at - mailbox.end()
            is_url_user = sign == "@" and lower.endswith("://", 0, start)
            if not is_url_user and lower[start:at] not in _MACHINE_ACCOUNTS:
                yield start, domain.end(), "email"
