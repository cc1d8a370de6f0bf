"""GMM, PMN and SPNN: layouts of shared and private kernels."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from spkframe import (
    DiagonalKernels,
    Family,
    Kernels,
    Mixture,
    Model,
    Task,
    cell_moments,
    lookup,
    require,
)
from spkframe_plugins.models.adapted import Adapted
from spkframe_plugins.models.seeding import check_count, pooled_centres, speaker_centres

MOST_PARAMETERS = 200_000_000


@dataclass
class MixtureFamily(Family):
    weight_floor: float = 1e-5

    def __post_init__(self) -> None:
        require(
            1e-12 <= self.weight_floor < 1 / sum(self.layout),
            f"model.weight_floor must be at least 1e-12, and below 1/{sum(self.layout)} "
            "for this many kernels",
        )

    @property
    @abstractmethod
    def layout(self) -> tuple[int, int]:
        """How many kernels are shared, and how many each speaker has alone."""

    @property
    @abstractmethod
    def kernel_floor(self) -> float: ...

    @abstractmethod
    def kind(self, task: Task) -> Kernels:
        """Any kernels of the kind to be estimated."""

    @property
    def capabilities(self) -> set[str]:
        return {"statistics", "blocks", "mixture", "adaptation"}

    def start(self, task: Task) -> Model:
        return self.laid_out(task, *self.layout)

    def laid_out(self, task: Task, shared: int, private: int) -> Mixture:
        """Each kernel is estimated from the frames nearest its centre."""
        kind, speakers = self.kind(task), len(task.frames.names)
        size = (shared + speakers * private) * len(kind.terms) + speakers * shared
        require(
            size <= MOST_PARAMETERS,
            f"the model would have {size:,} parameters, and the limit is {MOST_PARAMETERS:,}; "
            "use fewer kernels or model.covariance=diagonal",
        )
        groups = []
        if shared:
            groups.append(cell_moments(*pooled_centres(task, shared), kind.terms)[None])
        if private:
            groups.append(self.private_moments(task, private, kind.terms))
        moments = np.concatenate([group.reshape(-1, len(kind.terms)) for group in groups])
        shares = [group[..., 0] / group[..., 0].sum(1, keepdims=True) for group in groups]
        counts = np.hstack(
            [share * task.frames.per_speaker[:, None] / len(groups) for share in shares]
        )
        kernels = kind.estimate(moments, self.kernel_floor)
        model = Mixture(kernels, shared, counts, counts, self.weight_floor, self.kernel_floor)
        return self.specialised(task, model).with_counts(counts)

    def private_moments(self, task: Task, count: int, terms: np.ndarray) -> np.ndarray:
        """Speakers × private kernels × terms, to start from."""
        return np.stack([cell_moments(*each, terms) for each in speaker_centres(task, count)])

    def population(self, task: Task) -> Task:
        """The training of the background model of `algo=map`."""
        return replace(task, frames=(task.background or task.frames).pooled())

    def adapted(self, task: Task, background: Mixture, relevance: float, exact: bool) -> Model:
        return Adapted.of(background, task.frames, relevance, exact)

    def specialised(self, task: Task, model: Mixture) -> Mixture:
        """The family's own subclass of `Mixture`, if it has one."""
        return model


@dataclass
class GaussianFamily(MixtureFamily):
    covariance: str = "diagonal"
    variance_floor: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.variance_floor >= 1e-10, "model.variance_floor must be at least 1e-10")

    @property
    def kernel_floor(self) -> float:
        return self.variance_floor

    def kind(self, task: Task) -> Kernels:
        return lookup("model.covariance", self.covariance).standard(task.frames.dims)

    @property
    def capabilities(self) -> set[str]:
        kind = lookup("model.covariance", self.covariance)
        found = {"statistics", "gaussian tiles"}
        if kind.independent:
            found |= super().capabilities
        if kind is DiagonalKernels:
            found.add("diagonal kernels")
        return found


@dataclass
class Gmm(GaussianFamily):
    """A mixture for each speaker; `kernels` is per speaker."""

    kernels: int = 32

    @property
    def layout(self) -> tuple[int, int]:
        check_count("kernels", self.kernels)
        return 0, self.kernels


@dataclass
class Pmn(GaussianFamily):
    """One pool of kernels; only the weights tell speakers apart."""

    kernels: int = 32

    @property
    def layout(self) -> tuple[int, int]:
        check_count("kernels", self.kernels)
        return self.kernels, 0
