"""Augmenters: degraded copies of the training audio."""

from spkframe.features.augmenter import Augmenter

AUGMENTERS: dict[str, Augmenter] = {"none": Augmenter()}
