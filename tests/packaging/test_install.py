"""The package, built and installed as a user would, runs outside the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from testkit.server import Oncall
from testkit.services import clean_environment, fresh_variables, require_program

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


@pytest.fixture(scope="module")
def install(uv, tmp_path_factory):
    """Installs into one environment, at the locked versions, which uv's cache already holds."""
    folder = tmp_path_factory.mktemp("installed")
    locked = folder / "locked.txt"
    succeed(uv, "export", "--frozen", "--no-emit-project", "--no-hashes", "-o", locked, cwd=ROOT)
    succeed(uv, "venv", "--python", sys.executable, cwd=folder)
    python = ("--python", folder / ".venv" / "bin" / "python")

    def install(requirement):
        succeed(uv, "pip", "uninstall", *python, "oncall-memory", cwd=folder)
        succeed(uv, "pip", "install", *python, "--constraint", locked, requirement, cwd=folder)
        return folder / ".venv" / "bin" / "oncall"

    yield install
    shutil.rmtree(folder)


def test_a_wheel_serves_the_demo_with_its_web_app(uv, repository, install, endpoints, tmp_path):
    # The wheel is built from the source archive, so this checks that too.
    succeed(uv, "build", "--python", sys.executable, "--out-dir", tmp_path, cwd=repository)
    (wheel,) = tmp_path.glob("*.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "node_modules" in name]
    with (
        fresh_variables(endpoints) as variables,
        Oncall(tmp_path, variables, install(wheel)).serve("--demo") as server,
    ):
        script = re.search(r'src="(/assets/[^"]+\.js)"', server.client.get("/").text)
        assert "javascript" in server.client.get(script[1]).headers["content-type"]
        assert server.client.get("/api/incidents").json()["total"] >= 30


def test_a_git_install_runs_and_holds_the_web_app(repository, install, endpoints, tmp_path):
    program = install(f"git+{repository.as_uri()}")
    assert list(program.parents[1].glob("lib/*/site-packages/oncall_memory/static/index.html"))
    with fresh_variables(endpoints) as variables:
        oncall = Oncall(tmp_path, variables, program)
        assert oncall.json("resolve", "--title", "Queue stalls", "--fix", "Drain it")["indexed"]


def test_building_without_node_says_what_is_missing(uv, repository, tmp_path):
    command = (uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path)
    result = run(*command, cwd=repository, env={"PATH": str(tmp_path)})
    assert result.returncode != 0
    assert "needs Node 20 or newer and npm" in result.stderr
    assert "Traceback" not in result.stderr
