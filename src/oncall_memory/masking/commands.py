"""Finds secrets by their place: in a command, a statement, a password file or a block."""

import re
from collections.abc import Iterator, Sequence

from oncall_memory.masking import shell
from oncall_memory.masking.arguments import HINTS, PROGRAM, find_arguments, find_values
from oncall_memory.masking.shell import END, Word
from oncall_memory.masking.spans import Span, looks_like_password, reversed_before

# After these programs, such an argument is a password whatever it looks like. Each pattern reads a
# word after the word before it and a line break, and its group is the password.
_JOINED_OR_NEXT = r"(?:.*\n{0}|{0}\n)(.+)"
_PASSWORD_ARGUMENTS = {
    "mysql mysqldump mysqladmin mysqlsh mysqlcheck mysqlimport mysqlbinlog": r".*\n-p(.+)",
    "mariadb mariadb-dump mariadb-admin mariadb-check 7z 7za 7zr 7zz": r".*\n-p(.+)",
    "rar unrar winrar": r".*\n-h?p(.+)",
    "arj": r".*\n-g(.+)",
    "redis-cli valkey-cli": _JOINED_OR_NEXT.format("-a"),
    "sshpass": r"(?:sshpass\n-p|-p\n(?!\d+\Z))(.+)",
    "login mongo": r"-p\n(.+)",
    "mongosh mongodump mongorestore mongoexport mongoimport cqlsh": _JOINED_OR_NEXT.format("-p"),
    "sqlcmd osql isql bcp ipmitool unzip zip": _JOINED_OR_NEXT.format("-P"),
    "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd": _JOINED_OR_NEXT.format("-w"),
    "openssl": r".*\npass:(.+)",
    "curl": r"(?:-[sSLkfv]*u\n|--user\n|.*\n-u|.*\n--user=)[^:]*:(.+)",
    "http https xh": r"(?:-a|--auth)\n[^:]*:(.+)",
    "smbclient rpcclient": r"(?:-U\n|.*\n-U|.*\n--user=)[^%]*%(.+)",
    "sqlplus rman expdp impdp": r".*\n\w+/(.+?)(?:@[^@]*)?",
}
_PROGRAMS = {
    program: re.compile(pattern)
    for programs, pattern in _PASSWORD_ARGUMENTS.items()
    for program in programs.split()
}
# The password is the last of so many arguments, flags aside.
_POSITIONS = {"htpasswd": 3, "add_user": 2, "change_password": 2, "wpa_passphrase": 2, "mc": 6}
_WORTH_SPLITTING = re.compile(f'{HINTS.pattern}|sqlplus|rman |expdp|impdp|"-')
_COMMAND_START = re.compile(rf" *+(?:{PROGRAM.pattern}) (?<!\bat )")
_USER_FLAG = re.compile(r"-[uU]\w*|-D|--user(?:name)?(?:=.*)?")
_AFTER_A_USER = re.compile(r"(?:-[pPwW]\n|.*\n-[pP])(.+)")  # in any command that names a user
_ADDRESS = re.compile(r"[\d.:]+(?:/(?:tcp|udp))?|\w+://.*")

