"""Comparing each speaker with the rest."""

import numpy as np


def log_odds(logs: np.ndarray) -> np.ndarray:
    """Utterances × speakers: each log score less the log-sum-exp of the others in its row."""
    if logs.shape[1] == 1:
        return logs
    before = np.logaddexp.accumulate(logs, axis=1)
    after = np.logaddexp.accumulate(logs[:, ::-1], axis=1)[:, ::-1]
    between = np.logaddexp(before[:, :-2], after[:, 2:])
    return logs - np.column_stack([after[:, 1], between, before[:, -2]])
