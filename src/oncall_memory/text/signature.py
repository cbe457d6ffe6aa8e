"""Extracts the error types, error codes and components that identify a failure in a text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_LONGEST_TEXT = 20_000
_MOST_OF_A_KIND = 8

_ERROR_TYPE = re.compile(
    r"\b(?:[A-Z][A-Za-z0-9]{1,60}(?:Exception|Error|Fault|Timeout|Exceeded|Denied|BackOff)"
    r"|OOMKilled|NotReady|ErrImagePull|SERVFAIL|NXDOMAIN|SIG(?:SEGV|KILL|ABRT|BUS))\b"
)
_ERRNO = re.compile(
    r"\bE(?:CONN[A-Z]+|TIMEDOUT|NOSPC|NOMEM|[MN]FILE|ACCES|PERM|PIPE|NOENT|NOTFOUND|ROFS"
    r"|ADDR[A-Z]+|HOSTUNREACH|NETUNREACH|AI_AGAIN)\b"
    r"|\b(?:ORA|TNS|CVE)-\d[\d-]{3,12}\b|\bERR_[A-Z_]{3,40}\b"
)
_NUMBERED = re.compile(r"(?i)\b(sqlstate|errno|exit code)[\s:=\[]{1,3}(\d[0-9A-Z]{0,4})\b")
_STATUS = re.compile(r"(?<![\w.:/,$#-])(4(?:0[0-9]|1[0-5]|2[29]|99)|5(?:0[0-47]|2[0-4]))(s?)\b")
# A bare number is a status only beside words that say so: "500 users" is not.
_BEFORE_STATUS = re.compile(
    r"(?i)(?:http(?:/[\d.]+)?|status\w{0,5}|code|error|return\w*|respon\w+|answer\w*|serv(?:es|ing)"
    r"|get(?:s|ting)?|got|giv\w+|throw\w*|see(?:s|ing)?|with|[45]\d\ds?(?: and| or|,))"
    r"(?: an?)?[\s:=\"']{1,4}$"
)
_AFTER_STATUS = re.compile(
    r"(?i)\s(?:errors?|responses?|status|for|from|on|bad |service unav|gateway|internal|not found"
    r"|forbidden|unauth|too many)"
)
_UNIT = re.compile(r"(?i)[.,]\d|\s?(?:%|(?:ms|[kmg]i?b|rps|sec\w*|min\w*)\b)")
_PLURAL = re.compile(r" (?:[a-z]{2,}[^\Wsuy]s|people)\b")
_PROTOCOL = re.compile(r"(?i)(?:http|status|code)\S*\s?$")
_COMPONENT = re.compile(
    r"(?i)\b(?:postgres(?:ql)?|pgbouncer|mysql|mongo(?:db)?|redis|memcached|kafka|rabbitmq"
    r"|zookeeper|etcd|elasticsearch|opensearch|cassandra|dynamodb|nginx|haproxy|envoy|traefik"
    r"|istio|coredns|kubelet|prometheus|terraform|vault|hikari|s3|sqs|rds|alb|cdn"
    r"|[a-z][a-z0-9]{0,30}(?:-[a-z0-9]{1,30}){0,3}-(?:service|svc|api|db|worker|gateway|proxy))\b"
)

# Common ways to fail, each with the spellings that people and programs give it.
_MODES = {
    "out of memory": r"\boom|out ?of ?memory|heap space|memory (?:limit|leak|exhaust)|enomem",
    "disk full": r"no space left|enospc|(?:disk|volume|filesystem)s? (?:is |are |was )?"
    r"(?:\d+% )?(?:full|filled|filling)|out of (?:disk|space|inodes)|disk ?pressure",
    "connections exhausted": r"pool (?:is |was )?(?:exhaust|timeout|timed out|full|empty|limit)"
    r"|exhaust\w+ (?:\w+ ){0,3}pool|too many (?:connections|clients)|connection is not available"
    r"|(?:out of|no free|no available) (?:\w+ )?connections|connection slots|queuepool limit"
    r"|(?:acquir\w+|waiting for|obtain\w*) (?:an? )?(?:\w+ )?connection",
    "connection refused": r"connection ?refused|econnrefused",
    "connection reset": r"connection ?reset|econnreset|broken pipe",
    "certificate": r"\bcert(?:ificate)?s? (?:has |had |is |was )?(?:expir|verif|invalid)|x509"
    r"|expired (?:\w+ )?cert|(?:ssl|tls) ?handshake|pkix|err_cert",
    "name resolution": r"nxdomain|servfail|no such host|unknownhost|name resolution|enotfound"
    r"|(?:could not|cannot|unable to|failed to) resolve (?:host|name)"
    r"|dns (?:lookup|resolution|timeout|fail|error)",
    "deadlock": r"dead ?lock|lock wait|lock ?timeout",
    "rate limit": r"rate[ -]?limit|too many requests|throttl|quota exceeded",
    "access denied": r"(?:permission|access) ?denied|unauthori[sz]ed|forbidden"
    r"|authentication fail|invalid (?:credentials|api key)",
    "crash loop": r"crash ?-?loop|restart(?:ing)? (?:in a )?loop|keeps? (?:crashing|restarting)",
    "image pull": r"imagepull|failed to pull image",
    "file descriptors": r"too many open files|emfile|file descriptors",
    "consumer lag": r"consumer (?:group )?lag|queue (?:depth|backlog)",
    "replication lag": r"replica(?:tion)? lag",
    "null reference": r"null ?(?:pointer|reference)|nil pointer|\bnpe\b|nonetype",
}
_MODE_PATTERNS = {name: re.compile(pattern) for name, pattern in _MODES.items()}
# "Could not obtain a connection" tells of a failure; "not OOMKilled" rules one out.
_NEGATION = re.compile(
    r"(?i)\b(?:(?P<verb>could|can|did|does|do|will|would) ?)?"
    r"(?:(?P<bare>no|without)|not|never|(?:is|are|was|were)n['’]t)"
    r" (?:(?:an?|any|been|being|getting|signs? of|HTTP) ){0,2}"
)
_REST_OF_WORD = re.compile(r"\w*")
_LONGEST_IDENTIFIER = 80


@dataclass(frozen=True, kw_only=True, slots=True)
class Signature:
    """The error types, error codes, failure modes and components that an incident's text names."""

    error_types: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    modes: tuple[str, ...] = ()
    components: tuple[str, ...] = ()
    denied: tuple[str, ...] = ()  # identifiers that the text rules out

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The error types, error codes and failure modes, without the components' names."""
        return (*self.error_types, *self.codes, *self.modes)

    @property
    def statuses(self) -> tuple[str, ...]:
        """The HTTP statuses among the error codes, such as "HTTP 503"."""
        return tuple(code for code in self.codes if code.startswith("HTTP "))

    def __str__(self) -> str:
        return ", ".join((*self.identifiers, *self.components))


