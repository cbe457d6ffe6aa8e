"""Fixtures for every test.

Tests share one real Postgres and one real Hindsight, started when first needed. To reuse running
ones, set ONCALL_TEST_DATABASE_URL, ONCALL_TEST_HINDSIGHT_URL and ONCALL_TEST_HINDSIGHT_KEY.
"""

import gc
import os
from pathlib import Path

import pytest
from dbos import DBOS
from sqlalchemy import create_engine, make_url

from oncall_memory.db.database import upgrade
from oncall_memory.embedded.lease import open_services
from oncall_memory.settings import Settings
from testkit.server import Oncall, isolated_oncall
from testkit.services import (
    fresh_bank_name,
    fresh_database,
    fresh_variables,
    is_configuration,
)
from tests.support.forking import forking_oncall
from tests.support.ollama import run_ollama

pytest_plugins = ["testkit.model_server", "tests.support.api", "tests.support.commands"]


def pytest_configure():
    # Before any fixture of any scope, so that none sees the developer's settings or keys.
    for variable in filter(is_configuration, list(os.environ)):
        del os.environ[variable]
    # Tests run side by side, so a numeric library's own threads would only wait for each other.
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(50_000)  # as the command does


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "postgres" in item.fixturenames:
            item.add_marker(pytest.mark.services)
        if "ollama" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    # Long files first, so that no process is left alone with one at the end.
    long = {item.path for item in items if item.get_closest_marker("slow")}
    long |= {item.path for item in items if "browser" in item.fixturenames}
    items.sort(key=lambda item: item.path not in long)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """This test's ONCALL_HOME."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ONCALL_HOME", str(folder))
    return folder


@pytest.fixture(scope="session", autouse=True)
def quick_commands():
    with forking_oncall() as program, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Oncall, "program", program)
        yield


@pytest.fixture(scope="session")
def shared_settings(tmp_path_factory):
    # The processes of one `pytest -n` run share a home, and so its services, as commands do.
    run = tmp_path_factory.getbasetemp()
    return Settings(
        home=(run.parent if "PYTEST_XDIST_WORKER" in os.environ else run) / "services",
        database_url=os.environ.get("ONCALL_TEST_DATABASE_URL") or None,
        hindsight_url=os.environ.get("ONCALL_TEST_HINDSIGHT_URL") or None,
        hindsight_key=os.environ.get("ONCALL_TEST_HINDSIGHT_KEY") or None,
        reflect=False,
    )


@pytest.fixture(scope="session")
def postgres(shared_settings):
    """The session's endpoints, with no Hindsight started."""
    with open_services(shared_settings, lambda _: None, hindsight=False) as endpoints:
        yield endpoints


@pytest.fixture(scope="session")
def endpoints(postgres, shared_settings):
    """The session's Postgres and Hindsight."""
    messages = []
    with open_services(shared_settings, messages.append) as endpoints:
        assert endpoints.wait_for_hindsight(messages.append), messages[-1]
        yield endpoints


@pytest.fixture(scope="session")
def migrated(postgres):
    """The URL of an empty ledger that tests copy, which is quicker than migrating."""
    with fresh_database(postgres) as url:
        engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"))
        with engine.begin() as connection:
            upgrade(connection)
        engine.dispose()
        DBOS.migrate(url)
        yield url


@pytest.fixture
def database_url(postgres):
    """An empty database."""
    with fresh_database(postgres) as url:
        yield url


@pytest.fixture
def ledger_settings(postgres, migrated, no_real_provider, monkeypatch):
    """As `service_settings`, but Hindsight is down."""
    with fresh_database(postgres, migrated) as url:
        monkeypatch.setenv("ONCALL_DATABASE_URL", url)
        monkeypatch.setenv("ONCALL_HINDSIGHT_URL", no_real_provider)
        yield Settings()


@pytest.fixture
async def hindsight(endpoints):
    from oncall_memory.retrieval.hindsight import HindsightServer

    server = HindsightServer(endpoints.hindsight_url, endpoints.hindsight_key, timeout=120)
    yield server
    await server.aclose()


@pytest.fixture
def bank_name(endpoints):
    with fresh_bank_name(endpoints) as name:
        yield name


@pytest.fixture
def bank(hindsight, bank_name):
    """An empty `HindsightMemory`."""
    return hindsight.bank(bank_name)


@pytest.fixture
def service_settings(endpoints, migrated, monkeypatch):
    """Settings with an empty ledger and bank. They are in the environment too."""
    with fresh_variables(endpoints, migrated) as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield Settings()


@pytest.fixture
def oncall(endpoints, migrated, tmp_path_factory):
    """The real command, with an empty ledger and bank."""
    with isolated_oncall(endpoints, tmp_path_factory.mktemp("oncall"), template=migrated) as oncall:
        yield oncall


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    with run_ollama(tmp_path_factory.mktemp("ollama")) as ollama:
        yield ollama


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets that are kept beside the checkout, not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the public data sets are not in {folder}")
    return folder
