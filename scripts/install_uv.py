"""Install the uv that uv.lock pins, at the path given.

It uses the standard library alone, because Debian's Python comes with neither pip nor venv.
"""

import hashlib
import io
import platform
import subprocess
import sys
import tomllib
import urllib.request
import zipfile
from pathlib import Path

LOCK = Path(__file__).resolve().parents[1] / "uv.lock"
SYSTEMS = {"linux": "manylinux", "darwin": "macosx"}


def is_installed(target: Path, version: str) -> bool:
    try:
        return subprocess.check_output([target, "--version"], text=True).split()[1] == version
    except (OSError, subprocess.CalledProcessError):
        return False


def choose(wheels: list[dict[str, str]]) -> dict[str, str]:
    system, machine = SYSTEMS.get(sys.platform), platform.machine()
    for wheel in wheels:
        tags = wheel["url"].rpartition("-")[2]
        if system and system in tags and tags.endswith(f"_{machine}.whl"):
            return wheel
    sys.exit(f"OnCall Memory runs on Linux and macOS, not on {sys.platform} {machine}.")


def install(target: Path) -> None:
    packages = tomllib.loads(LOCK.read_text(encoding="utf-8"))["package"]
    uv = next(package for package in packages if package["name"] == "uv")
    if is_installed(target, uv["version"]):
        return
    wheel = choose(uv["wheels"])
    print(f"Downloading uv {uv['version']}", flush=True)
    try:
        with urllib.request.urlopen(wheel["url"], timeout=180) as response:
            content = response.read()
    except OSError as error:
        sys.exit(f"Could not download uv ({error}). Retry, or put uv {uv['version']} at {target}.")
    if f"sha256:{hashlib.sha256(content).hexdigest()}" != wheel["hash"]:
        sys.exit("The download of uv does not match its hash in uv.lock.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        program = archive.read(f"uv-{uv['version']}.data/scripts/uv")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_suffix(".draft")
    draft.write_bytes(program)
    draft.chmod(0o755)
    draft.replace(target)


if __name__ == "__main__":
    install(Path(sys.argv[1]))
