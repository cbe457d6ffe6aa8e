"""Reads a CSV file as a table to classify, in either decimal convention, and splits its rows."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oncall_memory.errors import InputError
from oncall_memory.text.decoding import decode
from oncall_memory.text.tabular import Row, read_csv
from oncall_memory.text.wording import clip, counted

SEED = 42
TEST_SHARE = 0.25
HOLDOUT_SHARE = 0.2
FEWEST_ROWS = 20
FEWEST_IN_A_CLASS = 5
# By the names of scikit-learn's scorers.
METRICS = {
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
}

_SAMPLE_ROWS = 200  # by which the header is found
_TARGET_NAMES = ("target", "label", "churn")
_YES = frozenset(["1", "1.0", "yes", "y", "true", "t", "positive"])
_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "?", "-", "–", "—", "--"])
_MOSTLY = 0.95  # of a column's cells are numbers, so the others are slips
_DECORATION = re.compile(r"[\s$€£¥%'’]")
_NUMBER = {  # by decimal mark
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?\d)(?:[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}

Column = NDArray[Any]  # floats, with NaN where one is missing, or the codes of categories
RowNumbers = NDArray[np.intp]


class RowSplit(NamedTuple):
    """The row numbers of a data set's training, test and optional hold-out parts."""

    train: RowNumbers
    test: RowNumbers
    holdout: RowNumbers | None = None


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A table for binary classification, with its train/test split and scoring metric."""

    columns: dict[str, Column]
    labels: NDArray[np.bool_]
    split: RowSplit
    target: str
    positive: str
    remarks: tuple[str, ...] = ()  # what was assumed in reading it
    metric: str = "f1"
    folds: tuple[RowSplit, ...] = ()  # in place of `split`'s test rows, which are then none

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data, split and metric. Scores compare only if it is equal."""
        digest = hashlib.sha256(repr(list(self.columns)).encode())
        for part in (*self.columns.values(), self.labels, self.split.test.astype(np.int64)):
            digest.update(part.tobytes())
        if self.metric != "f1" or self.folds:
            digest.update(f"{self.metric} {len(self.folds)} {len(self.split.train)}".encode())
        return digest.hexdigest()[:16]

    def scored_by(self, metric: str, folds: int | None = None) -> "Dataset":
        """Return a copy scored by `metric`, and cross-validated if `folds` is given."""
        from sklearn.model_selection import StratifiedKFold

        if (metric := metric.casefold().replace("-", "_")) not in METRICS:
            raise InputError(f"--metric: give one of {', '.join(METRICS)}.")
        if folds is None:
            return replace(self, metric=metric)
        rows = np.sort(np.concatenate([self.split.train, self.split.test]))
        if folds > (rarer := np.bincount(self.labels[rows]).min()):
            raise InputError(f"--folds: the rarer class has {rarer} rows, too few for {folds}.")
        cuts = StratifiedKFold(folds, shuffle=True, random_state=SEED)
        parts = (RowSplit(rows[a], rows[b]) for a, b in cuts.split(rows, self.labels[rows]))
        whole = self.split._replace(train=rows, test=rows[:0])
        return replace(self, metric=metric, split=whole, folds=tuple(parts))


def is_numeric(column: Column) -> bool:
    return column.dtype.kind == "f"


def split_rows(labels: NDArray[np.bool_], *, holdout: bool) -> RowSplit:
    """Split rows into training, test and optional hold-out parts, stratified by class."""
    from sklearn.model_selection import train_test_split

    def cut(rows: RowNumbers, share: float) -> Any:
        return train_test_split(rows, test_size=share, stratify=labels[rows], random_state=SEED)

    rows = np.arange(len(labels))
    rest, held = cut(rows, HOLDOUT_SHARE) if holdout else (rows, None)
    train, test = cut(rest, TEST_SHARE)
    return RowSplit(train, test, held)


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """Find `wanted` in `names`: exactly, or else ignoring case and surrounding spaces."""
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return wanted if wanted in alike else next(iter(alike), None)


def load_dataset(
    path: Path, *, target: str | None = None, positive: str | None = None, holdout: bool = False
) -> Dataset:
    """Read a CSV file as a binary classification data set, or raise an `InputError`.

    `target` is the column to predict, and `positive` its positive class. Both are guessed if
    omitted.
    """
    data = path.read_bytes()
    try:
        table = read_csv(decode(data))
    except InputError as error:
        raise InputError(f"{path}: {error} Save it as CSV.") from None
    cells, lines = _by_column([row for row in table.rows if any(row[1])], path)
    if len(lines) < FEWEST_ROWS:
        raise InputError(f"{path} has too few rows: {len(lines)}. It takes {FEWEST_ROWS} or more.")
    usual_names = (find_name(name, cells) for name in _TARGET_NAMES)
    name = find_name(target, cells) if target else next(filter(None, usual_names), [*cells][-1])
    if name is None:
        known = clip(", ".join(cells), 400)
        raise InputError(f"The target column {target!r} is missing from {path}. It has {known}.")
    try:
        labels, positive = _labels(cells.pop(name), lines, positive)
    except InputError as error:
        hint = "" if target else " If that is not the target, name it with --target."
        raise InputError(f"The target column {name!r} {error}.{hint}") from None
    if not cells:
        raise InputError(f"{path} has no column but the target, {name}.")
    usual = _decimal_mark(chain(*cells.values()), "," if table.separator == ";" else ".")
    remarks: list[str] = []
    return Dataset(
        columns={column: _column(column, cells[column], usual, remarks) for column in cells},
        labels=labels,
        split=split_rows(labels, holdout=holdout),
        target=name,
        positive=positive,
        remarks=tuple(remarks),
    )


