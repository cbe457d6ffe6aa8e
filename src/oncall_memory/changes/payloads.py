"""Parses finished deploys from GitHub, GitLab and Flux webhooks, and ignores other events."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from oncall_memory.changes.models import NewChange
from oncall_memory.errors import InputError
from oncall_memory.records.models import validate

_LONGEST_PART = 200
_PARTLY = "It may be partly in place."
_PRODUCTION = re.compile(r"(?i)(?<![a-z])(?<!pre.)(?<!non.)(?:prod(?:uction)?|g?prd|live)(?![a-z])")
_FLUX_KINDS = ("Kustomization", "HelmRelease")
# A Kustomization's revision is its repository's, and moves with every commit to any service. Only
# an event that lists objects tells of a change.
_FLUX_OBJECT = re.compile(r"^\w+/\S+ (?:created|configured|deleted)$", re.MULTILINE)
_FLUX_LISTED = 3
_HELM_DONE = {
    "InstallSucceeded": "applied",
    "UpgradeSucceeded": "applied",
    "RollbackSucceeded": "rolled back to",
}


@dataclass(frozen=True, kw_only=True)
class Deploy:
    """A finished deploy, parsed from a GitHub, GitLab or Flux webhook."""

    origin: str  # such as owner/repository, or namespace/name
    key: str  # from the signed body, so that no header can make a repeat look new
    summary: str
    at: object
    url: str = ""
    author: str = ""
    environment: str = ""
    stage: str | None = None  # as in `RecentChange`
    # Set where the sender repeats a failure at every attempt: the start of this object's summaries.
    subject: str = ""

    def is_to(self, environments: Iterable[str]) -> bool:
        """Whether the deploy's environment is in `environments`. True if either is empty."""
        wanted = {name.casefold() for name in environments}
        return not (wanted and self.environment) or self.environment.casefold() in wanted

    def change(self, services: Mapping[str, str]) -> NewChange:
        """Convert the deploy to a change record. `services` maps repositories to services."""
        name = self.origin.rpartition("/")[2]
        service = services.get(self.origin) or services.get(name) or name
        url = self.url if self.url.startswith(("http://", "https://")) else None
        change = {"service": service, "summary": self.summary, "at": self.at, "url": url}
        return validate(NewChange, change)


def _github(payload: object) -> Deploy | None:
    origin = _text(payload, "repository.full_name")
    author = _text(payload, "sender.login")
    if _text(payload, "head_commit.id"):
        branch, commit = _text(payload, "repository.default_branch"), _text(payload, "after")
        if _text(payload, "ref") != f"refs/heads/{branch}":
            return None
        said = _text(payload, "head_commit.message")
        return Deploy(
            origin=origin,
            key=f"push/{_text(payload, 'before')}/{commit}",
            summary=f"Pushed {commit[:7]} to {branch}, and not known to be live: {said}",
            at=_value(payload, "repository.pushed_at"),
            url=_text(payload, "compare"),
            stage="push",
            author=author,
        )
    state = _text(payload, "deployment_status.state")
    if state not in ("success", "failure", "error"):
        return None
    environment = _text(payload, "deployment_status.environment")
    what = f"{_text(payload, 'deployment.sha')[:7]} ({_text(payload, 'deployment.ref')})"
    return Deploy(
        origin=origin,
        key=f"deployment/{_required(payload, 'deployment.id')}/{state == 'success'}",
        summary=_outcome(state, what, environment),
        at=_value(payload, "deployment_status.created_at"),
        url=_text(payload, "deployment_status.log_url"),
        author=author,
        environment=environment,
        stage=_stage(environment, _value(payload, "deployment.production_environment") is True),
    )


def _gitlab(payload: object) -> Deploy | None:
    status = _text(payload, "status")
    is_over = status in ("success", "failed", "rejected")
    if _text(payload, "object_kind") != "deployment" or not is_over:
        return None
    environment = _text(payload, "environment")
    what = f"{_text(payload, 'short_sha')} ({_text(payload, 'commit_title')})"
    return Deploy(
        origin=_text(payload, "project.path_with_namespace"),
        # `failed` follows a rejection, though nothing shipped. It then has the same key.
        key=f"deployment/{_required(payload, 'deployment_id')}/{status == 'success'}",
        summary=_outcome(status, what, environment),
        # One of its two spellings has a space before the offset.
        at=re.sub(" (?=[+-])", "", _text(payload, "status_changed_at")).replace(" UTC", "Z"),
        url=_text(payload, "deployable_url") or _text(payload, "commit_url"),
        author=_text(payload, "user.username"),
        environment=environment,
        stage=_stage(environment, _text(payload, "environment_tier") == "production"),
    )


def _flux(payload: object) -> Deploy | None:
    kind, metadata = _text(payload, "involvedObject.kind"), _value(payload, "metadata")
    fields = metadata.items() if isinstance(metadata, dict) else ()
    # The key has a prefix in Flux's documents, and none in what it sends.
    revision = next((str(v) for k, v in fields if k.rpartition("/")[2] == "revision"), "")
    failed, reason = _text(payload, "severity") == "error", _text(payload, "reason")
    objects = _FLUX_OBJECT.findall(str(_value(payload, "message")))
    if kind not in _FLUX_KINDS or not (revision and (failed or objects or reason in _HELM_DONE)):
        return None
    names = (_required(payload, f"involvedObject.{part}") for part in ("namespace", "name"))
    origin = "/".join(names)
    subject, (label, _, digest) = f"{kind} {origin}: ", revision[:_LONGEST_PART].rpartition(":")
    short = f"{label.removesuffix('sha1').removesuffix('sha256')}{digest[:7]}" if label else digest
    if failed:
        said = f"failed to apply {short}. {_PARTLY}"
    elif reason in _HELM_DONE:
        said = f"{_HELM_DONE[reason]} {short}"
    else:
        listed = ", ".join(one[:_LONGEST_PART] for one in objects[:_FLUX_LISTED])
        more = len(objects) - _FLUX_LISTED
        said = f"applied {short}: {listed}" + (f", and {more:,} more" if more > 0 else "")
    return Deploy(
        origin=origin,
        key=f"{kind}/{revision}/{reason}/{_text(payload, 'timestamp')}/{objects[:1]!a}",
        summary=subject + said,
        at=_value(payload, "timestamp"),
        subject=subject if failed else "",
    )


DEPLOY_READERS = {"github": _github, "gitlab": _gitlab, "flux": _flux}


def _stage(environment: str, marked_as_production: bool) -> str | None:
    is_production = marked_as_production or _PRODUCTION.search(environment)
    return None if is_production else environment.casefold() or None


def _outcome(status: str, what: str, environment: str) -> str:
    if status == "success":
        return f"Deployed {what} to {environment}"
    if status == "rejected":
        return f"The deploy of {what} to {environment} was rejected. Nothing changed."
    return f"The deploy of {what} to {environment} failed. {_PARTLY}"


def _value(payload: Any, path: str) -> object:
    for name in path.split("."):
        payload = payload.get(name) if isinstance(payload, dict) else None
    return payload


def _text(payload: object, path: str) -> str:
    """Return the first line of the value at a dotted path in a JSON payload, or ""."""
    value = _value(payload, path)
    line = str(value).strip().partition("\n")[0] if isinstance(value, str | int) else ""
    longest = 10 * _LONGEST_PART if "url" in path else _LONGEST_PART
    return "".join(filter(str.isprintable, line[:longest]))


def _required(payload: object, path: str) -> str:
    if not (text := _text(payload, path)):
        raise InputError(f"{path}: it is missing", field=path)
    return text
