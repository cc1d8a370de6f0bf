"""`model=cosine` and `model=plda`: a speaker is the mean of their embeddings."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe import Encoder, Family, Frames, Shard, Standardiser, Task, require
from spkframe.contracts.templates import TemplateModel
from spkframe_plugins.models.embeddings.backends import Backend, CosineBackend, PldaBackend

MOST_DIMENSIONS = 8192
MOST_VALUES = 1 << 26
"""Numbers that a back-end learns from; a larger corpus is thinned."""


@dataclass(frozen=True)
class Embeddings(TemplateModel):
    """A summary is the sum of an utterance's vectors, and then their number."""

    backend: Backend
    learnt_from_speakers: bool
    """Whether the back-end was fitted to the enrolled speakers, for want of a background."""

    @property
    def pools_speakers(self) -> bool:
        return self.learnt_from_speakers

    def summarise(self, shard: Shard) -> np.ndarray:
        sums = np.add.reduceat(shard.values, shard.starts, dtype=float)
        return np.column_stack([sums, shard.lengths]).astype(np.float32)

    def make_templates(self, summaries: np.ndarray) -> np.ndarray:
        return self.backend.templates(_means(summaries.sum(1)), summaries[:, 0, -1])

    def make_probes(self, summaries: np.ndarray) -> np.ndarray:
        return self.backend.probes(_means(summaries))

    def compare(self, probes: np.ndarray, templates: np.ndarray) -> np.ndarray:
        return probes @ templates.T

    def embed(self, summaries: np.ndarray) -> np.ndarray:
        return self.backend.embed(_means(summaries))


def _means(summaries: np.ndarray) -> np.ndarray:
    return summaries[..., :-1] / np.maximum(summaries[..., -1:], 1e-30)


@dataclass
class EmbeddingFamily(Family):
    """The back-end is learnt from `data.background` or, with none, from the speakers themselves."""

    defaults: ClassVar[dict[str, str]] = {"algo": "none"}

    shrinkage: float = 0.5
    """Least share by which covariances are drawn towards a sphere; little data raises it."""

    def __post_init__(self) -> None:
        require(0 <= self.shrinkage <= 1, "model.shrinkage must be from 0 to 1")

    @abstractmethod
    def backend(self, vectors: np.ndarray, speakers: np.ndarray) -> Backend:
        """Fitted to vectors × dimensions, and the speaker of each."""

    @property
    def capabilities(self) -> set[str]:
        return {"needs no training"}

    def encoder(self, frames: Frames) -> Encoder:
        """One scale for all dimensions, and no shift, so that angles stay as they are."""
        require(
            frames.dims <= MOST_DIMENSIONS,
            f"this model takes up to {MOST_DIMENSIONS:,} dimensions, and the vectors have "
            f"{frames.dims:,}; reduce them",
        )
        scale = np.abs(frames.sample(1000)).mean(dtype=float) or 1.0
        return Standardiser(np.zeros(frames.dims), np.full(frames.dims, scale))

    def start(self, task: Task) -> Embeddings:
        others = task.background or task.frames
        step = -(-others.count * others.dims // MOST_VALUES)
        sample = (others.every(step, 0) if step > 1 else others).gather()
        backend = self.backend(sample.values, sample.speakers.repeat(sample.lengths))
        nobody = np.zeros((0, 1, others.dims + 1), np.float32)
        templates = backend.templates(nobody[:, 0, :-1], nobody[:, 0, -1])
        model = Embeddings(nobody, templates, backend, task.background is None)
        sums = np.zeros((len(task.frames.names), *nobody.shape[1:]), np.float32)
        for speakers, some in task.frames.map(model.pooled):
            sums[speakers] += some
        return model.with_summaries(np.arange(len(sums)), sums)


@dataclass
class Cosine(EmbeddingFamily):
    """The cosine between a test's mean embedding and a speaker's, both centred and whitened."""

    def backend(self, vectors: np.ndarray, speakers: np.ndarray) -> Backend:
        return CosineBackend.fit(vectors, speakers, self.shrinkage)


@dataclass
class Plda(EmbeddingFamily):
    """The log-likelihood ratio, under PLDA, of a test and an enrolment being one voice."""

    def backend(self, vectors: np.ndarray, speakers: np.ndarray) -> Backend:
        return PldaBackend.fit(vectors, speakers, self.shrinkage)
