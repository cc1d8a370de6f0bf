"""Audio that is still arriving: chunks of any size, and pipes."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from io import BufferedReader
from types import SimpleNamespace
from typing import Any

import numpy as np

from spkframe.base.errors import UnreadableError, require

Chunk = Any
"""An array of samples, or of samples × channels, or bytes of 16-bit little-endian mono samples."""

PIPE_BYTES = 512
"""Of each channel, read at once: 16 ms at 16 kHz."""
PCM_WAV = re.compile(
    rb"RIFF.{4}WAVEfmt .{4}\x01\0(?P<channels>[^\0])\0(?P<rate>.{4}).{6}\x10\0.*?data.{4}",
    re.DOTALL,
)
"""The header of 16-bit WAV."""
MOST_CHANNELS = 8
"""A chunk with more columns than this, and fewer rows, is taken as channels × samples."""

# FFmpeg would otherwise study seconds of a stream before it gave any, and believe a WAV header
# that was written before the length was known.
WITHOUT_WAITING = {"analyzeduration": "1", "max_probe_packets": "1", "ignore_length": "1"}


def latest(chunks: Iterable[Chunk], step: int, steps: int) -> Iterator[tuple[int, np.ndarray]]:
    """After every `step` samples, and at the end: how many there were, and the last few steps'.

    What it yields does not depend on how the samples were divided into chunks.
    """
    held, count = deque[np.ndarray](maxlen=steps), 0
    for block in _blocks(_arrays(chunks), step):
        held.append(block)
        count += len(block)
        yield count, np.concatenate(held)


def read_pipe(pipe: BufferedReader, rate: int | None = None) -> tuple[Iterator[Chunk], int]:
    """The chunks of a stream as they arrive, and their rate. With `rate`, it has no header."""
    if rate is not None:
        return _pcm_chunks(pipe, 1), rate
    # FFmpeg would wait for 64 kB, or two seconds, of this commonest stream before giving any.
    if header := PCM_WAV.match(pipe.peek(PIPE_BYTES)):
        pipe.read(header.end())
        return _pcm_chunks(pipe, header["channels"][0]), int.from_bytes(header["rate"], "little")
    from spkframe.data.ffmpeg import decoded, open_audio

    try:
        container, stream = open_audio(SimpleNamespace(read=pipe.read1), **WITHOUT_WAITING)
    except UnreadableError:
        raise UnreadableError(
            "the pipe gave no audio in a format that can be streamed; "
            "send WAV, or bare 16-bit mono samples with --rate"
        ) from None

    def chunks() -> Iterator[np.ndarray]:
        with container:
            for frame in decoded(container, stream):
                yield frame.to_ndarray().reshape(frame.samples, -1)

    return chunks(), stream.codec_context.rate


def _pcm_chunks(pipe: BufferedReader, channels: int) -> Iterator[np.ndarray]:
    while length := len(content := pipe.read(PIPE_BYTES * channels)) // (2 * channels):
        yield np.frombuffer(content, "<i2", length * channels).reshape(length, channels)


def _arrays(chunks: Iterable[Chunk]) -> Iterator[np.ndarray]:
    """Each chunk that is not empty, as samples × channels."""
    odd_byte, layout, is_turned = b"", None, None
    for chunk in chunks:
        if isinstance(chunk, bytes | bytearray):
            content = odd_byte + chunk
            chunk = np.frombuffer(content, "<i2", len(content) // 2)
            odd_byte = content[2 * len(chunk) :]
        if not (samples := np.asarray(chunk)).size:
            continue
        require(
            samples.dtype.kind in "fiu" and samples.ndim in (1, 2),
            "give chunks as arrays of samples, or as bytes; one array is `[samples]`",
        )
        samples = samples.reshape(len(samples), -1)
        if is_turned is None:
            is_turned = len(samples) <= MOST_CHANNELS < samples.shape[1]
        samples = samples.T if is_turned else samples
        own = samples.shape[1], "f" if samples.dtype.kind == "f" else samples.dtype
        layout = layout or own
        require(own == layout, "give every chunk the same type of sample, and the same channels")
        yield samples


def _blocks(arrays: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    """Copies, as a caller may reuse its buffer, of `size` samples each. The last may be shorter."""
    parts, missing = [], size
    for samples in arrays:
        while len(samples):
            parts.append(samples[:missing].copy())
            samples, missing = samples[missing:], missing - len(parts[-1])
            if not missing:
                yield np.concatenate(parts)
                parts, missing = [], size
    if parts:
        yield np.concatenate(parts)
