"""Recognises text that stands in for an answer: a tool's prompt, or a word for "not known"."""

import re

_NOTHING = (
    r"comments?|content|text|data|description|details?|information|notes?|entries|items?|response"
    r"|summary|value|answer|results?|action items?|follow.?ups?|timeline(?: entries| events)?"
    r"|(?:root )?causes?|resolution|updates?|fix(?:es)?|steps|remediation|mitigation"
)
_WRITTEN = (
    r"added|provided|entered|given|written|specified|selected|documented|recorded|posted|available"
    r"|filled (?:in|out)"
)
_SO_FAR = r"(?: (?:yet|here|so far|(?:for|on|to) this \w+))*"
_TO_WRITE = r"description|summary|details?|text|comments?|explanation|overview|timeline|title|here"
_PLACEHOLDER = re.compile(
    r"(?i)\W*+(?:"
    rf"(?:no (?:{_NOTHING})|nothing|none|(?:this (?:section|field) \w+ )?not)"
    rf"(?: (?:have|has|is|are|was|were|been|yet))* (?:{_WRITTEN}|yet){_SO_FAR}"
    rf"|there (?:is|are) no (?:{_NOTHING})(?: (?:{_WRITTEN}))?{_SO_FAR}"
    r"|no (?:response|comments?|content|description)|nothing (?:here|to show)(?: yet)?"
    r"|empty|untitled|placeholder(?: text)?|lorem ipsum.*|x{3,}"
    r"|(?:this section is|intentionally) (?:left )?(?:empty|blank)"
    r"|to be (?:completed|filled(?: in| out)?|written|added)(?: .{1,40})?"
    r"|(?:click|tap) (?:or tap )?(?:here )?to (?:enter|add|edit).*|choose an item|start typing.*"
    r"|(?:type|press) \W?(?:/|@|enter).* (?:to|for) .*|your .{1,30} here|.{1,40} goes here"
    r"|(?:please |briefly )?(?:describe|explain|summari[sz]e|outline|fill in) .*"
    r"|(?:please )?(?:list|write down|detail|document|state|identify|record) "
    r"(?:the|what|any|all|how) .*\b(?:the|this) (?:incident|issue|outage|problem)"
    r"|(?:an? (?:brief|short|high.level) (?:description|summary|overview) of"
    r"|the steps (?:that were )?taken) [^:]*"
    r"|(?:what|why|how) (?:happened|it happened|caused|was done|did we|we (?:did|fixed))\b[^.:]*"
    r"|(?:please )?(?:add|enter|include|insert|provide|type|write|give)"
    rf"(?: (?:an?|the|your|brief|short|detailed|more))* (?:{_TO_WRITE})(?: (?:of|about|here)\b.*)?"
    r"|(?:add|enter|include|insert|type|write|paste) .* here"
    r")\W*"
)
_BRACKETED = re.compile(r"\{\{.*\}\}\W*|<[^<>]*>\W*|\[(?![ xX]?\])[^\[\]\d]{3,}\]\.?")
_NON_ANSWER = re.compile(
    r"(?i)\W*+(?:n/?a|none|tb[acd]|todo|unknown|pending|not applicable|(?:five|5) whys"
    r"|(?:still )?(?:under investigation|investigating|to be (?:determined|confirmed))"
    r"|(?:.{0,30}cause.{0,20}? )?(?:(?:still )?unknown|not (?:yet )?(?:been )?(?:known|found"
    r"|determined|identified)|never (?:found|identified))\b.*"
    r"|(?:what|why|how|when|who|which) [^.!]*\?)?\W*"
)
_LONGEST = 200  # characters


def is_placeholder(text: str) -> bool:
    """Whether a line is a template's unfilled prompt, such as "Describe the impact here"."""
    return len(text) < _LONGEST and bool(_PLACEHOLDER.fullmatch(text) or _BRACKETED.fullmatch(text))


def is_blank(text: str) -> bool:
    """Whether a line of a postmortem says nothing: a template's prompt, "TBD" or the like."""
    return is_placeholder(text) or (len(text) < _LONGEST and bool(_NON_ANSWER.fullmatch(text)))
