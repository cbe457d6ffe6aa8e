"""The `oncall` command: parse, call, render."""

__all__: list[str] = []
