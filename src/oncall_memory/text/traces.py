"""Recognise the frames of Java, .NET, Node, Python, Go, Ruby and native stack traces."""

import re

# Not anchored, since a collector may put a time or a container's name before each line.
_FRAME = re.compile(
    r"""(?:^|\s\s|\t|\|\ ) (?: at\ (?:async\ |new\ )?[\w$.<>/@`\[\]+-]++\ ?(?:\(|:\d)
                           | \.\.\.\ \d+\ (?:more|common)
                           | from\ \S+:\d+:in\ | \#\d+\ +0x | \S+\.go:\d+(?:\ \+0x\w+)?$
                           | File\ "[^"]++",\ line\ \d )""",
    re.VERBOSE,
)
_HINTS = re.compile(r'at [\w$/<]|\.\.\. |:in | 0x|\.go:|File "')
_LIBRARY = re.compile(
    r"at (?:java|jdk|sun|scala|kotlin|System|Microsoft|org\.(?:spring|apache|hibernate|postgres)"
    r"|com\.(?:zaxxer|mysql)|io\.netty)|node_modules|node:|site-packages|/lib/python|/go/src/"
)
_GO_HEADER = re.compile(r"goroutine \d+ \[|\[signal ")
_REACH = 400
_TOP_FRAMES = 3


def in_trace(lines: list[str], at: int) -> bool:
    """Whether the log line at index `at` is part of a stack trace's frames."""
    line = lines[at]
    if _is_frame(line):
        return True
    if at + 1 < len(lines) and line.endswith(")") and _is_go_location(lines[at + 1]):
        return True
    is_source = at > 0 and "    " in line and _is_python_frame(lines[at - 1])
    return is_source or (line.endswith(("^", "~")) and not line.strip(" ^~"))


def split_frames(text: str) -> tuple[str, list[str]]:
    """Return the text without its stack frames, and those frames."""
    if not _HINTS.search(text):
        return text, []
    lines = text.splitlines()
    kept = [line for at, line in enumerate(lines) if not in_trace(lines, at)]
    return "\n".join(kept), [line for line in lines if _is_frame(line)]


def useful_frames(lines: list[str], at: int) -> list[int]:
    """Return the line indexes of the stack frames worth showing for the exception at line `at`.

    The innermost frame comes first, then the first one outside library code.
    """
    frames = _python_frames(lines, at) or _frames_below(lines, at)
    own = next((frame for frame in frames if not _LIBRARY.search(lines[frame])), None)
    chosen = frames[:1] + ([] if own is None else [own]) + frames[1:_TOP_FRAMES]
    positions = []
    for frame in dict.fromkeys(chosen):
        positions.append(frame)
        if _is_go_location(lines[frame]):
            positions.append(frame - 1)
        elif _is_python_frame(lines[frame]) and frame + 1 < at and not _is_frame(lines[frame + 1]):
            positions.append(frame + 1)
    return positions


def _is_frame(line: str) -> bool:
    return bool(_HINTS.search(line, 0, _REACH) and _FRAME.search(line, 0, _REACH))


def _is_python_frame(line: str) -> bool:
    return 'File "' in line and _is_frame(line)


def _is_go_location(line: str) -> bool:
    return ".go:" in line and _is_frame(line)


def _python_frames(lines: list[str], at: int) -> list[int]:
    """Return the line indexes of the Python frames above the exception at `at`, innermost first."""
    frames = []
    for above in range(at - 1, max(-1, at - _REACH), -1):
        if not in_trace(lines, above):
            break
        if _is_python_frame(lines[above]):
            frames.append(above)
    return frames


def _frames_below(lines: list[str], at: int) -> list[int]:
    frames = []
    for below in range(at + 1, min(len(lines), at + _REACH)):
        line = lines[below]
        if _is_python_frame(line):
            break
        if _is_frame(line):
            frames.append(below)
        elif not in_trace(lines, below) and (frames or (line and not _GO_HEADER.search(line))):
            break
    return frames
