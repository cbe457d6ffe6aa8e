from functools import cache

import pytest

from oncall_memory.imports.reader import read_paths
from oncall_memory.insights.reader import HistoryReader
from oncall_memory.records.names import Services


@pytest.fixture(scope="session")
def postmortems(shared_data):
    """Read a team's public postmortems, once: the incidents, and what the reader makes of them."""

    @cache
    def read(team):
        incidents = read_paths([shared_data / "postmortems" / team]).incidents
        return incidents, HistoryReader(Services()).read(incidents)

    return read
