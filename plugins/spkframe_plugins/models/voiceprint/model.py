"""The default model: each speaker's score is a linear function of an utterance's statistics."""

from dataclasses import dataclass

import numpy as np

from spkframe import Shard, TemplateModel, threaded
from spkframe_plugins.models.voiceprint.statistics import Aligners
from spkframe_plugins.models.voiceprint.templates import Adaptation

ENOUGH_WIDE = 0.25
"""Share of a speaker's speech that must be wide-band for their wide template to stand alone."""
SPREAD_EXPONENT = 0.4
"""Impostors' scores spread as about this power of a band's terms; the bands are evened out."""


@dataclass(frozen=True)
class Voiceprints(TemplateModel):
    """Each speaker has a template of the whole band and, for calls, one of the telephone band.

    Two are compared in the telephone band so far as either lacks the rest. With two bands, a probe
    or a template ends in one more number: how far its whole band can be relied on, from 0 to 1.
    """

    aligners: Aligners
    adaptations: tuple[Adaptation, ...]
    """One for each band."""
    balance: float = 20.0
    """Frames, beyond the mean count, at which a kernel's say in a score begins to level off."""

    def summarise(self, shard: Shard) -> np.ndarray:
        return self.aligners.summaries(shard, np.arange(len(shard.lengths)))

    def pooled(self, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        speakers, slots = np.unique(shard.speakers, return_inverse=True)
        return speakers, self.aligners.summaries(shard, slots)[:, None]

    def make_templates(self, summaries: np.ndarray) -> np.ndarray:
        templates = self._blank(summaries[:, 0], ENOUGH_WIDE)
        bands = self.aligners.bands
        for adaptation, moments, band in zip(
            self.adaptations, bands(summaries[:, 0]), bands(templates), strict=True
        ):
            for speaker, template in enumerate(threaded(adaptation.template, moments)):
                band[speaker] = template
        return templates

    def make_probes(self, summaries: np.ndarray) -> np.ndarray:
        """Weighted means of the terms, lest a long noise decide a score through its few kernels."""
        probes, bands = self._blank(summaries, 1), self.aligners.bands
        for moments, band in zip(bands(summaries), bands(probes), strict=True):
            counts = moments[..., :1]
            say = 1 / (counts + self.balance + counts.mean(1, keepdims=True))
            np.multiply(moments, say / ((say * counts).sum(1, keepdims=True) + 1e-30), out=band)
        return probes

    def compare(self, probes: np.ndarray, templates: np.ndarray) -> np.ndarray:
        if self.aligners.view is None:
            return probes @ templates.T
        middle = self.aligners.edges[1]
        whole, narrow = (
            probes[:, band] @ templates[:, band].T for band in (slice(middle), slice(middle, -1))
        )
        narrow *= (middle / (self.aligners.edges[2] - middle)) ** SPREAD_EXPONENT
        trust = np.outer(probes[:, -1], templates[:, -1])
        return trust * whole + (1 - trust) * narrow

    def kernel_use(self) -> np.ndarray:
        counts = self.aligners.bands(self.summaries[:, 0])[-1][..., 0]
        return counts / counts.sum(1, keepdims=True)

    def _blank(self, summaries: np.ndarray, enough: float) -> np.ndarray:
        """Rows to fill for these summaries. A wide-band share of `enough` is fully relied on."""
        whole, *narrow = (band[..., 0].sum(1) for band in self.aligners.bands(summaries))
        rows = np.empty((len(summaries), summaries.shape[1] + len(narrow)), np.float32)
        if narrow:
            rows[:, -1] = np.minimum(1, whole / (enough * narrow[0] + 1e-30))
        return rows
