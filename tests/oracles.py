"""The papers' equations, slowly and literally, in float64. Nothing here uses the product."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def pin_weights(counts, floor, total=1.0):
    """Eq. 82: pin the weights below the floor, and share out the rest."""
    pinned = np.zeros(len(counts), bool)
    while True:
        weights = np.where(pinned, floor, counts / counts[~pinned].sum())
        weights[~pinned] *= total - floor * pinned.sum()
        if (weights >= floor).all():
            return weights
        pinned |= weights < floor


@dataclass
class Network:
    """`kernels[speaker][place]` is [mean, covariance]; shared places hold the same list."""

    kernels: list
    weights: np.ndarray
    shared: int
    diagonal: bool
    sigma: float = 1.0
    beta_max: float = 1.0
    beta_rule: str = "weights"
    weight_floor: float = 1e-5
    variance_floor: float = 0.01

    def log_densities(self, speaker, x):
        return np.array(
            [multivariate_normal(*kernel).logpdf(x) for kernel in self.kernels[speaker]]
        ).T

    def log_terms(self, speaker, x, sigma=None):
        """The summands of Eq. 5."""
        factors = np.ones(self.weights.shape[1])
        factors[self.shared :] = self.sigma if sigma is None else sigma
        return self.log_densities(speaker, x) + np.log(factors * self.weights[speaker])

    def objective(self, data):
        return sum(logsumexp(self.log_terms(s, x), axis=1).sum() for s, x in enumerate(data))

    def responsibilities(self, data):
        terms = [self.log_terms(s, x) for s, x in enumerate(data)]
        return [np.exp(each - logsumexp(each, axis=1, keepdims=True)) for each in terms]

    def q(self, data, responsibilities):
        pairs = enumerate(zip(data, responsibilities, strict=True))
        return sum((eta * self.log_terms(s, x)).sum() for s, (x, eta) in pairs)

    def step(self, data, places):
        """Re-estimate every weight and the kernels at these places. Returns ΔQ."""
        etas, everyone = self.responsibilities(data), np.vstack(data)
        before, updates = self.q(data, etas), []
        for place in places:
            if place < self.shared:
                eta = np.concatenate([each[:, place] for each in etas])
                updates.append((self.kernels[0][place], [(1, everyone, eta)]))
                continue
            for speaker, x in enumerate(data):
                sources = [(1, x, etas[speaker][:, place])]
                if self.beta_rule == "kernels":
                    terms = self.log_terms(speaker, everyone)[:, self.shared :]
                    among = np.exp(terms - logsumexp(terms, axis=1, keepdims=True))
                    others = (1 - self.beta_max, everyone, among[:, place - self.shared])
                    sources = [(self.beta_max, *sources[0][1:]), others]
                updates.append((self.kernels[speaker][place], sources))
        for kernel, sources in updates:
            kernel[:] = self._estimate(sources)
        self.weights = np.array([self._weights(eta.sum(0)) for eta in etas])
        return self.q(data, etas) - before

    def _estimate(self, sources):
        """Eqs. 57 and 58 of the report; with two sources, Eq. 16 of the σPNN paper."""
        mean = sum(share * (eta @ x) / eta.sum() for share, x, eta in sources)
        covariance = sum(
            share * ((x - mean).T * eta) @ (x - mean) / eta.sum() for share, x, eta in sources
        )
        values, vectors = np.linalg.eigh(
            np.diag(np.diag(covariance)) if self.diagonal else covariance
        )
        return mean, vectors @ np.diag(np.maximum(values, self.variance_floor)) @ vectors.T

    def _weights(self, counts):
        weights, split = pin_weights(counts, self.weight_floor), self.shared
        if self.beta_rule == "weights" and split and weights[split:].sum() > self.beta_max:
            shared = pin_weights(counts[:split], self.weight_floor, 1 - self.beta_max)
            return np.append(shared, pin_weights(counts[split:], self.weight_floor, self.beta_max))
        return weights


def network_of(model, **rules):
    """A copy of a mixture's parameters."""
    diagonal = hasattr(model.kernels, "variances")
    spreads = map(np.diag, model.kernels.variances) if diagonal else model.kernels.covariances
    flat = [
        [mean.copy(), spread.copy()]
        for mean, spread in zip(model.kernels.means, spreads, strict=True)
    ]
    shared, private = model.shared, model.weights.shape[1] - model.shared
    own = [
        flat[shared + s * private : shared + (s + 1) * private] for s in range(len(model.weights))
    ]
    return Network(
        [flat[:shared] + each for each in own], model.weights.copy(), shared, diagonal, **rules
    )


def assert_same_network(model, network, tolerance=2e-4):
    actual = network_of(model)
    np.testing.assert_allclose(actual.weights, network.weights, atol=tolerance / 10)
    for ours, theirs in zip(actual.kernels, network.kernels, strict=True):
        for part in (0, 1):
            np.testing.assert_allclose(
                [k[part] for k in ours], [k[part] for k in theirs], atol=tolerance
            )
