"""Leads: precedents that may be the same failure, and that the answer does not rest on."""

from collections.abc import Sequence

from oncall_memory.diagnosis.answer import citing
from oncall_memory.diagnosis.answer.conflicts import conflict_with, telling_lines
from oncall_memory.diagnosis.answer.remedies import (
    failed_remedies,
    is_spent,
    repeated_failures,
    untried_fixes,
    warn,
)
from oncall_memory.diagnosis.models import Avoid, Evidence, Lead
from oncall_memory.matching.profile import telling_terms
from oncall_memory.retrieval.models import Precedent
from oncall_memory.text.stemming import sentences
from oncall_memory.text.tokens import shorten

_MOST_LEADS = 3
_SIGN_TOKENS = 70
_SPENT = "What fixed it has already failed today."


async def leads_and_avoid(
    evidence: Evidence, cited: Sequence[Precedent]
) -> tuple[list[Lead], list[Avoid]]:
    """The leads beside an answer, and what failed today or in a precedent that it puts forward."""
    chosen = (await open_possibilities(evidence, cited))[:_MOST_LEADS]
    sure = [precedent for precedent in evidence.relevant if precedent.same_failure == "yes"]
    named = {precedent.id: precedent for precedent in (*cited, *sure, *chosen)}
    avoid = evidence.failed_today + failed_remedies(list(named.values()))
    return [await _lead(precedent, evidence) for precedent in chosen], avoid


async def open_possibilities(evidence: Evidence, cited: Sequence[Precedent]) -> list[Precedent]:
    """The possible precedents that are not cited, best first. Those whose fix failed come last."""
    taken = {precedent.id for precedent in cited}
    rest = [precedent for precedent in evidence.relevant if precedent.id not in taken]
    spent = {precedent.id for precedent in rest if await is_spent(precedent, evidence)}
    return sorted(rest, key=lambda p: (p.id in spent, p.same_failure != "yes"))


def sign_of(precedent: Precedent, evidence: Evidence) -> str | None:
    """A check for a log line or a symptom of that time which today's report does not mention."""
    seen = evidence.seen
    told = [seen.title, *seen.symptoms, seen.description[:6_000], *evidence.telling_lines]
    known = set(telling_terms("\n".join(told)))
    of_the_cause = set(telling_terms(precedent.explanation[:6_000], precedent.service)) - known

    def new_words(sign: str) -> float:
        words = set(telling_terms(sign, precedent.service))
        return len(words - known) / max(3, len(words))

    # Most symptoms tell of the damage, which any cause would do.
    symptoms = [s for s in precedent.symptoms[:20] if len(of_the_cause & {*telling_terms(s)}) > 1]
    for signs, wording in (
        (telling_lines(precedent.logs), "Look in the logs for a line like “{}”"),
        (symptoms, "See whether this holds now too: “{}”"),
    ):
        if signs and new_words(sign := max(signs, key=new_words)) >= 0.5:
            return wording.format(shorten(sign.strip(), _SIGN_TOKENS))
    return None


def _check(precedent: Precedent, evidence: Evidence) -> str:
    if sign := sign_of(precedent, evidence):
        return sign
    told = precedent.found("cause") or sentences(precedent.explanation or precedent.summary)
    if not told:
        return f"Read {citing.reference(precedent)}, and compare it with what you see now."
    return f"See whether this holds now too: “{shorten(told[0], _SIGN_TOKENS)}”"


async def _lead(precedent: Precedent, evidence: Evidence) -> Lead:
    untried = await untried_fixes(precedent, evidence)
    fix = None
    if fixes := untried or citing.fixes_of(precedent):
        fix = citing.describe_fixes(fixes)
        fix += "" if fixes[0].worked or fixes[0].quoted else " This is recorded, but unverified."
        today_only = evidence.model_copy(update={"checked_against": []})
        fix, _ = warn(fix, await repeated_failures(fixes[0].action, today_only))
    conflict = conflict_with(precedent, evidence)
    return Lead(
        incident_id=precedent.id,
        probability=precedent.probability,
        cause=citing.cause_of(precedent),
        fix=fix,
        check=_check(precedent, evidence),
        against=_SPENT if fixes and not untried else conflict.message if conflict else None,
        title=precedent.title,
        service=precedent.service,
        occurred_at=precedent.occurred_at,
        source_url=precedent.source_url,
    )
