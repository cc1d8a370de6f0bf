"""`model=ivector`: a UBM, total variability, and cosine or PLDA scoring."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spkframe import Diagnostics, Family, Shard, Task, TemplateModel, optimise, require
from spkframe_plugins.algorithms.em import Em
from spkframe_plugins.models.embeddings.backends import Backend, CosineBackend, PldaBackend
from spkframe_plugins.models.ivector.statistics import baum_welch, pieces
from spkframe_plugins.models.ivector.variability import TotalVariability
from spkframe_plugins.models.mixtures import MOST_PARAMETERS, Gmm
from spkframe_plugins.models.seeding import check_count

BACKENDS = {"cosine": CosineBackend.fit, "plda": PldaBackend.fit}
UBM_FRAMES_A_KERNEL = 2000
"""The UBM learns from about this many frames for each kernel, if the corpus has more."""
STARTING_DEVIATION = 0.3
"""Of a kernel's mean between utterances, in its own deviations, under the random first T."""


@dataclass(frozen=True)
class Ivectors(TemplateModel):
    """A summary is an utterance's Baum-Welch statistics, so a speaker has one i-vector."""

    extractor: TotalVariability
    backend: Backend

    @property
    def size(self) -> int:
        return self.extractor.size + self.templates.size

    def summarise(self, shard: Shard) -> np.ndarray:
        return np.vstack([rows for _, rows in baum_welch(self.extractor.ubm, shard, shard.spans)])

    def make_templates(self, summaries: np.ndarray) -> np.ndarray:
        ivectors = self.extractor.ivectors(summaries.sum(1))
        return self.backend.templates(ivectors, np.ones(len(ivectors)))

    def make_probes(self, summaries: np.ndarray) -> np.ndarray:
        return self.backend.probes(self.extractor.ivectors(summaries))

    def compare(self, probes: np.ndarray, templates: np.ndarray) -> np.ndarray:
        return probes @ templates.T

    def embed(self, summaries: np.ndarray) -> np.ndarray:
        return self.backend.embed(self.extractor.ivectors(summaries))


@dataclass
class Ivector(Family):
    """A UBM of `kernels` kernels, and i-vectors of `rank` dimensions, scored by `backend`."""

    kernels: int = 64
    rank: int = 100
    backend: str = "cosine"
    """cosine or plda, as in the models of those names."""
    shrinkage: float = 0.5
    """Least share by which the back-end's covariances are drawn towards a sphere."""
    piece: int = 200
    """Frames in each of the stretches that T and the back-end learn from."""
    ubm_iterations: int = 15

    def __post_init__(self) -> None:
        check_count("kernels", self.kernels)
        require(self.rank >= 2, "model.rank must be 2 or more")
        require(self.backend in BACKENDS, "model.backend must be cosine or plda")
        require(0 <= self.shrinkage <= 1, "model.shrinkage must be from 0 to 1")
        require(self.piece >= 1, "model.piece must be 1 or more frames")
        require(self.ubm_iterations >= 0, "model.ubm_iterations must be 0 or more")

    @property
    def capabilities(self) -> set[str]:
        return {"statistics", "gaussian tiles"}

    def start(self, task: Task) -> TotalVariability:
        """The trained UBM, and a random T."""
        frames = task.frames.pooled()
        size = self.kernels * self.rank * max(frames.dims, self.rank // 2)
        require(
            size <= MOST_PARAMETERS,
            f"training would hold {size:,} numbers, and the limit is {MOST_PARAMETERS:,}; "
            "lower model.kernels or model.rank",
        )
        if (step := frames.count // (UBM_FRAMES_A_KERNEL * self.kernels)) > 1:
            frames = frames.every(step, 0)
        population = replace(task, family=Gmm(kernels=self.kernels), frames=frames, background=None)
        ubm = optimise(Em(max_iter=self.ubm_iterations), population).model
        # A greater rank than the supervector's dimensions would add nothing.
        shape = self.kernels, frames.dims, min(self.rank, self.kernels * frames.dims)
        loadings = task.rng(1).normal(0, STARTING_DEVIATION / np.sqrt(shape[2]), shape)
        return TotalVariability(ubm, loadings.astype(np.float32), self.piece)

    def finish(self, task: Task, model: TotalVariability) -> tuple[Ivectors, Diagnostics]:
        """Fits the back-end, to `data.background` if there is one, and enrols the speakers."""
        found = (task.background or task.frames).map(partial(_labelled_ivectors, model))
        ivectors, speakers = map(np.concatenate, zip(*found, strict=True))
        backend = BACKENDS[self.backend](ivectors, speakers, self.shrinkage)
        nobody = np.zeros((0, 1, self.kernels * (1 + task.frames.dims)), np.float32)
        empty = Ivectors(nobody, backend.templates(ivectors[:0], np.ones(0)), model, backend)
        return empty.with_frames(task.frames), {}


def _labelled_ivectors(model: TotalVariability, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    statistics, speakers, _ = pieces(model.ubm, model.piece, shard)
    return model.ivectors(statistics), speakers
