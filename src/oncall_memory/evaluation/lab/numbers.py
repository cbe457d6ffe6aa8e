"""Which columns of a sheet are numbers, and their values, in either decimal convention."""

import math
import re
from collections.abc import Iterable
from typing import Literal

DecimalSeparator = Literal[".", ","]

_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "?", "-", "–", "—", "--"])
_DECORATION = re.compile(r"[\s$€£¥%'’]")
_NUMBER: dict[str, re.Pattern[str]] = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def to_number(cell: str, mark: DecimalSeparator) -> float | None:
    text = _DECORATION.sub("", cell).replace("−", "-")
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    if not _NUMBER[mark].fullmatch(text):
        return None
    value = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
    return value if math.isfinite(value) else None


def decimal_mark(cells: Iterable[str], otherwise: DecimalSeparator) -> DecimalSeparator:
    """The mark that more of the cells require. `1,234` reads either way, and so has no say."""
    lead = sum(
        (to_number(cell, ".") is not None) - (to_number(cell, ",") is not None)
        for cell in set(cells)
        if "." in cell or "," in cell
    )
    return otherwise if not lead else "." if lead > 0 else ","
