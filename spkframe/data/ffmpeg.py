"""M4A, WebM and whatever else soundfile cannot read, through PyAV."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer

from spkframe.base.errors import UnreadableError
from spkframe.data.audio import block_length

# Containers only: FFmpeg's playlists and concatenation scripts open other files and URLs.
CONTAINERS = "aac,ac3,aiff,amr,ape,asf,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"
# PyAV 18 refuses a file whose tags are not UTF-8 unless told so; 19 has no such option.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
# An option for one kind of container is passed before the kind is known, and PyAV 19 remarks on it.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


def open_audio(source: Any, **options: str) -> tuple[InputContainer, av.AudioStream]:
    """The container in a file-like object, and its first audio. FFmpeg can reach nothing else.

    `options` are FFmpeg's, for the container.
    """
    limits = {"protocol_whitelist": "none", "format_whitelist": CONTAINERS}
    with suppress(av.FFmpegError):
        container = av.open(source, "r", container_options=options | limits, **_LENIENT_TAGS)
        for stream in container.streams.audio[:1]:
            if stream.codec_context is not None:
                return container, stream
        container.close()
    raise UnreadableError(
        "not audio in a known format, or cut off before its first sample; "
        "for feature files use frontend=precomputed"
    )


def decoded(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """The stream from where the container stands, as packed float32 at the stream's rate."""
    to_float = av.AudioResampler(format="flt", rate=stream.codec_context.rate)
    try:
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):  # one bad packet costs only its own samples
                for frame in packet.decode():
                    yield from to_float.resample(frame)
    except (av.FFmpegError, ValueError) as error:
        raise UnreadableError(f"the audio is damaged ({error})") from None


class FfmpegDecoder:
    """Decodes an open file, which it closes; about `seconds` of it will be read."""

    def __init__(self, file: BinaryIO, seconds: float) -> None:
        self.file, self.seconds = file, seconds
        try:
            self.container, self.stream = open_audio(
                SimpleNamespace(read=file.read, seek=self._seek, tell=file.tell)
            )
        except BaseException:
            file.close()
            raise
        self.rate: int = self.stream.codec_context.rate
        self.channels: int = self.stream.codec_context.channels
        self.length: int | None = None
        # Other containers estimate the duration from the bit rate, or lack one.
        if self.container.duration and self.container.format.name.startswith(("mov", "matroska")):
            self.length = round(self.container.duration / av.time_base * self.rate)

    def read(self, first: int) -> Iterator[np.ndarray]:
        frames: list[np.ndarray] = []
        held = 0
        for frame in self._codec_frames(first):
            frames.append(frame)
            held += len(frame)
            if held >= block_length(self.rate, frame.shape[1], round(self.seconds * self.rate)):
                yield np.concatenate(frames)
                frames, held = [], 0
        if frames:
            yield np.concatenate(frames)

    def _codec_frames(self, first: int) -> Iterator[np.ndarray]:
        """Samples × channels from sample `first` on, as few at a time as the codec gives."""
        position: int | None = 0
        origin = 0.0
        if first > self.rate:  # land a second early, so that the codec has settled
            frames = decoded(self.container, self.stream)
            origin = next((frame.time or 0 for frame in frames), 0)
            position = None
            with suppress(av.FFmpegError):  # then decode all the way there
                self.container.seek(int((origin + first / self.rate - 1) * av.time_base))
        for frame in decoded(self.container, self.stream):
            if position is None:
                position = round(((frame.time or 0) - origin) * self.rate)
            if position + frame.samples > first:
                yield frame.to_ndarray().reshape(frame.samples, -1)[max(first - position, 0) :]
            position += frame.samples

    def _seek(self, offset: int, whence: int) -> int:
        """FFmpeg expects -1 from a bad seek; PyAV would print an exception's traceback."""
        try:
            return self.file.seek(offset, whence)
        except (OSError, ValueError):
            return -1

    def close(self) -> None:
        self.container.close()
        self.file.close()
