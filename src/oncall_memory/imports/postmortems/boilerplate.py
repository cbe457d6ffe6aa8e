"""Finds the lines that many write-ups share: a site's banner, a footer, a template's prompts.

Nobody wrote them about the incident. But failures recur, so a cause or a fix may be shared too.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby, takewhile
from pathlib import PurePath
from typing import NamedTuple

from oncall_memory.imports.headings import role_of
from oncall_memory.imports.postmortems.outline import is_property, outline_of_narrative
from oncall_memory.imports.postmortems.timeline import ZONE_REMARK

_FEWEST = 3  # write-ups that share a line
_MANY = 8
_SHARE, _NEARLY_ALL = 0.4, 0.8  # of the write-ups of one folder and format
_SENTENCE = 6  # words
_LEGAL = re.compile(r"(?i)©|\bcopyright\b|all rights reserved|creative commons|^confidential\b")
_ACCOUNT = ("summary", "symptoms", "cause", "factors", "fix", "failed", "setbacks", "actions")
_FACTS = ("service", "date", "start", "end", "duration")


class _ProseLine(NamedTuple):
    text: str
    section: int
    in_account: bool
    is_heading: bool = False


def find_boilerplate(
    narratives: Mapping[str, str],
    of_templates: Collection[str],
    earlier: Mapping[str, frozenset[str]],
) -> dict[str, frozenset[str]]:
    """Find each write-up's boilerplate lines, such as footers and template prompts, by file name.

    `of_templates` are the lines of blank templates, and `earlier` the boilerplate that earlier
    imports found.
    """
    groups: defaultdict[tuple[PurePath, str], dict[str, list[_ProseLine]]] = defaultdict(dict)
    for name, narrative in narratives.items() if of_templates or len(narratives) >= _FEWEST else ():
        groups[PurePath(name).parent, PurePath(name).suffix][name] = list(_lines(narrative))
    found = {}
    for group in groups.values():
        uses = Counter(text for lines in group.values() for text in {line.text for line in lines})
        legal = [text for text, n in uses.items() if n >= _FEWEST and _LEGAL.search(text)][:10]
        for name, lines in group.items():
            prompts = {line.text for line in lines if line.text in of_templates}
            notices = {text for text in legal if text in narratives[name]}
            notices |= {n.text for n in lines for text in legal if n.text[:60] == text[:60]}
            if unwanted := prompts | notices | _shared(lines, uses, len(group)):
                found[name] = frozenset(unwanted)
    for name, narrative in narratives.items():
        before = earlier.get(PurePath(name).name, frozenset())
        if any(line in narrative for line in before):
            found[name] = before | found.get(name, frozenset())
    return found


def _lines(narrative: str) -> Iterator[_ProseLine]:
    """Yield a write-up's headings and prose lines, which are the ones that may be boilerplate."""
    for number, section in enumerate(outline_of_narrative(narrative)):
        if section.heading:
            yield _ProseLine(section.heading, number, in_account=False, is_heading=True)
        for line in section.lines if role_of(section.heading) not in _FACTS else ():
            is_data = line.code or " | " in line.text or is_property(line.text)
            is_status = role_of(section.heading) == "status" and len(section.lines) == 1
            if not (is_data or is_status or ZONE_REMARK.search(line.text)):
                yield _ProseLine(line.text, number, section.role in _ACCOUNT)


def _shared(lines: Sequence[_ProseLine], uses: Counter[str], total: int) -> set[str]:
    def is_common(line: _ProseLine) -> bool:
        count, is_sentence = uses[line.text], len(line.text.split()) >= _SENTENCE
        is_frequent = count >= _MANY and (is_sentence or count >= _SHARE * total / 2)
        return is_frequent or count >= max(_FEWEST, _SHARE * total)

    body = [line for line in lines if not line.is_heading]
    own = {line.section for line in body if not is_common(line)}
    if not own:
        return set()  # a copy of another write-up, and not a page of a site
    ending = takewhile(lambda line: uses[line.text] >= _NEARLY_ALL * total, reversed(body))
    footer = {line.text for line in ending}
    # From the account, a line goes only on more evidence, and only from beside the author's own.
    shared = {
        line.text
        for line in filter(is_common, body)
        if not line.in_account
        or (line.section in own and (uses[line.text] >= _MANY or line.text in footer))
    }
    # A menu is a run of short lines. It may wrap in several ways, and pass for a heading.
    for is_menu, run in groupby(lines, lambda n: uses[n.text] >= _FEWEST and len(n.text) < 100):
        menu = [line for line in run if is_menu]
        if sum(not line.is_heading and len(line.text.split()) < 4 for line in menu) >= _MANY:
            inner = (line for line in menu[2:-2] if line.is_heading)
            shared |= {line.text for line in (*inner, *(n for n in menu if not n.is_heading))}
    return shared
