"""Tests whether any agent does better with memory than without."""
