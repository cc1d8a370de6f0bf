"""Compiled recursions over left-to-right states, in probabilities rescaled at each frame."""

import numpy as np

from spkframe.numerics.lanes import compiled

LEAST_LOG = -500.0
"""Emissions this far below a frame's best are raised to it, so that some path always remains."""


@compiled
def _absorb(belief: np.ndarray, logs: np.ndarray) -> float:
    """Turn a prediction of the state into a posterior, and return the frame's log-likelihood."""
    top = logs.max()
    for state in range(len(belief)):
        belief[state] *= np.exp(max(logs[state] - top, LEAST_LOG))
    evidence = belief.sum()
    belief /= evidence
    return top + np.log(evidence)


@compiled
def _advance(belief: np.ndarray, stay: np.ndarray) -> None:
    for state in range(len(belief) - 1, 0, -1):
        belief[state] = belief[state] * stay[state] + belief[state - 1] * (1 - stay[state - 1])
    belief[0] *= stay[0]


@compiled
def forward(logs: np.ndarray, stay: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """Each speaker's log-likelihood of frames × speakers × states; `beliefs` carries on."""
    sums = np.zeros(len(stay))
    for frame in logs:
        for speaker in range(len(stay)):
            sums[speaker] += _absorb(beliefs[speaker], frame[speaker])
            _advance(beliefs[speaker], stay[speaker])
    return sums


@compiled
def forward_backward(
    logs: np.ndarray,
    lengths: np.ndarray,
    stay: np.ndarray,
    occupancy: np.ndarray,
    transitions: np.ndarray,
) -> float:
    """Fill in one speaker's state posteriors, add to their transitions, return the likelihood."""
    log_likelihood, start, last = 0.0, 0, len(stay) - 1
    for length in lengths:
        belief = np.zeros(len(stay))
        belief[0] = 1
        for frame in range(start, start + length):
            log_likelihood += _absorb(belief, logs[frame])
            for state in range(len(stay)):
                occupancy[frame, state] = belief[state]
            _advance(belief, stay)
        # Each state's posterior is shared between the two ways of having reached it.
        for frame in range(start + length - 2, start - 1, -1):
            filtered, moved_on = occupancy[frame], 0.0
            for state in range(last, -1, -1):
                stayed = filtered[state] * stay[state]
                arrived = filtered[state - 1] * (1 - stay[state - 1]) if state else 0.0
                ways, posterior = max(stayed + arrived, 1e-300), occupancy[frame + 1, state]
                stayed = posterior * (stayed / ways)
                transitions[state, 0] += stayed
                transitions[state, 1] += moved_on
                filtered[state], moved_on = stayed + moved_on, posterior * (arrived / ways)
        start += length
    return log_likelihood
