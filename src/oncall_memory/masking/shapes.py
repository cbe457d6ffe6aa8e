"""Finds tokens, private keys, credentials in URLs and e-mail addresses, by their shape."""

import re
from collections.abc import Iterator

from oncall_memory.masking.spans import Span, looks_random, reversed_before

_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/=]"
_GITLAB = "pat|rt|dt|ptt|cbt|ffct|ft|imt|agent|oas|soat"

# Prefix, what follows it, kind.
_VENDORS = [
    ("ocm_", "[0-9a-f]{48}", "token"),  # our own
    ("AKIA", r"[A-Z0-9]{16}\b", "api_key"),  # AWS
    ("ASIA", r"[A-Z0-9]{16}\b", "api_key"),
    ("AIza", _URLSAFE + "{30,}", "api_key"),  # Google
    ("GOCSPX-", _URLSAFE + "{20,}", "secret"),
    ("ya29.", r"[\w.-]{20,}", "token"),
    ("sk-", _URLSAFE + "{20,}", "api_key"),  # OpenAI, Anthropic and their imitators
    ("gsk_", _ALNUM + "{20,}", "api_key"),  # Groq
    ("xai-", _ALNUM + "{40,}", "api_key"),
    ("hf_", _ALNUM + "{30,}", "token"),  # Hugging Face
    ("gh", f"[pousr]_{_ALNUM}{{20,}}", "token"),  # GitHub
    ("github_pat_", r"\w{20,}", "token"),
    ("gl", rf"(?:{_GITLAB})-{_URLSAFE}{{20,}}(?:\.\w+)*+", "token"),
    ("gl", r"(?:sa|c)_[\w+/=]{30,}", "token"),  # Grafana
    ("eyJrIjoi", _BASE64 + "{30,}", "api_key"),
    ("xox", f"[a-z][-.]{_URLSAFE}{{10,}}", "token"),  # Slack
    ("xapp-", rf"\d-{_URLSAFE}{{10,}}", "token"),
    ("sk_", f"(?:live|test)_{_ALNUM}{{10,}}", "api_key"),  # Stripe
    ("rk_", f"(?:live|test)_{_ALNUM}{{10,}}", "api_key"),
    ("whsec_", _BASE64 + "{20,}", "secret"),
    ("SG.", rf"{_URLSAFE}{{16,64}}\.{_URLSAFE}{{16,}}", "api_key"),  # SendGrid
    ("SK", r"[0-9a-f]{32}\b", "api_key"),  # Twilio
    ("npm_", _ALNUM + "{30,}", "token"),
    ("pypi-AgE", _URLSAFE + "{30,}", "token"),
    ("dckr_pat_", _URLSAFE + "{20,}", "token"),
    ("hv", rf"[sbr]\.{_URLSAFE}{{20,}}", "token"),  # Vault
    ("do", "[opr]_v1_[0-9a-f]{40,}", "token"),  # DigitalOcean
    ("dapi", "[0-9a-f]{32,}", "token"),  # Databricks
    ("shp", "(?:at|ss|ca|pa)_[0-9a-fA-F]{32,}", "token"),  # Shopify
    ("sntry", r"[su]_[\w+/=]{30,}", "token"),  # Sentry
    ("NRAK-", "[A-Z0-9]{20,}", "api_key"),  # New Relic
    ("ATATT", r"[\w=-]{30,}", "token"),  # Atlassian
    ("lin_api_", _ALNUM + "{30,}", "api_key"),  # Linear
    ("tskey-", _URLSAFE + "{20,}", "api_key"),  # Tailscale
    ("A3-", r"[A-Z0-9]{6}-[A-Z0-9-]{26,}", "secret"),  # 1Password
    ("pat", rf"{_ALNUM}{{14}}\.[0-9a-f]{{64}}", "token"),  # Airtable
    ("AGE-SECRET-KEY-", "[A-Z0-9]{40,}", "private_key"),
    ("LS0tLS1CRUdJTi", _BASE64 + "{40,}", "private_key"),  # PEM in base64, as in a kubeconfig
    ("eyJ", rf"{_URLSAFE}{{8,}}+(?:\.\.?{_URLSAFE}++){{0,4}}", "jwt"),
]
# Of other vendors, the prefix is enough, when a generated string follows it.
_PREFIXES = (
    "ABSK", "AKCp", "AQVN", "CLOJARS_", "EAAA", "EZAK", "EZTK", "FLWSECK", "GR1348941", "HRKU-",
    "LTAI", "NRII-", "NRJS-", "PMAK-", "api_org_", "bedrock-api-key-", "cmVmd", "dnkey-", "dp.pt.",
    "dp.st.", "dt0c01.", "duffel_", "fio-u-", "fm2_", "fo1_", "ico-", "ntn_", "ops_eyJ", "p8e-",
    "pnu_", "pplx-", "pscale_", "pul-", "rdme_", "rubygems_", "s-s4t2", "sgp_", "sha256~",
    "shippo_", "sm_aat_", "sm_pat_", "sm_sat_", "sq0atp-", "sq0csp-", "sqa_", "sqp_", "squ_",
    "tfp_", "tk-us-", "xkeysib-",
)  # fmt: skip
_VENDORS += [(prefix, r"(?:[\w+/=-]|\.(?=\w)){18,}+", "token") for prefix in _PREFIXES]
_NEEDS_RANDOM = frozenset({"sk-", *_PREFIXES})


