"""Finds secrets by the name in front of them: `password=…`, `"token": "…"`.

The same words fill error messages ("failed to refresh token: connection refused"), so the looser
the syntax, the more the value itself must look like a secret.
"""

import re
from collections.abc import Iterator

from oncall_memory.masking.spans import (
    Span,
    has_letter_and_digit,
    looks_like_password,
    looks_random,
    reversed_before,
)

_KEY_OWNERS = (
    "api", "access", "secret", "private", "account", "app", "application", "auth", "client",
    "encryption", "signing", "license", "master", "routing", "integration", "subscription",
    "service", "hindsight", "session", "hmac", "ssh", "shared", "unseal", "recovery", "root",
)  # fmt: skip
_PASSWORD_IN_OTHER_LANGUAGES = (
    "passwort", "kennwort", "wachtwoord", "mot de passe", "contraseña", "senha", "lösenord",
    "passord", "adgangskode", "salasana", "hasło", "heslo", "jelszó", "parola", "şifre", "пароль",
    "パスワード", "密码", "密碼", "비밀번호",
)  # fmt: skip
_OWNED = "|".join(f"(?<={owner}key)|(?<={owner}[_. -]key)" for owner in _KEY_OWNERS)
_AFTER_NAME = r"""
    (?P<suffix> (?:[_.-]?(?:base|value|data|hash|b64|base64|string|prod|old|new|\d{1,2})
                  | [ ]\d{1,2}(?=:) )?+ )
    (?P<qualifier> (?:_[a-z0-9]{1,20}+){0,3}+ )
    (?: (?P<pair> \\*+["']?+ ,?+ \s{0,40}+ \\*+["']?+ value \\*+["']?+ [:=] [ ]?+ )
      | (?P<quoted> \\*+["'] \]?+ [ \t]{0,40}+ (?:=>|[:=]) [ \t]{0,40}+ )
      | (?P<cell> [*`]{0,2}+ (?: [ ]{0,40}+ [|│\t] [ \t]{0,40}+ | [ ]{2,40}+ )
                | (?: ["'] , [ ]?+ | \( ) (?=b?["']) )
      | (?P<equals> \]?+ (?:=>[ ]?+|=(?!=)|%3d) | [ \t]{1,40}+ (?:=>|:?=(?!=)) [ \t]{0,40}+ )
      | (?P<colon> \*{0,2}+ (?:[ \xa0]?+:(?!:)|：) (?:\*\*(?=[ ]))?+ [ \t]{0,40}+ )
      | (?P<tag> > (?=[^<>\n]{1,4096}+</) )
      | (?P<space> [ ] (?:(?:is|was|to):?[ ])?+
          (?: (?=["'`]|[^\s\d]{0,40}+\d|\S{20}) | (?P<word>) ) )
    )"""
_NAMES = [
    (anchor, re.compile(re.escape(anchor) + rest + _AFTER_NAME, re.VERBOSE), kind)
    for anchor, rest, kind in [
        ("pass", r"(?:word|wd|phrase|code|(?<![a-z]pass)|(?<=(?:re|db|ey)pass))", "password"),
        ("pw", "(?:d|(?<![a-z]pw))", "password"),
        *((word, "", "password") for word in _PASSWORD_IN_OTHER_LANGUAGES),
        ("secret", "", "secret"),
        ("token", "", "token"),
        ("credential", "s?", "secret"),
        ("key", f"(?:{_OWNED}|(?<=_key)(?P<any_key>))", "api_key"),
        ("auth", "(?<![a-z]auth)", "token"),
        ("sess", "(?:ion_?)?id(?<![^a-z]session_id)", "token"),
    ]
]
_NAME_BACKWARDS = re.compile(r"[\w.-]*")
_LINE_START_BACKWARDS = re.compile(r"(?: -)?[ \t]*(?:[\r\n]|\Z)")
_DESCRIBES = re.compile(
    r"_(?:id|name|file|path|dir|url|uri|arn|ref|type|version|sha\d*|fingerprint|endpoint)\b"
)

