"""Voiceprints of format 1. Newcomers get templates of the kind that their thresholds are for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spkframe import FullKernels
from spkframe_plugins.models.voiceprint.damping import Damping
from spkframe_plugins.models.voiceprint.model import Voiceprints
from spkframe_plugins.models.voiceprint.population import Population
from spkframe_plugins.models.voiceprint.statistics import Aligners
from spkframe_plugins.models.voiceprint.templates import Adaptation

BIAS_SHARE = 0.5
"""Share of the population's expected score that is subtracted from each score."""


@dataclass(frozen=True)
class BiasedAdaptation(Adaptation):
    """Its likelihood ratios keep part of their mean."""

    common_templates: np.ndarray
    """Axes × (kernels × terms): the template that goes with each axis of its one damping."""

    def template(self, moments: np.ndarray) -> np.ndarray:
        population, (damping,) = self.population, self.dampings
        ratio, preferences = population.likelihood_ratio(moments), population.preferences(moments)
        standard = FullKernels.standard(population.kernels.dims)
        means = (population.adapted(moments).natural - standard.natural) @ standard.expected[0]
        template = population.coefficients(ratio)
        template[:, 0] += means + population.weights @ (
            preferences - BIAS_SHARE * (means + preferences)
        )
        common = (damping.shares * (damping.axes @ ratio)) @ self.common_templates
        return (template - common.reshape(template.shape)) / (np.linalg.norm(damping(ratio)) + 1e-9)


def adaptation(fields: dict[str, Any]) -> Adaptation:
    same = {name: fields[name] for name in ("weights", "mean_relevance", "covariance_relevance")}
    population = Population(fields["population"], **same, mean_weight=1.0, weight_share=0.3)
    damping = Damping(fields["common_directions"], fields["damped"])
    return BiasedAdaptation(population, (damping,), fields["common_prints"])


def voiceprints(fields: dict[str, Any]) -> Voiceprints:
    summaries = fields["moments"].reshape(len(fields["moments"]), 1, -1)
    aligners, adaptations = Aligners(fields["aligners"]), (fields["printer"],)
    return Voiceprints(summaries, fields["prints"], aligners, adaptations, balance=20.0)
