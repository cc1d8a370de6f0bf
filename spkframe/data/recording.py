"""A recording: a stretch of a file, or an array, that is read only when asked."""

import hashlib
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from spkframe.base.errors import SpkframeError, UnreadableError
from spkframe.base.stored import digest as digest_of
from spkframe.data.audio import MAX_HOURS, Decoder, mono_span, resampled, windowed
from spkframe.data.transform import Transform
from spkframe.data.vectors import as_frames, read_vectors

TRANSFORMED_SECONDS = 10
"""A long recording is transformed in stretches of this length, each with its own random choices."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Audio or feature vectors, in a file (`path`) or in memory (`array` or `content`).

    An `array` is the whole recording: `path`, `start`, `end` and `item` then only label it.
    Whatever cannot be read raises `UnreadableError`.
    """

    path: Path | None = None
    start: float | None = None
    end: float | None = None
    item: int | None = None
    """Where in the file: the byte offset in an archive, or the line of a table of vectors."""
    array: np.ndarray | None = field(default=None, repr=False)
    rate: int | None = None
    """The sample rate of `array`."""
    transform: Transform | None = None
    """What is done to the samples as they are read."""
    seed: int = 0
    """With the samples themselves, it fixes the transform's random choices."""
    channel: int | None = None
    """The one channel to read, counted from 0, in place of the mix of all. Mono ignores it."""
    content: bytes | None = field(default=None, repr=False)
    """The bytes of an audio file, which are read in place of `path`."""

    @property
    def name(self) -> str:
        """How messages and tables refer to it: `a.wav`, `a.wav [2-4.5 s]` or `feats.ark:20`."""
        name = str(self.path or ("<array>" if self.content is None else "<bytes>"))
        if self.item is not None:
            name += f":{self.item}"
        if self.channel is not None:
            name += f" (channel {self.channel})"
        if self.end is not None:
            return f"{name} [{self.start or 0:.8g}-{self.end:.8g} s]"
        return f"{name} [from {self.start:.8g} s]" if self.start else name

    def sample_rate(self) -> int:
        """Its own rate, from the header."""
        with self._decoder() as decoder:
            return decoder.rate

    def seconds(self) -> float | None:
        """Its length, from the header; None where the header does not give one."""
        with self._decoder() as decoder:
            if decoder.length is None:
                return None
            start, end = self._span
            return max(0.0, min(end, decoder.length / decoder.rate) - start)

    def channel_count(self) -> int:
        """The channels that the file or array has, from the header."""
        with self._decoder() as decoder:
            return decoder.channels

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        """Mono float32 samples at `rate`, at most about a minute at a time."""
        with self._decoder() as decoder:
            yield from resampled(*self._samples(decoder), rate)

    def windows(self, seconds: float, hop: float | None = None) -> Iterator["Recording"]:
        """Stretches of `seconds`, every `hop`, decoded in one pass at its own rate.

        The last runs to the end, so it has from half to one and a half times that length.
        """
        hop = seconds if hop is None else hop
        if not (0 < seconds < np.inf and 0 < hop < np.inf):
            raise SpkframeError("a window and its hop must be positive numbers of seconds")
        with self._decoder() as decoder:
            blocks, rate = self._samples(decoder)
            size, step = (max(1, round(time * rate)) for time in (seconds, hop))
            for first, samples in windowed(blocks, size, step):
                start, end = ((self.start or 0) + n / rate for n in (first, first + len(samples)))
                yield replace(self, start=start, end=end, array=samples, rate=rate, transform=None)

    def vectors(self) -> np.ndarray:
        """Frames × dimensions, from the array or a feature file. Large `.npy` files are mapped."""
        if self.array is not None:
            return as_frames(self.array)
        if self.content is not None:
            raise UnreadableError("bytes and open files are read as audio: give features as arrays")
        if self.start or self.end is not None:
            raise UnreadableError("start and end cut audio, not feature files: leave them out")
        with self._file() as path:
            return as_frames(read_vectors(path, self.item))

    def fingerprint(self) -> str:
        """Changes when the content may have, without reading the file."""
        if self.array is not None:
            identity: tuple = (self.array.dtype.str, self.array.shape, self.rate)
            digest = hashlib.sha256(np.ascontiguousarray(self.array).data)
        elif self.content is not None:
            identity, digest = (self._span,), hashlib.sha256(self.content)
        else:
            with self._file() as path:
                status = path.stat()
                times = status.st_mtime_ns, status.st_ctime_ns
                place = _resolved(path, status.st_ino)
                identity = (place, status.st_size, times, self._span, self.item)
            digest = hashlib.sha256()
        if self.channel is not None:
            identity += (self.channel,)
        if self.transform:
            identity += (digest_of(self.transform), self.seed)
        digest.update(ascii(identity).encode())
        return digest.hexdigest()

    def _samples(self, decoder: Decoder) -> tuple[Iterator[np.ndarray], int]:
        """Mono blocks, transformed, and their rate."""
        blocks, transform = mono_span(decoder, *self._span, self.channel), self.transform
        if transform is None:
            return blocks, decoder.rate
        size = TRANSFORMED_SECONDS * transform.rate
        stretches = windowed(resampled(blocks, decoder.rate, transform.rate), size, size)
        return (
            transform(samples, np.random.default_rng([self.seed, zlib.crc32(samples.data)]))
            for _, samples in stretches
        ), transform.rate

    @property
    def _span(self) -> tuple[float, float]:
        """The seconds to read."""
        if self.array is not None:
            return 0.0, np.inf
        return float(self.start or 0), np.inf if self.end is None else float(self.end)

    @contextmanager
    def _decoder(self) -> Iterator[Decoder]:
        from spkframe.data.decoders import ArrayDecoder, open_decoder

        if self.array is not None:
            yield ArrayDecoder(self.array, self.rate)
            return
        start, end = self._span
        if not 0 <= start < end:
            raise UnreadableError("the span must start at 0 or later, and end after its start")
        if self.content == b"":
            raise UnreadableError("it is empty: no bytes")
        with (
            self._file() if self.content is None else nullcontext(self.content) as source,
            open_decoder(source, min(end - start, MAX_HOURS * 3600)) as decoder,
        ):
            yield decoder

    @contextmanager
    def _file(self) -> Iterator[Path]:
        """The path of a regular file; the system's errors in using it become ours."""
        if self.path is None:
            raise UnreadableError("it has neither a path nor an array")
        try:
            status = self.path.stat()
            if stat.S_ISDIR(status.st_mode):
                raise UnreadableError("it is a folder, not a recording")
            if not stat.S_ISREG(status.st_mode):
                raise UnreadableError("it is a pipe or device: save the audio as a file")
            if not status.st_size:
                raise UnreadableError("the file is empty")
            yield self.path
        except OSError as error:
            raise UnreadableError((error.strerror or str(error)).lower()) from None


@lru_cache(64)
def _resolved(path: Path, inode: int) -> str:
    """The path without links. An archive is asked for once a matrix; `inode` keeps this fresh."""
    return str(path.resolve())
