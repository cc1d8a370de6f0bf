"""From a speaker's statistics in one band to their template."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spkframe import Stored, thinned, threaded
from spkframe_plugins.models.voiceprint.damping import Damping, unit
from spkframe_plugins.models.voiceprint.population import Population

MOST_CONTRASTS = 128
"""Of degraded with clean speech, that the nuisance directions are found from."""


@dataclass(frozen=True)
class Adaptation(Stored):
    """All that speakers share. It is frozen after training, so enrolment changes nobody else."""

    population: Population
    dampings: tuple[Damping, ...]

    @classmethod
    def of(cls, population: Population, voices: np.ndarray, nuisances: int, common: int) -> Self:
        """From the moments of voices × conditions, and how many axes of each kind to damp.

        Along a nuisance axis a voice moves when it is degraded. Along a common one, such as sex,
        voices differ most, so a stranger is on the same side as many of the speakers.
        """
        heard, dampings = voices[..., 0].sum(2) > 0, []
        pairs = thinned(np.argwhere(heard[:, 1:] & heard[:, :1]), MOST_CONTRASTS)
        if count := min(nuisances, _most_axes(len(pairs))):
            clean = {voice: population.deviation(voices[voice, 0]) for voice in set(pairs[:, 0])}

            def contrast(pair: np.ndarray) -> np.ndarray:
                return population.deviation(voices[pair[0], 1 + pair[1]]) - clean[pair[0]]

            dampings.append(Damping.of(np.stack(list(threaded(contrast, pairs))), count))
        if count := min(common, _most_axes(heard.any(1).sum())):
            pooled = [own.sum(0) for own in voices if own[..., 0].any()]
            examples = np.stack(list(threaded(population.deviation, pooled)))
            examples = cls(population, tuple(dampings)).damped(examples)
            dampings.append(Damping.of(examples - examples.mean(0), count))
        return cls(population, tuple(dampings))

    def damped(self, supervectors: np.ndarray) -> np.ndarray:
        """And of unit length: a score then has unit variance over the population's frames."""
        for damping in self.dampings:
            supervectors = damping(supervectors)
        return unit(supervectors)

    def template(self, moments: np.ndarray) -> np.ndarray:
        """Kernels × terms: the coefficients of a speaker's score, from their moments."""
        return self.population.coefficients(self.damped(self.population.likelihood_ratio(moments)))


def _most_axes(examples: int) -> int:
    """That so many examples can give. Damping half of a very few would leave little of them."""
    return examples // (4 if examples < 8 else 2)
