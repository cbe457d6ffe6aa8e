"""Works an open incident, from its first note to its resolution and postmortem draft."""