_QUOTED = re.compile(
    r"""[bu]?(?: \\++"((?:[^"\\\n]|\\++[^"\n])*+) | "((?:[^"\\\n]|\\.)*+)
              | '((?:[^'\\\n]|\\.|'')*+) | `([^`\n]*+) | \{([^{}\s"':]++)\}(?=;|\s|\Z) )""",
    re.VERBOSE,
)
_BLOCK = re.compile(r"[|>][+-]?\r?\n([ \t]++)(\S[^\n]*+(?:\n\1[^\n]*+)*+)")
# A delimiter ends a bare value only where another field, or nothing, follows it.
_BARE = re.compile(
    r"""(?: [^\s"'&;,\\\x1b]++ | [&;,](?![\w. -]{1,40}[=:]|[\s"']|\Z) | \\(?![nrt"'\\])
          | ["'](?=\w) )++""",
    re.VERBOSE,
)
_TAG_TEXT = re.compile(r"[^<]++")
_MORE_WORDS = re.compile(r"(?: [^\s:=#]++){1,12}+(?=[ \t]*+(?:[\r\n#]|\Z))")
# A validator's message has these, and a passphrase is not likely to begin with one.
_MESSAGE = re.compile(
    r"(?i)(?:must|should|can|cannot|can't|could|may|is|was|has|does|did|too|this|the|needs?) "
)
_PATH_OF_WORDS = re.compile(r"[a-z]++(?:[./][a-z_-]++)++")
_ADDRESS = re.compile(r"(?:[a-z]++://[^@\s]*+|unix:\S++|[\w.-]++:\d{2,5};?)")
_LONG = 200  # a bare value this long is a secret, so a refused one was cheap to read

_NO_SECRET = re.compile(
    r"""(?ix) \W{0,2} | [*x•.]+ | <[\w -]*>? | \[?(?:redacted|filtered|hidden|masked)\]? | \[mask.*
      | (?-i:\$[A-Z_]+) | \$?\{\{.* | \$[{(].* | %\(?\w*\)?s | [{\[]["{].* | arn:.*
      | /(?:run|var|etc|home|tmp|opt|mnt)/.*
      | null | nil | none | undefined | true | false | yes | no | on | off | empty | unset | n/a
      | ok | not | missing | invalid | expired | revoked | required | incorrect | wrong | unknown
      | failed | failure | error | denied | rejected | refused | timeout | rotated | changed
      | enabled | disabled | unauthorized | forbidden | mismatch | authentication | permission"""
)
_QUANTITY = re.compile(r"\d{1,4}(?:[./]\d+)?(?:[mµn]?s|[mh%])?")
_RING_POSITION = re.compile(r"-\d{1,19}|\d{17,19}")  # what Cassandra calls a token
_NEXT_WORDS = re.compile(r"""[a-z]{1,7}+ [\w/"']""")  # as in `token = new Token()`
_PROSE = re.compile(r"[A-Za-z][a-z]*(?:[-/.'][A-Za-z]+)*|[A-Z_]+|\S+:|https?://.*|/.*")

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


def find_named(text: str, lower: str) -> Iterator[Span]:
    """Find the values that follow a name such as `password`, `token` or `api_key`."""
    for anchor, pattern, kind in _NAMES:
        if anchor not in lower:
            continue
        done = 0
        for name in pattern.finditer(lower):
            if name.start() >= done and (span := _secret_after(name, text, kind)):
                done = span[1]
                yield *span, kind


