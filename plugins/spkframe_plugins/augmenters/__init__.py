"""Augmenters: degraded copies of the training audio."""

from spkframe import Augmenter
from spkframe_plugins.augmenters.rooms import Rooms

AUGMENTERS: dict[str, Augmenter] = {"none": Augmenter(), "rooms": Rooms()}
