"""The band that audio has passed through, judged from its spectrum alone."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from spkframe import Recording, SpkframeError, UnreadableError
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.ragged import Ragged, joined
from spkframe_plugins.frontends.spectra import FILTERED, Analyser
from spkframe_plugins.frontends.speech import CLICK_DB, VOICE_BAND_HZ, level_rank, ratio

NARROW_RATE, WIDE_RATE = 8000, 16000
SAMPLED_RECORDINGS = 12


class Band(NamedTuple):
    low_hz: float
    high_hz: float


WIDE, NARROW, TELEPHONE = Band(20, 7600), Band(20, 3800), Band(*VOICE_BAND_HZ)
SAFE = Band(300, 3200)
"""Where a filter may peak, and hear much the same through any telephone line."""
FULL_SHARE = 0.83
"""Of the analysed band's upper edge, which audio must reach to be judged on the whole band."""

STEP_HZ, STEPS = 250, 30
"""Spectra are summed in steps of this width, up to 7,500 Hz."""
PITCH, FORMANT, BELOW_EDGE, EDGE, UPPER = (
    slice(low // STEP_HZ, high // STEP_HZ)
    for low, high in [(0, 250), (250, 1000), (2500, 3250), (3500, 3750), (4500, 7500)]
)


def coarse_spectra(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Power, steps × frames, of 16 ms frames. Hamming's leakage would hide an empty band."""
    analyser = _analyser(rate)
    for run in analyser.framing.runs(blocks):
        yield analyser(run)[FILTERED:]


def bands_of(coarse: list[list[np.ndarray]], rate: int) -> list[Band | None]:
    """The band that each recording's `coarse_spectra` fill; None if too few frames sound."""
    spectra, recordings = joined(coarse, STEPS)
    energies = spectra.sum(0)
    ranks = level_rank(recordings, _analyser(rate).framing)
    level = recordings.spread(recordings.ranked(energies, ranks))
    sounding = (energies > level * ratio(-40)) & (energies < level * ratio(CLICK_DB))
    spectra, recordings = spectra.compress(sounding, axis=1), recordings.only(sounding)
    # A click or a cut spills into the upper band, in two frames at most.
    upper = spectra[UPPER].sum(0)
    calm = upper <= recordings.spread(recordings.ranked(upper, recordings.lengths - 3))
    totals = recordings.sums(spectra * calm)

    def is_below(steps: slice, others: slice, decibels: float) -> np.ndarray:
        return totals[steps].mean(0) < totals[others].mean(0) * ratio(-decibels)

    narrow = is_below(UPPER, BELOW_EDGE, 37) | _upper_is_rounding_noise(spectra, recordings)
    telephone = is_below(PITCH, FORMANT, 12) & is_below(EDGE, BELOW_EDGE, 6)
    return [
        None if length < 6 else (TELEPHONE if is_telephone else NARROW) if is_narrow else wide
        for length, is_narrow, is_telephone, wide in zip(
            recordings.lengths, narrow, telephone, _below_any_cliff(totals), strict=True
        )
    ]


def _below_any_cliff(totals: np.ndarray) -> list[Band]:
    """A codec or a lower sample rate ends the spectrum within 750 Hz, as no voice does."""
    highest_above = np.maximum.accumulate(totals[::-1])[::-1]
    cliffs = totals[UPPER.start - 1 : -3] > highest_above[UPPER.start + 2 :] * ratio(25)
    edges = np.where(cliffs.any(0), STEP_HZ * (UPPER.start + cliffs.argmax(0)), WIDE.high_hz)
    return [Band(WIDE.low_hz, float(edge)) for edge in edges]


def falls_short(heard: Band, analysed: Band) -> bool:
    """Whether audio lacks so much of the analysed band that it is best judged as a call."""
    if analysed.high_hz <= NARROW_RATE / 2:
        return heard == TELEPHONE
    return heard in (NARROW, TELEPHONE) or heard.high_hz < FULL_SHARE * analysed.high_hz


def too_narrow() -> UnreadableError:
    return UnreadableError(
        "narrow-band audio (nothing above 4 kHz), which a model from an earlier release "
        "cannot judge; train the model again, and it will take any mix"
    )


@np.errstate(over="ignore", invalid="ignore")
def corpus_band(recordings: Sequence[Recording]) -> Band:
    """Narrow or wide, as most of an evenly spread sample are, and what ¾ of those fill."""
    count = min(len(recordings), SAMPLED_RECORDINGS)
    coarse = []
    for index in np.linspace(0, len(recordings) - 1, count, dtype=int):
        with suppress(SpkframeError):
            opening = islice(recordings[index].blocks(WIDE_RATE), 1)
            coarse.append(list(coarse_spectra(opening, WIDE_RATE)))
    judged = sorted(filter(None, bands_of(coarse, WIDE_RATE)), key=lambda band: band.high_hz)
    if not judged:
        return WIDE
    is_narrow = judged[(len(judged) - 1) // 2] in (NARROW, TELEPHONE)
    alike = [band for band in judged if (band in (NARROW, TELEPHONE)) == is_narrow]
    return alike[(len(alike) - 1) // 4]


def _upper_is_rounding_noise(spectra: np.ndarray, recordings: Ragged) -> np.ndarray:
    """Requantising, even to µ-law, adds only weak white noise; a dull voice is not white."""
    upper, totals = spectra[UPPER], recordings.sums(spectra)
    weak = totals[UPPER].sum(0) <= totals.sum(0) * ratio(-35)
    shares = recordings.sums(upper / np.maximum(upper.sum(0), np.finfo(np.float32).tiny))
    return weak & _is_flat(shares, within_db=2) & _is_flat(totals[UPPER], within_db=5)


def _is_flat(totals: np.ndarray, within_db: float) -> np.ndarray:
    pairs = totals[::2] + totals[1::2]  # they fluctuate less than steps
    return pairs.max(0) < pairs.min(0) * ratio(within_db)


@cache
def _analyser(rate: int) -> Analyser:
    size = round(4 * rate / STEP_HZ)  # four bins a step
    framing = Framing(rate, size, hop=size)
    hz = framing.frequencies
    steps = (hz // STEP_HZ == np.arange(STEPS)[:, None]) & (hz >= STEP_HZ / 2)  # less any rumble
    return Analyser(framing, np.hanning(size + 1)[:-1], 0.0, steps, on_power=STEPS)
