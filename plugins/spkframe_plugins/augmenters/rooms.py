"""Copies of speech as heard in noise, in a room and by telephone."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from spkframe import Augmenter, Transform
from spkframe_plugins.augmenters import recorded, synthetic
from spkframe_plugins.augmenters.synthetic import LINE_RATE, VARIETIES

NOISE_SECONDS = 2
"""About how long one noise lasts, so that even a speaker of one recording is heard in several."""


@dataclass(frozen=True)
class Noise(Transform):
    """Adds noises from a folder, or synthetic ones, at a random level below the speech."""

    folder: str | None = None
    least_snr_db: float = 5.0
    most_snr_db: float = 15.0

    def __call__(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noisy, level = samples.astype(np.float32), samples.std()
        for part in np.array_split(noisy, max(1, round(len(noisy) / self.rate / NOISE_SECONDS))):
            noise = self._pick(rng)
            first = rng.integers(len(noise))
            noise = np.resize(
                np.concatenate([noise[first:][: len(part)], noise[:first]]), len(part)
            )
            snr_db = rng.uniform(self.least_snr_db, self.most_snr_db)
            if deviation := noise.std():
                part += noise * np.float32(level / deviation * 10 ** (-snr_db / 20))
        return noisy

    def depends_on(self) -> list[Path]:
        return self._files

    def _pick(self, rng: np.random.Generator) -> np.ndarray:
        if self._files:
            return recorded.noise(self._files[rng.integers(len(self._files))])
        return synthetic.noise(int(rng.integers(VARIETIES)))

    @cached_property
    def _files(self) -> list[Path]:
        return recorded.sounds_in(self.folder)


@dataclass(frozen=True)
class Room(Transform):
    """Convolves with a response from a folder, or a synthetic one, and adds faint noise."""

    folder: str | None = None
    noise: Noise = Noise(None, 15.0, 25.0)

    def __call__(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self._files:
            room = recorded.room(self._files[rng.integers(len(self._files))])
        else:
            room = synthetic.room(int(rng.integers(VARIETIES)))
        return self.noise(room(samples), rng)

    def depends_on(self) -> list[Path]:
        return [*self._files, *self.noise.depends_on()]

    @cached_property
    def _files(self) -> list[Path]:
        return recorded.sounds_in(self.folder)


@dataclass(frozen=True)
class Phone(Transform):
    """A handset and the telephone band, at 8 kHz and in µ-law."""

    def __call__(self, samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        import soxr

        # The padding keeps the length through both changes of rate.
        call = soxr.resample(np.pad(samples, (0, 2)), self.rate, LINE_RATE)
        call = synthetic.line(int(rng.integers(VARIETIES)))(call)
        if peak := abs(call).max():
            gain = np.float32(rng.uniform(0.2, 0.9)) / peak
            call = mu_law(call * gain) / gain
        return soxr.resample(call, LINE_RATE, self.rate)[: len(samples)]


def mu_law(samples: np.ndarray) -> np.ndarray:
    """Float32 samples within ±0.98, coded and decoded as in G.711.

    Its code is a float with four bits of mantissa, of the magnitude plus a bias.
    """
    bias = np.float32(132 / 32768)
    bits = (abs(samples) + bias).view(np.uint32)
    return np.copysign((bits >> 19 << 19 | 1 << 18).view(np.float32) - bias, samples)


@dataclass
class Rooms(Augmenter):
    """Three copies of each recording: in noise, in a room, and by telephone."""

    noises: str | None = None
    """A folder of recorded noise and music, in place of synthetic noise."""
    responses: str | None = None
    """A folder of measured impulse responses, in place of synthetic rooms."""

    def fit(self) -> Self:
        return replace(
            self,
            noises=recorded.checked("noises", self.noises),
            responses=recorded.checked("responses", self.responses),
        )

    def conditions(self) -> Mapping[str, Transform]:
        noises, responses = self._folders
        room = Room(responses, replace(Room.noise, folder=noises))
        return {"noise": Noise(noises), "room": room, "phone": Phone()}

    @cached_property
    def _folders(self) -> list[str | None]:
        """Each folder, or None for one that has gone since training."""
        folders = [self.noises, self.responses]
        gone = [folder for folder in folders if folder and not recorded.sounds_in(folder)]
        for folder in gone:
            logging.getLogger("spkframe").warning(
                "The sounds in %s are gone, so synthetic ones take their place.", folder
            )
        return [None if folder in gone else folder for folder in folders]
