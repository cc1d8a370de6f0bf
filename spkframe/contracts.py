"""What a plugin implements.

A component is a plain dataclass whose fields are its settings, on the command line and in model
files. What training makes of them (a `Model`, an `Encoder`) is an immutable dataclass of arrays.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from spkframe.errors import NoSpeechError, Refusal, SpkframeError, UnreadableError, require
from spkframe.numerics.encoders import Encoder, Standardiser
from spkframe.stored import Stored

if TYPE_CHECKING:
    from spkframe.data.recording import Recording
    from spkframe.frames import Frames
    from spkframe.shard import Shard
    from spkframe.training import Task

Diagnostics = dict[str, float]


class Frontend(Stored, ABC):
    """Turns a recording into frames."""

    reads_audio: ClassVar[bool] = True

    def fit(self, recordings: Sequence[Recording]) -> Self:
        """A copy with whatever depends on the training corpus settled."""
        return self

    @abstractmethod
    def frames(self, recording: Recording) -> np.ndarray:
        """Frames × dimensions. Raises `NoSpeechError` or `UnreadableError`."""

    def frames_of_each(self, recordings: Iterable[Recording]) -> Iterator[np.ndarray | Refusal]:
        """What `frames` returns or raises for each. Override it if several are quicker together."""
        for recording in recordings:
            try:
                yield self.frames(recording)
            except (NoSpeechError, UnreadableError) as error:
                yield error


class Initialiser(Stored, ABC):
    @abstractmethod
    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Count × dimensions starting points for at least `count` frames."""


class Model(Stored, ABC):
    """What is known of the speakers, who are numbered from zero."""

    @abstractmethod
    def scores(self, shard: Shard) -> np.ndarray:
        """Utterances × speakers: the sum of each utterance's frame scores."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of free parameters."""

    @property
    def is_density(self) -> bool:
        """Whether scores are normalised log-likelihoods."""
        return True

    @property
    def pools_speakers(self) -> bool:
        """Whether a speaker's scores depend on the others' audio. If so, calibration retrains."""
        return True

    def log_likelihood(self, shard: Shard) -> float | None:
        """Of each utterance under its own speaker, summed; None without a normalised density."""
        if not self.is_density:
            return None
        return float(np.take_along_axis(self.scores(shard), shard.speakers[:, None], 1).sum())

    def kernel_use(self) -> np.ndarray | None:
        """Speakers × shared kernels: the weight that each speaker gives to each."""
        return None

    def enrol(self, shard: Shard) -> Self:
        """With the shard's frames added to its speakers; numbers past the last are new speakers.

        Every other speaker's scores stay as they are.
        """
        raise SpkframeError("this model cannot enrol; retrain it with the new recordings")

    def only(self, speakers: np.ndarray) -> Self:
        """With these speakers, in this order, and nothing of the others."""
        raise SpkframeError("this model cannot drop a speaker; retrain it without them")


class Family(Stored, ABC):
    """A kind of model, as the `model` group selects it."""

    defaults: ClassVar[dict[str, str]] = {"algo": "em"}
    """The options of `algo`, and perhaps `init`, that it takes unless told otherwise."""

    @property
    @abstractmethod
    def capabilities(self) -> set[str]:
        """What its models can do; an algorithm pairs with it if all that it requires is here."""

    def encoder(self, frames: Frames) -> Encoder:
        """The change of units that its models work in."""
        return Standardiser.fit(frames)

    @abstractmethod
    def start(self, task: Task) -> Model:
        """The model before training."""

    def finish(self, task: Task, model: Any) -> tuple[Model, Diagnostics]:
        """Whatever is left to do once the parameters have settled."""
        return model, {}


@dataclass(frozen=True)
class Step(Stored):
    """Training, after an iteration."""

    model: Any
    objective: float | None
    """Of this model, a frame; higher is better. None where there is none to measure."""
    diagnostics: Diagnostics = field(default_factory=dict)
    state: Any = None
    """What the algorithm needs, besides the model, to go on from here."""


@dataclass
class Algorithm(Stored, ABC):
    """Yields ever better models. Stopping, restarts and checkpoints are the caller's work."""

    requires: ClassVar[set[str]]
    capabilities: ClassVar[set[str]] = set()
    """Added to the model's when an engine's requirements are checked."""

    max_iter: int = 100
    tol: float = 1e-4
    restarts: int = 1

    def __post_init__(self) -> None:
        require(self.max_iter >= 0, "algo.max_iter must be 0 or more")
        require(self.tol >= 0, "algo.tol must be 0 (run every iteration) or more")
        require(self.restarts >= 1, "algo.restarts must be 1 or more")

    def start(self, task: Task) -> Model:
        return task.family.start(task)

    @abstractmethod
    def steps(self, task: Task, model: Any, state: Any = None) -> Iterator[Step]:
        """First the given model as it is, then one step an iteration."""

    def finish(self, task: Task, model: Any) -> tuple[Model, Diagnostics]:
        return task.family.finish(task, model)


@dataclass(frozen=True)
class Evidence:
    """What a model makes of some utterances."""

    sums: np.ndarray
    """Utterances × speakers, from `Model.scores`."""
    lengths: np.ndarray
    """Frames in each utterance."""
    enrolled: np.ndarray
    """Frames that each speaker was trained on."""

    @property
    def means(self) -> np.ndarray:
        return self.sums / self.lengths[:, None]


class Scorer(Stored, ABC):
    """Turns sums into scores that can be compared between speakers and with a threshold."""

    learns: ClassVar[bool] = False
    """Whether it needs `fit`, which ties it to the speakers that it saw."""

    def fit(self, held_out: Evidence, speakers: np.ndarray) -> Scorer:
        """The scorer to use, given trials that the model was not trained on and who spoke them."""
        return self

    @abstractmethod
    def scores(self, evidence: Evidence) -> np.ndarray:
        """Utterances × speakers; higher is likelier."""
