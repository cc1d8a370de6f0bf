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

        self.xp, self.device = torch, torch.device(device)
        self.held: tuple[np.ndarray | None, Any] = None, None
        """The frames that were sent last, and their copy on the device."""
        if self.device.type != "cpu":
            self.elements = 1 << 26

    def send(self, array: np.ndarray) -> Any:
        return self.xp.tensor(array, device=self.device)

    def fetch(self, array: Any) -> np.ndarray:
        return array.cpu().numpy()

    def resident(self, frames: np.ndarray) -> Any:
        source, copy = self.held
        if source is not frames:
            copy = self.send(frames)
            self.held = frames, copy
        return copy


@dataclass
class Torch(Engine):
    """The E-step and scoring of Gaussian kernels on a `device`; null takes CUDA if there is one."""

    requires: ClassVar[set[str]] = {"shards", "gaussian tiles"}

    device: str | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        require(find_spec("torch"), "engine=torch needs PyTorch; install spkframe's torch extra")
        require(
            not str(self.device).startswith("mps"),
            "engine.device=mps cannot be used, as Apple's GPUs lack the float64 that statistics "
            "are summed in; use engine=local",
        )
        with _full_float32():
            self._check_device()
            yield

    def _check_device(self) -> None:
        finest = np.eye(64, dtype=np.float32) * np.float32(1 + 2**-20)
        try:
            tiles = self.tiles()
            tiles.send(np.zeros(1))
            product = tiles.fetch(tiles.send(finest) @ tiles.send(np.eye(64, dtype=np.float32)))
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            cause = str(error).partition("\n")[0]
            raise SpkframeError(
                f"engine.device={self.device} cannot be used ({cause}); try cpu"
            ) from error
        require(
            np.array_equal(product, finest),
            f"{tiles.device} multiplies in TF32 or less, which spoils likelihoods; "
            "unset TORCH_ALLOW_TF32_CUBLAS_OVERRIDE and leave autocast, or use engine=local",
        )

    def tiles(self) -> TorchTiles:
        import torch

        return TorchTiles(self.device or ("cuda" if torch.cuda.is_available() else "cpu"))


@contextmanager
def _full_float32() -> Iterator[None]:
    """Turn off TF32 and bfloat16 products, which move a likelihood in its third digit."""
    import torch

    libraries: list[Any] = [torch.backends.cuda, torch.backends.mkldnn]
    backends = [library.matmul for library in libraries]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
