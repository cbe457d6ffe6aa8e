"""Lists and fetches the files on one branch of a repository, with the `git` program.

It needs git 2.31. A host without partial clones sends all files at every sync.
"""

import asyncio
import base64
import os
import re
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from subprocess import PIPE
from urllib.parse import quote

from oncall_memory.connectors.models import (
    ConnectorConfig,
    Fetched,
    Item,
    SourceError,
    is_web_address,
)
from oncall_memory.hosts import host_name
from oncall_memory.imports.postmortems.importer import DOCUMENT_SUFFIXES, TABLE_SUFFIXES

_TIMEOUT = 600  # seconds for one command
_REGULAR_FILE = ("100644", "100755")  # and so no symbolic link or submodule
_SSH = re.compile(r"ssh://(?:[^@/]+@)?([^:/]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([^:/]+):(?!//)/?(.+)")
_REFUSED = re.compile(r"could not read Username|Authentication failed|returned error: 40[13]")
# By a word in the host's name. Any other host is taken to lay out its pages as GitHub does.
_LAYOUTS = {
    "gitlab": "/-/blob/{branch}/{path}",
    "bitbucket": "/src/{branch}/{path}",
    "codeberg": "/src/branch/{branch}/{path}",
    "gitea": "/src/branch/{branch}/{path}",
    "dev.azure.com": "?version=GB{branch}&path=/{path}",
}


def link_pattern(url: str) -> str:
    """Guess a template for the web URLs of a repository's files, with {branch} and {path}."""
    if ssh := _SSH.fullmatch(url):
        url = "https://{}/{}".format(*filter(None, ssh.groups()))
    if not is_web_address(url):
        return f"{url if '://' in url else Path(url).as_uri()}/{{path}}"
    layout = next((v for word, v in _LAYOUTS.items() if word in host_name(url)), None)
    return url.rstrip("/").removesuffix(".git") + (layout or "/blob/{branch}/{path}")


def is_local_path(url: str) -> bool:
    return "://" not in url and not _SSH.fullmatch(url)


class Git:
    """Lists and fetches the files of a git branch, through a partial clone in `folder`."""

    def __init__(self, config: ConnectorConfig, folder: Path) -> None:
        if is_local_path(config.url) and not Path(config.url).is_absolute():
            raise SourceError("Give the repository's address, or the whole path of its folder.")
        self._config = config
        self._folder = folder
        self._environment = _environment(config)

    async def listing(self) -> list[Item]:
        config = self._config
        # Given a plain path, git would ignore the depth and the filter.
        remote = Path(config.url).as_uri() if is_local_path(config.url) else config.url
        options = ["--bare", "--depth=1", "--filter=blob:none", "--no-tags", "--origin=origin"]
        options += [f"--branch={config.branch}"] if config.branch else []
        await self._git("clone", "--quiet", *options, "--", remote, ".")
        if not await self._git("for-each-ref"):
            return []
        head = await self._git("rev-parse", "--abbrev-ref", "HEAD")
        branch = config.branch or head.decode(errors="replace").strip()
        pattern = (config.link or link_pattern(config.url)).replace("{branch}", quote(branch))
        site = config.url.rstrip("/").removesuffix(".git")
        items = []
        for entry in filter(None, (await self._git("ls-tree", "-rz", "HEAD")).split(b"\0")):
            facts, _, raw_path = entry.partition(b"\t")
            mode, _, blob = facts.decode().split()
            path = raw_path.decode(errors="backslashreplace")
            if mode in _REGULAR_FILE and self._is_wanted(path):
                link = pattern.replace("{path}", quote(raw_path))
                items.append(Item(site=site, id=path, version=blob, name=path, link=link))
        return items

    async def fetch(self, items: Sequence[Item]) -> AsyncIterator[Fetched]:
        if items:  # all in one request, where `cat-file` would make one for each
            blobs = "".join(f"{item.version}\n" for item in items).encode()
            options = ["--quiet", "--no-tags", "--no-write-fetch-head", "--filter=blob:none"]
            await self._git("fetch", *options, "--stdin", "origin", stdin=blobs)
        for item in items:
            yield item, await self._git("cat-file", "blob", item.version)

    def _is_wanted(self, path: str) -> bool:
        """Whether a file is a document or a table, and under one of the connector's paths."""
        file = PurePosixPath(path)
        if file.suffix.lower() not in (*DOCUMENT_SUFFIXES, *TABLE_SUFFIXES):
            return False
        for given in self._config.paths or ["."]:
            pattern = str(PurePosixPath(given.lstrip("/")))
            # `**/` also stands for no folder at all.
            patterns = (pattern, pattern.replace("**/", ""))
            for place in (file, *file.parents):
                if str(place) == pattern or any(fnmatchcase(str(place), p) for p in patterns):
                    # As in an import of a folder, what is hidden counts only if it was named.
                    named = PurePosixPath(pattern).parts
                    hidden = (p for p in file.parts if p.startswith(".") or p == "node_modules")
                    if all(part in named for part in hidden):
                        return True
        return False

    async def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            process = await asyncio.create_subprocess_exec(
                *("git", *arguments),
                cwd=self._folder,
                env=self._environment,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                start_new_session=True,  # with no terminal, ssh cannot wait for an answer
            )
        except FileNotFoundError:
            raise SourceError("The program git is not installed on this machine.") from None
        try:
            output, errors = await asyncio.wait_for(process.communicate(stdin), _TIMEOUT)
        except TimeoutError:
            raise SourceError(f"git did not finish within {_TIMEOUT // 60} minutes.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            raise self._failure(errors.decode(errors="replace"))
        return output

    def _failure(self, errors: str) -> SourceError:
        host = host_name(self._config.url)
        if _REFUSED.search(errors):
            return self._config.access_error(host)
        if "returned error: 30" in errors:
            return SourceError(
                f"{host} redirects, which was not followed. "
                "Add the connector with the address to clone from, which may end in .git."
            )
        if "Remote branch" in errors:
            return SourceError(f"The repository has no branch {self._config.branch}.")
        lines = [line for line in errors.splitlines() if line and not line.startswith("warning")]
        reason = next(iter(lines), "it gave no reason").removeprefix("fatal: ")
        return SourceError(f"git cannot read the repository: {reason[:300]}")


def _environment(config: ConnectorConfig) -> dict[str, str]:
    """Build the environment variables for running git, including the connector's token.

    Passing the token this way keeps it off the disk and out of `ps`.
    """
    settings = {"credential.helper": "", "fetch.negotiationAlgorithm": "noop", "gc.auto": "0"}
    settings["maintenance.auto"] = "false"
    if token := config.read_token():
        login = base64.b64encode(f"{config.user or 'x-access-token'}:{token}".encode()).decode()
        settings[f"http.{config.url}.extraHeader"] = f"Authorization: Basic {login}"
        settings[f"http.{config.url}.followRedirects"] = "false"  # the header would go along
    # Variables such as GIT_DIR would point it at another repository.
    kept = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(kept) or not name.startswith(("GIT_", "ONCALL_"))
    }
    for number, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment | {
        "GIT_CONFIG_COUNT": str(len(settings)),
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ASKPASS": "",
        "LC_ALL": "C",
    }
