"""Build the web app into the wheel."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

OLDEST_NODE = 20


class WebAppHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # in a checkout, make keeps the web app up to date
            return
        npm = _find_npm()
        # In a copy, so that the checkout's node_modules and built files are left alone.
        self._scratch = tempfile.TemporaryDirectory(prefix="oncall-web-")
        web, static = Path(self._scratch.name, "web"), Path(self._scratch.name, "static")
        shutil.copytree(Path(self.root, "web"), web, ignore=shutil.ignore_patterns("node_modules"))
        subprocess.run([npm, "ci", "--include=dev", "--no-audit", "--no-fund"], cwd=web, check=True)
        subprocess.run([npm, "run", "build", "--", "--outDir", static], cwd=web, check=True)
        build_data["force_include"][str(static)] = "oncall_memory/static"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self._scratch.cleanup()


def _find_npm() -> str:
    node, npm = shutil.which("node"), shutil.which("npm")
    problem = "they are not on PATH"
    if node and npm:
        found = subprocess.check_output([node, "--version"], text=True).strip()
        if int(found.removeprefix("v").partition(".")[0]) >= OLDEST_NODE:
            return npm
        problem = f"this is Node {found}"
    raise SystemExit(
        f"Building OnCall Memory's web app needs Node {OLDEST_NODE} or newer and npm, but "
        f"{problem}. Install them and try again, or install a built wheel, which needs neither."
    )
