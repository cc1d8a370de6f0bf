"""Corpora in tables: manifests of files, and labelled vectors."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from spkframe.base.errors import SpkframeError
from spkframe.data.folders import AUDIO_SUFFIXES, FEATURE_SUFFIXES
from spkframe.data.lists import LineError, check_span, local_path
from spkframe.data.recording import Recording
from spkframe.data.tables import SPEAKER_COLUMNS, Row, read_numbers, read_table
from spkframe.data.utterance import Utterance, labelled

# Numbers in these columns describe a row; as features they would give its label away.
NOT_FEATURES = {*SPEAKER_COLUMNS, "session", "fold", "id", "index", "unnamed: 0"}

# Loose, so that a column of "$5" or "5 kg" is refused rather than left out as text.
_NUMERIC = re.compile(r"\W*\d[\W\deE]*( \w{1,3})?")
_SPAN_LIKE = re.compile(r"offset|(start|begin|end|stop)([\W_]*(time|m?s|sec\w*|sample|frame))*\W*")


def read_manifest(path: Path, needs_speaker: bool = True) -> list[Utterance]:
    """A table with `path` lists files; in one without, each row is a vector."""
    rows = read_table(path, needs_speaker)
    found = [name for name in SPEAKER_COLUMNS if name in rows[0].cells]
    if found == ["label", "class"]:
        raise SpkframeError(f"{path} has both label and class; name the right one speaker")
    for row in rows:
        label = row.cells[found[0]] if found else ""
        row.cells["speaker"] = _required(path, row, found[0]) if needs_speaker else label
    return _files(path, rows) if "path" in rows[0].cells else _vectors(path, rows)


def refuse_mixed_dimensions(utterances: Iterable[Utterance]) -> None:
    """Raises if tables of vectors differ in their numeric columns, or in the order of them."""
    tables = {each.dimensions: each.recording.path for each in utterances if each.dimensions}
    if len(tables) > 1:
        found = " but ".join(f"{path} has {', '.join(names)}" for names, path in tables.items())
        raise SpkframeError(f"{found}; give the tables the same numeric columns, in one order")


def _required(path: Path, row: Row, column: str) -> str:
    cell = row.cells[column]
    if not cell or "\n" in cell:
        problem = "has a line break; remove it" if cell else "is empty; fill it in or drop the row"
        raise LineError(path, row.line, f"the {column} {problem}")
    return cell


def _files(path: Path, rows: list[Row]) -> list[Utterance]:
    names = rows[0].cells.keys()
    columns = [name for name in ("start", "end") if name in names]
    misnamed = [name for name in names if name not in columns and _SPAN_LIKE.fullmatch(name)]
    if misnamed and len(columns) < 2:  # to ignore it would be to read the wrong audio
        raise SpkframeError(
            f"{path} has a column {misnamed[0]!r}; give times as start and end, in seconds"
        )
    utterances = []
    for row, times in zip(rows, read_numbers(path, rows, columns), strict=True):
        span = {name: t for name, t in zip(columns, times, strict=True) if not math.isnan(t)}
        start, end = span.get("start"), span.get("end")
        check_span(start, end, path, row.line)
        file = local_path(_required(path, row, "path"), path, row.line)
        utterances.append(labelled(Recording(path.parent / file, start, end), row.cells))
    return utterances


def _vectors(path: Path, rows: list[Row]) -> list[Utterance]:
    """One frame a row, of the numeric columns, which are taken out of the row's cells."""
    names = [
        name
        for name in rows[0].cells
        if name not in NOT_FEATURES and not name.endswith(("_id", " id"))
    ]
    for name in names:
        if Path(rows[0].cells[name]).suffix.lower() in AUDIO_SUFFIXES | FEATURE_SUFFIXES:
            raise SpkframeError(
                f"{path} has no path column; rename {name!r} to path to read those files, "
                "or to id to classify the table's numbers"
            )
    columns = tuple(name for name in names if any(_NUMERIC.fullmatch(r.cells[name]) for r in rows))
    if not columns:
        raise SpkframeError(f"{path} has neither a path column nor numeric ones; add a path column")
    vectors = np.array(read_numbers(path, rows, columns))
    for row in rows:
        for column in columns:
            _required(path, row, column)
            del row.cells[column]
    return [
        labelled(Recording(path, item=row.line, array=vector[None]), row.cells, columns)
        for row, vector in zip(rows, vectors, strict=True)
    ]
