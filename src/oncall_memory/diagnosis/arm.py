"""An arm: the one thing that differs between two runs of the diagnosis."""

from typing import Literal

from oncall_memory.incidents import FrozenModel


class Arm(FrozenModel):
    """
    `context` says what the answer may draw on:

    - `graded`: the relevant precedents. This is the product.
    - `none`: nothing.
    - `keyword`: the top hits of plain BM25, whatever their grade.
    - `placebo`: as many irrelevant incidents as `graded` would show, at the same length.
    - `poisoned`: the relevant precedents, with causes and remedies from other incidents.
    - `prior`: no precedent and no model; the answer is the commonest label in the history.
    """

    context: Literal["graded", "none", "keyword", "placebo", "poisoned", "prior"] = "graded"
    recall: bool = True  # off: candidates come from the ledger's words alone, not from memory
    reflect: bool = False
    trap_boost: bool = True
    signature: bool = True
    seed: int = 0  # for the draws of `placebo` and `poisoned`


WITH_MEMORY = Arm()
WITHOUT_MEMORY = Arm(context="none")
