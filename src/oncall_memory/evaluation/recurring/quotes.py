"""What a record's own words say of its cause, and of what it was about."""

import re
from collections import Counter
from collections.abc import Sequence

from oncall_memory.incidents import Incident
from oncall_memory.matching import excerpts_of, explains
from oncall_memory.text import shorten

_TOKENS = 110
_READ = 20_000  # characters of a write-up
_WORD = re.compile(r"[^\W\d_][^\W_]+")
_MID_SENTENCE = re.compile(rf"(?<=[a-z,] ){_WORD.pattern}")
_LEAST_MENTIONS = 3
_FEW = 5  # write-ups


def stated_cause(incident: Incident, tokens: int = _TOKENS) -> str:
    """Its root cause or, if that is missing or long, the write-up's likeliest words on it."""
    stated = incident.root_cause or ""
    if not stated or shorten(stated, tokens) != stated:
        quotes = [finding.quote for finding in incident.findings if finding.kind == "cause"]
        stated = " … ".join(quotes[:2]) or stated or "; ".join(incident.contributing_factors)
    if not stated:
        passages = excerpts_of(incident, ())
        stated = next(filter(explains, passages), passages[0] if passages else "")
    return shorten(" ".join(stated.split()), tokens)


def title_subjects(incidents: Sequence[Incident]) -> dict[str, list[str]]:
    """By id, the products and components that the title names, for write-ups with no service.

    A name is a word that the write-ups often capitalise in mid-sentence. One that most of them
    use is the platform or the team, and tells no outage from another.
    """
    unnamed = [incident for incident in incidents if incident.narrative and not incident.service]
    texts = [_MID_SENTENCE.findall((one.narrative or "")[:_READ]) for one in unnamed]
    uses = Counter(word for words in texts for word in words)
    spread = Counter(word for words in texts for word in set(map(str.casefold, words)))
    names = {
        word.casefold(): word
        for word, count in reversed(uses.most_common())
        if not word.islower() and count >= max(_LEAST_MENTIONS, uses[word.lower()] / 3)
        if spread[word.casefold()] <= max(_FEW, len(texts) / 3)
    }
    in_titles = {one.id: dict.fromkeys(_WORD.findall(one.title.casefold())) for one in unnamed}
    found = {
        id: [names[word] for word in words if word in names] for id, words in in_titles.items()
    }
    return {id: named for id, named in found.items() if named}
