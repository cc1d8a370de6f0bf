"""Sources of samples: soundfile for all it reads, FFmpeg for the rest, and arrays."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Protocol

import numpy as np
import soundfile

from spkframe.errors import UnreadableError

# Containers only: FFmpeg's playlists and concatenation scripts open other files and URLs.
CONTAINERS = "aac,ac3,aiff,amr,ape,asf,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1_000, 768_000


class Decoder(Protocol):
    rate: int
    length: int | None
    """The number of samples, where the header gives one."""

    def read(self, first: int) -> Iterator[np.ndarray]:
        """Blocks of float32 samples × channels, from sample `first` on."""


def block_length(rate: int, channels: int, wanted: int) -> int:
    """At most a minute, 16 MB, and what the caller wants."""
    return max(1, min(60 * rate, 2**22 // channels, wanted))


def _check_rate(rate: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise UnreadableError(f"a sample rate of {rate} Hz is outside {MIN_RATE} to {MAX_RATE}")


@contextmanager
def open_decoder(path: Path, seconds: float) -> Iterator[Decoder]:
    """The decoder that suits the file's content; about `seconds` of it will be read."""
    try:
        decoder: SoundfileDecoder | FfmpegDecoder = SoundfileDecoder(path, seconds)
    except soundfile.SoundFileError:
        decoder = FfmpegDecoder(path, seconds)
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
        self.rate = round(rate)
        self.length: int | None = len(self.samples)

    def read(self, first: int) -> Iterator[np.ndarray]:
        scale = self._full_scale()
        step = block_length(self.rate, self.samples.shape[1], len(self.samples))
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


class SoundfileDecoder:
    """WAV, FLAC, MP3, Ogg, Opus, SPHERE and others, through libsndfile."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        # Given a name, soundfile would go by its extension. It closes the descriptor.
        self.file = _ForwardFile(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)))
        self.rate: int = self.file.samplerate
        self.length: int | None = self.file.frames if 0 < self.file.frames < 2**62 else None

    def read(self, first: int) -> Iterator[np.ndarray]:
        wanted = min(round(self.seconds * self.rate) + 1, self.length or 2**62)
        step = block_length(self.rate, self.file.channels, wanted)
        with suppress(soundfile.SoundFileError):
            if first:
                self.file.seek(first)
            while len(block := self.file.read(step, dtype="float32", always_2d=True)):
                first += len(block)
                yield block
            if self.file.frames:
                return
        # FFmpeg salvages damaged streams, and WAVs whose recorder never wrote their length.
        with closing(FfmpegDecoder(self.path, self.seconds)) as salvage:
            yield from salvage.read(first)

    def close(self) -> None:
        self.file.close()


class FfmpegDecoder:
    """M4A, WebM and others, through PyAV, which can reach nothing but this one open file."""

    def __init__(self, path: Path, seconds: float) -> None:
        import av

        self.seconds = seconds
        self.file = path.open("rb")
        try:
            self.container = av.open(
                SimpleNamespace(read=self.file.read, seek=self._seek, tell=self.file.tell),
                "r",
                container_options={"protocol_whitelist": "none", "format_whitelist": CONTAINERS},
                metadata_errors="ignore",
            )
            self.stream = self.container.streams.audio[0]
            self.rate: int = self.stream.rate
        except (av.FFmpegError, IndexError, AttributeError):  # no audio stream, or no codec for it
            self.file.close()
            raise UnreadableError(
                "not audio in a known format, or cut off before its first sample; "
                "for feature files use frontend=precomputed"
            ) from None
        self.length: int | None = None
        # Other containers estimate the duration from the bit rate, or lack one.
        if self.container.duration and self.container.format.name.startswith(("mov", "matroska")):
            self.length = round(self.container.duration / av.time_base * self.rate)

    def read(self, first: int) -> Iterator[np.ndarray]:
        pieces: list[np.ndarray] = []
        held = 0
        for piece in self._pieces(first):
            pieces.append(piece)
            held += len(piece)
            if held >= block_length(self.rate, piece.shape[1], round(self.seconds * self.rate)):
                yield np.concatenate(pieces)
                pieces, held = [], 0
        if pieces:
            yield np.concatenate(pieces)

    def _pieces(self, first: int) -> Iterator[np.ndarray]:
        import av

        to_float = av.AudioResampler(format="flt", rate=self.rate)
        tick, origin = self.stream.time_base or 1, self.stream.start_time or 0
        position: int | None = 0
        if first > self.rate:  # land a second early, so that the codec has settled
            with suppress(av.FFmpegError):
                target = origin + int((first / self.rate - 1) / tick)
                self.container.seek(target, stream=self.stream)
                position = None
        try:
            for packet in self.container.demux(self.stream):
                with suppress(av.InvalidDataError):  # one bad packet costs only its own samples
                    for frame in (f for raw in packet.decode() for f in to_float.resample(raw)):
                        if position is None:
                            position = round(((frame.time or 0) - origin * tick) * self.rate)
                        if position + frame.samples > first:
                            samples = frame.to_ndarray().reshape(frame.samples, -1)
                            yield samples[max(first - position, 0) :]
                        position += frame.samples
        except (av.FFmpegError, ValueError) as error:
            raise UnreadableError(f"the audio is damaged ({error})") from None

    def _seek(self, offset: int, whence: int) -> int:
        """FFmpeg expects -1 from a bad seek; PyAV would print an exception's traceback."""
        try:
            return self.file.seek(offset, whence)
        except (OSError, ValueError):
            return -1

    def close(self) -> None:
        self.container.close()
        self.file.close()
