"""An experiment in words, which is all that a proposer ever learns of it, and the way back."""

import re
from collections.abc import Sequence

from pydantic import ValidationError

from oncall_memory.evaluation.lab.config import Config
from oncall_memory.evaluation.lab.scores import Scores

_NOTE = re.compile(
    r"^(?:Train F1 [\d.]+, test F1 (?P<f1>[01]\.\d+)|It crashed).*\nConfiguration: (?P<json>.+)$",
    re.MULTILINE,
)


def write_note(config: Config | None, scores: Scores, changes: Sequence[str]) -> str:
    """Nothing of the hold-out, and no timing, which would tell a cached run from a fresh one."""
    if scores.status == "crashed":
        lines = [f"It crashed: {scores.error}"]
    else:
        verdict = ", so it is overfit" if scores.status == "overfit" else ""
        lines = [f"Train F1 {scores.train_f1:.4f}, test F1 {scores.test_f1:.4f}{verdict}."]
    if config:
        lines.append(f"Configuration: {config.model_dump_json()}")
    if changes:
        lines.append(f"Changed from the proposal: {'; '.join(changes)}.")
    return "\n".join(lines)


def read_note(text: str) -> tuple[Config, float] | None:
    """The configuration and its test F1, which is 0 for a crash. None for any other text."""
    if not (found := _NOTE.search(text)):
        return None
    try:
        return Config.model_validate_json(found["json"]), float(found["f1"] or 0)
    except ValidationError:
        return None
