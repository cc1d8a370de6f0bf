"""A small classifier that tells speech from other sounds by how their spectra move.

It is a stack of dilated convolutions over time, which hears about a second either side of each
step. scripts/speech_classifier/ learns its coefficients.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.ragged import Ragged
from spkframe_plugins.frontends.speech_bands import STEP_SECONDS, features, in_steps

COEFFICIENTS = Path(__file__).with_suffix(".safetensors")
DILATIONS = (1, 2, 4, 8, 16)
"""How many steps either side each convolution looks."""
LEAST_ODDS = {0.6: -4.0, 2.0: -2.0}
"""The log odds of speech that a recording of so many seconds needs. A word shows little, and it is
worse to refuse speech than to leave a noise to the speakers' threshold."""
MORE_ODDS = {2.0: 0.0, 3.5: 4.0}
"""What a recording needs besides, if so many seconds of it are loud. That much speech leaves no
doubt, even in noise or a room."""
POSSIBLE, SURE, NEAR_SECONDS = 0.2, 0.75, 2.0
"""A step is speech if its chance is `POSSIBLE`, which keeps distant voices, and one this near is
`SURE`, which keeps music out."""
SUREST_STEPS = 5


class SpeechOdds(NamedTuple):
    """Natural log odds of speech."""

    at_step: np.ndarray
    """That someone is speaking at each step."""
    in_recording: np.ndarray
    """That someone speaks anywhere in each recording."""
    steps: Ragged

    def has_speech(self, loud_seconds: np.ndarray | float = 0) -> np.ndarray:
        """Whether each recording is taken for speech."""
        least = _read_off(LEAST_ODDS, self.steps.lengths * STEP_SECONDS)
        return self.in_recording > least + _read_off(MORE_ODDS, loud_seconds)

    def spoken_steps(self) -> np.ndarray:
        """Whether each step may be speech, and is near one that surely is.

        Chances are relative to the recording's surest steps, so one that has speech keeps some.
        """
        steps, chances = self.steps, 1 / (1 + np.exp(-self.at_step))
        surest = steps.spread(steps.ranked(chances, steps.lengths - SUREST_STEPS))
        near_speech = steps.widen(chances >= SURE * surest, round(NEAR_SECONDS / STEP_SECONDS))
        return near_speech & (chances >= POSSIBLE * surest)


def speech_odds(bands: np.ndarray, recordings: Ragged, framing: Framing) -> SpeechOdds:
    """Classify bands × frames of power."""
    powers, steps = in_steps(bands, recordings, framing)
    wide, narrow, *convolutions, last = _layers()
    hidden = _affine(_affine(features(powers, steps), wide).clip(0), narrow)
    for layer, reach in zip(convolutions, DILATIONS, strict=True):
        around = hidden.take(neighbours(steps, reach), axis=0).reshape(-1, len(layer) - 1)
        hidden += _affine(around, layer).clip(0)
    speaking, evidence = _affine(hidden, last).T
    return SpeechOdds(speaking, np.log(steps.means(np.exp(evidence, dtype=float))), steps)


def neighbours(steps: Ragged, reach: int) -> np.ndarray:
    """Steps × 3: the step that far before, the step itself, and the one that far after."""
    return np.column_stack([steps.near(-reach), np.arange(steps.lengths.sum()), steps.near(reach)])


def _read_off(line: dict[float, float], at: np.ndarray | float) -> np.ndarray:
    return np.interp(at, [*line], [*line.values()])  # type: ignore[return-value]


def _affine(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    outputs = inputs @ layer[:-1]
    outputs += layer[-1]
    return outputs


@cache
def _layers() -> list[np.ndarray]:
    """For each layer, (inputs + 1) × outputs: its weights, then its biases."""
    return [layer.astype(np.float32) for _, layer in sorted(load_file(COEFFICIENTS).items())]
