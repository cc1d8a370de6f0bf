"""Thresholds that follow how alike the enrolled voices are.

People who share a language, a microphone and a phrase score high against each other, and so do the
strangers who share them too. A background cannot know that, but the speakers' own scores show it.
"""

from dataclasses import dataclass, replace
from math import expm1, log1p, sqrt
from statistics import NormalDist
from typing import Self

import numpy as np

from spkframe.base.stored import Stored
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.contracts.templates import TemplateModel
from spkframe.features.shard import Shard, traits_of
from spkframe.numerics.clustering import thinned
from spkframe.scoring.gallery import Gallery
from spkframe.scoring.thresholds import Thresholds

CLOSEST = 0.05
"""Until it shows otherwise, a group is as alike as this share of the background's pairs."""
SAME_VOICE = 1e-3
"""A pair that stands out more than this share of strangers do is capped: it may be one person."""
LEAST_LIKENESS = -0.5
"""In deviations. Speakers as unlike as a man and a woman each still have strangers like them."""
VARIANCE_PAIRS = 20
"""Pairs of speakers at which the variance of their scores counts as much as the background's."""
TAIL = 0.2
"""Share of impostors' scores, from the top, that the tail is fitted to."""
COMPARED = 64
"""Most speakers who are scored against each other."""
USUAL_SECONDS = 2.0
LEAST_VARIANCE = 0.01


def shortness(seconds: np.ndarray | float) -> np.ndarray:
    """From 0, for endless speech, to 1 for none. Scores are about linear in it."""
    return 1 / (1 + np.asarray(seconds))


def of_trials(tests: np.ndarray, enrolments: np.ndarray | float) -> np.ndarray:
    """The `shortness` of trials, from their sides'. Backgrounds show nothing under 1 s a side."""
    return np.minimum(tests + enrolments, 1)


@dataclass(frozen=True)
class ImpostorScores(Stored):
    """How strangers of one language score. Each field is the offset and the slope of a line."""

    level: np.ndarray
    """Their mean, by the shortness of a trial."""
    spread: np.ndarray
    """Their standard deviation, by the same."""
    tail: np.ndarray
    """Their upper quantiles, in deviations, by those of the normal distribution."""

    @classmethod
    def fit(cls, scores: np.ndarray, short: np.ndarray) -> Self:
        """From the score and the shortness of each trial."""
        level = _line(short, scores)
        offsets = scores - _at(level, short)
        deviation = offsets.std() + 1e-12
        spread = _line(short, np.abs(offsets) * deviation / (np.abs(offsets).mean() + 1e-12))
        shares = np.geomspace(TAIL, max(SAME_VOICE, min(TAIL / 2, 3 / len(scores))), 20)
        quantiles = np.quantile(offsets / (_at(spread, short) + 1e-12), 1 - shares)
        return cls(level, spread, _line(np.array([*map(_normal, shares)]), quantiles))

    def deviate(self, share: float) -> float:
        """The number of deviations above their mean that this share of the scores exceed."""
        return float(_at(self.tail, _normal(share)))

    def score(self, deviates: float, short: np.ndarray) -> np.ndarray:
        return _at(self.level, short) + deviates * _at(self.spread, short)

    def deviates(self, scores: np.ndarray, short: np.ndarray) -> np.ndarray:
        return (scores - _at(self.level, short)) / (_at(self.spread, short) + 1e-12)


