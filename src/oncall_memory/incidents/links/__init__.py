"""What people's links say about which records are one problem."""

from oncall_memory.incidents.links.problems import Clusters, Problems

__all__ = ["Clusters", "Problems"]
