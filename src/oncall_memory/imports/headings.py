"""Classifies the headings of postmortems by what their sections hold."""

import re
from typing import Literal

Role = Literal[
    "summary",
    "symptoms",
    "cause",
    "factors",
    "fix",
    "failed",
    "setbacks",
    "duration",
    "timeline",
    "start",
    "date",
    "end",
    "service",
    "status",
    "context",
    "title",
    "actions",
    "aside",
]

AFTERWARDS = ("actions", "aside")  # sections that do not tell what happened

# The first that matches the whole heading counts. "Remediation" is among the `actions`: more often
# than not it lists what is still to be done.
_HEADINGS: dict[Role, str] = {
    "actions": r".*\b(?:action (?:items?|points?|plan)|actionables|follow ?ups?|next steps"
    r"|to ?dos?|preventa?t?i\w+|recommendations?|improvements?|future|long(?:er)? term"
    r"|(?:prevent|avoid)\w* .*(?:recurr\w+|again))\b.*"
    r"|(?:review|corrective|proposed|remedial|outstanding|open) (?:actions?|measures|tasks).*"
    r"|(?:actions|tasks)(?: following review)?|remediations?(?: items| tasks| plan)?"
    r"|what (?:we are|were|are we) (?:doing|changing).*|what we will .*"
    r"|(?:planned|proposed|permanent) fix(?:es)?",
    "aside": r".*\b(?:lessons?|got lucky|get lucky)\b.*"
    r"|at+endees|authors?|responders|stats|references|links.*|appendix|scorecard|messaging"
    r"|supporting .*|what went .*|what could .*|howd we do|open questions|backlog check"
    r"|created|(?:last )?(?:edited|modified|updated)|(?:document|doc|report) status"
    r"|conclusions?|time to (?!repair|recover|resol|restor|mitigat).*|what worked(?: well)?"
    r"|what (?:did not|didnt) go .*|owner.*|reviewers?|participants|table of contents|attachments"
    r"|names of people involved",
    "title": r"(?:incident |issue |problem |postmortem )?title|incident name"
    r"|name of (?:the )?incident|subject|headline",
    "failed": r"what we tried that (?:did not|didnt) (?:work|help)|what (?:did not|didnt) help"
    r"|failed (?:attempts?|fix(?:es)?|remedies|mitigations?)",
    # A review lists faults of its process under this heading as often as remedies.
    "setbacks": r"what (?:did not|didnt) work(?: well)?",
    "duration": r"time to (?:repair|recover|resol|restor|mitigat)\w*|m?ttr"
    r"|(?:(?:incident|outage|impact|total|customer|user) ){0,3}(?:duration|downtime)"
    r"(?: of (?:the )?(?:incident|outage|impact))?|(?:outage|incident) length",
    "factors": r"contributing (?:factors?|causes?|conditions).*|triggers?",
    "cause": r"(?:the |blameless |probable |underlying |technical |primary )?(?:root ?)?causes?"
    r"(?: analysis| identification.*| summary| and (?:mitigation|trigger|resolution|fix)s?)?"
    r"|rca|what (?:were|was) the root causes?|why (?:did )?it happen(?:ed)?|the underlying issue"
    r"|(?:the )?(?:five|5) whys",
    "fix": r"(?:the |immediate |short term )?(?:resolution|fix|solution|recovery|mitigations?"
    r"|workaround)(?: (?:and )?(?:recovery|resolution|mitigation|steps|applied))?"
    r"|how (?:we|it was) (?:fixed|resolved)(?: it)?|what fixed it|actions taken",
    "timeline": r".*\btimeline\b.*|key events|chain of events|sequence of events|chronology",
    "start": r"(?:customer )?(?:incident |impact |outage )?(?:start(?:ed)?|began|occurred)"
    r"(?: at| date| time| date time)?|first detected"
    r"|(?:impact|incident|outage) (?:time|window|period)",
    "end": r"(?:customer )?(?:incident |impact |outage )?(?:end(?:ed)?|resolved)"
    r"(?: at| date| time| date time)?",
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
# German, French, Spanish, Portuguese, Italian, Dutch, Russian, Japanese, Chinese and Korean.
_TRANSLATIONS: dict[Role, str] = {
    "summary": "zusammenfassung|beschreibung|résumé|resumen|resumo|riepilogo|samenvatting"
    "|описание|概要|概述|摘要|요약",
    "symptoms": "auswirkung(?:en)?|symptome|symptômes|impacto|síntomas|impatto|влияние"
    "|影響(?:範囲)?|影响|영향",
    "cause": "(?:grund|fehler)?ursachen?|cause (?:racine|première)|causas?(?: ra[ií]z)?|oorzaak"
    "|(?:корневая )?причина|(?:根本)?原因|(?:근본 )?원인",
    "fix": "lösung|behebung|résolution|solución|resolución|solução|resolução|soluzione|oplossing"
    "|решение|対応|対処|復旧|解决方案|해결",
    "timeline": "zeitleiste|(?:zeitlicher )?ablauf|chronologie|cronolog[ií]a|tijdlijn|хронология"
    "|タイムライン|時系列|时间线|타임라인",
    "date": "datum|fecha|дата|日付|発生日時?|日期|날짜",
    "service": "dienst|servicio|serviço|сервис|サービス|服务|서비스",
    "title": "titel|titre|título|titolo",
    "actions": "massnahmen|nächste schritte|próximos pas+os|再発防止策?|改进措施",
}
_PATTERNS = {
    role: re.compile("|".join(filter(None, [pattern, _TRANSLATIONS.get(role)])))
    for role, pattern in _HEADINGS.items()
}
_LONGEST = 80


def role_of(heading: str) -> Role | None:
    """Classify a postmortem's heading as "cause", "fix", "timeline" and so on, or return None."""
    if len(heading) > _LONGEST:
        return None
    first, *others = re.split(r"(?i) (?:and|&) |/", heading, maxsplit=1)
    if others and (role := role_of(first)) in ("cause", "fix"):  # "Root cause and prevention"
        return role
    text = re.sub(r"\([^()]*\)|['’]", "", heading.casefold())
    text = " ".join(re.findall(r"[^\W_]+", re.sub(r"^[\W\d]*\d[.)] ", "", text)))
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(text)), None)
