"""What is measured of each frame, in NumPy and in compiled code alike."""

from typing import Any

OFFSET, ENERGY, DIFFERENCE, CROSSINGS, FILTERED = range(5)
"""The rows of an analysis. Its DC, then means over the frame: energy, energy of the first
difference, and zero crossings. The filters' outputs follow."""


def sample_terms(sample: Any, before: Any, pre_emphasis: Any) -> tuple:
    """A centred sample's pre-emphasised value, and what it adds to each of the means."""
    step, crosses = sample - before, (sample > 0) != (before > 0)
    return sample - pre_emphasis * before, sample * sample, step * step, crosses
