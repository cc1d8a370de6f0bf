"""Thresholds from impostors' scores, for any number of speakers and rate of false accepts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from spkframe.contracts.scorer import Evidence
from spkframe.scoring.thresholds import Thresholds

FEWEST_VOICES = 12
"""With fewer speakers and no background, a stranger's lead over the rest means too little."""
FEWEST_TRIALS = 40
AMPLE_TRIALS = 200
"""Fewer trials miss the rare close impostor, so their thresholds are set at a lower rate."""
RATES = np.array([1e-4, 1e-3, 0.003, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5])
SCORES_A_SIZE = 50_000
PRETRAINED = "use the pretrained recogniser (spkframe new)"
TOO_FEW = (
    f"it takes {FEWEST_VOICES} speakers to tell strangers apart; {PRETRAINED}, "
    "or train with data.background, a corpus of other voices"
)


@dataclass(frozen=True)
class ThresholdTable(Thresholds):
    """The more speakers, the higher a stranger's best score, so there is a row for each number."""

    fewest: int
    """Speakers, below which it cannot keep its rate."""
    sizes: np.ndarray
    """Numbers of speakers."""
    identify: np.ndarray
    """Sizes × RATES: what that share of impostors' best scores exceed."""
    verify: np.ndarray
    """The same for their scores against any one speaker."""
    too_few: str = TOO_FEW
    """What is said when there are fewer than `fewest`."""

    @classmethod
    def fit(
        cls,
        sources: list[list[Evidence]],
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

    def raised(self, amount: float) -> Self:
        return replace(self, identify=self.identify + amount, verify=self.verify + amount)

    def objection(self, speakers: int) -> str | None:
        return self.too_few if speakers < self.fewest else None

    def to_identify(self, speakers: int, rate: float, evidence: Evidence | None = None) -> float:
        return self._read(self.identify, speakers, rate)

    def to_verify(self, speakers: int, rate: float, evidence: Evidence | None = None) -> float:
        return self._read(self.verify, speakers, rate)

    def _read(self, table: np.ndarray, speakers: int, rate: float) -> float:
        by_size = [np.interp(np.log(rate), np.log(RATES), row) for row in table]
        logs = np.log(self.sizes)
        slope = max(0, (by_size[-1] - by_size[-4]) / (logs[-1] - logs[-4]))
        beyond = max(0, np.log(speakers) - logs[-1])
        return float(np.interp(np.log(speakers), logs, by_size) + slope * beyond)


def _thresholds(
    source: list[Evidence],
    score: Callable[[Evidence], np.ndarray],
    size: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    trials = sum(len(part.lengths) for part in source)
    repeats = int(np.clip(SCORES_A_SIZE // (trials * size), 1, 4))
    scores = np.vstack(
        [score(_resized(part, size, rng))[:, part.cohort :] for part in source * repeats]
    )
    return _upper_quantiles(scores.max(1), trials), _upper_quantiles(
        scores[:, :16], trials * min(size, 4)
    )


def _resized(evidence: Evidence, size: int, rng: np.random.Generator) -> Evidence:
    """As if `size` speakers were enrolled: some of the real ones, or all and more like them."""
    cohort, sums = evidence.cohort, evidence.sums
    named = rng.permuted(sums[:, cohort:], axis=1)[:, :size]
    centre, spread = sums.mean(1, keepdims=True), sums.std(1, keepdims=True) + 1e-12
    deviates = rng.choice(((sums - centre) / spread).ravel(), (len(sums), size - named.shape[1]))
    deviates = np.interp(deviates, *_tail_stretch(sums.shape[1]))
    sums = np.hstack([sums[:, :cohort], named, centre + spread * deviates])
    enrolled = np.append(evidence.enrolled[:cohort], np.resize(evidence.enrolled[cohort:], size))
    return replace(evidence, sums=sums, enrolled=enrolled)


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
    rates = RATES * min(1, trials / AMPLE_TRIALS) ** (1 / 3)
    quantiles = np.quantile(scores, 1 - np.maximum(rates, least))
    excess = scores[scores >= (knee := np.quantile(scores, 1 - max(least, 0.1)))].mean() - knee
    return quantiles + excess * np.log(np.maximum(least / rates, 1))
