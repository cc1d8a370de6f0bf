"""Turns of speech, and NIST's RTTM files of them."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from spkframe.base.errors import SpkframeError, listed, remedy_for, require
from spkframe.data.lists import LineError, read_lines
from spkframe.data.names import speaker_name
from spkframe.data.recording import Recording

SHORTEST_SECONDS = 0.5
"""A turn is enrolled from only if this much of it is free of other voices."""


class Turn(NamedTuple):
    """One speaker's stretch of a recording, in seconds from the start of its file."""

    start: float
    end: float
    speaker: str


def field(text: str) -> str:
    """A name as RTTM spells it: spaces separate the fields there, so they become underscores."""
    return re.sub(r"\s+", "_", text)


def rttm_text(file: str, channel: int | None, turns: Sequence[Turn]) -> str:
    """The turns of one channel, counted from 0, of a file's id. Different names stay different."""
    labels: dict[str, str] = {}
    for name in dict.fromkeys(turn.speaker for turn in turns):
        label = field(name)
        while label in labels.values():
            label += "_"
        labels[name] = label
    source = f"{field(file)} {(channel or 0) + 1}"
    return "".join(
        f"SPEAKER {source} {start:.3f} {end - start:.3f} <NA> <NA> {labels[who]} <NA> <NA>\n"
        for start, end, who in turns
    )


def read_rttm(path: Path) -> dict[str, dict[int, list[Turn]]]:
    """The turns of each file's id and channel. Lines of other types than SPEAKER are passed over.

    The channels count from 0, as a recording's do, though the file counts them from 1.
    """
    try:
        lines = read_lines(path)
    except OSError as error:
        raise SpkframeError(f"cannot read {path}: {remedy_for(error)}") from None
    files: dict[str, dict[int, list[Turn]]] = {}
    for number, line in enumerate(lines, 1):
        fields = line.split()
        if fields and fields[0].upper() == "SPEAKER":
            turn = _turn(fields, path, number)
            channel = max(0, int(fields[2]) - 1) if fields[2].isdecimal() else 0
            files.setdefault(fields[1], {}).setdefault(channel, []).append(turn)
    require(files, f"{path} has no SPEAKER lines; give an RTTM file, as `diarise` writes")
    return files


def turns_of(label: str, recordings: Iterable[Recording], path: Path) -> list[Recording]:
    """The stretches of the recordings in which, by an RTTM file, `label` alone speaks.

    A recording's id is its file's name without the ending. One recording and one id always match.
    """
    files, recordings, label = read_rttm(path), list(recordings), field(speaker_name(label))
    matched = []
    for recording in recordings:
        require(recording.array is None, "an RTTM file gives turns of audio files, not of arrays")
        is_only = len(files) == len(recordings) == 1
        file = next(iter(files)) if is_only else field(Path(str(recording.path)).stem)
        require(
            file in files,
            f"{path} has no turns of {file}, only of {listed(list(files))}; give that audio",
        )
        if list(channels := files[file]) == [0]:  # also what is written for a mix of channels
            matched.append((recording, channels[0]))
        else:
            wanted = [each for each in channels if recording.channel in (None, each)]
            matched += [(replace(recording, channel=each), channels[each]) for each in wanted]
    labels = sorted({turn.speaker for _, turns in matched for turn in turns})
    require(label in labels, f"{path} has no {label}; give --label, as one of {listed(labels)}")
    found = [
        replace(recording, start=start, end=end)
        for recording, turns in matched
        for start, end in _alone(label, turns, recording.start or 0, recording.end or math.inf)
        if end - start >= SHORTEST_SECONDS
    ]
    require(found, f"in {path}, {label} never speaks alone for {SHORTEST_SECONDS} s; give more")
    return found


def _turn(fields: list[str], path: Path, line: int) -> Turn:
    try:
        start, length = (float(time.replace(",", ".")) for time in fields[3:5])
        # A name that was typed in with its spaces pushes the last two fields along.
        speaker = "_".join([fields[7], *takewhile("<NA>".__ne__, fields[8:-2])])
    except (ValueError, IndexError):
        start = length = math.nan
    if not (0 <= start < math.inf and 0 <= length < math.inf):
        form = "SPEAKER file 1 start duration <NA> <NA> name <NA> <NA>"
        raise LineError(path, line, f"write a turn as `{form}`, with its times in seconds")
    return Turn(start, start + length, speaker_name(speaker))


def _alone(label: str, turns: list[Turn], first: float, last: float) -> list[tuple[float, float]]:
    """The spans between `first` and `last` seconds in which `label` speaks and nobody else does."""
    edges = sorted(
        (min(max(round(time, 6), first), last), step, turn.speaker == label)
        for turn in turns
        for time, step in ((turn.start, 1), (turn.end, -1))
    )
    spans, own, others, previous = list[tuple[float, float]](), 0, 0, first
    for time, step, is_own in edges:
        if own and not others and time > previous:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == previous else previous, time))
        own, others, previous = own + step * is_own, others + step * (not is_own), time
    return spans
