"""Splitting delimited text into cells, without letting a stray quotation mark swallow rows."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from spkframe.data.folders import has_recording_suffix
from spkframe.data.lists import LineError

Record = tuple[int, list[str]]
"""A row's line number, and its cells."""

DELIMITERS = ",;\t|"
_OFTEN_UNQUOTED = "\t|"
"""Corpora such as Common Voice write free text between these as it is, quotation marks and all."""


def split_records(path: Path, lines: list[str], top: int, delimiter: str) -> Iterator[Record]:
    """The trimmed cells of each row that has any, from the header at index `top` on."""
    index, width = top, None
    while index < len(lines):
        try:
            cells, used = _record(lines, index, delimiter, width)
        except csv.Error as error:
            raise LineError(path, index + 1, f"{error}; check the quotation marks") from None
        if any(cells := [cell.strip() for cell in cells]):
            yield index + 1, cells
            width = width or len(cells)
        index += used


def _record(
    lines: list[str], first: int, delimiter: str, width: int | None
) -> tuple[list[str], int]:
    """The cells of the row that starts at index `first`, and how many lines it takes."""
    plain = lines[first].split(delimiter)
    if '"' not in lines[first]:
        return plain, 1
    rest = map(lines.__getitem__, range(first, len(lines)))
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
    if delimiter not in _OFTEN_UNQUOTED:
        cells = next(reader)
        quoted = lines[first + 1 : first + reader.line_num]
        if any(_is_row(line, delimiter, len(cells)) for line in quoted):
            raise csv.Error(f"a quotation runs on over the rows to line {first + reader.line_num}")
        return cells, reader.line_num
    try:
        cells = next(reader)
    except csv.Error:
        return list(map(_unquoted, plain)), 1
    taken = lines[first : first + reader.line_num]
    if len(taken) == 1:
        is_misread = len(plain) == width != len(cells)
    else:
        is_misread = (
            len(cells) > (width or len(cells))
            or any("\n" in cell and delimiter in cell for cell in cells)
            or all(line.count(delimiter) + 1 == width for line in taken if line.strip())
        )
    return (list(map(_unquoted, plain)), 1) if is_misread else (cells, len(taken))


def _is_row(line: str, delimiter: str, width: int) -> bool:
    """Whether a line inside a quotation is a whole row by itself, that lists a recording."""
    cells = line.split(delimiter)
    return len(cells) >= width and any(has_recording_suffix(cell.strip(' \n"')) for cell in cells)


def _unquoted(cell: str) -> str:
    whole = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return whole[1].replace('""', '"') if whole else cell
