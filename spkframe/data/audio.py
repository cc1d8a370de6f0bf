"""Streams of samples: cut to a span, checked, mixed to mono, resampled and windowed."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Protocol

import numpy as np

from spkframe.base.errors import UnreadableError

MAX_HOURS = 12


class Decoder(Protocol):
    rate: int
    channels: int
    length: int | None
    """The number of samples, where the header gives one."""

    def read(self, first: int) -> Iterator[np.ndarray]:
        """Blocks of float32 samples × channels, from sample `first` on."""


def block_length(rate: int, channels: int, wanted: int) -> int:
    """At most a minute, 16 MB, and what the caller wants."""
    return max(1, min(60 * rate, 2**22 // channels, wanted))


def mono_span(
    decoder: Decoder, start: float, end: float, channel: int | None = None
) -> Iterator[np.ndarray]:
    """Mono blocks from `start` to `end` seconds, or to the end of the audio if that is sooner.

    They hold one `channel`, or else the mix of all. Audio that is mono already has every channel.
    """
    rate, length = decoder.rate, decoder.length
    first = round(min(start * rate, 2**50))
    last = max(round(min(end * rate, 2**62)), first + 1)
    if length is not None:
        if first >= length:
            raise UnreadableError(f"the span lies outside the file, of {length / rate:.2f} s")
        _refuse_long(min(last, length) - first, rate)
    position = first
    for block in decoder.read(first):
        block = _only(channel, block[: last - position])
        position += len(block)
        _refuse_long(position - first, rate)
        if not np.isfinite(block).all():
            raise UnreadableError("some samples are NaN or infinite")
        yield _mono(block)
        if position == last:
            return
    if position == first:
        raise UnreadableError(
            "the span lies outside the file" if first else "it is empty or truncated: no samples"
        )


def _refuse_long(samples: int, rate: int) -> None:
    if samples > MAX_HOURS * 3600 * rate:
        raise UnreadableError(f"longer than {MAX_HOURS} hours: split it, or give a start and end")


def _only(channel: int | None, block: np.ndarray) -> np.ndarray:
    count = block.shape[1]
    if channel is None or count == 1:
        return block
    if not 0 <= channel < count:
        raise UnreadableError(
            f"it has {count} channels, and none is channel {channel}; they count from 0"
        )
    return np.ascontiguousarray(block[:, channel : channel + 1])


def _mono(block: np.ndarray) -> np.ndarray:
    """The mean of the channels, with any in opposite phase turned over so as not to cancel."""
    if block.shape[1] == 1:
        return block[:, 0]
    mix, *others = np.divide(block.T, block.shape[1], order="C")
    for channel in others:
        added, subtracted = mix + channel, mix - channel
        mix = subtracted if subtracted.var(dtype=float) > 3 * added.var(dtype=float) else added
    return mix


def resampled(blocks: Iterable[np.ndarray], source: int, target: int) -> Iterator[np.ndarray]:
    """The same stream at another rate, without seams between the blocks."""
    if source == target:
        yield from blocks
        return
    import soxr

    stream = soxr.ResampleStream(source, target, 1)
    for block, following in pairwise(chain(blocks, [None])):
        yield stream.resample_chunk(block, last=following is None)


def windowed(
    blocks: Iterable[np.ndarray], size: int, step: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Each window's first sample and samples. A tail under half a window gets none of its own."""
    lookahead = max(size, step) + (size + 1) // 2
    first, rest = 0, np.empty(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= lookahead:
            yield first, rest[:size].copy()
            first, rest = first + step, rest[step:]
    yield first, (rest if step <= size else rest[:size]).copy()
