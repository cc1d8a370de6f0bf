"""Each speaker's normaliser Z, by importance sampling from a widened GMM of the same speaker."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from spkframe import Diagnostics, DiagonalKernels, Mixture, Model, Shard, Task, optimise, threaded
from spkframe_plugins.algorithms.em import Em
from spkframe_plugins.models.mixtures import Gmm

KERNELS = 16
WIDENING = 1.4
"""Of the variances: the proposal's tails must cover the product's."""
DRAW, MOST_DRAWS = 4096, 64
ENOUGH = 200
"""Effective samples, which put log Z within about 0.1."""


def log_partitions(task: Task, model: Model, box: float) -> tuple[np.ndarray, Diagnostics]:
    family = Gmm(kernels=int(np.clip(task.frames.per_speaker.min() // 20, 1, KERNELS)))
    fitted = optimise(Em(max_iter=10), replace(task, family=family)).model
    wide = replace(
        fitted, kernels=DiagonalKernels(fitted.kernels.means, WIDENING * fitted.kernels.variances)
    )

    def estimate(speaker: int) -> tuple[float, float, int]:
        own = np.array([speaker])
        return log_partition(model.only(own), wide.only(own), box, task.rng(speaker, 1))

    log_z, effective, drawn = np.array(list(threaded(estimate, range(len(fitted.weights))))).T
    if poor := [
        name for name, size in zip(task.frames.names, effective, strict=True) if size < ENOUGH / 2
    ]:
        logging.getLogger("spkframe").warning(
            "log Z is uncertain for %s: fewer than %d effective samples.",
            ", ".join(poor),
            ENOUGH // 2,
        )
    return log_z, {"least_effective_samples": effective.min(), "z_samples": drawn.mean()}


def log_partition(
    product: Model, proposal: Mixture, box: float, rng: np.random.Generator
) -> tuple[float, float, int]:
    """log Z of one speaker, its effective sample size, and the samples that it took."""
    kernels: Any = proposal.kernels
    total = squares = -np.inf
    for draws in range(1, MOST_DRAWS + 1):  # noqa: B007
        chosen = rng.choice(len(kernels), DRAW, p=proposal.weights[0])
        noise = rng.standard_normal((DRAW, kernels.dims), np.float32)
        x = (kernels.means[chosen] + np.sqrt(kernels.variances)[chosen] * noise).astype(np.float32)
        shard = Shard(x, np.ones(DRAW, int), np.zeros(DRAW, int))
        log_weights = (product.scores(shard) - proposal.scores(shard))[np.abs(x).max(1) <= box, 0]
        total = np.logaddexp.reduce(log_weights, initial=total)
        squares = np.logaddexp.reduce(2 * log_weights, initial=squares)
        if (effective := np.exp(2 * total - squares)) >= ENOUGH:
            break
    return total - np.log(draws * DRAW), effective, draws * DRAW
