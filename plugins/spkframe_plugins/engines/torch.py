"""The tile computation on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, ClassVar

import numpy as np

from spkframe import ArrayTiles, Engine, SpkframeError, require


class TorchTiles(ArrayTiles):
    """One shard's work. Its frames are copied to the device once."""

    def __init__(self, device: str) -> None:
        import torch

        self.xp, self.device, self.frames = torch, torch.device(device), None
        if self.device.type != "cpu":
            self.elements = 1 << 26

    def send(self, array: np.ndarray) -> Any:
        return self.xp.tensor(array, device=self.device)

    def fetch(self, array: Any) -> np.ndarray:
        return array.cpu().numpy()

    def resident(self, frames: np.ndarray) -> Any:
        if self.frames is None:
            self.frames = self.send(frames)
        return self.frames


@dataclass
class Torch(Engine):
    """The E-step and scoring of Gaussian kernels on a `device`; null takes CUDA if there is one."""

    requires: ClassVar[set[str]] = {"shards", "gaussian tiles"}

    device: str | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        require(find_spec("torch"), "engine=torch needs PyTorch; install spkframe's torch extra")
        try:
            self.tiles().send(np.zeros(1))
        except (RuntimeError, AssertionError, TypeError) as error:
            cause = str(error).partition("\n")[0]
            raise SpkframeError(
                f"engine.device={self.device} cannot be used ({cause}); try cpu"
            ) from error
        yield

    def tiles(self) -> TorchTiles:
        import torch

        return TorchTiles(self.device or ("cuda" if torch.cuda.is_available() else "cpu"))
