"""The contract of a model family, and the task that it is handed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from spkframe.base.stored import Stored
from spkframe.contracts.initialiser import Initialiser
from spkframe.contracts.model import Diagnostics, Model
from spkframe.features.encoders import Encoder, Standardiser
from spkframe.features.frames import Frames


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
class Task:
    """What is to be trained, and on what. Frames are in the model's units."""

    family: Family
    init: Initialiser
    encoder: Encoder
    frames: Frames
    background: Frames | None = None
    seed: tuple[int, ...] = (0,)
    checkpoints: Any = None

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
        **rest: Any,
    ) -> Task:
        """From frames in the front-end's units."""
        encoder = family.encoder(frames)
        background = background and background.encoded(encoder)
        return cls(family, init, encoder, frames.encoded(encoder), background, **rest)
