"""`model=cosine` and `model=plda`: a speaker is the mean of their embeddings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from spkframe import Encoder, Family, Frames, Shard, Standardiser, Task, TemplateModel, require
from spkframe_plugins.models.embeddings.backends import Backend, CosineBackend, PldaBackend
from spkframe_plugins.models.embeddings.calls import Widening

MOST_VALUES = 1 << 26
"""Numbers that a back-end learns from; a larger corpus is thinned."""


@dataclass(frozen=True)
class Embeddings(TemplateModel):
    """A summary is the sum of an utterance's vectors, and then their number."""

    backend: Backend
    widening: Widening | None
    learnt_from_speakers: bool
    """Whether the back-end was fitted to the enrolled speakers, for want of a background."""

    @property
    def pools_speakers(self) -> bool:
        return self.learnt_from_speakers

    def summarise(self, shard: Shard) -> np.ndarray:
        vectors = self.widening(shard) if self.widening else shard.values
        sums = np.add.reduceat(vectors, shard.starts, dtype=float)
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
    fit_backend: ClassVar[Callable[..., Backend]]

    shrinkage: float = 0.8
    """Least share by which covariances are drawn towards a sphere; little data raises it."""

    def __post_init__(self) -> None:
        require(0 <= self.shrinkage <= 1, "model.shrinkage must be from 0 to 1")

    @property
    def capabilities(self) -> set[str]:
        return {"needs no training", "embeddings"}

    def encoder(self, frames: Frames) -> Encoder:
        """One scale for all dimensions, and no shift, so that angles stay as they are."""
        scale = np.abs(frames.sample(1000)).mean(dtype=float) or 1.0
        return Standardiser(np.zeros(frames.dims), np.full(frames.dims, scale))

    def start(self, task: Task) -> Embeddings:
        others = task.background or task.frames
        step = -(-others.count * others.dims // MOST_VALUES)
        sample = (others.every(step, 0) if step > 1 else others).gather()
        widening, speakers = Widening.fit(sample), sample.speakers.repeat(sample.lengths)
        languages = np.array([task.languages.get(name, "") for name in others.names])
        backend = type(self).fit_backend(
            widening(sample) if widening else sample.values,
            speakers,
            self.shrinkage,
            languages[speakers] if any(languages) else None,
        )
        nobody = np.zeros((0, 1, others.dims + 1), np.float32)
        templates = backend.templates(nobody[:, 0, :-1], nobody[:, 0, -1])
        model = Embeddings(nobody, templates, backend, widening, task.background is None)
        return model.with_frames(task.frames)


@dataclass
class Cosine(EmbeddingFamily):
    """The cosine between a test's mean embedding and a speaker's, both centred and whitened."""

    fit_backend = CosineBackend.fit


@dataclass
class Plda(EmbeddingFamily):
    """The log-likelihood ratio, under PLDA, of a test and an enrolment being one voice."""

    fit_backend = PldaBackend.fit
