"""Finds unlabelled secrets, by how they look and by the words near them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from oncall_memory.masking.shell import END, Word
from oncall_memory.masking.spans import Span, looks_random

# generated: `Xk29fjQ81mZp`, which few things but secrets and some vendors' ids look like.
# chosen: `Winter2024!`. opaque: hexadecimal or in one case, as hashes and ids also are.
# weak: `sunshine123`, as hosts and users are also named.
Shape = Literal["generated", "chosen", "opaque", "weak"]
# `security` words also name services, whose commands are full of hashes.
Topic = Literal["password", "secret", "security", "user"]

_NEAR = 8  # words
_SECRECY = frozenset({"password", "secret", "security"})
_TOPICS: dict[Topic, re.Pattern[str]] = {
    "password": re.compile(
        r"pass(?:w|ph|code)|(?<!by)(?<!com)pass\b|pwd?\b|\b(?:log[io]n|creds?|credentials?|psk)\b"
    ),
    "secret": re.compile(r"secret|secure|seal|\Bauth\b|community"),
    "security": re.compile(
        r"token|auth(?!or\b)|\b(?:api|access)?key(?:ring|chain)?\b|crypt|vault|bearer"
    ),
    "user": re.compile(r"\b(?:add|set)?user|\b(?:admin|root|account|sudo|u|connect(?:ion)?)\b"),
}
# Every line that has one of the topics holds one of these, a flag or a login.
HINTS = re.compile(
    r"pass|pw|log[io]n|cred|psk|sec[ur]|token|auth|key|seal|crypt|vault|bearer|community"
    r"|user|admin|root|account|sudo|connect|\s-[a-z]|@"
)
PROGRAM = re.compile(r"[$#>]|(?:\./)?[a-z][\w.-]{1,40}+")  # or the prompt before it
# What follows one of these says which thing is meant, and opens nothing.
_NAMES_A_THING = re.compile(
    r"(?:\b(?:u?[ug]?id|ids|name|user(?:name)?|account|client|tenant|host|node|pod|container|cluster"
    r"|request|req|trace|span|job|task|build|commit|sha\d*|md5|hash|digest|checksum|etag|version"
    r"|revision|fingerprint|thumbprint|serial|kid|nonce|file|path|dir|bucket|class|type|ref|order"
    r"|method|test|at|in|on|from|by|for|of|entry|public|cursor|marker)"
    r"|\b(?:cache|partition|shard|object|primary|duplicate|idempotency|row|sort|host|public) key"
    r"|\b(?:page|next|continuation|sync) token)\Z"
)
_GIVES_A_VALUE = re.compile(r"\b(?:value|body|string|literal|data|text|echo|printf)\b")
_LEADS_TO_A_VALUE = frozenset(
    {"is", "was", "to", "now", "be", "use", "try", "with", "using", "=", "/"}
)
# A command with one of these words sets or presents a credential, unless it has one of the next.
_HANDLES_A_LOGIN = re.compile(r"\b(?:add|set)?user|\bauth|\b(?:token|unlock|acl)\b")
_TAKES_AN_ID = re.compile(
    r"\b(?:git|show|get|describe|list|logs?|inspect|exec|kill|delete|rm|revoke|rollback"
    r"|force|service|failed|invalid)\b|\Adeploy\b"
)
# An operator, a prompt, a shell's trace, or the word with which a person or a log quotes a command
_BEFORE_A_COMMAND = re.compile(
    r"(?i)[|+]+|\S*[$#]|(?:r[au]n|running|tried|typed|did|execut(?:ed|ing)|cmd|command):?"
)
_CREDENTIAL_OPTIONS = frozenset({"-a", "-k", "-p", "-P", "-t", "-w"})
_PROSE = re.compile(
    r"(?i:the|an?|for|to|of|in|on|at|by|is|was|are|has|and|not|with|from|after|while|when|error)"
    r"|(?:[A-Z]?[a-z]+ed|[A-Z][a-z]+ing|using|during):?"  # `billing` and `staging` are names
)

_PARTS = re.compile(
    r"""(?: (?P<flag> --?[\w.-]{2,80}+ [=:] | -[A-Za-z] (?=.) | /[a-z]: | > ) )?+
        (?: (?: \S*[?&] )? (?P<name> [\w.-]{1,80}+ ) = (?!=|\Z) )?
        (?: \w{1,64}+ / (?P<login> [^\s@/]++ ) (?= @[\w/] )
          | (?P<user> (?:\w{1,64}+\\)? (?:[A-Za-z][a-z\d.@_-]{0,64}+|[A-Z_]{2,64}+) [:%,] (?!//) )?
            (?P<value> (?: (?!&\w+=) \S )++ ) )""",
    re.VERBOSE,
)
_NO_SECRET = re.compile(
    r"[$~.<@-]|/[a-z]+/|[a-z]{2,8}_[^\W_]+\Z|.*(?:://|\[MASKED|::|\w\(.*\)|\.[a-z]{2,5}\Z)"
    r"|(?:[a-z]\w*\.){2}|[a-z][a-z\d]{2,}[./]|.*\$[A-Z_]{4}"
)
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Unlike `eu-west-1-EC2` and `10GiB/s`, in which the cases meet only in short stretches.
_MIXED_CASE = re.compile(r"(?<![^_./:,=-])(?=[^_./:,=-]{6})(?=[^_./:,=-]*[a-z])[^_./:,=-]+?[A-Z]")
# Syllables, without the letters that are rare in words.
_SPOKEN = re.compile(
    r"(?=.[a-z])(?i:(?!.*(?:[^bdno]j|q[^u]|z[^eo]|[^ei]x|[^aeiouy]{5}|[aeiouy]{4}))(?=.*[aeiouy])[a-z]+)"
)
_CHOSEN = re.compile(
    r"(?=.*[A-Za-z])(?=.*\d)(?:(?=.*[!@#$%^&*?])|(?=.*[a-z])(?=.*[A-Z])(?=(?:\D*\d){2}))[^/:(),]{8,}"
)
_WEAK = re.compile(r"[A-Za-z]{5,}\d{2,4}")
_SYMBOL = re.compile(r"\w[!#](?:\w*|!+)\Z|\w@\w+\Z")
_COMMIT_OR_UUID = re.compile(r"[0-9a-f]{12}|[0-9a-f]{40}|.*-.*")
_OPAQUE = re.compile(r"[^\W_]{12,}=*|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4,12}){4}")
# What is masked already, a Java class, a pod or a service
_NO_TOPIC = re.compile(r"\[MASKED|(?:\.\w+){4}|\w-[a-z]*\d[a-z\d]*(?:-|\Z)|-(?:service|svc)\Z")
_LONGEST = 4_096


def find_arguments(words: Sequence[Word]) -> Iterator[Span]:
    """Yield the positions of passwords and tokens in a line, judged by their look and context."""
    for at, span, parts, shape in _candidates(words):
        if _is_secret(parts, shape, words[max(0, at - _NEAR) : at], words[at + 1 : at + _NEAR]):
            yield span


def find_values(words: Sequence[Word]) -> Iterator[Span]:
    """Yield the positions of secret-like values among the words of a block such as `secrets:`."""
    for at, span, parts, _ in _candidates(words):
        label = parts["name"] or " ".join(word.text for word in words[max(0, at - 2) : at])
        if not _NAMES_A_THING.search(_spelled_out(label)):
            yield span


def _candidates(words: Sequence[Word]) -> Iterator[tuple[int, Span, re.Match[str], Shape]]:
    """Yield the words of a line that look like a password or token, or contain one.

    Each is given as its index, the value's position, the word's parts and the kind of value.
    """
    for at, (text, end) in enumerate(words):
        if 8 <= len(text) <= _LONGEST and " " not in text and (parts := _PARTS.match(text)):
            first, last = parts.span("login" if parts["login"] else "value")
            if shape := _shape(text[first:last]):
                start = end - len(text)
                yield at, (start + first, start + last, "secret"), parts, shape


@lru_cache(maxsize=4_096)
def _shape(value: str) -> Shape | None:
    if _NO_SECRET.match(value):
        return None
    if _is_generated(value):
        return "generated"
    if _CHOSEN.fullmatch(value):
        return "chosen"
    if _WEAK.fullmatch(value):
        return "weak"
    return "opaque" if _OPAQUE.fullmatch(value) and looks_random(value) else None


def _is_generated(value: str) -> bool:
    """Whether a value switches between cases and digits too often to be a readable name."""
    pieces = _PIECE.findall(value)
    size = sum(map(len, pieces))
    if size < 8 or len(pieces) < 4 or not _MIXED_CASE.search(value):
        return False
    spoken = sum(len(piece) for piece in pieces if len(piece) > 2 and _SPOKEN.fullmatch(piece))
    return spoken < 0.5 * size and size / len(pieces) < 4.5


def _is_secret(
    parts: re.Match[str], shape: Shape, before: Sequence[Word], after: Sequence[Word]
) -> bool:
    """Whether a suspicious word is a password or token, judging by the words around it.

    `parts` splits the word into flag, name and value. `shape` says how random the value looks.
    """
    previous = before[-1].text if before else ""
    flag = parts["flag"] or (previous if previous.startswith("-") else "")
    label = parts["name"] or flag or previous
    if parts["login"]:  # user/password@host
        return shape != "opaque" or not _COMMIT_OR_UUID.fullmatch(parts["login"])
    if parts["user"]:  # user:password, or else a label
        if _topic(parts["user"]) == "user" or _topic(flag) == "user":
            return True
        label = parts["user"]
    elif not parts["name"] and _is_prompt(before):
        return True
    if _is_credential_argument(parts, shape, flag, before):
        return True
    if _NAMES_A_THING.search(_spelled_out(f"{before[-2].text if before[1:] else ''} {label}")):
        return False
    if _is_piped(before, after):
        return shape == "generated" or bool(_topics([*before, *after]))

    if label.lower() in _LEADS_TO_A_VALUE and not _COMMIT_OR_UUID.fullmatch(parts["value"]):
        topics = _topics(before)
        if "password" in topics or (topics and _SYMBOL.search(parts["value"])):
            return True
    if shape == "weak":
        return _topic(flag or label) in ("password", "secret") and bool(flag or not after)
    return _context_shows_secret(shape, flag, label, before, after)


def _is_credential_argument(
    parts: re.Match[str], shape: Shape, flag: str, before: Sequence[Word]
) -> bool:
    """Whether a value is a credential passed to a shell command, judging by the words before it."""
    starts = (at + 1 for at, word in enumerate(before) if _BEFORE_A_COMMAND.fullmatch(word.text))
    command, value = before[max(starts, default=0) :], parts["value"]
    if not (command and command == _command(command) and PROGRAM.fullmatch(command[0].text)):
        return False
    verbs = [word.text for word in command if not re.search(r"\A-|=|:\Z", word.text)]
    spelled, label = _spelled_out(" ".join(verbs)), _spelled_out(parts["name"] or flag)
    if _TAKES_AN_ID.search(spelled) or _NAMES_A_THING.search(label or spelled):
        return False
    if shape == "chosen" and _SYMBOL.search(value) and len(command) > 1:
        return True
    if flag.startswith("--") or (parts["name"] or "").islower():  # its name says what it is
        return False
    is_about_secrets = any(_topic(verb) in ("password", "secret") for verb in verbs)
    if shape == "weak":
        return is_about_secrets and flag not in ("-u", "-U", "-h", "-n") and len(command) > 1
    if _COMMIT_OR_UUID.fullmatch(value) and shape == "opaque":
        return is_about_secrets and len(value) == 40
    return is_about_secrets or bool(_HANDLES_A_LOGIN.search(spelled)) or flag in _CREDENTIAL_OPTIONS


def _context_shows_secret(
    shape: Shape, flag: str, label: str, before: Sequence[Word], after: Sequence[Word]
) -> bool:
    """Whether nearby words, such as "password" or "token", show a value to be a secret.

    A value that looks like a hash or an id needs stronger evidence.
    """
    # In a command, the words around a value are about it. In prose or a log they may not be.
    command = _command(before)
    about, near = _topics(command), _topics([*before, *after])
    is_field = label.endswith(":") or label not in (flag, before[-1].text if before else "")
    is_led = label.lower() in _LEADS_TO_A_VALUE
    is_option = len(flag.rstrip(":")) == 2

    is_named = (flag or label.endswith("=")) and _topic(flag or label) in _SECRECY
    if is_named or (about and is_option) or (about & _SECRECY and shape != "opaque"):
        return True
    if _GIVES_A_VALUE.search(_spelled_out(flag or label)):
        return bool(near & _SECRECY)
    if shape == "opaque":
        is_placed = not after or after[0].text == END or _topic(label) in _SECRECY
        is_stated = label in ("is", "was", "=") and "password" in near
        return is_stated or (is_placed and bool(about & {"password", "secret"}))
    if is_field:
        return _topic(label) in _SECRECY
    if shape == "chosen":
        return is_led and bool(near & _SECRECY)
    is_argument = len(command) == len(before) > 1 and PROGRAM.fullmatch(command[0].text)
    return bool(near & _SECRECY or about or is_option or is_argument or (is_led and near))


def _is_piped(before: Sequence[Word], after: Sequence[Word]) -> bool:
    """Whether the word between `before` and `after` is fed to a command, by `echo … |` or `<<<`."""
    echoes = any(word.text in ("echo", "printf") for word in before[-3:])
    is_here_string = bool(before) and before[-1].text == "<<<"
    return is_here_string or (echoes and bool(after) and after[0].text == END)


def _command(words: Sequence[Word]) -> Sequence[Word]:
    """Return the trailing words that form one command, after any prose or earlier command."""
    for at in range(len(words), 0, -1):
        if words[at - 1].text == END or _PROSE.fullmatch(words[at - 1].text):
            return words[at:]
    return words


def _is_prompt(before: Sequence[Word]) -> bool:
    """Whether these words ask for a password, as `Password for kim:` does."""
    texts = [word.text.lower() for word in before]
    asks = any(_TOPICS["password"].search(a) and b == "for" for a, b in pairwise(texts))
    return bool(texts) and texts[-1].endswith(":") and (asks or _topic(texts[-1]) == "password")


def _topics(words: Sequence[Word]) -> set[Topic]:
    """Return which credential topics, such as "password" or "user", the words mention.

    A log's fields, such as `event=login`, do not count.
    """
    names = (
        word.text
        for at, word in enumerate(words)
        if word.text.startswith("-")
        or not ("=" in word.text or (at and words[at - 1].text.endswith(":")))
    )
    return {topic for name in names if (topic := _topic(name[:200]))}


@lru_cache(maxsize=4_096)
def _topic(word: str) -> Topic | None:
    if _NO_TOPIC.search(word):
        return None
    spelled = _spelled_out(word)
    return next((topic for topic, words in _TOPICS.items() if words.search(spelled)), None)


def _spelled_out(name: str) -> str:
    """Turn `--requestId=` or `REQUEST_ID` into `request id`."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])", name[:200])).lower()
