"""English word patterns that recognise negations, statements of cause and future plans.

They split sentences, and serve as features. What a sentence means is for a fitted model to judge.
"""

import re

_NOT = r"(?:\bnot|\bnever|n['’]t)\b"
_BECAUSE = r"due to|because|caused by|as a result of|owing to"
_SO = r"meant that|result(?:ed|ing) in|l(?:ed|eading) to"
_WILL = r"will|should|plan(?:s|ned|ning)? to|(?:are )?going to"

NEGATION = re.compile(rf"(?i)\b(?:no|neither|nor|nobody|cannot|without)\b|\w*{_NOT}")
# What follows is advised against.
PROHIBITION = re.compile(
    r"\b(?:(?:do|should|must) ?n[o’']t|never|avoid\w*|instead of|rather than"
    r"|without|no need to|refrain from)\b(?! (?:hesitate|forget|wait|delay))"
)
# What stands before is advised against, since it does not help.
DISMISSAL = re.compile(
    r"\b(?:(?:did|does|will|would|wo) ?n[o’']t (?:help|work|fix)"
    r"|(?:failed|made (?:it|things) worse) (?:before|last time|in \S*\d))"
)
FAILURE = re.compile(
    r"(?i)\b(?:(?:not?|n.t|never) (?:\w+ ){0,2}(?:help|work|fix|resolve|solve|effect|difference"
    r"|change|improve|luck|success)\w*|\w+n.t (?:\w+ ){0,2}(?:help|work|fix|resolve|solve)\w*"
    r"|worse|no avail|unsuccessful\w*|without success|ineffective)\b"
)
# The three clauses of "A did not help, nor did B; C did".
DID_NOT_HELP = re.compile(
    r"(?i)(?P<action>.+?)(?:,? (?:but|which)(?: it| this| that)?)? (?:did ?n[o’']t"
    r" (?:help|work)|had no effect|(?P<worse>made (?:\w+ ){1,2}worse))"
)
NOR_DID = re.compile(r"nor did (?P<action>.+)")
DID = re.compile(r"(?:but )?(?P<action>.+) did")

BEFORE_CAUSE = re.compile(rf"(?i),? (?:{_BECAUSE})\b")
BEFORE_EFFECT = re.compile(rf"(?i)\b(?:{_SO}) (?!\w+ ?$)")
CAUSAL = re.compile(
    rf"(?i)\b(?:{_BECAUSE}|{_SO}|caus(?:e|ed|ing)|result(?:ed|ing)|triggered by|turned out|culprit"
    r"|traced)\b"
)
# Its group is what is blamed.
ATTRIBUTION = re.compile(
    rf"(?i)\b(?:(?:root[ -]cause|rca|cause)(?: was| is|:)|{_BECAUSE}|result of|triggered by"
    r"|(?:traced|tracked|attributed)(?: \w+){0,2} to|turned out)((?:[^.;!?\n]|\.(?=\w)){1,200})"
)

