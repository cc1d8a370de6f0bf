"""A pretrained speaker network as a front-end: its frames are embeddings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np

from spkframe import Frontend, Recording, Refusal, UnreadableError, require, threaded
from spkframe.features.frontend import TimedFrames
from spkframe_plugins.frontends import speech
from spkframe_plugins.frontends.cepstral import bandwidth
from spkframe_plugins.frontends.network import stretches
from spkframe_plugins.frontends.network.filter_banks import FRAMING
from spkframe_plugins.frontends.network.finding import DEFAULT_PROBE, find
from spkframe_plugins.frontends.network.loading import Network, sources
from spkframe_plugins.frontends.network.probe import agree
from spkframe_plugins.frontends.ragged import joined

GROUP_FRAMES = 6000
"""Recordings are searched for speech together until they have this many 10 ms frames."""
FRAME_SECONDS = FRAMING.hop / FRAMING.rate


class _Heard(NamedTuple):
    """What one pass over a recording gives."""

    analyses: list[np.ndarray]
    coarse_spectra: list[np.ndarray]
    refusal: Refusal | None = None


@dataclass
class SpeakerNetwork(Frontend):
    """Unit-length embeddings by a pretrained network, one for every few seconds of speech."""

    defaults: ClassVar[dict[str, str]] = {"model": "cosine"}

    network: str | None = None
    """An ONNX file from WeSpeaker or 3D-Speaker. None is CAM++, which is fetched once."""
    window: float = 8.0
    """The most seconds of speech in one embedding."""
    hop: float | None = None
    """Seconds between overlapping windows. None divides a recording's speech into equal parts."""
    probe: str | None = None
    """What the network makes of a fixed signal. `fit` records it, and another is then refused."""

    def __post_init__(self) -> None:
        require(
            0.25 <= self.window <= 60,
            f"frontend.window={self.window} is out of range; use 0.25 to 60",
        )
        require(
            self.hop is None or FRAME_SECONDS <= self.hop <= self.window,
            f"frontend.hop={self.hop} is out of range; use {FRAME_SECONDS} to {self.window:g}",
        )

    def fit(self, recordings: Sequence[Recording]) -> Self:
        """Find the network, and record what it is and where. It needs no recordings."""
        network = self._find()
        probe = DEFAULT_PROBE if agree(network.probe, DEFAULT_PROBE) else network.probe
        return replace(self, network=self.network and str(network.path), probe=self.probe or probe)

    def sliding(self, window: float, hop: float) -> Self:
        return replace(self, window=window, hop=hop)

    def depends_on(self) -> list[Path]:
        shared = sorted(filter(Path.is_file, Path(speech.__file__).parent.iterdir()))
        return [self._find().path, *sources(), *shared, Path(bandwidth.__file__)]

    def frames(self, recording: Recording) -> np.ndarray:
        """Embeddings × dimensions."""
        (found,) = self.timed_frames([recording])
        if isinstance(found, Exception):
            raise found
        return found.values

    def frames_of_each(self, recordings: Iterable[Recording]) -> Iterator[np.ndarray | Refusal]:
        for found in self.timed_frames(recordings):
            yield found if isinstance(found, Exception) else found.values

    def timed_frames(self, recordings: Iterable[Recording]) -> Iterator[TimedFrames | Refusal]:
        network = self._find()
        group, frames = [], 0
        for recording in recordings:
            group.append(heard := _listen(network, recording))
            frames += sum(analysis.shape[1] for analysis in heard.analyses)
            if frames >= GROUP_FRAMES:
                yield from self._embed(network, group)
                group, frames = [], 0
        if group:
            yield from self._embed(network, group)

    def _find(self) -> Network:
        return find(self.network, self.probe)

    def _embed(self, network: Network, group: list[_Heard]) -> Iterator[TimedFrames | Refusal]:
        filter_banks = network.filter_banks
        analysis, recordings = joined([each.analyses for each in group], filter_banks.analyser.rows)
        with np.errstate(all="ignore"):  # recordings that will be refused are among the rest
            bands = bandwidth.bands_of([each.coarse_spectra for each in group], FRAMING.rate)
            spoken, objections = speech.find_stretches(analysis, recordings, FRAMING)
        refusals = [each.refusal or found for each, found in zip(group, objections, strict=True)]
        speech_of = np.split(spoken, recordings.starts[1:])
        parts_of = [
            [] if no else self._parts(own) for no, own in zip(refusals, speech_of, strict=True)
        ]

        def embed(frames: np.ndarray) -> np.ndarray:
            frames = np.resize(frames, max(len(frames), stretches.LEAST_FRAMES))
            return network.embed(filter_banks.features(analysis[:, frames]))

        starts = zip(recordings.starts, parts_of, strict=True)
        embeddings = threaded(embed, [start + part for start, parts in starts for part in parts])
        for refusal, own, parts, band in zip(refusals, speech_of, parts_of, bands, strict=True):
            yield refusal or TimedFrames(
                np.stack([next(embeddings) for _ in parts]),
                np.array([(part[0], part[-1] + 1) for part in parts]) * FRAME_SECONDS,
                float(own.sum() * FRAME_SECONDS),
                band in (bandwidth.NARROW, bandwidth.TELEPHONE),
            )

    def _parts(self, spoken: np.ndarray) -> list[np.ndarray]:
        """For each embedding of a recording, the numbers of its 10 ms frames."""
        size = int(self.window / FRAME_SECONDS + 1e-6)
        if self.hop is None:
            return stretches.equal_parts(spoken, size)
        return stretches.windows(spoken, size, round(self.hop / FRAME_SECONDS))


@np.errstate(over="ignore", invalid="ignore")  # `find_stretches` refuses what overflows
def _listen(network: Network, recording: Recording) -> _Heard:
    coarse = list[np.ndarray]()

    def blocks() -> Iterator[np.ndarray]:
        for block in recording.blocks(FRAMING.rate):
            coarse.extend(bandwidth.coarse_spectra([block], FRAMING.rate))
            yield block

    try:
        return _Heard([*map(network.filter_banks.analyser, FRAMING.runs(blocks()))], coarse)
    except UnreadableError as error:
        return _Heard([], [], error)
