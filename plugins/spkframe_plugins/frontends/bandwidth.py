"""The band that audio has passed through, judged from its spectrum alone."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from spkframe import Recording, SpkframeError, UnreadableError

from .framing import Framing, power_spectra
from .speech import CLICK_DB, VOICE_BAND_HZ, ratio, robust_level

NARROW_RATE, WIDE_RATE = 8000, 16000
SAMPLED_RECORDINGS = 12


class Band(NamedTuple):
    low_hz: float
    high_hz: float


WIDE, NARROW, TELEPHONE = Band(20, 7600), Band(20, 3800), Band(*VOICE_BAND_HZ)

STEP_HZ, STEPS = 250, 30
"""Spectra are summed in steps of this width, up to 7,500 Hz."""
PITCH, FORMANT, BELOW_EDGE, EDGE, UPPER = (
    slice(low // STEP_HZ, high // STEP_HZ)
    for low, high in [(0, 250), (250, 1000), (2500, 3250), (3500, 3750), (4500, 7500)]
)


def coarse_spectra(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Power, frames × steps, of 16 ms frames. Hamming's leakage would hide an empty band."""
    framing = _framing(rate)
    window, summing = _hann_and_steps(framing.size)
    for run in framing.runs(blocks):
        yield power_spectra(framing.split(run) * window) @ summing


def band_of(spectra: np.ndarray, rate: int) -> Band | None:
    """The band that `coarse_spectra` fill, or None if too few frames sound to tell."""
    energies = spectra.sum(1)
    level = robust_level(energies, _framing(rate))
    spectra = spectra[(energies > level * ratio(-40)) & (energies < level * ratio(CLICK_DB))]
    if len(spectra) < 6:
        return None
    # A click or a cut spills into the upper band, in two frames at most.
    mean = spectra[np.argsort(spectra[:, UPPER].sum(1))[:-2]].mean(0)
    empty = mean[UPPER].mean() < mean[BELOW_EDGE].mean() * ratio(-37)
    if not (empty or _upper_is_rounding_noise(spectra)):
        return _below_any_cliff(mean)
    no_pitch = mean[PITCH].mean() < mean[FORMANT].mean() * ratio(-12)
    early_edge = mean[EDGE].mean() < mean[BELOW_EDGE].mean() * ratio(-6)
    return TELEPHONE if no_pitch and early_edge else NARROW


def _below_any_cliff(mean: np.ndarray) -> Band:
    """A codec or a lower sample rate ends the spectrum within 750 Hz, as no voice does."""
    highest_above = np.maximum.accumulate(mean[::-1])[::-1]
    cliffs = np.flatnonzero(
        mean[UPPER.start - 1 : -3] > highest_above[UPPER.start + 2 :] * ratio(25)
    )
    return Band(WIDE.low_hz, float(STEP_HZ * (UPPER.start + cliffs[0]))) if len(cliffs) else WIDE


def require_wide(spectra: np.ndarray, rate: int) -> None:
    if band_of(spectra, rate) in (NARROW, TELEPHONE):
        raise UnreadableError(
            "narrow-band audio (nothing above 4 kHz) for a wide-band front-end; "
            f"train with frontend.high_hz={NARROW.high_hz} to take both kinds"
        )


@cache
def warn_of_telephone() -> None:
    """Once, and no refusal: about one clean recording in a hundred sounds the same."""
    logging.getLogger("spkframe").warning(
        "Some audio sounds as if it came by telephone. If so, it will be misidentified unless "
        "you train with frontend.low_hz=%g frontend.high_hz=%g.",
        *TELEPHONE,
    )


@np.errstate(over="ignore", invalid="ignore")
def corpus_band(recordings: Sequence[Recording]) -> Band:
    """Narrow or wide, as most of an evenly spread sample are, and what ¾ of those fill."""
    count = min(len(recordings), SAMPLED_RECORDINGS)
    bands = []
    for index in np.linspace(0, len(recordings) - 1, count, dtype=int):
        with suppress(SpkframeError):
            opening = islice(recordings[index].blocks(WIDE_RATE), 1)
            if spectra := list(coarse_spectra(opening, WIDE_RATE)):
                bands.append(band_of(np.concatenate(spectra), WIDE_RATE))
    judged = sorted(filter(None, bands), key=lambda band: band.high_hz)
    if not judged:
        return WIDE
    is_narrow = judged[(len(judged) - 1) // 2] in (NARROW, TELEPHONE)
    alike = [band for band in judged if (band in (NARROW, TELEPHONE)) == is_narrow]
    return alike[(len(alike) - 1) // 4]


def _upper_is_rounding_noise(spectra: np.ndarray) -> bool:
    """Requantising, even to µ-law, adds only weak white noise; a dull voice is not white."""
    upper = spectra[:, UPPER]
    if upper.sum() > spectra.sum() * ratio(-35):
        return False
    shares = upper / np.maximum(upper.sum(1, keepdims=True), np.finfo(np.float32).tiny)
    return _is_flat(shares, within_db=2) and _is_flat(upper, within_db=5)


def _is_flat(spectra: np.ndarray, within_db: float) -> bool:
    totals = spectra.sum(0).reshape(-1, 2).sum(1)  # pairs of steps fluctuate less
    return bool(totals.max() < totals.min() * ratio(within_db))


def _framing(rate: int) -> Framing:
    size = round(4 * rate / STEP_HZ)  # four bins a step
    return Framing(rate, size, hop=size)


@cache
def _hann_and_steps(size: int) -> tuple[np.ndarray, np.ndarray]:
    summing = np.arange(size // 2 + 1)[:, None] // 4 == np.arange(STEPS)
    summing[:2] = False  # all that a periodic Hann window makes of DC
    return np.hanning(size + 1)[:-1].astype(np.float32), summing.astype(np.float32)