_QUOTED = r"""(?:'([^'\n]++)'|"([^"\n]++)")"""
_PAIR = rf"""\( ?+["'][^"'\n]{{1,100}}+["'], ?+{_QUOTED}"""
_STATEMENTS = [
    (opening, re.compile(opening + rest))
    for opening, rest in [
        ("> auth ", r"(?:[\w-]{1,64}+ (?=\S))?(\S++)"),  # at Redis's prompt
        (
            "identified ",
            rf"\s*+(?:with\s++\w++\s++)?by\s++(?:{_QUOTED}|(?=[^\s;]*[\d_#!+/])([^\s;]{{6,}}+)(?=;|\s*\Z|\n))",
        ),
        ("auth", rf"(?: ?= ?)?{_PAIR}"),  # a user and a password, in code
        ("login", rf"""\((?:["'][^"'\n]{{1,100}}+["']|\w{{1,40}}+), ?+{_QUOTED}\)"""),
    ]
]
# host:port:database:user:password, as in .pgpass
_PASSWORD_FILE = re.compile(r":(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]{0,62}+:|\*:){2}(\S++)(?![^\r\n])")
_HOST_BACKWARDS = re.compile(r"[\w.*-]{1,253}+(?!\S)")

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
    """Find the secrets in blocks such as a YAML `secrets:` mapping or a password here-document."""
    for anchor, pattern in _BLOCKS:
        if anchor in lower:
            for block in pattern.finditer(lower):
                for words in shell.split(text, *block.span("body")):
                    yield from find_values(words)


def find_statement_passwords(text: str, lower: str) -> Iterator[Span]:
    """Find passwords in SQL, in calls that log in, at Redis's prompt and in a .pgpass file."""
    for opening, pattern in _STATEMENTS:
        if opening in lower:
            for match in pattern.finditer(lower):
                if opening != "> auth " or text.startswith("> AUTH", match.start()):
                    yield *match.span(match.lastindex or 0), "password"
    for match in _PASSWORD_FILE.finditer(text):
        if _HOST_BACKWARDS.match(reversed_before(text, match.start(), 254)):
            yield *match.span(1), "password"


def find_in_commands(text: str, lower: str) -> Iterator[Span]:
    """Find the passwords and tokens among the arguments of shell commands in a text."""
    for start, end in shell.lines(text):
        if _COMMAND_START.match(text, start) or _WORTH_SPLITTING.search(lower, start, end):
            for words in shell.split(text, start, end):
                known = list(_by_place(words))
                yield from known
                ends = {span[1] for span in known}
                yield from (span for span in find_arguments(words) if span[1] not in ends)


def _by_place(words: Sequence[Word]) -> Iterator[Span]:
    start = 0
    for at, word in enumerate([*words, Word(END, 0)]):
        if word.text == END:
            for password in _passwords(words[start:at], words[at + 1 : at + 12]):
                if not password.text.startswith(("$", "-", "<")):
                    yield password.end - len(password.text), password.end, "password"
            start = at + 1


def _passwords(command: Sequence[Word], following: Sequence[Word]) -> Iterator[Word]:
    """Yield the passwords among a shell command's arguments.

    `following` is the command that it is piped to, as in `echo PASSWORD | sudo -S`.
    """
    texts = [word.text for word in command]
    if len(texts) > 1 and "echo" in texts[-3:-1] and _reads_a_password(following):
        yield command[-1]
    names_a_user = any(map(_USER_FLAG.fullmatch, texts))
    pattern = None
    for at, (previous, word) in enumerate(zip(["", *texts], command, strict=False)):
        pair = f"{previous}\n{word.text}"
        if pattern and (match := pattern.fullmatch(pair)):
            yield Word(match[1], word.end - (match.end() - match.end(1)))
        elif names_a_user and (match := _AFTER_A_USER.fullmatch(pair)) and _is_password(match[1]):
            yield Word(match[1], word.end)
        name = re.split(r"[/\\=]", word.text[-40:])[-1].lower().removesuffix(".exe")
        pattern = _PROGRAMS.get(name, pattern)
        if name in _POSITIONS:
            plain = [w for w in command[at + 1 : at + 12] if not w.text.startswith("-")]
            if len(plain) == _POSITIONS[name] and (name != "mc" or plain[0].text == "alias"):
                yield plain[-1]


def _is_password(argument: str) -> bool:
    return looks_like_password(argument) and not _ADDRESS.fullmatch(argument)


def _reads_a_password(command: Sequence[Word]) -> bool:
    texts = {word.text for word in command}
    return bool({"--password-stdin", "chpasswd"} & texts) or {"sudo", "-S"} <= texts