def _secret_after(name: re.Match[str], text: str, kind: str) -> tuple[int, int] | None:
    """Return the start and end of the value after a name such as `password`, if it is a secret."""
    lead = reversed_before(text, name.start(), 80)
    stem = _NAME_BACKWARDS.match(lead)
    assert stem
    is_flag = stem[0].endswith("-")
    if lead[stem.end() :].startswith(":DEKSAM[") or (name["word"] is not None and not is_flag):
        return None

    start = name.end()
    enclosed = _QUOTED.match(text, start) or _BLOCK.match(text, start)
    if enclosed:
        start, end = enclosed.span(enclosed.lastindex or 0)
    elif bare := (_TAG_TEXT if name["tag"] else _BARE).match(text, start, start + _LONG):
        end = bare.end()
        if end - start == _LONG and not name["space"]:
            whole = (_TAG_TEXT if name["tag"] else _BARE).match(text, start)
            assert whole
            return whole.span()
        end = start + len(_without_closers(bare[0]))
    else:
        return None

    value = text[start:end]
    if _NO_SECRET.fullmatch(value) or (is_flag and name["space"] and value.startswith("-")):
        return None
    word = name[0][: name.start("suffix") - name.start()]
    is_password = (kind == "password" and word != "pass") or (word == "pass" and bool(stem[0]))
    if word == "pwd" and value.startswith("/"):
        return None
    if word == "pass" and name["space"] and _ADDRESS.fullmatch(value):  # nginx's proxy_pass
        return None
    if not is_password and _QUANTITY.fullmatch(value):
        return None
    if word == "token" and not stem[0] and _RING_POSITION.fullmatch(value):
        return None
    # `secret=prod/db` says which secret, but SECRET=my.own.words is one.
    is_variable = text[name.start() : name.end("qualifier")].isupper()
    if not (is_password or is_variable) and _PATH_OF_WORDS.fullmatch(value):
        return None

    if name["qualifier"] or name.groupdict().get("any_key") is not None:
        # TOKEN_STAGING and STRIPE_KEY hold secrets; token_ttl and partition_key do not.
        secret = (
            not name["space"]
            and not _DESCRIBES.search(name["qualifier"])
            and (is_variable or is_password)
            and (
                looks_random(value) or (is_password and is_variable and looks_like_password(value))
            )
        )
    elif word == "auth":
        secret = looks_random(value) and not name["space"]
    elif name["cell"]:  # or the next heading of a table, or the next name in a list
        secret = looks_random(value) or (
            looks_like_password(value) and (is_password or word != "pass")
        )
    elif name["space"] and not is_flag:
        if is_password:
            secret = bool(enclosed) or looks_like_password(value)
        else:
            secret = kind != "secret" and len(value) >= 20 and looks_random(value)
    elif name["colon"] and not enclosed:
        starts_line = bool(_LINE_START_BACKWARDS.match(lead, stem.end()))
        more = not _MESSAGE.match(text, start) and _MORE_WORDS.match(text, end)
        if starts_line and is_password and more and text[name.start()].islower():
            return start, more.end()  # a YAML passphrase
        is_last = text[end : end + 1] != " " or text.startswith(" #", end)
        is_field = starts_line or is_password or bool(stem[0].strip("."))
        if _PROSE.fullmatch(value) and not looks_random(value.rpartition("/")[2]):
            secret = is_last and is_field and not value.endswith(":")
        else:
            secret = is_field or looks_random(value) or looks_like_password(value)
    elif not (is_password or enclosed) and text[start - 1] == " " == text[end : end + 1]:
        secret = len(value) > 2 and not _NEXT_WORDS.match(text, start)
    else:
        secret = is_password or len(value) > 2
    if not secret:
        return None
    whole = None if enclosed or end - start < _LONG else _BARE.match(text, start)
    return start, whole.end() if whole else end


def _without_closers(value: str) -> str:
    """Strip a trailing full stop and unmatched closing brackets from a possible secret."""
    value = value.rstrip(".")
    for opener, closer in ("()", "{}", "[]", "<>", "``"):
        if value.endswith(closer) and (opener == closer or opener not in value):
            value = value.rstrip(closer)
    return value


def find_headers(text: str, lower: str) -> Iterator[Span]:
    """Find the credentials in Authorization and Cookie headers, and bearer tokens."""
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
        if looks_random(value) or has_letter_and_digit(value):
            yield *match.span(1), "token"
    for match in _COOKIE.finditer(lower):
        yield *match.span(1), "cookie"
