"""The graders that need no model: `label` and `precedent`."""

from oncall_memory.evaluation.replay.rows import CaseRow, Judgement, ResultRow


def same_label(first: str | None, second: str | None) -> bool:
    return bool(first and second and first.casefold().split() == second.casefold().split())


def by_label(case: CaseRow, result: ResultRow) -> tuple[Judgement, str]:
    given = result.recommendation.category
    if same_label(given, case.category):
        return "correct", ""
    return "wrong", "" if given else "It chose none of the labels."


def by_precedent(case: CaseRow, result: ResultRow) -> tuple[Judgement, str]:
    rank = same_problem_rank(case, result)
    if rank == 1:
        return "correct", ""
    if rank is None:
        return "wrong", "No precedent is the same problem."
    return "wrong", f"The same problem came at rank {rank}."


def same_problem_rank(case: CaseRow, result: ResultRow) -> int | None:
    ranked = enumerate(result.precedents, start=1)
    return next((rank for rank, found in ranked if found in case.same_problem), None)
