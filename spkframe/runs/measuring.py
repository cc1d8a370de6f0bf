"""Measuring a saved model, on a labelled corpus or on trials."""

import os
from pathlib import Path
from typing import Any

from spkframe.base.errors import require
from spkframe.base.threads import single_threaded_blas
from spkframe.data.trials import is_trial_list, read_trials
from spkframe.recognition.recogniser import Recogniser, load
from spkframe.runs import results
from spkframe.runs.saved import evaluate_saved
from spkframe.runs.verification import evaluate_on_trials
from spkframe.scoring.metrics import TARGET_PRIOR

Place = str | os.PathLike


def evaluate(
    model: Recogniser | Place,
    data: Place,
    out: Place | None = None,
    *,
    trials_root: Place | None = None,
    trials_enrol: Place | None = None,
    target_prior: float = TARGET_PRIOR,
) -> dict[str, Any]:
    """A model's figures on a labelled corpus or a list of trials, as metrics.json has them.

    Given a folder in `out`, it writes that file, the scores and the report there.
    """
    return measure(model, data, out, trials_root, trials_enrol, target_prior).metrics


def measure(
    model: Recogniser | Place,
    data: Place,
    out: Place | None,
    root: Place | None,
    enrol: Place | None,
    prior: float,
) -> results.Result:
    """`evaluate`, with the summary for the terminal too."""
    recogniser = model if isinstance(model, Recogniser) else load(model)
    path, folder = Path(data).expanduser(), None if out is None else Path(out)
    require(0 < prior < 1, "the target prior must be above 0 and below 1")
    require(
        not (folder and (folder / results.MODEL).exists() and (folder / results.METRICS).exists()),
        f"{folder} holds a run, whose results would be replaced; choose another folder",
    )
    with single_threaded_blas():
        if not (root or enrol or is_trial_list(path)):
            return evaluate_saved(recogniser, path, folder)
        trials = read_trials(path, root, enrol, features=not recogniser.frontend.reads_audio)
        return evaluate_on_trials(recogniser.state, trials, folder, prior)
