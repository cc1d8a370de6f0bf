"""Finding utterances that share audio, so that none is tested on what it trained on."""

import hashlib
import logging
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from spkframe.base.errors import SpkframeError, listed, require
from spkframe.data.names import loosely
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance

ROUNDING = 1e-6  # seconds by which spans that only touch may seem to overlap


def refuse_overlap(train: Sequence[Utterance], test: Sequence[Utterance]) -> None:
    """Raises if a test item shares audio with a training item, in one file or in a copy."""
    recordings = [utterance.recording for utterance in (*train, *test)]
    for pair in _overlaps(recordings):
        if min(pair) < len(train) <= max(pair):
            raise SpkframeError(
                f"the test item {recordings[max(pair)].name} overlaps or is a copy of the training "
                f"item {recordings[min(pair)].name}; keep it in only one of the two sets"
            )


def apart_from(train: Sequence[Utterance], background: Sequence[Utterance]) -> list[Utterance]:
    """The background less anyone enrolled, by name or by audio, who would be their own rival."""
    if not background:
        return []
    groups = audio_groups([*train, *background])
    trained, names = set(groups[: len(train)]), {loosely(each.speaker) for each in train}
    pairs = zip(background, groups[len(train) :], strict=True)
    known = {
        each.speaker for each, group in pairs if group in trained or loosely(each.speaker) in names
    }
    kept = [utterance for utterance in background if utterance.speaker not in known]
    require(kept, "the background has only the enrolled speakers; give a corpus of other voices")
    if known:
        logging.getLogger("spkframe").warning(
            "Left out of the background, as they are enrolled: %s", listed(sorted(known))
        )
    return kept


def audio_groups(utterances: Sequence[Utterance]) -> list[int]:
    """A number for each utterance, from 0 up, shared by those that overlap or are copies."""
    groups = list(range(len(utterances)))
    for earlier, later in _overlaps([utterance.recording for utterance in utterances]):
        groups[later] = groups[earlier]
    return _numbered(groups)


def _overlaps(recordings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    """Enough overlapping pairs of indices to connect each group, in a sweep through each source."""
    sources = _numbered(_sources(recordings))
    extents = sorted((sources[i], *_extent(each), i) for i, each in enumerate(recordings))
    current, reach, furthest = -1, 0.0, 0
    for source, start, end, index in extents:
        if source == current and start < reach - ROUNDING:
            yield furthest, index
        if source != current or end > reach:
            current, reach, furthest = source, end, index


def _extent(recording: Recording) -> tuple[float, float]:
    if recording.item is not None:
        return recording.item, recording.item + 1
    if recording.path is None:
        return 0, math.inf
    return recording.start or 0, math.inf if recording.end is None else recording.end


def _sources(recordings: Sequence[Recording]) -> list[Hashable]:
    """Equal for equal content. A file that cannot be read equals nothing, and is reported later."""
    contents = _contents({each.path for each in recordings if each.path is not None})
    return [
        each.fingerprint() if each.path is None else contents.get(each.path, object())
        for each in recordings
    ]


def _contents(paths: set[Path]) -> dict[Path, Hashable]:
    """Each file's size, with its hash only where another file has that size."""
    sizes = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file() and (size := path.stat().st_size):
                sizes[path] = size
    counts = Counter(sizes.values())
    contents: dict[Path, Hashable] = {}
    for path, size in sizes.items():
        with suppress(OSError):
            contents[path] = size if counts[size] == 1 else _digest(path)
    return contents


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _numbered(keys: Sequence[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]
