import pytest

from tests.support.slack import Slack


@pytest.fixture
def slack():
    with Slack() as server:
        yield server
