"""What a list's paths and times mean, which depends on the tool that wrote it.

The column of paths tells: `audio_filepath` is NeMo's, and `wav` SpeechBrain's or WeSpeaker's.
"""

import math
import os
import re
from functools import cache
from pathlib import Path

from spkframe.base.errors import SpkframeError, UnreadableError
from spkframe.data.lists import LineError, local_path, located
from spkframe.data.recording import Recording
from spkframe.data.tables import Row, read_numbers

Span = tuple[float | None, float | None]
"""Start and end in seconds; None is the file's own."""

_SPAN_LIKE = re.compile(r"offset|(start|begin|end|stop)([\W_]*(time|m?s|sec\w*|sample|frame))*\W*")
_DATA_ROOT = re.compile(r"^(\$data_\w+|\{data_\w+\})[/\\]")


def file_of(text: str, column: str, listing: Path, row: Row) -> Path:
    """The file that `text`, from `column` of a row, stands for."""
    if column in ("wav", "audio_filepath"):  # their recipes run from a folder above the list
        return located(local_path(_DATA_ROOT.sub("", text), listing, row.line), listing)
    path = local_path(text, listing, row.line)
    in_clips = listing.parent / "clips" / path
    if "client_id" in row.cells and os.path.lexists(in_clips):  # Common Voice
        return in_clips
    return listing.parent / path


def spans(listing: Path, rows: list[Row], column: str, files: list[Path]) -> list[Span]:
    """The stretch of its file that each row stands for. `column` is that of the paths."""
    names = rows[0].cells.keys()
    if column == "wav" and "stop" in names:
        return _from_samples(listing, rows, files)
    if column == "audio_filepath" and names.isdisjoint(("start", "end")):
        return [
            (offset or None, (offset or 0) + duration if duration else None)
            for offset, duration in _pairs(listing, rows, "offset", "duration")
        ]
    misnamed = [name for name in names - {"start", "end"} if _SPAN_LIKE.fullmatch(name)]
    if misnamed and not names >= {"start", "end"}:  # to ignore it would be to read the wrong audio
        raise SpkframeError(
            f"{listing} has a column {min(misnamed)!r}; give times as start and end, in seconds"
        )
    return _pairs(listing, rows, "start", "end")


def _from_samples(listing: Path, rows: list[Row], files: list[Path]) -> list[Span]:
    """SpeechBrain counts samples at each file's own rate. Equal counts mean "to the end"."""
    rate_of = cache(_sample_rate)
    found: list[Span] = []
    for row, file, (start, stop) in zip(
        rows, files, _pairs(listing, rows, "start", "stop"), strict=True
    ):
        if (start or 0) % 1 or (stop or 0) % 1:
            problem = "start and stop count samples; for seconds, name them start and end"
            raise LineError(listing, row.line, problem)
        if (rate := rate_of(file)) is None:
            found.append((None, None))
        else:
            is_open = stop is None or stop == (start or 0)
            found.append((start and start / rate, None if is_open else (stop or 0) / rate))
    return found


def _sample_rate(file: Path) -> int | None:
    try:
        return Recording(file).sample_rate()
    except UnreadableError:  # reported, with all the others, when the recording is read
        return None


def _pairs(listing: Path, rows: list[Row], *wanted: str) -> list[Span]:
    """Each row's numbers in two columns; None where a cell is empty or a column absent."""
    columns = [name for name in wanted if name in rows[0].cells]
    filled = (
        {name: value for name, value in zip(columns, values, strict=True) if not math.isnan(value)}
        for values in read_numbers(listing, rows, columns)
    )
    return [(each.get(wanted[0]), each.get(wanted[1])) for each in filled]
