"""The methods of grading a replayed diagnosis. It imports little, as `--help` loads it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from oncall_memory.evals.replay.rows import CaseRow, Judgement, ResultRow


@dataclass(frozen=True, kw_only=True)
class Grader:
    """A method of deciding whether a replayed diagnosis is correct.

    With no `rule`, the diagnosis is graded blind: by a model if `needs_judge`, else by a person.
    """

    name: str
    preference: int  # with none asked for, a run takes the usable grader with the lowest
    gradable: "Callable[[CaseRow], bool]"
    ungradable: str  # what any other case has, worded to follow "has"
    lacking: str  # the same for a plan, with the remedy, worded to follow "N cases"
    limit: str  # what a result by this grader cannot show
    rule: "Callable[[CaseRow, ResultRow], tuple[Judgement, str]] | None" = None
    needs_judge: bool = False
    needs_labels: bool = False  # the arms choose among the history's categories
    ranking_only: bool = False  # it looks at the precedents and not at the answer

    def baseline(self, model: str, *, prior: bool) -> str:
        """Name the control condition that diagnosing with memory is compared against.

        `prior` says whether the control that guesses the commonest cause category is available.
        """
        if model != "none" and not self.ranking_only:
            return "none"
        return "prior" if prior and not self.ranking_only else "keyword"


def same_problem_rank(case: "CaseRow", result: "ResultRow") -> int | None:
    """Return the search rank (from 1) of the first past incident that the test incident repeats."""
    ranked = enumerate(result.precedents, start=1)
    return next((rank for rank, found in ranked if found in case.same_problem), None)


def _by_label(case: "CaseRow", result: "ResultRow") -> "tuple[Judgement, str]":
    given, true = result.recommendation.category, case.category
    if given and true and given.casefold().split() == true.casefold().split():
        return "correct", f"It chose {true}."
    return "wrong", f"It chose {given}, not {true}." if given else "It chose none of the labels."


def _by_precedent(case: "CaseRow", result: "ResultRow") -> "tuple[Judgement, str]":
    rank = same_problem_rank(case, result)
    if rank == 1 and result.precedents[0] not in result.named:
        return "wrong", "The same problem ranked first, but the answer did not show it."
    if rank == 1:
        return "correct", "Its first precedent is the same problem."
    if rank is None:
        return "wrong", "No precedent is the same problem."
    return "wrong", f"The same problem came at rank {rank}."


def _states_a_cause(case: "CaseRow") -> bool:
    return bool(case.root_cause or case.write_up or case.category)


LABEL = Grader(
    name="label",
    preference=0,
    gradable=lambda case: bool(case.category),
    ungradable="no category to grade against",
    lacking="have no cause category. Labelling asks for them",
    limit="A correct label does not show that the stated cause or the fix was right.",
    rule=_by_label,
    needs_labels=True,
)
PRECEDENT = Grader(
    name="precedent",
    preference=2,
    gradable=lambda case: bool(case.same_problem),
    ungradable="no confirmed link to an earlier incident",
    lacking="are linked to no earlier incident. A replay proposes repeats to confirm",
    limit=(
        "Finding the linked precedent does not show that the diagnosis was right. People link only "
        "some duplicates, so a direct match on an unlinked case is not always a false alarm."
    ),
    rule=_by_precedent,
    ranking_only=True,
)
JUDGE = Grader(
    name="judge",
    preference=1,
    gradable=_states_a_cause,
    ungradable="no root cause, write-up or category to grade against",
    lacking="have no root cause, write-up or category",
    limit=(
        "The judge is a model and can be wrong: have a person grade a sample. It sees "
        "no arm or citation, but an answer's detail can still hint at memory."
    ),
    needs_judge=True,
)
HUMAN = Grader(
    name="human",
    preference=3,
    gradable=_states_a_cause,
    ungradable=JUDGE.ungradable,
    lacking=JUDGE.lacking,
    limit="People see no arm or citation, but an answer's detail can hint at memory.",
)

GRADERS = {grader.name: grader for grader in (LABEL, PRECEDENT, JUDGE, HUMAN)}

if TYPE_CHECKING:
    GraderName = str
else:  # files, requests and commands accept the registered names alone
    GraderName = Literal[tuple(GRADERS)]
