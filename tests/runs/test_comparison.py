import json

import numpy as np
import pytest
from scipy.stats import bootstrap

from spkframe.runs import comparison, results
from spkframe.runs.comparison import Job


def job(folder, name, right):
    """A finished job, from speakers × trials of right answers."""
    (folder := folder / name).mkdir()
    trials = [
        {"speaker": f"s{speaker}", "correct": int(answer), "test": "test"}
        for (speaker, _), answer in np.ndenumerate(right)
    ]
    results.write_table(folder / results.PREDICTIONS, trials)
    figures = {"synthetic": False, "tests": {"test": {"accuracy": right.mean()}}}
    (folder / results.METRICS).write_text(json.dumps(figures))
    return Job(folder, {"model": name}, 0, None)


def test_rows_are_compared_with_the_best_speaker_by_speaker(tmp_path):
    rng = np.random.default_rng(0)
    better = rng.random((40, 20)) < rng.random((40, 1))
    worse = better & (rng.random(better.shape) > 0.05)
    answers = {"worse": worse, "better": better, "fewer": np.ones((9, 20), bool)}
    rows = comparison.rows_of(
        comparison.grouped([job(tmp_path, *each) for each in answers.items()])
    )
    assert [row.get("best") for row in rows] == [False, True, None]

    gaps = worse.mean(1) - better.mean(1)
    expected = bootstrap([gaps], np.mean, method="percentile", random_state=rng).confidence_interval
    found = [rows[0][key] for key in ("difference", "difference_low", "difference_high")]
    assert found == pytest.approx([gaps.mean(), *expected], abs=0.002)
    assert rows[0]["accuracy_high"] > rows[1]["accuracy"] and found[2] < 0
    assert f"{100 * gaps.mean():+.1f} (" in comparison.table(rows, ["model"])
