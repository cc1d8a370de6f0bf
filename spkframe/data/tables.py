"""Tables as spreadsheets save them: any delimiter, titles, empty rows and decimal commas."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spkframe.base.errors import SpkframeError
from spkframe.data.lists import LineError, read_lines

SPEAKER_COLUMNS = ("speaker", "label", "class")
MAX_TITLE_LINES = 100

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """Trimmed text, by lower-case column name."""


def read_table(path: Path, needs_speaker: bool = True) -> list[Row]:
    """The rows under the header. Unnamed columns, such as a row index, are left out."""
    lines = read_lines(path)
    top, delimiter = _find_header(path, lines, needs_speaker)
    records = _records(path, lines, top, delimiter)
    names = _names(next(records)[1])
    if needs_speaker and not set(names) & set(SPEAKER_COLUMNS):
        raise LineError(path, top + 1, "the header is one cell; remove the quotes around it")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise LineError(path, top + 1, f"{count} columns are named {name!r}; rename them")
    width = max(index for index, name in enumerate(names, 1) if name)
    rows = []
    for line, cells in records:
        if any(cells[width:]):
            raise LineError(
                path, line, f"more cells than the header; quote any that hold {delimiter!r}"
            )
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        is_header = _names(cells[:1]) == names[:1] and _names(cells) == names  # of joined lists
        if not is_comment and not is_header:
            cells += [""] * (width - len(cells))
            rows.append(Row(line, {n: cell for n, cell in zip(names, cells, strict=False) if n}))
    if not rows:
        raise SpkframeError(f"{path} has no rows under its header; list the recordings there")
    return rows


def read_numbers(path: Path, rows: Sequence[Row], columns: Sequence[str]) -> list[list[float]]:
    """Rows × columns, with NaN for an empty cell. The other cells tell what `1,234` means."""
    cells = (row.cells[column] for row in rows for column in columns)
    has_decimal_comma = any("," in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)
    other_mark = "." if has_decimal_comma else ","

    def number(row: Row, column: str) -> float:
        cell = row.cells[column].replace("−", "-")
        if not cell:
            return math.nan
        if not _NUMBER.fullmatch(cell) or math.isinf(value := float(cell.replace(",", "."))):
            problem = "is not a plain number; write it like 1234.5"
        elif other_mark in cell and _MAYBE_THOUSANDS.fullmatch(cell):
            problem = "may be thousands or a decimal; use decimal points and no thousands marks"
        else:
            return value
        raise LineError(path, row.line, f"{cell!r} in column {column!r} {problem}")

    return [[number(row, column) for column in columns] for row in rows]


def _find_header(path: Path, lines: list[str], needs_speaker: bool) -> tuple[int, str]:
    """The index and delimiter of the first line to name a speaker column, best with a path."""
    candidates = []
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in ",;\t|":
            names = set(_names(cell.strip(' \n"') for cell in line.split(delimiter))) - {""}
            has_speaker = len(names) > 1 and bool(names.intersection(SPEAKER_COLUMNS))
            if has_speaker or (not needs_speaker and (len(names) > 1 or "path" in names)):
                candidates.append(("path" not in names, not has_speaker, index, delimiter))
    if not candidates:
        raise SpkframeError(
            f"{path} has no header with a speaker column; start it with the line path,speaker"
            if needs_speaker
            else f"{path} has no header; start it with the line path"
        )
    return min(candidates)[2:]


def _records(
    path: Path, lines: list[str], top: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """The line number and trimmed cells of each row that has any, from the header on."""
    reader = csv.reader(lines[top:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = top + 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise LineError(path, line, f"{error}; check the quotation marks") from None


def _names(cells: Iterable[str]) -> list[str]:
    return [" ".join(cell.lower().split()) for cell in cells]
