"""What a heading in a postmortem announces, across the common templates."""

import re
from typing import Literal

Role = Literal[
    "summary",
    "symptoms",
    "cause",
    "factors",
    "fix",
    "failed",
    "timeline",
    "start",
    "date",
    "end",
    "service",
    "status",
    "context",
    "aside",
]

# The first that matches the whole heading counts. "Remediation" is left to `aside`: as often as
# not it lists what is still to be done.
_HEADINGS: dict[Role, str] = {
    "aside": r".*\b(?:action items?|actionables|follow ?ups?|next steps|to ?dos?|lessons?"
    r"|preventa?t?i\w+|recommendations?|improvements?|future"
    r"|long(?:er)? term|got lucky|get lucky)\b.*"
    r"|(?:review|corrective|proposed) actions.*|actions(?: following review)?|remediations?"
    r"|at+endees|authors?|responders|stats|references|links.*|appendix|scorecard|messaging"
    r"|supporting .*|what went .*|what could .*|howd we do|open questions|backlog check"
    r"|created|(?:last )?(?:edited|modified|updated)|(?:document|doc|report) status"
    r"|conclusions?|time to .*|names of people involved|(?:planned|proposed|permanent) fix",
    "failed": r"what (?:we tried that )?(?:did not|didnt) (?:work|help)"
    r"|failed (?:attempts?|fix(?:es)?|remedies|mitigations?)",
    "factors": r"contributing (?:factors?|causes?|conditions).*|triggers?",
    "cause": r"(?:the |blameless |probable |underlying |technical |primary )?(?:root ?)?causes?"
    r"(?: analysis| identification.*| summary| and (?:mitigation|trigger|resolution|fix)s?)?"
    r"|rca|what (?:were|was) the root causes?|why (?:did )?it happen(?:ed)?|the underlying issue"
    r"|(?:the )?(?:five|5) whys",
    "fix": r"(?:the |immediate |short term )?(?:resolution|fix|solution|recovery|mitigations?"
    r"|workaround)(?: (?:and )?(?:recovery|resolution|mitigation|steps|applied))?"
    r"|how (?:we|it was) (?:fixed|resolved)(?: it)?|what fixed it|actions taken",
    "timeline": r".*\btimeline\b.*|key events|chain of events|sequence of events|chronology",
    "start": r"(?:incident |impact |outage )?(?:start(?:ed)?|began|occurred)"
    r"(?: at| date| time| date time)?|first detected",
    "end": r"(?:incident |impact |outage )?(?:end(?:ed)?|resolved)(?: at| date| time| date time)?",
    "date": r"(?:incident )?date(?: of (?:the )?incident)?(?: and time| time)?",
    "service": r"(?:affected |impacted )?services?(?: affected| impacted| name)?",
    "status": r"(?:incident )?status",
    "summary": r"(?:incident |executive |issue |outage )?(?:summary|overview|description)"
    r"|what happened|tl ?dr|current status|abstract|fault",
    "symptoms": r"(?:summary of |customer |user |business )?impact(?: (?:and )?metrics)?|symptoms?"
    r"|identified|detection(?: (?:and )?response)?|affected users",
    "context": r"background|context|lead ?up|investigation|response|analysis"
    r"|.*\b(?:ruled out|red herrings?|hypothes[ie]s|we tried|attempts?|not the cause)\b.*",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _HEADINGS.items()}
_LONGEST = 80


def role_of(heading: str) -> Role | None:
    if len(heading) > _LONGEST:
        return None
    first, *others = re.split(r"(?i) (?:and|&) |/", heading, maxsplit=1)
    if others and (role := role_of(first)) in ("cause", "fix"):  # "Root cause and prevention"
        return role
    text = re.sub(r"\([^()]*\)|['’]", "", heading.casefold())
    text = " ".join(re.findall(r"[^\W_]+", re.sub(r"^[\W\d]*\d[.)] ", "", text)))
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(text)), None)
