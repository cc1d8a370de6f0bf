"""Finding utterances that share audio, so that none is tested on what it trained on."""

import hashlib
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from spkframe.base.errors import SpkframeError, UnreadableError, listed, require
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
    parents = list(range(len(utterances)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for earlier, later in _overlaps([utterance.recording for utterance in utterances]):
        parents[root(later)] = root(earlier)
    return _numbered([root(index) for index in range(len(parents))])


def _overlaps(recordings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    """Enough overlapping pairs of indices to connect each group, in a sweep through each source."""
    sources = _numbered(_sources(recordings))
    sides = _sides(recordings, sources)
    extents = sorted(
        ((sources[index], channel), *_extent(each), index)
        for index, each in enumerate(recordings)
        for channel in sides.get(sources[index], [0])
        if sources[index] not in sides or each.channel in (channel, None)
    )
    current, reach, furthest = (-1, 0), 0.0, 0
    for source, start, end, index in extents:
        if source == current and start < reach - ROUNDING:
            yield furthest, index
        if source != current or end > reach:
            current, reach, furthest = source, end, index


def _sides(recordings: Sequence[Recording], sources: list[int]) -> dict[int, set[int]]:
    """The channels read apart from each source that really has several, as a call does."""
    asked: dict[int, dict[int, Recording]] = defaultdict(dict)
    for source, each in zip(sources, recordings, strict=True):
        if each.channel is not None:
            asked[source][each.channel] = each
    sides = {}
    for source, channels in asked.items():
        with suppress(UnreadableError):
            if len(channels) > 1 and next(iter(channels.values())).channel_count() > 1:
                sides[source] = set(channels)
    return sides


def _extent(recording: Recording) -> tuple[float, float]:
    if recording.item is not None:
        return recording.item, recording.item + 1
    if recording.path is None and recording.content is None:
        return 0, math.inf
    return recording.start or 0, math.inf if recording.end is None else recording.end


def _sources(recordings: Sequence[Recording]) -> list[Hashable]:
    """Equal for equal content. A file that cannot be read equals nothing, and is reported later."""
    paths = {each.path for each in recordings if each.path and each.content is None}
    contents = _contents(paths, [len(each.content) for each in recordings if each.content])

    def source(recording: Recording) -> Hashable:
        if recording.content is not None:
            return hashlib.sha256(recording.content).digest()
        if recording.path is None:
            return replace(recording, channel=None).fingerprint()
        return contents.get(recording.path, object())

    return list(map(source, recordings))


def _contents(paths: set[Path], other_sizes: list[int]) -> dict[Path, Hashable]:
    """Each file's size, or its hash where another file, or one in memory, has that size."""
    sizes = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file() and (size := path.stat().st_size):
                sizes[path] = size
    counts = Counter([*sizes.values(), *other_sizes])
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
