"""Thresholds from impostors' scores, for any number of speakers and rate of false accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from spkframe.base.errors import require
from spkframe.base.stored import Stored
from spkframe.contracts.scorer import Evidence

FEWEST_VOICES = 12
"""With fewer speakers and no background, a stranger's lead over the rest means too little."""
FEWEST_TRIALS = 40
RATES = np.array([1e-4, 1e-3, 0.003, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5])
SCORES_A_SIZE = 50_000
TOO_FEW = (
    f"it takes {FEWEST_VOICES} speakers to tell strangers apart; "
    "train with data.background, a corpus of other voices"
)


class Impostors(NamedTuple):
    """Evidence of voices that are none of its speakers. The first `cohort` columns are nameless."""

    evidence: Evidence
    cohort: int


@dataclass(frozen=True)
class Calibration(Stored):
    """The more speakers, the higher a stranger's best score, so there is a row for each number."""

    false_accept: float
    fewest: int
    sizes: np.ndarray
    identify: np.ndarray
    """Sizes × RATES: what that share of impostors' best scores exceed."""
    verify: np.ndarray
    """The same for their scores against any one speaker."""

    @classmethod
    def fit(
        cls,
        sources: list[list[Impostors]],
        score: Callable[[Evidence], np.ndarray],
        speakers: int,
        false_accept: float,
    ) -> Self:
        """Each source of impostors gives thresholds, and the strictest are kept."""
        rng = np.random.default_rng(0)
        sizes = np.unique(
            [speakers, *np.geomspace(1, max(4 * speakers, 256), 14).round().astype(int)]
        )
        tables = [[_thresholds(source, score, size, rng) for size in sizes] for source in sources]
        identify, verify = np.max(tables, axis=0).transpose(1, 0, 2)
        fewest = (
            1
            if any(part.cohort for source in sources for part in source)
            else min(speakers, FEWEST_VOICES)
        )
        return cls(false_accept, fewest, sizes, identify, verify)

    def objection(self, speakers: int) -> str | None:
        return TOO_FEW if speakers < self.fewest else None

    def to_identify(self, speakers: int, false_accept: float | None = None) -> float:
        return self._read(self.identify, speakers, false_accept)

    def to_verify(self, speakers: int, false_accept: float | None = None) -> float:
        return self._read(self.verify, speakers, false_accept)

    def _read(self, table: np.ndarray, speakers: int, false_accept: float | None) -> float:
        rate = self.false_accept if false_accept is None else check_rate(false_accept)
        by_size = [np.interp(np.log(rate), np.log(RATES), row) for row in table]
        logs = np.log(self.sizes)
        slope = max(0, (by_size[-1] - by_size[-4]) / (logs[-1] - logs[-4]))
        beyond = max(0, np.log(speakers) - logs[-1])
        return float(np.interp(np.log(speakers), logs, by_size) + slope * beyond)


def check_rate(rate: float) -> float:
    require(
        RATES[0] <= rate <= RATES[-1],
        f"the false_accept rate is a share from {RATES[0]:g} to {RATES[-1]:g}, such as 0.05 for 5%",
    )
    return rate


def _thresholds(
    source: list[Impostors],
    score: Callable[[Evidence], np.ndarray],
    size: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    trials = sum(len(part.evidence.lengths) for part in source)
    repeats = int(np.clip(SCORES_A_SIZE // (trials * size), 1, 4))
    scores = np.vstack(
        [score(_resized(part, size, rng))[:, part.cohort :] for part in source * repeats]
    )
    return _upper_quantiles(scores.max(1), trials), _upper_quantiles(
        scores[:, :16], trials * min(size, 4)
    )


def _resized(impostors: Impostors, size: int, rng: np.random.Generator) -> Evidence:
    """As if `size` speakers were enrolled: some of the real ones, or all and more like them."""
    (evidence, cohort), sums = impostors, impostors.evidence.sums
    named = rng.permuted(sums[:, cohort:], axis=1)[:, :size]
    centre, spread = sums.mean(1, keepdims=True), sums.std(1, keepdims=True) + 1e-12
    deviates = rng.choice(((sums - centre) / spread).ravel(), (len(sums), size - named.shape[1]))
    deviates = np.interp(deviates, *_tail_stretch(sums.shape[1]))
    sums = np.hstack([sums[:, :cohort], named, centre + spread * deviates])
    enrolled = np.append(evidence.enrolled[:cohort], np.resize(evidence.enrolled[cohort:], size))
    return Evidence(sums, evidence.lengths, enrolled)


@cache
def _tail_stretch(columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores standardised within a short row have short tails; this map undoes that for normals."""
    normals = np.random.default_rng(0).standard_normal((SCORES_A_SIZE // columns + 1, columns))
    within = (normals - normals.mean(1, keepdims=True)) / (normals.std(1, keepdims=True) + 1e-12)
    far = np.sqrt(columns) + 5  # beyond any standardised score
    return np.r_[-far, np.sort(within, None), far], np.r_[-far, np.sort(normals, None), far]


def _upper_quantiles(scores: np.ndarray, trials: int) -> np.ndarray:
    """Rates too small for this many trials to show come from an exponential tail."""
    least = min(0.2, 8 / trials)
    quantiles = np.quantile(scores, 1 - np.maximum(RATES, least))
    excess = scores[scores >= (knee := np.quantile(scores, 1 - max(least, 0.1)))].mean() - knee
    return quantiles + excess * np.log(np.maximum(least / RATES, 1))
