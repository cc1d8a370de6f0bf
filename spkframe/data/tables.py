"""Tables as people save them: text, workbooks or JSON, with titles, gaps and decimal commas."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spkframe.base.errors import SpkframeError, listed, require
from spkframe.data.delimited import DELIMITERS, Record, split_records
from spkframe.data.json_lists import is_json, read_objects
from spkframe.data.lists import LineError, read_lines
from spkframe.data.workbooks import is_workbook, read_sheets

PATH_COLUMNS = ("path", "wav", "audio_filepath", "file", "filename", "file_name")
SPEAKER_COLUMNS = ("speaker", "spk_id", "spk", "client_id", "speaker_id", "label", "class")
MAX_TITLE_LINES = 100

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    """Trimmed text, by lower-case column name."""


def read_table(path: Path, needs_speaker: bool = True) -> list[Row]:
    """The rows under the header. Unnamed columns, such as a row index, are left out."""
    if is_workbook(path):
        return _rows(path, _sheet_records(path, needs_speaker), needs_speaker)
    lines = read_lines(path)
    if is_json(lines):
        return _json_rows(path, lines, needs_speaker)
    headers = [
        (rank, index, delimiter)
        for index, line in enumerate(lines[:MAX_TITLE_LINES])
        for delimiter in DELIMITERS
        if (rank := _rank((cell.strip(' \n"') for cell in line.split(delimiter)), needs_speaker))
    ]
    if not headers:
        raise _no_header(path, needs_speaker)
    return _rows(path, split_records(path, lines, *min(headers)[1:]), needs_speaker)


def _sheet_records(path: Path, needs_speaker: bool) -> Iterator[Record]:
    """From the header on, of the one sheet that looks most like a list."""
    sheets = read_sheets(path)
    headers = sorted(
        (rank, index, title)
        for title, records in sheets.items()
        for index, (_, cells) in enumerate(records[:MAX_TITLE_LINES])
        if (rank := _rank(cells, needs_speaker))
    )
    if not headers:
        raise _no_header(path, needs_speaker)
    best, top, title = headers[0]
    rivals = list(dict.fromkeys(each for rank, _, each in headers if rank == best))
    require(
        len(rivals) == 1,
        f"{path} has lists on the sheets {listed(rivals)}; hide all but one, or join them",
    )
    return iter(sheets[title][top:])


def _json_rows(path: Path, lines: list[str], needs_speaker: bool) -> list[Row]:
    """A key that an object lacks is an empty cell."""
    objects = [
        (line, dict(zip(_names(values), values.values(), strict=True)))
        for line, values in read_objects(path, lines)
    ]
    blank = {name: "" for _, values in objects for name in values}
    for wanted in (PATH_COLUMNS, SPEAKER_COLUMNS)[: 1 + needs_speaker]:
        require(blank.keys() & wanted, f"{path} has none of the keys {listed(wanted)}; add one")
    return [Row(line, blank | values) for line, values in objects]


def _rows(path: Path, records: Iterator[Record], needs_speaker: bool) -> list[Row]:
    """The first record is the header."""
    top, header = next(records, (1, []))
    names = _names(header)
    if not any(names) or (needs_speaker and not set(names) & set(SPEAKER_COLUMNS)):
        raise LineError(path, top, "the header is one cell; remove the quotes around it")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise LineError(path, top, f"{count} columns are named {name!r}; rename them")
    width = max(index for index, name in enumerate(names, 1) if name)
    rows = []
    for line, cells in records:
        if any(cells[width:]):
            raise LineError(
                path, line, "more cells than the header; quote any that hold the separator"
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


def _rank(cells: Iterable[str], needs_speaker: bool) -> tuple[bool, bool] | None:
    """Least for the likeliest header, with a path and a speaker; None for what is no header."""
    names = set(_names(cells)) - {""}
    has_path = not names.isdisjoint(PATH_COLUMNS)
    has_speaker = len(names) > 1 and not names.isdisjoint(SPEAKER_COLUMNS)
    if has_speaker or (not needs_speaker and (len(names) > 1 or has_path)):
        return not has_path, not has_speaker
    return None


def _no_header(path: Path, needs_speaker: bool) -> SpkframeError:
    return SpkframeError(
        f"{path} has no header with a speaker column; start it with the line path,speaker"
        if needs_speaker
        else f"{path} has no header; start it with the line path"
    )


def _names(cells: Iterable[str]) -> list[str]:
    return [" ".join(cell.lower().split()) for cell in cells]
