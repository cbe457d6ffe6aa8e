"""What a table's Outcome cell, or a ticket's close code, says of a fix."""

import re

from oncall_memory.imports.fields import closed_unfixed, plain
from oncall_memory.records.models import Outcome

_GOOD = (
    "(?:work(?:ed|s)?|help(?:ed|s)?|fix(?:ed)?|(?:re)?solved?|succe(?:ss(?:ful)?|eded)|effect(?:ive)?"
    "|mitigated|recovered|restored|ok(?:ay)?|erfolgreich|geholfen|behoben|gelost|reussi|resolu"
    "|funciono|resuelto|funcionou|resolvido)(?:it)?"
)
_NOT = "(?:(?:did|does|was|had|has|made)?(?:not?|nt)|un|in|nicht|non|pas|nao)"
# Of a whole phrase, without its spaces and punctuation.
_PHRASES: dict[Outcome, str] = {
    "MADE_WORSE": r"(?:made(?:it|things|matters)?|got)?worse(?:ned)?|backfired|schlimmer|pire|peor",
    "FAILED": rf"{_NOT}(?:{_GOOD}|change|difference|luck|improvement)|fail(?:ed|ure|s)?|no?|false"
    r"|nein|non|nao|fehlgeschlagen|echec|fallo|falhou",
    "WORKED": rf"{_GOOD}|y(?:es)?|true|ja|oui|si|sim",
    "UNVERIFIED": rf"{_NOT}(?:known|verified|confirmed|tested|clear|sure)|pending|tb[cd]|na"
    rf"|(?:{_GOOD})?(?:partial(?:ly)?|partly|temporar(?:y|ily))(?:{_GOOD})?",
}
_MARKS = str.maketrans(dict.fromkeys("❌✗✘✖👎", ",no,") | dict.fromkeys("✅✓✔☑👍", ",yes,"))
_SOLVED = re.compile(r"(?:solution|workaround)provided|solved|fixed")


def outcome_of(text: str) -> Outcome | None:
    """None if it is not understood. A success with more to it, such as "but", is not."""
    parts = re.split(r"[,;:(\n]| [-–—] ", text[:200].translate(_MARKS))
    read = [_phrase(words) for words in map(plain, parts) if words]
    if not read:
        return "UNVERIFIED"
    if "MADE_WORSE" in read and read[0] == "FAILED":
        return "MADE_WORSE"
    return None if read[0] == "WORKED" and len(set(read)) > 1 else read[0]


def outcome_of_close_code(code: str) -> Outcome | None:
    """None if the ticket was closed without a fix. Most codes, such as Done, prove nothing."""
    if closed_unfixed(code):
        return None
    return "WORKED" if _SOLVED.match(plain(code)) else "UNVERIFIED"


def _phrase(words: str) -> Outcome | None:
    words = words.removeprefix("it")
    return next((name for name, form in _PHRASES.items() if re.fullmatch(form, words)), None)
