"""The package, built and installed as a user would, runs outside the checkout."""

import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from testkit.server import Oncall
from testkit.services import clean_environment, require_program

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("pyproject.toml", "README.md", "hatch_build.py", ".gitignore")


def run(*command, cwd, env=None):
    environment = {**clean_environment(), "UV_SYSTEM_CERTS": "1", **(env or {})}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def succeed(*command, cwd):
    result = run(*command, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def uv():
    own = ROOT / ".tools" / "bin" / "uv"
    return own if own.exists() else require_program("uv")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the sources as they are now, with nothing built."""
    folder = tmp_path_factory.mktemp("repository")
    for name in SOURCES:
        shutil.copy(ROOT / name, folder)
    built = shutil.ignore_patterns("node_modules", "static", "__pycache__")
    for name in ("src", "web"):
        shutil.copytree(ROOT / name, folder / name, ignore=built)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Sources"]):
        succeed(require_program("git"), *identity, *arguments, cwd=folder)
    return folder


def test_a_git_install_serves_the_demo_with_its_web_app(uv, repository, ledger_settings, tmp_path):
    # At the locked versions, which uv's cache already holds. Installing builds the wheel.
    locked, environment = tmp_path / "locked.txt", tmp_path / ".venv"
    succeed(uv, "export", "--frozen", "--no-emit-project", "--no-hashes", "-o", locked, cwd=ROOT)
    succeed(uv, "venv", "--python", sys.executable, cwd=tmp_path)
    options = ("--python", environment / "bin" / "python", "--constraint", locked)
    succeed(uv, "pip", "install", *options, f"git+{repository.as_uri()}", cwd=tmp_path)
    variables = {
        "ONCALL_DATABASE_URL": ledger_settings.database_url.get_secret_value(),
        "ONCALL_HINDSIGHT_URL": ledger_settings.hindsight_url,
    }
    installed = Oncall(tmp_path, variables, environment / "bin" / "oncall")
    with installed.serve("--demo", ready=False) as server:
        script = re.search(r'src="(/assets/[^"]+\.js)"', server.client.get("/").text)
        assert "javascript" in server.client.get(script[1]).headers["content-type"]
        found = server.client.post("/api/precedents", json={"title": "Search is slow"}).json()
        assert found["precedents"][0]["service"] == "search-service"
    assert not list(environment.glob("lib/*/site-packages/oncall_memory/**/node_modules"))
    shutil.rmtree(environment)


def test_the_source_archive_holds_all_that_the_wheel_is_built_from(uv, repository, tmp_path):
    command = (uv, "build", "--sdist", "--python", sys.executable, "--out-dir", tmp_path)
    succeed(*command, cwd=repository)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    assert held >= set(run("git", "ls-files", cwd=repository).stdout.splitlines())


def test_building_without_node_says_what_is_missing(uv, repository, tmp_path):
    command = (uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path)
    result = run(*command, cwd=repository, env={"PATH": str(tmp_path)})
    assert result.returncode != 0
    assert "needs Node 20 or newer and npm" in result.stderr
    assert "Traceback" not in result.stderr
