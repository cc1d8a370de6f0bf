"""Sources of samples: soundfile for all it reads, FFmpeg for the rest, and arrays."""

import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import soundfile

from spkframe.base.errors import UnreadableError
from spkframe.data.audio import Decoder, block_length

if TYPE_CHECKING:
    from spkframe.data.ffmpeg import FfmpegDecoder

MAX_CHANNELS = 64
MP3_TAG_BYTES = 1024  # what may follow the last frame
MIN_RATE, MAX_RATE = 1_000, 768_000

Source = Path | bytes
"""An audio file, or its content."""


def _check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UnreadableError(f"a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")


@contextmanager
def open_decoder(source: Source, seconds: float) -> Iterator[Decoder]:
    """The decoder that suits the file's content; about `seconds` of it will be read."""
    try:
        decoder: SoundfileDecoder | FfmpegDecoder = SoundfileDecoder(source, seconds)
    except soundfile.SoundFileError:
        decoder = _ffmpeg_decoder(source, seconds)
    with closing(decoder):
        _check_rate(decoder.rate)
        yield decoder


class ArrayDecoder:
    """Samples in memory. Of two axes, the shorter is the channels."""

    def __init__(self, array: np.ndarray, rate: int | None) -> None:
        if rate is None:
            raise UnreadableError(
                "an array of samples needs its sample rate; "
                "for feature vectors use frontend=precomputed"
            )
        if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
            raise UnreadableError(f"an array of {array.dtype} of shape {array.shape} is not audio")
        if not array.size:
            raise UnreadableError("the array is empty")
        array = array.reshape(len(array), -1)
        self.samples = array if len(array) >= array.shape[1] else array.T
        if self.samples.shape[1] > MAX_CHANNELS:
            raise UnreadableError(f"shape {array.shape} means over {MAX_CHANNELS} channels")
        _check_rate(rate)
        self.rate, self.channels = round(rate), self.samples.shape[1]
        self.length: int | None = len(self.samples)

    def read(self, first: int) -> Iterator[np.ndarray]:
        scale = self._full_scale()
        step = block_length(self.rate, self.channels, len(self.samples))
        for start in range(first, len(self.samples), step):
            block = self.samples[start : start + step].astype(np.float32) / np.float32(scale)
            yield block - 1 if self.samples.dtype.kind == "u" else block

    def _full_scale(self) -> int:
        if self.samples.dtype.kind == "f":
            return 1
        bits = 8 * self.samples.itemsize
        # Wide integers often carry narrower samples, as np.array([...]) of 16-bit values does.
        peak = max(int(self.samples.max()), -1 - int(self.samples.min()))
        return 2 ** (min([bits, *(n for n in (16, 32) if peak < 2 ** (n - 1))]) - 1)


class _ForwardFile(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Stops the seek after each read, which breaks MP3 and FLAC of unknown length."""
        return False


class _Memory(io.BytesIO):
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Stays put where a damaged header points outside; an error would print a traceback."""
        with suppress(ValueError, OverflowError):
            super().seek(offset, whence)
        return self.tell()


class SoundfileDecoder:
    """WAV, FLAC, MP3, Ogg, Opus, SPHERE and others, through libsndfile."""

    def __init__(self, source: Source, seconds: float) -> None:
        self.source, self.seconds = source, seconds
        # Given a name, soundfile would go by its extension. It closes the descriptor.
        self.handle = (
            _Memory(source)
            if isinstance(source, bytes)
            else os.open(source, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        )
        self.file = _ForwardFile(self.handle)
        self.rate: int = self.file.samplerate
        self.channels: int = self.file.channels
        is_known = 0 < self.file.frames < 2**62 and self.file.format != "MP3"
        self.length: int | None = self.file.frames if is_known else None

    def read(self, first: int) -> Iterator[np.ndarray]:
        wanted = min(round(self.seconds * self.rate) + 1, self.file.frames)
        step = block_length(self.rate, self.channels, wanted)
        with suppress(soundfile.SoundFileError):
            if first:
                self.file.seek(first)
            while len(block := self.file.read(step, dtype="float32", always_2d=True)):
                first += len(block)
                yield block
                if first == self.length:
                    return
            if not self._stopped_early():
                return
        # FFmpeg salvages damaged streams, and those whose header understates their length.
        with closing(_ffmpeg_decoder(self.source, self.seconds)) as salvage:
            yield from salvage.read(first)

    def _stopped_early(self) -> bool:
        """libsndfile stops at an MP3's stated length, which may be an estimate or one part's."""
        if self.file.format != "MP3":
            return not self.file.frames
        if isinstance(self.handle, _Memory):
            return len(self.handle.getbuffer()) - self.handle.tell() > MP3_TAG_BYTES
        position = os.lseek(self.handle, 0, os.SEEK_CUR)
        return os.fstat(self.handle).st_size - position > MP3_TAG_BYTES

    def close(self) -> None:
        self.file.close()


def _ffmpeg_decoder(source: Source, seconds: float) -> "FfmpegDecoder":
    from spkframe.data.ffmpeg import FfmpegDecoder

    file = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
    return FfmpegDecoder(file, seconds)
