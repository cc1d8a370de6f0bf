"""σPNN: shared and private kernels together (Wang, Wang and Lian 2004)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from spkframe import (
    Bank,
    Diagnostics,
    Kernels,
    Mixture,
    Statistics,
    Task,
    Tiles,
    field_values,
    floored_weights,
    require,
)
from spkframe.contracts.model import Diagnostic
from spkframe_plugins.models.mixtures import GaussianFamily
from spkframe_plugins.models.seeding import check_count

BLEND_SAMPLE = 2048
"""Frames that stand for all speakers in `beta_rule=kernels`."""


@dataclass(frozen=True)
class SigmaMixture(Mixture):
    """σ and β_max act in training only."""

    diagnostics: ClassVar[Mapping[str, Diagnostic]] = {
        **Mixture.diagnostics,
        "beta": Diagnostic("β, the private share"),
        "beta_17a": Diagnostic("β of Eq. 17a"),
    }

    sigma: float
    private_cap: float
    """The most weight that a speaker's private kernels may have together."""
    own_share: float
    """How much of a private kernel comes from its own speaker's frames."""
    everyone: np.ndarray | None = None
    """The frames that the rest comes from. They are dropped when training ends."""

    @property
    def training_weights(self) -> np.ndarray:
        """Eq. 5."""
        return self.weights * np.where(np.arange(self.places) < self.shared, 1, self.sigma)

    def weights_from(self, counts: np.ndarray) -> np.ndarray:
        weights, split, floor = super().weights_from(counts), self.shared, self.weight_floor
        over = weights[:, split:].sum(1) > self.private_cap
        if self.private_cap < 1 and over.any():
            weights[over, :split] = floored_weights(
                counts[over, :split], floor, 1 - self.private_cap
            )
            weights[over, split:] = floored_weights(counts[over, split:], floor, self.private_cap)
        return weights

    def kernels_from(self, moments: np.ndarray, rows: np.ndarray) -> Kernels:
        """Eq. 16 with β fixed. Blending moments puts both covariances about the blended mean."""
        private = rows >= self.shared
        if self.everyone is not None and private.any():
            own, pooled = moments[private], self._pooled(self.everyone)[rows[private] - self.shared]
            pooled = np.divide(
                pooled * own[:, :1], pooled[:, :1], out=own.copy(), where=pooled[:, :1] > 0
            )
            moments = moments.copy()
            moments[private] = self.own_share * own + (1 - self.own_share) * pooled
        return super().kernels_from(moments, rows)

    def _pooled(self, frames: np.ndarray) -> np.ndarray:
        """The private kernels' moments when each speaker's are given all speakers' frames."""
        natural, log_weights = (
            self.bank.natural[self.shared :],
            self.bank.log_weights[:, self.shared :],
        )
        runs = np.array([(0, len(frames), speaker, speaker) for speaker in range(len(log_weights))])
        sums = Tiles().accumulate(frames, runs, Bank(self.kernels.terms, natural, log_weights, 0))
        return sums.private.reshape(natural.shape)

    def reestimate(self, stats: Statistics, block: range | None = None) -> tuple[Self, Diagnostics]:
        model, diagnostics = super().reestimate(stats, block)
        private, shared = (
            stats.counts[:, self.shared :].sum(1),
            stats.counts[:, : self.shared].sum(1),
        )
        return model, diagnostics | {
            "beta": np.mean(private / (private + shared)),
            "beta_17a": np.mean(private / (private + shared.sum())),
        }


@dataclass
class SigmaPnn(GaussianFamily):
    """`shared` kernels for everyone, and `private` ones for each speaker."""

    shared: int = 16
    private: int = 16
    sigma: float = 1.0
    beta_max: float = 0.9
    beta_rule: str = "weights"

    def __post_init__(self) -> None:
        check_count("shared", self.shared, least=0)
        check_count("private", self.private, least=0)
        require(
            self.sigma == 0 or 1e-6 <= self.sigma <= 1e6,
            "model.sigma must be 0, or from 1e-6 to 1e6",
        )
        require(
            sum(self.layout),
            "the model has no kernels; raise model.shared, or model.private and model.sigma",
        )
        require(
            self.beta_rule in ("weights", "kernels"), "model.beta_rule must be weights or kernels"
        )
        least = (
            self.private * self.weight_floor
            if self.beta_rule == "weights" and all(self.layout)
            else 0
        )
        require(
            least <= self.beta_max <= 1,
            f"model.beta_max must be from {least:g} to 1; model.sigma=0 drops private kernels",
        )
        super().__post_init__()

    @property
    def layout(self) -> tuple[int, int]:
        return self.shared, self.private if self.sigma else 0

    def specialised(self, task: Task, model: Mixture) -> Mixture:
        beta = self.beta_max if all(self.layout) else 1.0
        blends = self.beta_rule == "kernels" and beta < 1
        return SigmaMixture(
            **field_values(model),
            sigma=self.sigma,
            private_cap=1.0 if blends else beta,
            own_share=beta if blends else 1.0,
            everyone=task.frames.sample(BLEND_SAMPLE) if blends else None,
        )

    def finish(self, task: Task, model: SigmaMixture) -> tuple[Mixture, Diagnostics]:
        return replace(model, everyone=None), {}
