"""The contract of a model family, and the task that it is handed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import numpy as np

from spkframe.base.stored import Stored
from spkframe.contracts.initialiser import Initialiser
from spkframe.contracts.model import Diagnostics, Model
from spkframe.features.encoders import Encoder, Standardiser
from spkframe.features.frames import Frames
from spkframe.features.narrow import NarrowBand

M = TypeVar("M", bound=Model)


class Family(Stored, ABC, Generic[M]):
    """A kind of model, as the `model` group selects it."""

    defaults: ClassVar[dict[str, str]] = {"algo": "em"}
    """The options of `algo`, and perhaps of `init`, `augment` and `scorer`, that it defaults to."""
    handles_narrow: ClassVar[bool] = False
    """Whether its models go by `Shard.narrow` themselves, so that calls need no filling in."""

    @property
    @abstractmethod
    def capabilities(self) -> set[str]:
        """What its models can do; an algorithm pairs with it if all that it requires is here."""

    def for_speakers(self, names: tuple[str, ...]) -> Self:
        """A copy whose settings for each speaker go by name, so that they hold for any subset."""
        return self

    def encoder(self, frames: Frames) -> Encoder:
        """The change of units that its models work in."""
        return Standardiser.fit(frames)

    @abstractmethod
    def start(self, task: Task) -> Model:
        """The model before training."""

    def finish(self, task: Task, model: M) -> tuple[Model, Diagnostics]:
        """Whatever is left to do once the parameters have settled."""
        return model, {}


class Checkpointing(Protocol):
    """Where training keeps its progress. A key is costly, so it is given as a call."""

    def load(self, key: Callable[[], str]) -> Any: ...

    def save_if_due(self, key: Callable[[], str], progress: Any) -> None: ...


@dataclass(frozen=True)
class Task:
    """What is to be trained, and on what. Frames are in the model's units, and include copies."""

    family: Family
    init: Initialiser
    encoder: Encoder
    frames: Frames
    background: Frames | None = None
    seed: tuple[int, ...] = (0,)
    checkpoints: Checkpointing | None = None
    conditions: tuple[str, ...] = ("clean",)
    """The names of the numbers in `frames.conditions`."""
    languages: Mapping[str, str] = field(default_factory=dict)
    """The language of each speaker, by name, where a background corpus has that column."""
    narrow_band: NarrowBand | None = None
    """What a call keeps of a frame, if the front-end can say."""

    def rng(self, *purpose: int) -> np.random.Generator:
        """A generator that depends on the seed and the purpose alone, so resuming repeats it."""
        return np.random.default_rng([len(purpose), *purpose, *self.seed])

    @classmethod
    def of(
        cls,
        family: Family,
        init: Initialiser,
        frames: Frames,
        background: Frames | None = None,
        narrow_view: np.ndarray | None = None,
        **rest: Any,
    ) -> Task:
        """From frames in the front-end's units."""
        frames, background = frames.with_copies(), background and background.with_copies()
        encoder = family.encoder(frames)
        band = None if narrow_view is None else NarrowBand.fit(frames, narrow_view, encoder)
        frames, background = frames.encoded(encoder), background and background.encoded(encoder)
        if band and not family.handles_narrow:
            frames = band.all_to_learn(frames)
            background = background and band.all_to_learn(background)
        return cls(family, init, encoder, frames, background, narrow_band=band, **rest)
