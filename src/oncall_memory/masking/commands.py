"""Passwords that are known by their place: in a command, a statement or a password file."""

import re
from collections.abc import Iterator

from oncall_memory.masking.spans import Span, before, is_made_up

_ARGUMENT = r"""(?:'([^'\n]++)'|"([^"\n]++)"|(?![-$])([^\s"']++))"""
_OPTIONS = r"(?: [^\s|;&]{1,200}+){0,16}? "
_PAIR = r"""\( ?+["'][^"'\n]{1,100}+["'], ?+(?:'([^'\n]++)'|"([^"\n]++)")"""
# Here the argument is a password whatever it looks like.
_COMMANDS = [
    (command, re.compile(command + rest))
    for command, rest in [
        ("mysql", rf"(?:dump|admin)?{_OPTIONS}-p{_ARGUMENT}"),
        ("mariadb", rf"{_OPTIONS}-p{_ARGUMENT}"),
        ("redis-cli", rf"{_OPTIONS}-a {_ARGUMENT}"),
        ("> AUTH ", rf"(?:[\w-]{{1,64}}+ (?=\S))?{_ARGUMENT}"),  # at Redis's prompt
        ("sshpass", rf" -p ?{_ARGUMENT}"),
        ("mongo", rf"(?:sh|dump|restore)?{_OPTIONS}-p {_ARGUMENT}"),
        ("sqlcmd", rf"{_OPTIONS}-P ?{_ARGUMENT}"),
        ("ldap", rf"[a-z]{{3,8}}{_OPTIONS}-w ?{_ARGUMENT}"),
        (" login", rf"{_OPTIONS}-p {_ARGUMENT}"),
        ("echo ", rf"""(?:-n )?(?!"\$){_ARGUMENT}(?= \|[^\n|]{{0,200}}?--password-stdin)"""),
        ("curl", rf"""{_OPTIONS}(?:-u ?|--user[ =])["']?[^\s:]{{0,100}}+:{_ARGUMENT}"""),
        ("IDENTIFIED ", r"(?:WITH \w+ )?BY '([^'\n]++)'"),
        ("identified ", r"(?:with \w+ )?by '([^'\n]++)'"),
        ("auth", rf" ?= ?{_PAIR}"),  # a user and a password, in code
        ("Auth", _PAIR),
    ]
]
# In any other command, a short flag beside a user's name, if its argument looks made up.
_USER_FLAG = re.compile(r" (?:-[uUD]|--user(?:name)?)[ =]")
_PASSWORD_FLAG = re.compile(rf" -[pPwW] {_ARGUMENT}")
_COMMAND_REACH = 300
_PORTS = re.compile(r"[\d.:]+(?:/(?:tcp|udp))?")
# host:port:database:user:password, as in .pgpass
_PASSWORD_FILE = re.compile(r":(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}+:|\*:){2}(\S++)(?![^\r\n])")
_HOST_BACKWARDS = re.compile(r"[\w.*-]{1,253}+(?!\S)")


def find_command_passwords(text: str, lower: str) -> Iterator[Span]:
    for command, pattern in _COMMANDS:
        if command in text:
            for match in pattern.finditer(text):
                yield *match.span(match.lastindex or 0), "password"
    for match in _PASSWORD_FLAG.finditer(text):
        value = match[match.lastindex or 0]
        if is_made_up(value) and not _PORTS.fullmatch(value) and _names_a_user(text, match):
            yield *match.span(match.lastindex or 0), "password"
    for match in _PASSWORD_FILE.finditer(text):
        if _HOST_BACKWARDS.match(before(text, match.start(), 254)):
            yield *match.span(1), "password"


def _names_a_user(text: str, flag: re.Match[str]) -> bool:
    earlier = text[max(0, flag.start() - _COMMAND_REACH) : flag.start()].rpartition("\n")[2]
    later = text[flag.end() : flag.end() + _COMMAND_REACH].partition("\n")[0]
    return bool(_USER_FLAG.search(earlier + later))
