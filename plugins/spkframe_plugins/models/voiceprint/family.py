"""The default model: each speaker is a linear function of an utterance's statistics.

Small diagonal mixtures only align the frames. Behind each of their kernels stands a full Gaussian,
adapted to each speaker, and a score is the log-likelihood ratio of those against the population's.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from spkframe import (
    Bank,
    Encoder,
    Family,
    Frames,
    FullKernels,
    Mixture,
    Model,
    Shard,
    Task,
    require,
    threaded,
)
from spkframe_plugins.models.alignment import added, by_speaker, by_utterance
from spkframe_plugins.models.mixtures import MOST_PARAMETERS, Gmm
from spkframe_plugins.models.seeding import check_count
from spkframe_plugins.models.voiceprint.printer import Printer

BALANCE = 20
"""Frames, beyond the mean count, at which a kernel's say in a score begins to level off."""
ALIGNER_FRAMES, PIECE = 40_000, 50
"""Each aligner learns from this many frames at most, in pieces from all over the corpus."""
KERNELS_A_VOICE, FRAMES_A_KERNEL = 0.8, 200
MOST_DIMENSIONS = 128
MOST_VOICES = 128
"""Of the speakers, and of the background, that the common directions are found from."""


@dataclass(frozen=True)
class Voiceprints(Model):
    aligners: Mixture
    """As the speakers of one GMM."""
    printer: Printer
    moments: np.ndarray
    """Speakers × kernels × full terms."""
    prints: np.ndarray
    """Speakers × (kernels × full terms): the coefficients of their scores."""

    @cached_property
    def bank(self) -> Bank:
        return _full_bank(self.aligners)

    @property
    def size(self) -> int:
        return self.prints.size

    @property
    def is_density(self) -> bool:
        return False

    def scores(self, shard: Shard) -> np.ndarray:
        means = []
        for _, counts, _, moments in by_utterance(self.bank, shard):
            # Without this, a long stretch of noise would decide the score through its few kernels.
            say = 1 / (counts + BALANCE + counts.mean(1, keepdims=True))
            say /= (say * counts).sum(1, keepdims=True)
            balanced = np.multiply(moments, say[..., None], dtype=np.float32)
            means.append(balanced.reshape(len(counts), -1) @ self.prints.T)
        return np.vstack(means) * shard.lengths[:, None]

    def kernel_use(self) -> np.ndarray:
        return self.moments[..., 0] / self.moments[..., 0].sum(1, keepdims=True)

    def enrol(self, shard: Shard) -> Self:
        stats = by_speaker(self.bank, shard)
        moments = added(self.moments, stats.speakers, stats.private)
        prints = added(self.prints, stats.speakers, np.zeros(1, np.float32))
        prints[stats.speakers] = list(threaded(self.printer, moments[stats.speakers]))
        return replace(self, moments=moments, prints=prints)

    def only(self, speakers: np.ndarray) -> Self:
        return replace(self, moments=self.moments[speakers], prints=self.prints[speakers])


def _full_bank(aligners: Mixture) -> Bank:
    return replace(
        aligners.bank, terms=FullKernels.standard(int(aligners.kernels.terms.max())).terms
    )


@dataclass
class Voiceprint(Family):
    """`aligners` mixtures of up to `kernels` kernels; several even out the luck of the start."""

    defaults: ClassVar[dict[str, str]] = {"algo": "map"}

    kernels: int = 24
    aligners: int = 2
    covariance_relevance: float = 200.0
    directions: int = 6
    """Of the main differences between speakers, such as sex, which strangers share, to damp."""

    def __post_init__(self) -> None:
        check_count("kernels", self.kernels)
        require(1 <= self.aligners <= 16, "model.aligners must be from 1 to 16")
        require(self.covariance_relevance > 0, "model.covariance_relevance must be above 0")
        require(self.directions >= 0, "model.directions must be 0 or more")

    @property
    def capabilities(self) -> set[str]:
        return {"adaptation", "gaussian tiles"}

    def encoder(self, frames: Frames) -> Encoder:
        size = (
            len(frames.names)
            * self.aligners
            * self.kernels
            * (frames.dims + 1)
            * (frames.dims + 2)
            // 2
        )
        require(
            frames.dims <= MOST_DIMENSIONS and size <= MOST_PARAMETERS,
            f"model=voiceprint takes up to {MOST_DIMENSIONS} dimensions and {MOST_PARAMETERS:,} "
            f"parameters, and this needs {frames.dims} and {size:,}; use model=gmm",
        )
        return super().encoder(frames)

    def population(self, task: Task) -> Task:
        """A GMM whose speakers are the aligners, with pieces of speech dealt to them in turn."""
        frames = task.background or task.frames
        spans = frames.spans.cut(int(np.clip(frames.count // (8 * self.aligners), 1, PIECE)))
        spans = spans.where(slice(None, None, -(-frames.count // (self.aligners * ALIGNER_FRAMES))))
        dealt = np.arange(len(spans.rows)) % self.aligners
        frames = frames.select(spans, dealt, [f"aligner {n}" for n in range(dealt.max() + 1)])
        # A kernel that one speaker has alone compares them with themselves, which says nothing.
        voices = len(task.frames.names) + (len(task.background.names) if task.background else 0)
        most = min(int(KERNELS_A_VOICE * voices), frames.per_speaker.min() // FRAMES_A_KERNEL)
        return replace(task, family=Gmm(kernels=int(np.clip(most, 1, self.kernels))), frames=frames)

    def start(self, task: Task) -> Model:
        population = self.population(task)
        return population.family.start(population)

    def adapted(self, task: Task, aligners: Mixture, relevance: float, exact: bool) -> Voiceprints:
        statistics = partial(by_speaker, _full_bank(aligners))
        moments = task.frames.total(statistics).private.astype(np.float32, copy=False)
        voices, pooled = list(moments[_some(len(moments))]), moments.sum(0, dtype=float)
        if task.background:
            others = (
                task.background.of_speakers(_some(len(task.background.names)))
                .total(statistics)
                .private
            )
            voices, pooled = [*voices, *others], pooled + others.sum(0, dtype=float)
        printer = Printer.of(pooled, task.frames.dims, relevance, self.covariance_relevance)
        printer = printer.damping(voices, min(self.directions, len(voices) // 4))
        return Voiceprints(aligners, printer, moments, np.stack(list(threaded(printer, moments))))


def _some(speakers: int) -> np.ndarray:
    return np.arange(speakers)[:: -(-speakers // MOST_VOICES)]
