"""σPNN: shared and private kernels together (Wang, Wang and Lian 2004)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from spkframe import (
    Bank,
    Diagnostic,
    Diagnostics,
    Kernels,
    Mixture,
    Statistics,
    Task,
    Tiles,
    cell_moments,
    field_values,
    floored_weights,
    require,
)
from spkframe.base.errors import listed
from spkframe_plugins.models.mixtures import GaussianFamily
from spkframe_plugins.models.seeding import check_count, speaker_centres

BLEND_SAMPLE = 2048
"""Frames that stand for all speakers in `beta_rule=kernels`."""
VACANT = 1e-300
"""The weight of a place that a speaker does not use. Zero has no logarithm."""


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


@dataclass(frozen=True)
class UnevenMixture(SigmaMixture):
    """Speakers with fewer private kernels than the most leave their last places vacant."""

    @property
    def vacant(self) -> np.ndarray:
        """Speakers × places."""
        return self.weights == VACANT

    @property
    def _unused(self) -> np.ndarray:
        """The rows of `kernels` that lie in vacant places."""
        return self.shared + np.flatnonzero(self.vacant[:, self.shared :])

    @property
    def size(self) -> int:
        used = np.delete(self.rows(range(self.places)), self._unused)
        return self.kernels[used].size + int((~self.vacant).sum()) - len(self.weights)

    def weights_from(self, counts: np.ndarray) -> np.ndarray:
        weights, filled = np.full(counts.shape, VACANT), (~self.vacant).sum(1)
        for places in np.unique(filled):
            alike = filled == places
            weights[alike, :places] = super().weights_from(counts[alike, :places])
        return weights

    def reseeded(self, empty: np.ndarray) -> tuple[Self, int]:
        return super().reseeded(np.setdiff1d(empty, self._unused))


@dataclass
class SigmaPnn(GaussianFamily):
    """`shared` kernels for everyone, and `private` ones for each speaker."""

    shared: int = 16
    private: Any = 16
    """One number for all; or a list, in the order of the sorted names; or a mapping by name."""
    sigma: float = 1.0
    beta_max: float = 0.9
    beta_rule: str = "weights"

    def __post_init__(self) -> None:
        check_count("shared", self.shared, least=0)
        require(
            self.private_counts and all(isinstance(n, Integral) for n in self.private_counts),
            "model.private takes a whole number, or a list or mapping with one for each speaker",
        )
        for count in self.private_counts:
            check_count("private", count, least=0)
        require(
            self.sigma == 0 or 1e-6 <= self.sigma <= 1e6,
            "model.sigma must be 0, or from 1e-6 to 1e6",
        )
        require(
            self.shared or (self.sigma and all(self.private_counts)),
            "a speaker has no kernels; raise model.shared, or model.private and model.sigma",
        )
        require(
            self.beta_rule in ("weights", "kernels"), "model.beta_rule must be weights or kernels"
        )
        least = (
            self.layout[1] * self.weight_floor
            if self.beta_rule == "weights" and all(self.layout)
            else 0
        )
        require(
            least <= self.beta_max <= 1,
            f"model.beta_max must be from {least:g} to 1; model.sigma=0 drops private kernels",
        )
        super().__post_init__()

    @property
    def private_counts(self) -> list[int]:
        """The numbers in `private`, whichever form it has."""
        if isinstance(self.private, Mapping):
            return list(self.private.values())
        return list(self.private) if isinstance(self.private, list | tuple) else [self.private]

    @property
    def is_uneven(self) -> bool:
        return bool(self.sigma) and len(set(self.private_counts)) > 1

    @property
    def layout(self) -> tuple[int, int]:
        return self.shared, max(self.private_counts) if self.sigma else 0

    @property
    def capabilities(self) -> set[str]:
        """Only EM knows to leave a place vacant."""
        found = super().capabilities
        return found & {"statistics", "gaussian tiles"} if self.is_uneven else found

    def for_speakers(self, names: tuple[str, ...]) -> Self:
        if isinstance(self.private, Integral):
            return self
        keys = self.private if isinstance(self.private, Mapping) else names
        given = dict(zip(map(str, keys), self.private_counts, strict=False))
        require(
            len(self.private) == len(names) and given.keys() == set(names),
            f"model.private needs a number for each speaker, and no other: {listed(names)}",
        )
        return replace(self, private=given)

    def _counts_of(self, task: Task) -> np.ndarray:
        """The private kernels of each of the task's speakers."""
        if not isinstance(self.private, Mapping):
            return self.for_speakers(task.frames.names)._counts_of(task)
        return np.array([self.private[name] for name in task.frames.names])

    def private_moments(self, task: Task, count: int, terms: np.ndarray) -> np.ndarray:
        if not self.is_uneven:
            return super().private_moments(task, count, terms)
        centres = speaker_centres(task, self._counts_of(task).clip(1))
        # A vacant place holds a copy of a kernel, which is never used.
        return np.stack([np.resize(cell_moments(*c, terms), (count, len(terms))) for c in centres])

    def specialised(self, task: Task, model: Mixture) -> Mixture:
        beta = self.beta_max if all(self.layout) else 1.0
        blends = self.beta_rule == "kernels" and beta < 1
        if self.is_uneven:
            vacant = np.arange(model.places) >= self.shared + self._counts_of(task)[:, None]
            model = replace(model, weights=np.where(vacant, VACANT, 1.0))
        return (UnevenMixture if self.is_uneven else SigmaMixture)(
            **field_values(model),
            sigma=self.sigma,
            private_cap=1.0 if blends else beta,
            own_share=beta if blends else 1.0,
            everyone=task.frames.sample(BLEND_SAMPLE) if blends else None,
        )

    def finish(self, task: Task, model: SigmaMixture) -> tuple[Mixture, Diagnostics]:
        return replace(model, everyone=None), {}
