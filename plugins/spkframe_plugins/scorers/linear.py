"""The PoE paper's linear network: one logistic output a speaker, fed every speaker's score."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe import Evidence, Scorer, SpkframeError, require
from spkframe_plugins.adam import Adam

RATE = 0.1


@dataclass(frozen=True)
class LinearNetwork(Scorer):
    """Scores are the outputs' logits."""

    learns: ClassVar[bool] = True

    weights: np.ndarray
    biases: np.ndarray

    def scores(self, evidence: Evidence) -> np.ndarray:
        return evidence.means @ self.weights + self.biases


@dataclass
class Linear(Scorer):
    """Trained by gradients on held-out scores, with `decay` on the weights between speakers."""

    learns: ClassVar[bool] = True

    steps: int = 200
    decay: float = 1.0

    def __post_init__(self) -> None:
        require(
            self.steps >= 1 and self.decay >= 0,
            "scorer.steps must be 1 or more, and scorer.decay 0 or more",
        )

    def fit(self, held_out: Evidence, speakers: np.ndarray) -> LinearNetwork:
        count = held_out.sums.shape[1]
        centring = np.eye(count) - 1 / count
        centred = held_out.means @ centring
        mean, deviation = centred.mean(0), centred.std(0) + 1e-9
        inputs, targets = (centred - mean) / deviation, speakers[:, None] == np.arange(count)

        # There are few trials a speaker, so all outputs share a gain on their own input and a bias,
        # and the other weights are decayed departures from those.
        parameters = np.append(np.zeros(count * (count + 1)), [1, -np.log(count)])
        adam, extended = Adam.at_rest(parameters), np.column_stack([inputs, np.ones(len(inputs))])

        def layer() -> np.ndarray:
            departures, (gain, bias) = parameters[:-2].reshape(-1, count), parameters[-2:]
            return departures + np.vstack([gain * np.eye(count), np.full(count, bias)])

        for step in range(self.steps):
            slopes = extended.T @ (targets - (1 + np.tanh(extended @ layer() / 2)) / 2)
            gradient = np.append(
                slopes.ravel() - self.decay * parameters[:-2], [slopes.trace(), slopes[-1].sum()]
            )
            adam, change = adam.step(gradient, RATE * (1 - step / self.steps))
            parameters += change
        weights = layer()[:-1] / deviation[:, None]
        return LinearNetwork(centring @ weights, layer()[-1] - mean @ weights)

    def scores(self, evidence: Evidence) -> np.ndarray:
        raise SpkframeError("the linear network has not been trained")
