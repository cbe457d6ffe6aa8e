"""What people have said about which records are one problem."""

from oncall_memory.incidents.links.problems import (
    FIRST_OCCURRENCE,
    NOT_THE_SAME_AS,
    Clusters,
    Problems,
    ruled_out,
    ruling_out,
)

__all__ = ["FIRST_OCCURRENCE", "NOT_THE_SAME_AS", "Clusters", "Problems", "ruled_out", "ruling_out"]
