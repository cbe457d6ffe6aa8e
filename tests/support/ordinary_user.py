"""The `oncall` command as an ordinary user, also when the tests run as root."""

import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import oncall_memory
from testkit.server import PROGRAM, Oncall


@contextmanager
def ordinary_oncall():
    # Not under pytest's folders, which only their owner may enter.
    with tempfile.TemporaryDirectory(prefix="oncall-user-") as scratch:
        folder = Path(scratch)
        yield Oncall(folder, program=PROGRAM) if os.geteuid() else _as_nobody(folder)


def _as_nobody(folder):
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    python = _copy_interpreter(folder / "python")
    packages = [sysconfig.get_path("purelib"), str(Path(oncall_memory.__file__).parents[1])]
    readable = subprocess.run(["ls", *packages], user=nobody.pw_uid, capture_output=True)
    if readable.returncode:
        pytest.skip("only root can read this checkout")
    program = folder / "oncall"
    program.write_text(f"#!{python}\nfrom oncall_memory.cli import main\nmain()\n")
    program.chmod(0o755)
    environment = {
        "HOME": str(folder),
        "PYTHONHOME": str(folder / "python"),
        "PYTHONPATH": os.pathsep.join(packages),
        "LD_LIBRARY_PATH": str(folder / "python" / "lib"),
    }
    return Oncall(folder, environment, program, user=nobody)


def _copy_interpreter(target):
    """Root's Python is often inside root's home."""
    library = Path(sysconfig.get_path("stdlib"))
    unneeded = shutil.ignore_patterns("site-packages", "test", "config-*", "*.opt-?.pyc")
    shutil.copytree(library, target / sys.platlibdir / library.name, ignore=unneeded)
    for shared in library.parent.glob("libpython*"):
        shutil.copy(shared, target / sys.platlibdir)
    (target / "bin").mkdir()
    return shutil.copy(Path(sys.executable).resolve(), target / "bin" / "python")
