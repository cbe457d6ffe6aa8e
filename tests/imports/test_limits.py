import io
import os
import re
import zipfile

import pytest

from oncall_memory.errors import InputError
from oncall_memory.imports.limits import Limits, run_within
from oncall_memory.imports.reader import read_files

GOOD = ("good.md", b"# Checkout was down\n\n## Root cause\n\nThe certificate had expired.\n")
LINE = "The queue grew while the consumers waited for the lock on the orders table.\n\n"


def zipped(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.md", text)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("limits", "work", "reason"),
    [
        (Limits(0.2, 10**9), (re.match, "(a+)+$", "a" * 80 + "b"), r"takes over \d+ seconds"),
        (Limits(60, 300 * 10**6), (os.urandom, 10**9), "takes over 300 MB of memory"),
        (Limits(60, 10**9), (os._exit, 1), "crashed"),
        (Limits(60, 10**9), (Limits.for_size, "text"), None),
    ],
)
def test_work_that_fails_says_why_and_the_next_is_done(limits, work, reason):
    with pytest.raises(InputError if reason else TypeError, match=reason):
        run_within(limits, *work)
    assert run_within(Limits(60, 10**9), len, "next") == 4


TOO_MUCH = {
    "packed.zip": (lambda: zipped(LINE * 400_000), "unpacks to 30 MB, over 50 times its size"),
    "long.md": (lambda: (LINE * 70_000).encode(), "5 MB of text at most"),
    "write-up.md": (
        lambda: GOOD[1] + b"\n## Logs\n\n```\n" + (LINE * 14_000).encode() + b"```\n",
        "A write-up may hold 1,000,000 characters, and this has 1,0",
    ),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_file_past_a_limit_is_refused_and_the_others_are_read(name):
    make, reason = TOO_MUCH[name]
    reading = read_files([(name, make()), GOOD])
    assert [incident.title for incident in reading.incidents] == ["Checkout was down"]
    [problem] = reading.problems
    assert problem.file == name
    assert reason in problem.reason


def test_a_file_that_takes_too_long_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(Limits, "for_size", lambda size: Limits(0.05 if size > 999 else 60, 10**9))
    reading = read_files([GOOD, ("slow.md", (LINE * 10_000).encode())])
    assert len(reading.incidents) == 1
    assert str(reading.problems[0]).startswith("slow.md: Reading it takes over")


@pytest.mark.parametrize("name", ["outage.md", "outage.pdf", "incidents.csv"])
def test_a_git_lfs_pointer_is_no_incident(name):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"
    read = read_files([(name, pointer.encode())])
    assert read.incidents == []
    assert ["Git LFS pointer" in problem.reason for problem in read.problems] == [True]
