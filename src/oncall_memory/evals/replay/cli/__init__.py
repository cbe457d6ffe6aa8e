"""The `oncall eval` commands of a replay."""
