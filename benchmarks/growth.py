"""How the time to read text grows at ten times the input. Linear is 10."""

import json
import random
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import table, timed
from oncall_memory.imports.reader import read_files
from oncall_memory.masking.secrets import mask
from oncall_memory.text.digest import digest_logs


def log(lines: int) -> str:
    draw = random.Random(lines)
    kinds = (
        "INFO GET /cart/{} 200",
        "WARN slow query {}",
        "ERROR token={} refused for a@b.example",
    )
    return "\n".join(draw.choice(kinds).format(draw.randbytes(24).hex()) for _ in range(lines))


def importing(name: str) -> Callable[[str], object]:
    return lambda text: read_files([(name, text.encode())])


def numbered(template: str, head: str = "") -> Callable[[int], str]:
    return lambda count: head + "".join(template.replace("@", str(n)) for n in range(count))


WORK = {
    "Masking, log lines": (mask, log, 15_000),
    "Masking, one line of near-secrets": (mask, numbered("password=://a:eyJ@"), 20_000),
    "Digest, log lines": (lambda text: digest_logs(text, 2000), log, 15_000),
    "CSV rows": (
        importing("a.csv"),
        numbered("Down @,2026-03-05,A fault\n", "title,date,cause\n"),
        1_000,
    ),
    "CSV rows with an open quote": (
        importing("a.csv"),
        numbered('"Down @,x\n', "title,cause\n"),
        1_000,
    ),
    "JSON Lines": (importing("a.jsonl"), numbered(json.dumps({"title": "Down @"}) + "\n"), 1_000),
    "Markdown timeline rows": (
        importing("a.md"),
        numbered("| 2026-03-05 10:00 | Step @ |\n", "# Down\n## Timeline\n| a | b |\n|-|-|\n"),
        1_000,
    ),
    "Markdown sections": (importing("a.md"), numbered("- **Impact**: Down @.\n", "# Down\n"), 500),
}


def main(_: Path, __: Path) -> None:
    rows = []
    for name, (work, make, usual) in WORK.items():
        # Each time with a text of its own, since results may be cached.
        small, large = (
            min(timed(lambda t=text, w=work: w(t)) for text in (make(size + n) for n in range(3)))
            for size in (usual, 10 * usual)
        )
        rows.append([name, f"{usual:,}", f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}"])
    table(["Input", "Usual count", "Seconds", "At ten times", "Ratio"], rows)
