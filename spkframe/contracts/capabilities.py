"""What each built-in capability word promises."""

from collections.abc import Callable
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from spkframe.contracts.family import Task
from spkframe.contracts.model import Diagnostics, Model
from spkframe.features.frames import Frames
from spkframe.features.shard import Shard


class Additive(Protocol):
    """Statistics of some frames. Those of two shards add up to those of both."""

    @property
    def objective(self) -> float:
        """Summed over the frames."""

    def __add__(self, other: Any) -> Self: ...


@runtime_checkable
class Accumulating(Protocol):
    """`statistics`: a model that EM can train."""

    def accumulate(self, shard: Shard) -> Additive:
        """The E-step of each utterance under its own speaker."""

    def reestimate(self, stats: Any, /) -> tuple[Self, Diagnostics]:
        """The M-step, from the sum of what `accumulate` gave."""


@runtime_checkable
class Blockwise(Accumulating, Protocol):
    """`blocks`: a model whose kernels can be re-estimated a few at a time."""

    @property
    def places(self) -> int:
        """Kernels in each speaker's mixture. A block is a range of these."""

    def block_statistics(self, frames: Frames) -> Callable[[Self, range], Additive]:
        """An E-step for one block, of a model in which only the block before has changed."""

    def reestimate(self, stats: Any, block: range | None = None, /) -> tuple[Self, Diagnostics]:
        """The M-step of every weight and of the block's kernels."""


@runtime_checkable
class Contrasting(Protocol):
    """`contrasts`: a model that contrastive divergence can train."""

    @property
    def parameters(self) -> np.ndarray:
        """All that is trained, as one array."""

    def contrast(self, batch: np.ndarray, steps: int, rng: np.random.Generator, /) -> np.ndarray:
        """The gradient by `parameters`, for a batch of speakers × frames × dimensions."""

    def moved(self, change: np.ndarray, /) -> Self:
        """With this added to `parameters`, within their bounds."""


@runtime_checkable
class LaysOut(Protocol):
    """`mixture`: a family whose models are `Mixture`s of independent kernels."""

    @property
    def layout(self) -> tuple[int, int]:
        """How many kernels are shared, and how many each speaker has alone."""

    def laid_out(self, task: Task, shared: int, private: int, /) -> Model:
        """A starting `Mixture` with these numbers of kernels."""


@runtime_checkable
class Adapts(Protocol):
    """`adaptation`: a family whose speakers depart from a UBM."""

    def population(self, task: Task, /) -> Task:
        """The task of training the UBM by EM."""

    def adapted(self, task: Task, ubm: Any, relevance: float, exact: bool, /) -> Model:
        """The speakers of the task, adapted from the trained UBM."""


OF_MODELS: dict[str, type] = {
    "statistics": Accumulating,
    "blocks": Blockwise,
    "contrasts": Contrasting,
}
OF_FAMILIES: dict[str, type] = {"mixture": LaysOut, "adaptation": Adapts}
