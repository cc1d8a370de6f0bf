"""A background corpus as nameless embeddings, small enough to ship with a network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.features.engine import Engine
from spkframe.features.frames import ORIGINS, Copies, Frames
from spkframe.features.shard import Shard

STEPS = 8
"""Levels to which a vector's numbers are rounded, for each of their standard deviations."""


@dataclass(frozen=True)
class Voices:
    """One vector for each utterance, and then for each degraded copy.

    Any model and scorer can learn from them, as from `data.background`.
    """

    vectors: np.ndarray
    traits: np.ndarray
    """A `TRAITS` record for each vector."""
    originals: np.ndarray
    """For each copy, the row of the utterance that it was made from."""
    speakers: np.ndarray
    """The number of each utterance's speaker, in ascending order."""
    languages: np.ndarray
    """Of each utterance."""

    @classmethod
    def beside(cls, model: Path) -> Self:
        """Those that were saved beside this model file."""
        with np.load(model.with_suffix(".npz")) as arrays:
            tables = (arrays[key] for key in ("traits", "originals", "speakers", "languages"))
            return cls(arrays["levels"] * arrays["step"], *tables)

    def save_beside(self, model: Path) -> None:
        """Rounded, which moves a cosine by under 0.001."""
        step = np.float32(max(self.vectors.std() / STEPS, np.abs(self.vectors).max() / 127))
        np.savez_compressed(
            model.with_suffix(".npz"),
            levels=np.rint(self.vectors / step).astype(np.int8),
            step=step,
            traits=self.traits,
            originals=self.originals,
            speakers=self.speakers,
            languages=self.languages,
        )

    def frames(self) -> Frames:
        """The utterances, with their copies."""
        count = len(self.speakers)
        copies = Copies(self._frames(slice(count, None), self.originals), self.originals)
        return self._frames(slice(count), np.arange(count), copies)

    def utterances(self) -> list[Utterance]:
        """The labels of `frames`."""
        return [
            Utterance(Recording(array=vector), str(speaker), columns={"language": str(language)})
            for vector, speaker, language in zip(
                self.vectors[:, None], self.speakers, self.languages, strict=False
            )
        ]

    def _frames(self, rows: slice, sources: np.ndarray, copies: Copies | None = None) -> Frames:
        lengths, speakers = np.ones(len(sources), int), self.speakers[sources].astype(int)
        shard = Shard(self.vectors[rows], lengths, speakers, traits=self.traits[rows])
        return Frames(
            [shard],
            np.array([len(lengths)]),
            lengths,
            speakers,
            np.array([(0, row, row) for row in sources], ORIGINS),
            tuple(map(str, range(self.speakers[-1] + 1))),
            self.vectors.shape[1],
            Engine(),
            shard.traits,
            lambda: copies,
        )
