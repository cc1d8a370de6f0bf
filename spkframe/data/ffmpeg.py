"""M4A, WebM and whatever else soundfile cannot read, through PyAV."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np

from spkframe.base.errors import UnreadableError
from spkframe.data.audio import block_length

# Containers only: FFmpeg's playlists and concatenation scripts open other files and URLs.
CONTAINERS = "aac,ac3,aiff,amr,ape,asf,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"


class FfmpegDecoder:
    """FFmpeg gets one open file, and can reach nothing else."""

    def __init__(self, path: Path, seconds: float) -> None:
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
        position: int | None = 0
        origin = 0.0
        if first > self.rate:  # land a second early, so that the codec has settled
            origin = next((frame.time or 0 for frame in self._frames()), 0)
            position = None
            with suppress(av.FFmpegError):  # then decode all the way there
                self.container.seek(int((origin + first / self.rate - 1) * av.time_base))
        for frame in self._frames():
            if position is None:
                position = round(((frame.time or 0) - origin) * self.rate)
            if position + frame.samples > first:
                yield frame.to_ndarray().reshape(frame.samples, -1)[max(first - position, 0) :]
            position += frame.samples

    def _frames(self) -> Iterator[av.AudioFrame]:
        to_float = av.AudioResampler(format="flt", rate=self.rate)
        try:
            for packet in self.container.demux(self.stream):
                with suppress(av.InvalidDataError):  # one bad packet costs only its own samples
                    for frame in packet.decode():
                        yield from to_float.resample(frame)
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
