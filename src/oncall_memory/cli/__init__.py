"""The `oncall` command: parse, call, render."""
