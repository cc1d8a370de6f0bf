"""Excel workbooks, as rows of text."""

import datetime
import re
import warnings
from pathlib import Path
from typing import Any

from spkframe.base.errors import SpkframeError
from spkframe.data.delimited import Record


def is_workbook(path: Path) -> bool:
    """Whether a file is a zip archive, as .xlsx is, or a compound file, as .xls is."""
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_sheets(path: Path) -> dict[str, list[Record]]:
    """The rows that are not empty, of each visible sheet by name. Formulas give their values."""
    from openpyxl import load_workbook

    # It warns of features that it would lose in saving. Given a name, it goes by the suffix.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            sheets = load_workbook(file, data_only=True).worksheets
        except Exception:  # whatever its zip, XML and value parsers raise
            raise SpkframeError(
                f"{path} is not a whole .xlsx workbook; save it as .xlsx or as CSV UTF-8"
            ) from None
    return {
        sheet.title: [
            (line, cells)
            for line, row in enumerate(sheet.iter_rows(), 1)
            if any(cells := list(map(_text, row)))
        ]
        for sheet in sheets
        if sheet.sheet_state == "visible"
    }


def _text(cell: Any) -> str:
    match cell.value:
        case None:
            return ""
        case int(number) if re.fullmatch("00+", cell.number_format):  # 7, shown as 007
            return f"{number:0{len(cell.number_format)}}"
        case datetime.datetime() as moment:
            return str(moment).removesuffix(" 00:00:00")
    return str(cell.value).strip()
