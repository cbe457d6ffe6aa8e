"""make bench [ARGS="NAME..."]. Run one at a time on an idle machine."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from testkit.services import is_configuration

USUAL = ("pages", "ranking", "recurring", "speed", "commands", "insights", "trials")
OTHERS = ("simulation", "harness", "workers", "faults", "load", "growth", "health", "masking")


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"Any of {', '.join(USUAL + OTHERS)}.")
    parser.add_argument(
        "--history",
        type=Path,
        default=Path("../shared/data/hadoop/incidents.jsonl"),
        help="Dated records with duplicate_of links.",
    )
    options = parser.parse_args()
    if unknown := set(options.names) - {*USUAL, *OTHERS}:
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    for variable in filter(is_configuration, list(os.environ)):
        del os.environ[variable]
    for name in options.names or USUAL:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory(prefix="oncall-bench-") as folder:
            import_module(f"benchmarks.{name}").main(Path(folder), options.history)


if __name__ == "__main__":
    main()
