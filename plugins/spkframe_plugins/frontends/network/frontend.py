"""A pretrained speaker network as a front-end: its frames are embeddings."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from spkframe import Frontend, Recording, Refusal, TimedFrames, cores, require
from spkframe.features.frontend import files_beside
from spkframe_plugins.frontends import speech
from spkframe_plugins.frontends.cepstral import bandwidth
from spkframe_plugins.frontends.cepstral.hearing import Heard, heard_in_groups
from spkframe_plugins.frontends.measures import ENERGY
from spkframe_plugins.frontends.network.filter_banks import FRAMING
from spkframe_plugins.frontends.network.finding import find, is_default, probe_of
from spkframe_plugins.frontends.network.loading import Network
from spkframe_plugins.frontends.network.probe import PROBE_PATTERN
from spkframe_plugins.frontends.network.stretches import Passage, equal_parts, windows
from spkframe_plugins.frontends.ragged import joined

BACKGROUND = Path(__file__).parent / "background" / "campplus.spk"
GROUP_FRAMES = 3000
"""Recordings are searched for speech together until they have this many 10 ms frames."""
FRAME_SECONDS = FRAMING.hop / FRAMING.rate


@dataclass
class SpeakerNetwork(Frontend):
    """Unit-length embeddings by a pretrained network, one for every few seconds of speech."""

    defaults: ClassVar[dict[str, str]] = {"model": "cosine", "scorer": "raw"}
    pretrained: ClassVar[bool] = True

    network: str | None = None
    """An ONNX file from WeSpeaker or 3D-Speaker. None is CAM++, which is fetched once."""
    window: float = 8.0
    """The most seconds of speech in one embedding."""
    hop: float | None = None
    """Seconds between overlapping windows. None divides a recording's speech into equal parts."""
    exact: bool = False
    """Run CAM++ in floating point as exported, and not in 8 bits."""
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
        require(
            re.fullmatch(PROBE_PATTERN, self.probe or ""),
            "frontend.probe is not one that a run recorded; leave it out",
        )

    def fit(self, recordings: Sequence[Recording]) -> Self:
        """Find the network, and record what it is and where. It needs no recordings."""
        network = self._find()
        return replace(
            self, network=self.network and str(network.path), probe=self.probe or probe_of(network)
        )

    def sliding(self, window: float, hop: float) -> Self:
        return replace(self, window=window, hop=hop)

    def background(self) -> Path | None:
        """The one that ships, if the network is CAM++."""
        return BACKGROUND if is_default(self.probe or self._find().probe) else None

    def depends_on(self) -> list[Path]:
        return [self._find().path, *files_beside(SpeakerNetwork), *files_beside(Heard)]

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
        earlier: Iterable[TimedFrames | Refusal] = ()
        for group in heard_in_groups(recordings, network.filter_banks.analyser, GROUP_FRAMES):
            # The workers go on with one group while the next is read.
            later = self._embed(network, group)
            yield from earlier
            earlier = later
        yield from earlier

    def _find(self) -> Network:
        return find(self.network, self.probe, self.exact)

    def _embed(self, network: Network, group: list[Heard]) -> Iterator[TimedFrames | Refusal]:
        """Sets the workers going. The iterator waits for them."""
        rows = network.filter_banks.analyser.rows
        analysis, recordings = joined([each.analyses for each in group], rows)
        with np.errstate(all="ignore"):  # recordings that will be refused are among the rest
            bands = bandwidth.bands_of([each.coarse_spectra for each in group], FRAMING.rate)
            spoken, objections = speech.find_stretches(analysis, recordings, FRAMING)
        refusals = [each.refusal or found for each, found in zip(group, objections, strict=True)]
        spoken_in = np.split(spoken, recordings.starts[1:])
        energies = np.split(analysis[ENERGY], recordings.starts[1:])
        plans = [
            [] if refusal else self._passages(*frames)
            for refusal, *frames in zip(refusals, spoken_in, energies, strict=True)
        ]

        def embed(passage: Passage, start: int) -> np.ndarray:
            return network.embed(analysis[:, start + passage.frames], passage.windows)

        starts = recordings.starts.repeat([*map(len, plans)])
        embeddings = _in_parallel(embed, [*chain(*plans)], starts)
        return (
            refusal
            or TimedFrames(
                np.vstack([next(embeddings) for _ in passages]),
                np.vstack([passage.spans for passage in passages]) * FRAME_SECONDS,
                float(own.sum() * FRAME_SECONDS),
                band in (bandwidth.NARROW, bandwidth.TELEPHONE),
            )
            for refusal, own, passages, band in zip(refusals, spoken_in, plans, bands, strict=True)
        )

    def _passages(self, spoken: np.ndarray, energies: np.ndarray) -> list[Passage]:
        size = int(self.window / FRAME_SECONDS + 1e-6)
        if self.hop is None:
            return equal_parts(spoken, energies, size)
        return windows(spoken, size, round(self.hop / FRAME_SECONDS))


def _in_parallel(function: Callable[..., np.ndarray], *items: Any) -> Iterator[np.ndarray]:
    """Like `threaded`, even from one of its threads: batches of files take unequal times."""
    return (map if cores() == 1 else _workers(os.getpid()).map)(function, *items)


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, so each has its own."""
    return ThreadPoolExecutor(cores())