@dataclass(frozen=True)
class GroupThresholds(Thresholds):
    """A background's impostor scores, raised by how much more alike the enrolled speakers are."""

    wide: ImpostorScores
    calls: ImpostorScores
    """Of narrow-band speech against narrow-band enrolments."""
    likeness: float = 0.0
    """The speakers' mean score against each other, in deviations above the background's."""
    variance: float = 1.0
    """That of those scores, as a multiple of the background's."""
    pairs: int = 0
    """How many pairs of speakers those come from."""
    enrolled_shortness: float = 0.0
    """The mean `shortness` of their enrolments."""

    def to_identify(
        self, speakers: int, rate: float, evidence: Evidence | None = None
    ) -> float | np.ndarray:
        return self.to_verify(speakers, -expm1(log1p(-rate) / max(1, speakers)), evidence)

    def to_verify(
        self, speakers: int, rate: float, evidence: Evidence | None = None
    ) -> float | np.ndarray:
        mean, deviation = self._strangers()
        seconds = USUAL_SECONDS if not evidence or evidence.seconds is None else evidence.seconds
        short = of_trials(shortness(seconds), self.enrolled_shortness)
        wide, calls = (
            each.score(mean + deviation * each.deviate(rate), short)
            for each in (self.wide, self.calls)
        )
        is_call = evidence is not None and evidence.narrow is not None and evidence.narrow
        return np.where(is_call, np.maximum(calls, wide), wide)[()]

    def after_enrolling(self, gallery: Gallery, scorer: Scorer, shard: Shard) -> Self:
        return self._measured(gallery, scorer)

    def after_keeping(self, gallery: Gallery, scorer: Scorer, kept: np.ndarray) -> Self:
        return self._measured(gallery, scorer)

    def _strangers(self) -> tuple[float, float]:
        """The mean and the deviation expected of this group's strangers, in the background's."""
        # Groups' means vary about as much as one pair's score, so the prior counts as one pair.
        closest, weight = self.wide.deviate(CLOSEST), self.pairs / (self.pairs + 1)
        mean = weight * max(LEAST_LIKENESS, self.likeness) + (1 - weight) * closest
        freedom = VARIANCE_PAIRS + max(0, self.pairs - 1)
        variance = (VARIANCE_PAIRS + self.pairs * self.variance) / freedom
        if mean <= closest:  # beyond that, cosines crowd together as they near 1
            variance = max(1, variance)
        return mean, sqrt(variance * (1 + weight / (self.pairs + 1)))

    def _measured(self, gallery: Gallery, scorer: Scorer) -> Self:
        """It depends only on who is enrolled now, so nothing stays of a speaker who has gone."""
        unmeasured = type(self)(self.false_accept, self.wide, self.calls)
        if not gallery.speakers:
            return unmeasured
        some = gallery.only(thinned(np.arange(len(gallery.speakers)), COMPARED))
        short, count = shortness(some.seconds[some.cohort :]), len(some.speakers)
        if count == 1:
            return replace(unmeasured, enrolled_shortness=float(short[0]))
        deviates = self.wide.deviates(
            _against_each_other(some, scorer), of_trials(short[:, None], short)
        )
        others = deviates[~np.eye(count, dtype=bool)]
        usual = max(0, np.quantile(others, 0.25)) if count > 2 else 0
        others = np.minimum(others, usual + self.wide.deviate(SAME_VOICE))
        return replace(
            self,
            likeness=float(others.mean()),
            variance=float(others.var()),
            pairs=len(others) // 2,
            enrolled_shortness=float(short.mean()),
        )


def _against_each_other(gallery: Gallery, scorer: Scorer) -> np.ndarray:
    """Speakers × speakers: the scores of all of each one's enrolled speech, taken as a test."""
    model, named = gallery.model, slice(gallery.cohort, None)
    assert isinstance(model, TemplateModel)
    means = model.compare(model.make_probes(model.summaries[named].sum(1)), model.templates)
    evidence = gallery.evidence_from(means, np.ones(len(means)), traits_of(gallery.seconds[named]))
    return scorer.scores(evidence)[:, named]


def _line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The offset and slope by least squares, flattened if `x` varies too little to show one."""
    offsets = x - x.mean()
    slope = offsets @ y / len(x) / max(offsets.var(), LEAST_VARIANCE)
    return np.array([y.mean() - slope * x.mean(), slope])


def _at(line: np.ndarray, x: np.ndarray | float) -> np.ndarray:
    return line[0] + line[1] * x


def _normal(share: float) -> float:
    """What this share of a standard normal distribution exceeds."""
    return -NormalDist().inv_cdf(share)
