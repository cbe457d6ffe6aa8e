"""How many of the proposed repeats are right, on three teams' public postmortems.

The groups below are model-labelled, from the write-ups. Each name is the start of a record's id.
The bars in insights/reader.py were chosen on these histories, so this flatters them.
"""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from benchmarks.common import table
from oncall_memory.imports.reader import read_paths
from oncall_memory.insights.failures import Grouping, by_time
from oncall_memory.insights.reader import HistoryReader
from oncall_memory.records.names import Services

SAME_CAUSE = {
    "dfds": [
        "PM2021-002 PM2021-003",
        "PM2020-005 PM2021-005 PM2021-006 PM2021-007",
        "PM2020-007 PM2022-001 PM2024-001 PM2025-001",
        "PM2021-009 PM2021-010",
        "PM2020-008 PM2022-008",
        "PM2020-002 PM2021-004",
        "PM2021-011 PM2022-005",
    ],
    "mybinder": [
        "2017-09-29 2018-07-08",
        "2017-10-17 2018-07-08",
        "2018-01-18-reddit 2018-02-20 2020-07-09",
        "2018-07-30 2019-03-24",
    ],
    "moj": [
        "2020-02-12 2020-08-04 2020-09-21 2021-05-10 2022-03-10",
        "2020-09-07 2021-06-09",
        "2021-07-12 2022-03-10",
        "2021-09-04 2023-07-25",
        "2023-11-01 2024-04-15",
        "2020-08-07 2025-10-13",
        "2020-09-28 2023-06-06 2025-03-18",
        "2025-01-13 2025-07-23",
    ],
}
# One component failed in one way, for different reasons.
SAME_SYMPTOM = {
    "dfds": [
        "PM2021-001 PM2021-002 PM2021-003 PM2022-002 PM2023-002",
        "PM2022-004 PM2022-007",
        "PM2020-002 PM2020-009",
        "PM2020-007 PM2022-001 PM2022-003 PM2024-001 PM2025-001",
        "PM2020-003 PM2020-006",
    ],
    "mybinder": ["2018-03-13 2018-03-26 2018-03-31"],
    "moj": [
        "2020-02-18 2021-09-04 2022-11-15 2023-07-25 2023-11-01 2024-04-15",
        "2023-08-04 2024-07-25",
        "2020-08-14 2021-11-05",
    ],
}


def together(groups: Sequence[str], *ids: str) -> bool:
    return any(all(id.startswith(tuple(group.split())) for id in ids) for group in groups)


def main(folder: Path, history: Path) -> None:
    rows = []
    for team, causes in SAME_CAUSE.items():
        incidents = read_paths([history.parents[1] / "postmortems" / team]).incidents
        found = Grouping(incidents, HistoryReader(Services()).read(incidents))
        pairs = [(p.incident.id, p.earlier.id) for p in found.recurrence(Services()).pairings]
        ids = [one.id for one in sorted(incidents, key=by_time)]
        true = {later for first, later in combinations(ids, 2) if together(causes, first, later)}
        alike = sum(together(causes + SAME_SYMPTOM[team], *pair) for pair in pairs)
        same = sum(together(causes, *pair) for pair in pairs)
        rows.append([team, len(incidents), len(pairs), same, alike, len(true)])
    header = ["Team", "Incidents", "Proposed", "Same cause", "Or symptom", "True repeats"]
    table(header, rows)
