"""A table to classify: its numbers read in either decimal convention, checked and split."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from oncall_memory.errors import InputError
from oncall_memory.text.decoding import decode
from oncall_memory.text.tabular import read_csv
from oncall_memory.text.wording import clip, counted

_SAMPLE_ROWS = 200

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


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, list[str]]
    lines: list[int]  # of each row
    delimiter: str


def read_sheet(path: Path) -> Sheet:
    try:
        table = read_csv(decode(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", field="data") from None
    except InputError as error:
        raise InputError(f"{path}: {error} Save it as CSV.", field="data") from None
    rows = [row for row in table.rows if any(row[1])]
    if not rows:
        raise InputError(f"{path} is empty.", field="data")
    start = _header_at(rows)
    header = rows[start][1]
    body = [row for row in rows[start + 1 :] if row[1] != header]  # joined exports repeat it
    width = len(header)
    for line, cells in body:
        # A row may end early only by empty cells that the header, too, has no name for.
        if any(cells[width:]) or any(header[len(cells) :]):
            raise InputError(
                f"{path}, line {line}, has {len(cells)} cells, and the header has {width}.",
                field="data",
            )
    columns: dict[str, list[str]] = {}
    for place, name in enumerate(header):
        cells = [row[place] if place < len(row) else "" for _, row in body]
        if name or any(cells):
            name = " ".join(name.split()) or f"column {place + 1}"
            if name in columns:
                raise InputError(f"{path} has two columns named {name!r}.", field="data")
            columns[name] = cells
    return Sheet(columns, [line for line, _ in body], table.separator)


def _header_at(rows: list[tuple[int, list[str]]]) -> int:
    """The first row that is as wide as the table and as full. Titles above it are neither."""
    sample = [cells for _, cells in rows[:_SAMPLE_ROWS]]
    width = Counter(map(len, sample)).most_common(1)[0][0]
    filled = [sum(map(bool, cells)) for cells in sample]
    usual = Counter(filled).most_common(1)[0][0]
    # One name may be missing: that of an index column.
    enough = max(usual - 1, min(usual, 2))
    return next(
        (at for at, cells in enumerate(sample) if len(cells) >= width - 1 and filled[at] >= enough),
        0,
    )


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


SPLIT_SEED = 42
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

_TARGET_NAMES = ("target", "label", "churn")
_YES = frozenset(["1", "1.0", "yes", "y", "true", "t", "positive"])
_MOSTLY = 0.95  # of a column's cells are numbers, so the others are slips

Column = NDArray[Any]  # floats, with NaN where one is missing, or the codes of categories
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Split:
    train: Rows
    test: Rows
    holdout: Rows | None


@dataclass(frozen=True, kw_only=True)
class Dataset:
    columns: dict[str, Column]
    labels: NDArray[np.bool_]
    split: Split
    target: str
    positive: str
    remarks: tuple[str, ...] = ()  # what was assumed in reading it
    metric: str = "f1"
    folds: tuple[Split, ...] = ()  # in place of `split`'s test rows, which are then none

    @cached_property
    def fingerprint(self) -> str:
        """Equal for data sets whose scores can be compared."""
        digest = hashlib.sha256(repr(list(self.columns)).encode())
        for part in (*self.columns.values(), self.labels, self.split.test.astype(np.int64)):
            digest.update(part.tobytes())
        if self.metric != "f1" or self.folds:
            digest.update(f"{self.metric} {len(self.folds)} {len(self.split.train)}".encode())
        return digest.hexdigest()[:16]

    def scored_by(self, metric: str, folds: int | None = None) -> "Dataset":
        """The same table under another metric and, with `folds`, stratified cross-validation."""
        from sklearn.model_selection import StratifiedKFold

        if (metric := metric.casefold().replace("-", "_")) not in METRICS:
            raise InputError(f"--metric: give one of {', '.join(METRICS)}.", field="metric")
        if folds is None:
            return replace(self, metric=metric)
        rows = np.sort(np.concatenate([self.split.train, self.split.test]))
        if folds > (rarer := np.bincount(self.labels[rows]).min()):
            raise InputError(
                f"--folds: the rarer class has {rarer} rows, too few for {folds} folds.",
                field="folds",
            )
        cuts = StratifiedKFold(folds, shuffle=True, random_state=SPLIT_SEED)
        parts = cuts.split(rows, self.labels[rows])
        return replace(
            self,
            metric=metric,
            split=Split(rows, rows[:0], self.split.holdout),
            folds=tuple(Split(rows[train], rows[test], None) for train, test in parts),
        )


def is_numeric(column: Column) -> bool:
    return column.dtype.kind == "f"


def split_rows(labels: NDArray[np.bool_], *, holdout: bool) -> Split:
    from sklearn.model_selection import train_test_split

    def cut(rows: Rows, share: float) -> list[Rows]:
        return list(
            train_test_split(rows, test_size=share, stratify=labels[rows], random_state=SPLIT_SEED)
        )

    rows = np.arange(len(labels))
    rest, held = cut(rows, HOLDOUT_SHARE) if holdout else (rows, None)
    train, test = cut(rest, TEST_SHARE)
    return Split(train, test, held)


def load_dataset(
    path: Path, *, target: str | None = None, positive: str | None = None, holdout: bool = False
) -> Dataset:
    sheet = read_sheet(path)
    if len(sheet.lines) < FEWEST_ROWS:
        raise InputError(
            f"{path} has too few rows: {len(sheet.lines)}. Training and testing take at least "
            f"{FEWEST_ROWS}.",
            field="data",
        )
    name = _target_name(sheet, target, path)
    labels, positive = _labels(sheet, name, positive, guessed=target is None)
    features = {column: cells for column, cells in sheet.columns.items() if column != name}
    if not features:
        raise InputError(f"{path} has no column but the target, {name}.", field="data")
    usual = decimal_mark(chain(*features.values()), "," if sheet.delimiter == ";" else ".")
    remarks: list[str] = []
    columns = {
        column: _column(column, cells, decimal_mark(cells, usual), remarks)
        for column, cells in features.items()
    }
    return Dataset(
        columns=columns,
        labels=labels,
        split=split_rows(labels, holdout=holdout),
        target=name,
        positive=positive,
        remarks=tuple(remarks),
    )


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name itself or, failing that, the first that differs only in case or outer spaces."""
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return wanted if wanted in alike else next(iter(alike), None)