# A write-up says that its failure is not the first of its kind.
RECURRENCE = re.compile(
    r"(?i)\b(?:(?:second|third|another) (?:occurrence|instance)|(?:second|third) time (?:that|this)"
    r"|(?:has|had) happened before|happened again|(?:was|is) a (?:recurrence|repeat) of"
    r"|same (?:issue|problem|cause) as)\b"
)
_DENIED = re.compile(rf"{_NOT} (?:been |yet )?([a-z]+)")
_RULED_OUT = re.compile(rf"(?i)\bruled out\b|\b(?:was|were|is) ?{_NOT} the (?:root )?cause")
_PROMISE = re.compile(rf"(?i)\bwe (?:{_WILL})\b")
_PLAN = re.compile(
    rf"(?i)^\[ \]|^status: |\b(?:{_WILL}|could be|might|needs? to|todo|to be done|consider(?:ing)?"
    r"|intend|propos\w+|next (?:week|sprint|quarter))\b"
)
# The stems of what is done to a system to mend it.
_ACTS = (
    r"(?:re-?)?(?:restart|reboot|revert|roll|increas|rais|reduc|lower|decreas|remov|delet|add|updat"
    r"|upgrad|downgrad|replac|creat|deploy|enabl|disabl|scal|drain|cordon|flush|clear|renew|rotat"
    r"|patch|switch|kill|block|bump|pinn?|resiz|cycl|appl[iy]|merg|bann?|depool|pool|restor|mov"
    r"|chang|stopp?|start|install|configur|correct|turn|purg|load|revok|direct|rout|migrat|extend"
    r"|lengthen|shorten|doubl|throttl|limit|clean|fix|resolv|solv|mitigat|repair|promot|terminat"
    r"|edit|adjust|modifi|swapp?|paus|suspend|push|releas|provision|power-?cycl|truncat|prun"
    r"|toggl|attach|launch|exclud|commit|sett?)"
)
_DONE = re.compile(
    rf"(?i)\b(?:{_ACTS}(?:ed|ing)|(?:re-?)?(?:set|ran|run|built)|undid|shut|failed over|freed"
    r"|(?:restart|reboot|revert|roll|deploy|kill|disable|remove|depool)s|rollback|failover"
    r"|(?:an?|after|by|with) (?:\w+ )?(?:restart|reboot|revert|upgrade|workaround)"
    rf"|(?:fix|solution|repair) was|(?:an?|the|contains) fix|fix \w+ed|we (?:had to )?{_ACTS}e?"
    rf"|(?:decided?|decision made|continued|completed|used \w+(?: \w+)?) to (?:{_ACTS}e?|mark))\b"
)
_ACT = re.compile(rf"(?i)\b{_ACTS}(?:[ey]|e?s)?\b")
_ORDER = re.compile(rf"(?i)(?:{_ACTS}[ey]?|make|try|identify|implement|tune|improve|ensure) ")
_SUPPOSITION = re.compile(r"(?i)\b(?:would|could have|(?:i|we)['’](?:d|ll)|let['’]s)\b|\?$")
_ASKING = re.compile(r"(?i)\b(?:raised|created|opened) an? (?:\w+ )?(?:ticket|case|issue)\b")
_MONITOR = re.compile(r"\b(?:PROBLEM|RECOVERY|ACKNOWLEDGEMENT) (?:-|alert)|\[(?:FIRING|RESOLVED)")
_CHAT = re.compile(r"^[^a-z<]{0,40}< ?[@+]?[\w|-]{2,30}> (?!!log)")


def denied_words(text: str) -> set[str]:
    """Find the words that follow a "not", such as "renewed" in "had not been renewed"."""
    return set(_DENIED.findall(text.casefold()))


def states_cause(text: str) -> bool:
    """Whether the text states a cause, and does not rule it out."""
    return bool(CAUSAL.search(text)) and not _RULED_OUT.search(text)


def is_plan(text: str) -> bool:
    """Whether a sentence describes future work, and not something that was done."""
    return bool(_PLAN.search(text))


def is_promise(text: str) -> bool:
    """Whether the text is the writers' promise of future work."""
    return bool(_PROMISE.search(text))


def is_pasted(text: str) -> bool:
    """Whether the text was pasted from a monitor or a chat."""
    return bool(_MONITOR.search(text) or _CHAT.match(text))


def tells_of_work_done(text: str, *, timed: bool) -> bool:
    """Whether the text reports an action that was taken, not a plan or a request.

    An imperative such as "Restart the pod" counts only if `timed`, that is, in a timeline entry.
    """
    if is_plan(text) or _SUPPOSITION.search(text):
        return False
    text = _ASKING.sub("", text)
    if timed:
        return bool(_DONE.search(text) or _ACT.search(text))
    return bool(_DONE.search(text)) and not _ORDER.match(text)
