"""Training the default model.

Small diagonal mixtures only align the frames. Behind each of their kernels stands a full Gaussian,
adapted to each speaker, and a score is the log-likelihood ratio of those against the population's.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from spkframe import Encoder, Family, Frames, Mixture, Model, Task, require, thinned
from spkframe_plugins.models.mixtures import MOST_PARAMETERS, Gmm
from spkframe_plugins.models.seeding import check_count
from spkframe_plugins.models.voiceprint.model import Voiceprints
from spkframe_plugins.models.voiceprint.population import Population
from spkframe_plugins.models.voiceprint.statistics import COPY_STEP, Aligners
from spkframe_plugins.models.voiceprint.templates import Adaptation

ALIGNER_FRAMES, SEGMENT_FRAMES = 40_000, 50
"""Each aligner learns from this many frames at most, in segments from all over the corpus."""
FRAMES_A_KERNEL = 200
FEW_VOICES = 8
"""Below this, each voice brings an aligner 0.8 kernels; from it on, 2."""
FRAMES_AN_OBSERVATION = 4
"""Neighbouring frames say much the same, so `algo.relevance` counts runs of this many."""
MOST_DIMENSIONS = 128
MOST_VOICES = 96
"""Of the speakers, and of the background, that the axes to damp are found from."""
MOST_SAY = 2
"""No speaker counts in the population for more than this many times the median one."""


@dataclass
class Voiceprint(Family):
    """`aligners` mixtures of up to `kernels` kernels; several even out the luck of the start."""

    defaults: ClassVar[dict[str, str]] = {"algo": "map", "augment": "rooms"}
    handles_narrow: ClassVar[bool] = True

    kernels: int = 24
    aligners: int = 2
    covariance_relevance: float = 170.0
    directions: int = 10
    """Of the main differences between speakers, such as sex, which strangers share, to damp."""
    nuisances: int = 16
    """Of the main differences between degraded copies and their originals, to damp."""

    def __post_init__(self) -> None:
        check_count("kernels", self.kernels)
        require(1 <= self.aligners <= 16, "model.aligners must be from 1 to 16")
        require(self.covariance_relevance > 0, "model.covariance_relevance must be above 0")
        require(self.directions >= 0, "model.directions must be 0 or more")
        require(self.nuisances >= 0, "model.nuisances must be 0 or more")

    @property
    def capabilities(self) -> set[str]:
        return {"adaptation", "gaussian tiles"}

    def encoder(self, frames: Frames) -> Encoder:
        terms = (frames.dims + 1) * (frames.dims + 2) // 2
        size = len(frames.names) * self.aligners * self.kernels * terms
        require(
            frames.dims <= MOST_DIMENSIONS and size <= MOST_PARAMETERS,
            f"model=voiceprint takes up to {MOST_DIMENSIONS} dimensions and {MOST_PARAMETERS:,} "
            f"parameters, and this needs {frames.dims} and {size:,}; use model=gmm",
        )
        return super().encoder(frames)

    def population(self, task: Task) -> Task:
        """A GMM whose speakers are the aligners, with segments of speech dealt to them in turn."""
        frames = task.background or task.frames
        say = _say(frames)[frames.speakers] / np.where(frames.conditions, COPY_STEP, 1)
        if task.narrow_band and say @ (frames.lengths * ~frames.narrow) > say @ frames.lengths / 4:
            say[frames.narrow] = 0
        count = say @ frames.lengths
        spans = frames.spans.cut(int(np.clip(count // (8 * self.aligners), 1, SEGMENT_FRAMES)))
        chances = say[spans.rows] * min(1, self.aligners * ALIGNER_FRAMES / count)
        spans = spans.where(np.diff(np.ceil(np.cumsum(chances)), prepend=0) > 0)
        dealt = np.arange(len(spans.rows)) % self.aligners
        frames = frames.select(spans, dealt, [f"aligner {n}" for n in range(dealt.max() + 1)])
        # A kernel that one speaker has alone compares them with themselves, which says nothing.
        voices = len(task.frames.names) + (len(task.background.names) if task.background else 0)
        most = int(voices * (0.8 if voices < FEW_VOICES else 2))
        most = min(most, frames.per_speaker.min() // FRAMES_A_KERNEL)
        return replace(task, family=Gmm(kernels=int(np.clip(most, 1, self.kernels))), frames=frames)

    def start(self, task: Task) -> Model:
        population = self.population(task)
        return population.family.start(population)

    def adapted(self, task: Task, ubm: Mixture, relevance: float, exact: bool) -> Voiceprints:
        aligners = Aligners(ubm, task.narrow_band.view if task.narrow_band else None)
        summaries, pooled, voices = _Statistics.of(task.frames, aligners, len(task.conditions))
        if task.background:
            some = task.background.of_speakers(_some(task.background))
            others = _Statistics.of(some, aligners, len(task.conditions))
            pooled, voices = pooled + others.pooled, np.concatenate([voices, others.voices])
        relevances = FRAMES_AN_OBSERVATION * relevance, self.covariance_relevance
        adaptations = tuple(
            Adaptation.of(
                Population.of(moments, int(bank.terms.max()), *relevances),
                own,
                self.nuisances,
                self.directions,
            )
            for bank, moments, own in zip(
                aligners.banks, aligners.bands(pooled), aligners.bands(voices), strict=True
            )
        )
        model = Voiceprints(summaries, np.empty(0), aligners, adaptations)
        return replace(model, templates=model.make_templates(summaries))


class _Statistics(NamedTuple):
    """What one pass over a corpus gives."""

    summaries: np.ndarray
    """Speakers × 1 × width."""
    pooled: np.ndarray
    """The sum of the speakers' summaries, each weighted by their say."""
    voices: np.ndarray
    """Some speakers × conditions × width."""

    @classmethod
    def of(cls, frames: Frames, aligners: Aligners, conditions: int) -> "_Statistics":
        width, places = aligners.edges[-1], {each: n for n, each in enumerate(_some(frames))}
        summaries = np.zeros((len(frames.names), 1, width), np.float32)
        voices = np.zeros((len(places), conditions, width), np.float32)
        pooled, say = np.zeros(width), _say(frames)
        for pairs, found in frames.map(aligners.by_speaker_and_condition):
            for (speaker, condition), summary in zip(pairs, found, strict=True):
                summaries[speaker, 0] += summary
                pooled += say[speaker] * summary
                if speaker in places:
                    voices[places[speaker], condition] += summary
        return cls(summaries, pooled, voices)


def _say(frames: Frames) -> np.ndarray:
    """For each speaker, the weight of their frames in the population: 1 unless they have many."""
    counts = np.maximum(frames.per_speaker, 1)
    return np.minimum(1, MOST_SAY * np.quantile(counts, 0.5, method="lower") / counts)


def _some(frames: Frames) -> np.ndarray:
    return thinned(np.arange(len(frames.names)), MOST_VOICES)
