"""How many secrets masking finds in varied commands, and what it takes from real text."""

import json
import random
import string
from pathlib import Path

from oncall_memory.masking.secrets import mask
from oncall_memory.masking.spans import PLACEHOLDER

_FORMS = json.loads(Path(__file__).with_suffix(".json").read_text())
_ALPHANUMERIC = string.ascii_letters + string.digits
_RANDOM = {
    "20 letters and digits": (_ALPHANUMERIC, 20),
    "12 letters and digits": (_ALPHANUMERIC, 12),
    "32 hexadecimal digits": ("0123456789abcdef", 32),
}
_CHOSEN = ["Winter2024!", "S3cr3tP4ss", "Tr0ub4dor#3", "Hunter2Hunter2"]


def main(folder: Path, history: Path) -> None:
    draw = random.Random(0)
    kinds = {
        kind: ["".join(draw.choices(alphabet, k=length)) for _ in range(50)]
        for kind, (alphabet, length) in _RANDOM.items()
    }
    for kind, secrets in (kinds | {"chosen by a person": _CHOSEN}).items():
        found = [_is_masked(form, secret) for form in _FORMS["mask"] for secret in secrets]
        print(f"Masked, {kind}: {sum(found) / len(found):.0%} in {len(_FORMS['mask'])} forms")
    kept = sum(mask(line) == line for line in _FORMS["keep"])
    print(f"Left alone: {kept} of {len(_FORMS['keep'])} lines with ids, hashes and pods")

    data = history.parents[1]
    files = [*data.glob("postmortems/*/*"), *data.glob("wikimedia/reports/*")]
    texts = [file.read_text(errors="replace") for file in files]
    for record in map(json.loads, history.read_text().splitlines()):
        texts.append("\n".join(value for value in record.values() if isinstance(value, str)))
    marks = [mark for text in texts for mark in PLACEHOLDER.findall(mask(text))]
    others = sum(mark != "[MASKED:email]" for mark in marks)
    print(f"Masked in {sum(map(len, texts)):,} characters of real text, but addresses: {others}")


def _is_masked(form: str, secret: str) -> bool:
    """Whether no eight characters of the secret are left."""
    masked = mask(form.replace("{secret}", secret))
    return not any(secret[at : at + 8] in masked for at in range(len(secret) - 7))