def _by_column(rows: list[Row], path: Path) -> tuple[dict[str, list[str]], list[int]]:
    """Return the cells of each column by its name, and the line on which each row starts."""
    if not rows:
        raise InputError(f"{path} is empty.")
    (_, header), *below = rows[_header_at([cells for _, cells in rows[:_SAMPLE_ROWS]]) :]
    body = [row for row in below if row[1] != header]  # joined exports repeat it
    for line, cells in body:
        # A row may end early only by empty cells that the header, too, has no name for.
        if any(cells[len(header) :]) or any(header[len(cells) :]):
            raise InputError(f"{path}, line {line}, has {len(cells)} cells for {len(header)}.")
    columns: dict[str, list[str]] = {}
    for place, name in enumerate(header):
        cells = [row[place] if place < len(row) else "" for _, row in body]
        if name or any(cells):
            name = " ".join(name.split()) or f"column {place + 1}"
            if name in columns:
                raise InputError(f"{path} has two columns named {name!r}.")
            columns[name] = cells
    return columns, [line for line, _ in body]


def _header_at(rows: list[list[str]]) -> int:
    """Return the index of a CSV file's header row, skipping any title rows above it."""
    filled = [sum(map(bool, cells)) for cells in rows]
    width, usual = mode(map(len, rows)), mode(filled)
    enough = max(usual - 1, min(usual, 2))  # one name may be missing: that of an index column
    fitting = (n for n, cells in enumerate(rows) if len(cells) >= width - 1 and filled[n] >= enough)
    return next(fitting, 0)


def _labels(
    cells: list[str], lines: list[int], positive: str | None
) -> tuple[NDArray[np.bool_], str]:
    """Turn a target column into booleans, and return them with the positive class's name.

    An error's message is worded to follow the column's name, and cites the row from `lines`.
    """
    folded = [cell.casefold() for cell in cells]
    counts = Counter(cell for cell in folded if cell not in _MISSING)
    spelling = {cell.casefold(): cell for cell in reversed(cells)}
    classes = ", ".join(repr(clip(spelling[value], 20)) for value, _ in counts.most_common(3))
    if len(counts) > 2:
        raise InputError(f"has {len(counts):,} different values ({classes}), and needs two")
    if blank := [line for line, cell in zip(lines, folded, strict=True) if cell in _MISSING]:
        rows = counted(len(blank), "row")
        raise InputError(f"is missing in {rows}, first on line {blank[0]}. Fill in or remove them")
    if len(counts) == 1:
        raise InputError(f"has only one class, {classes}, and needs two")
    fewest, rarer = min((count, value) for value, count in counts.items())
    if fewest < FEWEST_IN_A_CLASS:
        raise InputError(f"has too few {spelling[rarer]!r}: {fewest} of {FEWEST_IN_A_CLASS} needed")
    chosen = min(counts.keys() & _YES, default=rarer) if positive is None else positive.casefold()
    if chosen not in counts:
        raise InputError(f"has the classes {classes}, not {positive!r}")
    return np.array([cell == chosen for cell in folded]), spelling[chosen]


def _column(name: str, cells: list[str], usual_mark: str, remarks: list[str]) -> Column:
    """Parse a CSV column as numbers if nearly all cells are, or else as category codes.

    `usual_mark` is the file's decimal mark. Any assumption made is appended to `remarks`.
    """
    mark = _decimal_mark(cells, usual_mark)
    values = {cell: _number(cell, mark) for cell in set(cells) if cell.casefold() not in _MISSING}
    words = [cell for cell in cells if cell in values and values[cell] is None]
    numbers = {cell: value for cell, value in values.items() if value is not None}
    # A column of few values, such as 0, 1, 2 and 3+, is a category even if one of them is rare.
    slips = len(numbers) > 20 and len(words) <= (1 - _MOSTLY) * sum(c in values for c in cells)
    if words and not slips:
        codes = {cell: code for code, cell in enumerate(sorted(values))}
        return np.array([codes.get(cell, len(codes)) for cell in cells], dtype=np.int32)
    if words:
        others = f"{counted(len(words), 'other value')}, such as {clip(words[0], 20)!r}"
        remarks.append(f"{name} is read as numbers, with {others}, taken as missing.")
    return np.array([numbers.get(cell, math.nan) for cell in cells])


def _number(cell: str, mark: str) -> float | None:
    text = _DECORATION.sub("", cell).replace("−", "-")
    if text.startswith("(") and text.endswith(")"):  # an accountant's minus
        text = f"-{text[1:-1]}"
    if not _NUMBER[mark].fullmatch(text):
        return None
    value = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
    return value if math.isfinite(value) else None


def _decimal_mark(cells: Iterable[str], otherwise: str) -> str:
    """Guess whether a column's decimal mark is "." or ",". `1,234` counts for neither."""
    marked = {cell for cell in cells if "." in cell or "," in cell}
    lead = sum((_number(c, ".") is not None) - (_number(c, ",") is not None) for c in marked)
    return otherwise if not lead else "." if lead > 0 else ","
