"""Four ways to decide whether a saved answer is correct."""

from typing import TYPE_CHECKING

from oncall_memory.lazy import import_on_first_use

if TYPE_CHECKING:
    from oncall_memory.evaluation.replay.graders.blind import blind_item, not_blind
    from oncall_memory.evaluation.replay.graders.grading import (
        Grading,
        grade,
        grade_by_rule,
        require_gradable,
    )
    from oncall_memory.evaluation.replay.graders.human import (
        GradedItem,
        HumanGrading,
        HumanJudgement,
        export_sheet,
        graded_items,
        import_sheet,
        next_item,
        record,
        take_back,
    )
    from oncall_memory.evaluation.replay.graders.judge import judge_prompt
    from oncall_memory.evaluation.replay.graders.outcomes import (
        Correctness,
        Graded,
        graded_answers,
        pairs,
        score,
    )
    from oncall_memory.evaluation.replay.graders.registry import (
        GRADERS,
        HUMAN,
        PRECEDENT,
        Grader,
        GraderName,
        same_problem_rank,
    )
else:
    __getattr__ = import_on_first_use(__name__)

__all__ = [
    "GRADERS",
    "HUMAN",
    "PRECEDENT",
    "Correctness",
    "Graded",
    "GradedItem",
    "Grader",
    "GraderName",
    "Grading",
    "HumanGrading",
    "HumanJudgement",
    "blind_item",
    "export_sheet",
    "grade",
    "grade_by_rule",
    "graded_answers",
    "graded_items",
    "import_sheet",
    "judge_prompt",
    "next_item",
    "not_blind",
    "pairs",
    "record",
    "require_gradable",
    "same_problem_rank",
    "score",
    "take_back",
]