def _at_word_start(prefix: str, rest: str) -> re.Pattern[str]:
    """Compile a regex for an API token that starts a word, or follows an escape such as %3D.

    `prefix` is the token's literal start, and `rest` a pattern for what follows it.
    """
    start = re.escape(prefix)
    boundary = rf"(?:(?<!{_ALNUM}{start})|(?<=\\[nrt]{start})|(?<=%..{start})|(?<=\dm{start}))"
    return re.compile(start + boundary + rest, re.ASCII)


_TOKENS = [(prefix, _at_word_start(prefix, rest), kind) for prefix, rest, kind in _VENDORS]


def find_tokens(text: str, lower: str) -> Iterator[Span]:
    """Find the API keys and tokens that begin with a vendor's prefix, and JWTs."""
    for prefix, pattern, kind in _TOKENS:
        if prefix not in text:
            continue
        for match in pattern.finditer(text):
            if kind == "jwt" and "." not in match[0]:
                continue  # any JSON in base64
            if prefix in _NEEDS_RANDOM and not looks_random(match[0]):
                continue  # a host or pod name
            yield *match.span(), kind


_ARMOUR = re.compile(r"PRIVATE KEY(?: BLOCK)?-{0,5}")
_OPENING = re.compile(r"(?:[A-Z0-9]{1,12} ){0,3}?(NIGEB|DNE) ?-{2,5}")
_CLOSING = re.compile(r"-{2,5} ?(BEGIN|END) (?:[A-Z0-9]{1,12} ){0,3}?PRIVATE KEY(?: BLOCK)?-{0,5}")
_LONGEST_KEY = 20_000
_BREAK = r"(?:[ \t]*+(?:[\r\n]|\\{1,4}[rn]))++[ \t]*+"
_KEY_TEXT = r"(?:[A-Za-z0-9+/=]|\\/)"
_UNCLOSED_BODY = re.compile(
    rf"""(?: {_BREAK} (?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]*+
           | (?:{_BREAK}|[ ]*+) {_KEY_TEXT}{{20,}}+
           | {_BREAK} [^\r\n]{{1,120}}? [ ] {_KEY_TEXT}{{64,76}}+ (?![^\r\n])  # behind a log prefix
         )*+
         (?: {_BREAK} {_KEY_TEXT}++ (?=["'…]|\.\.\.|[\r\n]|\Z) )?""",
    re.VERBOSE,
)
_UNOPENED_BODY = re.compile(
    rf"(?:\s|[rn]\\+)*+{_BASE64}++(?:(?:\s|\\+|[rn]\\+)++{_BASE64}{{20,}}+)*+"
)


def find_private_keys(text: str, lower: str) -> Iterator[Span]:
    """Find PEM private keys, also those that lost their beginning or their end."""
    position = 0
    while armour := _ARMOUR.search(text, position):
        floor, position = position, armour.end()
        opening = _OPENING.match(reversed_before(text, armour.start() - 1, 60))
        if not opening:
            continue
        start = armour.start() - 1 - opening.end()
        if opening[1] == "DNE":
            body = _UNOPENED_BODY.match(
                reversed_before(text, start, min(_LONGEST_KEY, start - floor))
            )
            if body and looks_random(body[0]):
                yield start - body.end(), position, "private_key"
            continue
        closing = _CLOSING.search(text, position, position + _LONGEST_KEY)
        if closing and closing[1] == "END":
            position = closing.end()
        elif (body := _UNCLOSED_BODY.match(text, position)) and body[0]:
            position = body.end()
        else:
            continue  # a message about the header, with no key
        yield start, position, "private_key"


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
    """Find credentials in URLs and connection strings, and the secret part of a webhook's URL."""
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
            password = _PASSWORD_BACKWARDS.match(reversed_before(text, at, 200))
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
            mailbox = _MAILBOX_BACKWARDS.match(reversed_before(lower, at, 70))
            if not mailbox or _NOT_A_DOMAIN.fullmatch(domain[1]):
                continue
            start = at - mailbox.end()
            is_url_user = sign == "@" and lower.endswith("://", 0, start)
            if not is_url_user and lower[start:at] not in _MACHINE_ACCOUNTS:
                yield start, domain.end(), "email"
