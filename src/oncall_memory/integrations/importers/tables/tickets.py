"""One row of a table, with its cells by field, as a record."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from oncall_memory.errors import InputError
from oncall_memory.integrations.importers.batch import Record, SourceFile, short_hash
from oncall_memory.integrations.importers.dates import DateError
from oncall_memory.integrations.importers.fields import is_yes_or_no, plain, status_of
from oncall_memory.integrations.importers.postmortems import discussion, is_blank, without_markup
from oncall_memory.integrations.importers.tables.tools import ANY, Tool
from oncall_memory.matching.findings import is_plan

Cells = Mapping[str, Sequence[str]]  # the filled ones; a header may repeat

_OUTCOMES = {
    "WORKED": r"worked|yes|y|true|success(?:ful)?|(?:solution|workaround)provided|solved.*|fixed",
    "FAILED": r"failed|no|n|false|didn(?:o)?twork",
    "MADE_WORSE": r"made(?:it)?worse|worse",
}
_EXPORTED_REMEDY = re.compile(r"^(WORKED|FAILED|MADE_WORSE|UNVERIFIED): ", re.MULTILINE)
_UNFIXED = re.compile(r"notsolved|duplicate|wont|cannotreproduce|noresolution|declined")
_AS_WRITTEN = ("category", "source_url", "group", "duplicate_of", "logs")


def ticket(cells: Cells, tool: Tool, file: SourceFile, line: int) -> Record:
    def text(field: str) -> str:
        return "\n".join(cells.get(field, ()))

    def prose(field: str) -> str:
        written = "" if is_blank(text(field)) else text(field)
        return written if tool.markdown is str else without_markup(tool.markdown(written))

    if not text("title"):
        raise InputError("title: this row has none.")
    if is_yes_or_no(text("resolved_at")):
        cells = {"status": cells["resolved_at"], **cells, "resolved_at": ()}
    record: Record = {field: text(field) for field in _AS_WRITTEN}
    for field in ("occurred_at", "resolved_at"):
        try:
            record[field] = file.dates.parse(next(iter(cells.get(field, ())), None))
        except DateError as error:
            raise InputError(f"{field}: {error}") from None
    known_open = tool.open_until_resolved and not record["resolved_at"]
    status = status_of(text("status"))
    if status is None and text("status"):
        status = "resolved" if record["resolved_at"] else "open"
        file.warn(line, f"The status {text('status')[:40]!r} is unknown, and was read as {status}.")
    status = status or ("open" if known_open else "resolved")
    unfixed = _UNFIXED.match(plain(text("outcome")))

    comments = [tool.markdown(tool.comment(cell)) for cell in cells.get("comments", ())]
    told = discussion(
        "" if text("description") == text("title") else tool.markdown(text("description")),
        comments,
        resolved=status == "resolved" and not unfixed,
        verbatim=tool.markdown is str,
    )
    services = cells.get("service", ())
    tags = [tag.strip() for cell in cells.get("tags", ()) for tag in re.split(r"[,;\n]", cell)]
    remedies = list(_remedies(text("remedies"), prose("failed_fix"), prose("workaround")))
    if (fix := prose("fix")) and not status_of(fix) and not unfixed:
        outcome = _outcome(text("outcome"))
        planned = outcome == "WORKED" and tool.prefix and is_plan(fix)  # only a close code says so
        remedies.append({"action": fix, "outcome": "UNVERIFIED" if planned else outcome})
    if "remedies" not in cells:
        remedies = [r for r in told["remedies"] if not fix or r.get("note")] + remedies
    return record | {
        "id": _id(text("id"), text("title"), tool),
        "title": " ".join(text("title").split()),
        "status": status,
        "service": next(iter(services), None),
        "description": told["description"],
        "symptoms": prose("symptoms") or told["symptoms"],
        "root_cause": prose("root_cause") or told["root_cause"],
        "contributing_factors": prose("contributing_factors") or told["contributing_factors"],
        "remedies": remedies,
        "narrative": "\n\n".join(filter(None, [text("narrative"), told["narrative"]])),
        "tags": [*tags, *services[1:]],
        "retrospective": plain(text("retrospective")) == "true" or told["retrospective"],
        "extra": _extra(text("extra")),
    }


def _id(given: str, title: str, tool: Tool) -> str:
    if tool is ANY and given.isdecimal():  # next year's sheet counts from 1 again
        return f"{given}-{short_hash(title)}"
    return tool.prefix + given if given else ""


def _remedies(exported: str, failed: str, workaround: str) -> Iterator[Record]:
    unmarked, *marked = _EXPORTED_REMEDY.split(exported)
    yield from ({"action": line} for line in unmarked.splitlines() if line.strip())
    for outcome, action in zip(marked[::2], marked[1::2], strict=True):
        yield {"action": action, "outcome": outcome}
    yield from ({"action": line, "outcome": "FAILED"} for line in failed.splitlines() if line)
    if workaround:
        yield {"action": workaround, "note": "A workaround."}


def _outcome(text: str) -> str:
    found = (name for name, words in _OUTCOMES.items() if re.fullmatch(words, plain(text)))
    return next(found, "UNVERIFIED")


def _extra(text: str) -> object:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(text), dict):
            return fields
    return {"extra": text} if text else {}