def extract_signature(text: str) -> Signature:
    """Extract the error types, error codes, failure modes and components that a text names.

    Those that it negates, as in "not OOMKilled", are listed apart, in `denied`.
    """
    text, denied = split_denials(text[:_LONGEST_TEXT])
    lowered = text.lower()
    numbered = [f"{kind.lower()} {number}" for kind, number in _NUMBERED.findall(text)]
    return Signature(
        error_types=_first(_ERROR_TYPE.findall(text)),
        codes=_first([*_statuses(text), *_ERRNO.findall(text), *numbered]),
        modes=tuple(name for name, pattern in _MODE_PATTERNS.items() if pattern.search(lowered)),
        components=_first(_COMPONENT.findall(lowered)),
        denied=denied,
    )


def split_denials(text: str) -> tuple[str, tuple[str, ...]]:
    """Remove phrases such as "not OOMKilled". Returns the text, and the things ruled out."""
    kept: list[str] = []
    denied: list[str] = []
    position = 0
    for negation in _NEGATION.finditer(text):
        if negation["verb"] or negation.start() < position:
            continue
        after = text[negation.end() : negation.end() + _LONGEST_IDENTIFIER]
        found = {m[0]: m.end() for p in (_ERROR_TYPE, _ERRNO) if (m := p.match(after))}
        if (status := _STATUS.match(after)) and not _is_count(after, status):
            found[f"HTTP {status[1]}"] = status.end()
        modes = {n: m.end() for n, p in _MODE_PATTERNS.items() if (m := p.match(after.lower()))}
        # "No name resolution" may well be the failure, so a mode needs a "not".
        if found or (modes and not negation["bare"]):
            found |= modes
            denied += found
            kept.append(text[position : negation.start()])
            rest = _REST_OF_WORD.match(text, negation.end() + max(found.values()))
            position = rest.end() if rest else len(text)
    return "".join([*kept, text[position:]]), _first(denied)


def _statuses(text: str) -> Iterable[str]:
    for match in _STATUS.finditer(text):
        before = text[max(0, match.start() - 24) : match.start()]
        said = match[2] or _BEFORE_STATUS.search(before) or _AFTER_STATUS.match(text, match.end())
        if said and not _is_count(text, match):
            yield f"HTTP {match[1]}"


def _is_count(text: str, number: re.Match[str]) -> bool:
    """Whether a number is a quantity and no status, as in "400 customers" and "500 ms"."""
    if _UNIT.match(text, number.end()):
        return True
    named = _PROTOCOL.search(text[max(0, number.start() - 16) : number.start()])
    if named or number[2] or _AFTER_STATUS.match(text, number.end()):
        return False
    return bool(_PLURAL.match(text, number.end()))


def _first(found: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found))[:_MOST_OF_A_KIND]