def _target_name(sheet: Sheet, target: str | None, path: Path) -> str:
    if target is None:
        named = (find_name(name, sheet.columns) for name in _TARGET_NAMES)
        return next(filter(None, named), list(sheet.columns)[-1])
    if name := find_name(target, sheet.columns):
        return name
    raise InputError(
        f"The target column {target!r} is missing from {path}. Its columns are "
        f"{clip(', '.join(sheet.columns), 400)}.",
        field="target",
    )


def _labels(
    sheet: Sheet, name: str, positive: str | None, *, guessed: bool
) -> tuple[NDArray[np.bool_], str]:
    cells = sheet.columns[name]
    counts = Counter(cell.casefold() for cell in cells if not is_missing(cell))
    spelling = {cell.casefold(): cell for cell in reversed(cells)}
    hint = " If that is not the target, name it with --target." if guessed else ""
    if len(counts) > 2:
        examples = ", ".join(repr(clip(spelling[value], 20)) for value, _ in counts.most_common(3))
        raise InputError(
            f"The target column {name!r} has {len(counts):,} different values ({examples}), and "
            f"needs two.{hint}",
            field="target",
        )
    if blank := [line for line, cell in zip(sheet.lines, cells, strict=True) if is_missing(cell)]:
        raise InputError(
            f"The target {name!r} is missing in {counted(len(blank), 'row')}, first on line "
            f"{blank[0]}. Fill in or remove such rows.{hint}",
            field="target",
        )
    rarer, fewest = min(counts.items(), key=lambda item: (item[1], item[0]))
    if len(counts) == 1:
        raise InputError(
            f"The target column {name!r} has only one class, {spelling[rarer]!r}, and needs "
            f"two.{hint}",
            field="target",
        )
    if fewest < FEWEST_IN_A_CLASS:
        raise InputError(
            f"The class {spelling[rarer]!r} of {name!r} has too few rows: {fewest}. Each class "
            f"needs at least {FEWEST_IN_A_CLASS}.",
            field="target",
        )
    chosen = min(counts.keys() & _YES, default=rarer) if positive is None else positive.casefold()
    if chosen not in counts:
        classes = " and ".join(repr(spelling[value]) for value in counts)
        raise InputError(f"{name!r} has the classes {classes}, not {positive!r}.", field="positive")
    return np.array([cell.casefold() == chosen for cell in cells]), spelling[chosen]


def _column(name: str, cells: list[str], mark: DecimalSeparator, remarks: list[str]) -> Column:
    values = {cell: to_number(cell, mark) for cell in set(cells) if not is_missing(cell)}
    words = [cell for cell in cells if cell in values and values[cell] is None]
    numbers = {cell: value for cell, value in values.items() if value is not None}
    # A column of few values, such as 0, 1, 2 and 3+, is a category even if one of them is rare.
    slips = len(numbers) > 20 and len(words) <= (1 - _MOSTLY) * sum(c in values for c in cells)
    if words and not slips:
        codes = {cell: code for code, cell in enumerate(sorted(values))}
        return np.array([codes.get(cell, len(codes)) for cell in cells], dtype=np.int32)
    if words:
        remarks.append(
            f"{name} is read as numbers, with {counted(len(words), 'other value')}, such as "
            f"{clip(words[0], 20)!r}, taken as missing."
        )
    return np.array([numbers.get(cell, math.nan) for cell in cells])
