"""Corpora in tables: manifests of files, and labelled vectors."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.data.dialects import file_of, spans
from spkframe.data.folders import has_recording_suffix
from spkframe.data.lists import LineError, channel_number, check_span
from spkframe.data.recording import Recording
from spkframe.data.tables import PATH_COLUMNS, SPEAKER_COLUMNS, Row, read_numbers, read_table
from spkframe.data.utterance import Utterance, labelled

# Numbers in these columns describe a row; as features they would give its label away.
NOT_FEATURES = {*SPEAKER_COLUMNS, "session", "fold", "id", "index", "unnamed: 0"}

# Loose, so that a column of "$5" or "5 kg" is refused rather than left out as text.
_NUMERIC = re.compile(r"\W*\d[\W\deE]*( \w{1,3})?")


def read_manifest(path: Path, needs_speaker: bool = True) -> list[Utterance]:
    """A table with a column of paths lists files; in one without, each row is a vector."""
    rows = read_table(path, needs_speaker)
    files = _path_column(rows)
    speakers = _speaker_column(path, rows[0], files)
    for row in rows:
        if files == "audio_filepath" and row.cells.get("label") == "infer":  # NeMo's blank
            row.cells["label"] = ""
        label = _required(path, row, speakers) if needs_speaker else row.cells.get(speakers, "")
        row.cells["speaker"] = label
    return _files(path, rows, files) if files else _vectors(path, rows)


def _path_column(rows: list[Row]) -> str | None:
    """Beside numbers, `file` and the like may only say where a vector came from."""
    cells = rows[0].cells
    found = [name for name in PATH_COLUMNS if name in cells]
    if found and found[0] in ("path", "wav", "audio_filepath"):
        return found[0]
    for name in found:
        if any(has_recording_suffix(row.cells[name]) for row in rows):
            return name
    return found[0] if found and not _numeric_columns(rows) else None


def _speaker_column(path: Path, row: Row, files: str | None) -> str:
    """`label` and `class` rank high in our own tables; other tools use them for other things."""
    own = ("speaker", "label", "class") if files in ("path", None) else ()
    found = [name for name in dict.fromkeys([*own, *SPEAKER_COLUMNS]) if name in row.cells]
    require(
        found[:2] != ["label", "class"],
        f"{path} has both label and class; name the right one speaker",
    )
    return found[0] if found else "speaker"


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


def _files(path: Path, rows: list[Row], column: str) -> list[Utterance]:
    files = [file_of(_required(path, row, column), column, path, row) for row in rows]
    utterances = []
    for row, file, (start, end) in zip(rows, files, spans(path, rows, column, files), strict=True):
        check_span(start, end, path, row.line)
        channel = channel_number(row.cells.get("channel", ""))
        utterances.append(labelled(Recording(file, start, end, channel=channel), row.cells))
    return utterances


def _candidates(row: Row) -> list[str]:
    """The columns that may hold features."""
    return [
        name for name in row.cells if name not in NOT_FEATURES and not name.endswith(("_id", " id"))
    ]


def _numeric_columns(rows: list[Row]) -> tuple[str, ...]:
    names = _candidates(rows[0])
    return tuple(name for name in names if any(_NUMERIC.fullmatch(r.cells[name]) for r in rows))


def _vectors(path: Path, rows: list[Row]) -> list[Utterance]:
    """One frame a row, of the numeric columns, which are taken out of the row's cells."""
    for name in _candidates(rows[0]):
        if has_recording_suffix(rows[0].cells[name]):
            raise SpkframeError(
                f"{path} has no path column; rename {name!r} to path to read those files, "
                "or to id to classify the table's numbers"
            )
    columns = _numeric_columns(rows)
    require(columns, f"{path} has neither a path column nor numeric ones; add a path column")
    vectors = np.array(read_numbers(path, rows, columns))
    for row in rows:
        for column in columns:
            _required(path, row, column)
            del row.cells[column]
    return [
        labelled(Recording(path, item=row.line, array=vector[None]), row.cells, columns)
        for row, vector in zip(rows, vectors, strict=True)
    ]
