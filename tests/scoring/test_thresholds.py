import numpy as np
import pytest

from spkframe import Evidence, lookup
from spkframe.scoring.threshold_table import ThresholdTable

rng = np.random.default_rng(0)


@pytest.mark.parametrize("scorer", ["tnorm", "bayes"])
@pytest.mark.parametrize("speakers", [10, 20, 70])
@pytest.mark.parametrize("rate", [0.02, 0.05, 0.2])
def test_thresholds_hold_their_rate_as_speakers_come_and_go(scorer, speakers, rate):
    rng, score = np.random.default_rng(0), lookup("scorer", scorer).scores

    def strangers(count, columns):
        return Evidence(
            100 * rng.normal(-30, 1, (count, columns)), np.full(count, 100), np.ones(columns)
        )

    calibration = ThresholdTable.fit([[strangers(3000, 20)]], score, 20, 0.05)
    fresh = score(strangers(20_000, speakers))
    assert (fresh.max(1) > calibration.to_identify(speakers, rate)).mean() == pytest.approx(
        rate, rel=0.5
    )
    assert (fresh > calibration.to_verify(speakers, rate)).mean() == pytest.approx(rate, rel=0.2)
