"""The impostor trials, among held-out voices, that a pretrained recogniser's thresholds rest on."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from spkframe.features.frames import Frames
from spkframe.numerics.clustering import thinned
from spkframe.recognition.state import State
from spkframe.scoring.group_thresholds import GroupThresholds, ImpostorScores, of_trials, shortness

MOST_UTTERANCES = 1000
FEWEST_TRIALS = 100


def group_thresholds(
    empty: State, held_out: Frames, languages: Mapping[str, str], rate: float
) -> GroupThresholds:
    """From voices that the state has not met, with the language of each where it is known."""
    speech = held_out.with_copies()
    wide = _impostors(empty, speech, np.flatnonzero(speech.conditions == 0), languages)
    narrow = np.flatnonzero(speech.narrow)
    callers = len(np.unique(speech.speakers[narrow]))
    calls = _impostors(empty, speech, narrow, languages) if callers**2 > FEWEST_TRIALS else wide
    return GroupThresholds(rate, wide, calls)


def _impostors(
    empty: State, speech: Frames, rows: np.ndarray, languages: Mapping[str, str]
) -> ImpostorScores:
    """Each of these utterances is enrolled alone, and tested with the others of its language."""
    chosen = speech.select(speech.spans.where(thinned(rows, MOST_UTTERANCES)))
    shard = chosen.encoded(empty.background.encoder).gather()
    numbers = np.arange(len(shard.lengths))
    state = empty.enrolled([*map(str, numbers)], replace(shard, speakers=numbers))
    scores, short = state.scores(state.evidence(shard)), shortness(shard.seconds)
    spoken = np.array([languages.get(name, "") for name in speech.names])[shard.speakers]
    is_trial = shard.speakers[:, None] != shard.speakers
    if (alike := is_trial & (spoken[:, None] == spoken)).sum() >= FEWEST_TRIALS:
        is_trial = alike
    return ImpostorScores.fit(scores[is_trial], of_trials(short[:, None], short)[is_trial])
