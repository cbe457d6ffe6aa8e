"""Grades a replay's saved answers: by a rule, by a judge model or by a person."""
