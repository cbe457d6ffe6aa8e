"""Read files, folders and uploads as runbooks. Nothing is stored here."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from oncall_memory.errors import InputError
from oncall_memory.incidents import MAX_NAME, MAX_TITLE, service_key
from oncall_memory.incidents.runbooks import Runbook
from oncall_memory.integrations.importers.postmortems import (
    MARKDOWN_SUFFIXES,
    formats,
    front_matter,
)
from oncall_memory.integrations.importers.reading import Notice, ReadOptions
from oncall_memory.integrations.importers.runbooks.steps import alert_names, procedures_in
from oncall_memory.masking import mask
from oncall_memory.text import decode_with_name

MAX_FILE = 50_000_000  # bytes, with its images
MAX_TEXT = 500_000  # characters

_PROSE = (*MARKDOWN_SUFFIXES, ".txt", ".rst", "")
_PAGES = (".html", ".htm")
_SUFFIXES = (*_PROSE, *_PAGES, ".pdf", ".docx")
_FRONT_PAGES = ("readme", "index", "_index")
_LINK_ONLY = re.compile(r"(?:.*\n)?\W*(?:\d+\.\s*)?\[[^\[\]]*\]\([^()]*\).{0,80}")
_ESCAPE = re.compile(r"(```.*?```|`[^`\n]*`)|\\([^\w\s]|_)", re.DOTALL)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class NoRunbookError(InputError):
    """The file is something else. That is a problem if it was named, and not if it was found."""


@dataclass
class RunbookReading:
    runbooks: dict[str, Runbook] = field(default_factory=dict)  # by id, masked
    problems: list[Notice] = field(default_factory=list)
    skipped: list[Notice] = field(default_factory=list)


def read_runbook_paths(roots: Sequence[Path], options: ReadOptions) -> RunbookReading:
    reading, read = RunbookReading(), set()
    for root in roots:
        for path in _walk(root) if root.is_dir() else [root]:
            if (place := path.resolve()) in read:
                continue
            read.add(place)
            try:
                with path.open("rb") as stream:
                    data = stream.read(MAX_FILE + 1)
            except OSError as error:
                reading.problems.append(_notice(str(path), f"It cannot be read: {error.strerror}."))
            else:
                _read(str(path), place, data, options, reading, named=path == root)
    return reading


def read_runbook_files(files: Iterable[tuple[str, bytes]], options: ReadOptions) -> RunbookReading:
    reading = RunbookReading()
    for name, data in files:
        _read(name, PurePath(name), data, options, reading, named=True)
    return reading


def _walk(root: Path) -> Iterator[Path]:
    for path in sorted(root.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(root).parts)
        if path.is_file() and not hidden:
            yield path


def _read(
    name: str,
    place: PurePath,
    data: bytes,
    options: ReadOptions,
    reading: RunbookReading,
    *,
    named: bool,
) -> None:
    try:
        if len(data) > MAX_FILE:
            raise InputError(f"A runbook may take {MAX_FILE // 10**6} MB at most.")
        if place.suffix.lower() == ".zip" and named:
            for member, content in formats.unpack(data, [s for s in _SUFFIXES if s]):
                inner = PurePath(member)
                _read(f"{name}/{member}", inner, content or b"", options, reading, named=False)
            return
        for runbook in _runbooks(name, place, data, options):
            if (other := reading.runbooks.setdefault(runbook.id, runbook)) is not runbook:
                raise InputError(
                    f"Its id, {runbook.id}, is taken by {other.source_url}. "
                    "Rename one of them, or give it an `id` in its front matter."
                )
    except InputError as error:
        found_by_chance = isinstance(error, NoRunbookError) and not named
        (reading.skipped if found_by_chance else reading.problems).append(_notice(name, str(error)))


def _runbooks(name: str, place: PurePath, data: bytes, options: ReadOptions) -> list[Runbook]:
    document = _document(place.suffix.lower(), data, options.encoding)
    if len(document.markdown) > MAX_TEXT:
        raise InputError(f"A runbook may hold {MAX_TEXT:,} characters at most. Split it.")
    fields, body = front_matter(_clean(document.markdown))
    found = [one for one in procedures_in(body) if not all(map(_LINK_ONLY.fullmatch, one.steps))]
    if not found:
        raise NoRunbookError("It has no steps.")

    def stated(*names: str) -> str:
        values = (value for key, value in fields.items() if str(key).lower() in names and value)
        value = next(values, "")
        return " ".join(
            " ".join(map(str, value) if isinstance(value, list) else [str(value)]).split()
        )

    folder, stem = place.parent.name, place.name.partition(".")[0]
    known = {service_key(service): service for service in options.known_services}
    service = stated("service") or options.service or known.get(service_key(folder))
    subject = folder if stem.lower() in _FRONT_PAGES and folder else stem
    runbooks = []
    for procedure in found:
        title, id = procedure.title, stated("id") or f"{folder or service or ''} {stem}"
        if len(found) > 1:
            id, alerts = f"{id} {title}", [title]
        else:
            title = stated("title") or title or document.title or re.sub(r"[_-]+", " ", subject)
            alerts = alert_names(f"{title[:MAX_TITLE]} {subject}") + re.findall(
                r"[\w:-]+", stated("alert", "alerts", "alertname")
            )
        runbooks.append(
            Runbook(
                id="-".join(re.findall(r"[^\W_]+", _clean(id).casefold()))[:MAX_NAME] or "runbook",
                title=" ".join(_clean(title).split())[:MAX_TITLE],
                service=_clean(service)[:MAX_NAME] if service else None,
                source_url=_clean(stated("url", "source_url") or document.address or name),
                alerts=list(dict.fromkeys(map(_clean, alerts))),
                about=procedure.about,
                steps=procedure.steps,
            )
        )
    return runbooks


def _document(suffix: str, data: bytes, encoding: str | None) -> formats.Document:
    if formats.is_pdf(data):
        document = formats.from_pdf(data)
    elif formats.is_docx(data):
        document = formats.from_docx(data)
    elif suffix in _PAGES:
        document = formats.from_html(decode_with_name(data, encoding)[0])
    elif suffix in _PROSE:
        return formats.Document(decode_with_name(data, encoding)[0], "Markdown")
    else:
        raise NoRunbookError("It is not Markdown, text, HTML, Word or PDF.")
    # The converters escape what Markdown would read as markup, and a command must not keep that.
    plain = _ESCAPE.sub(lambda match: match[1] or match[2], document.markdown)
    return formats.Document(plain, document.kind, document.title, document.address)


def _clean(text: str) -> str:
    """With no secrets, one kind of line end, and none of the spaces that break a pasted command."""
    text = re.sub(r"\r\n?", "\n", _UNSTORABLE.sub("\ufffd", text))
    return mask("\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n")))


def _notice(name: str, reason: str) -> Notice:
    return Notice(file=" ".join(_clean(name).split()), reason=" ".join(_clean(reason).split()))
