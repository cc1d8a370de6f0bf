"""A recogniser of nobody, learnt from other voices: a model, a cohort, calibration, thresholds."""

from dataclasses import replace

import numpy as np

from spkframe.base.errors import require
from spkframe.contracts.templates import TemplateModel
from spkframe.features.frames import Frames
from spkframe.numerics.clustering import thinned
from spkframe.recognition.state import State
from spkframe.scoring.gallery import CohortSpeech
from spkframe.training.held_out import HeldOut, first_seconds

FEWEST_COHORT, MOST_COHORT = 100, 1000
COHORT_VALUES = 1 << 23
"""Between those numbers of voices, about how many numbers the cohort may add to a model file."""
MOST_SCORED_BY_FRAME = 250
"""The most voices of a model without templates, which may score every frame against each."""
COHORT_SECONDS = 4.0
"""Of the speech that is kept of each of its voices."""


def as_background(trained: State, learnt: Frames, held_out: HeldOut, rate: float | None) -> State:
    """An empty state, from one that was trained on `learnt`, with thresholds at `rate` if given.

    Some of the speakers that it learnt become its cohort, and it forgets the rest.
    """
    require(
        not trained.background.scorer.learns,
        "this scorer is fitted to its speakers, so it cannot score new ones; use scorer=asnorm",
    )
    speech = _cohort_speech(trained, learnt)
    voices, scorer = np.unique(speech.speakers), trained.background.scorer
    shard = speech.encoded(trained.background.encoder).gather()
    cohort = CohortSpeech(shard.values, shard.lengths) if scorer.needs_cohort else None
    columns = np.arange(len(voices))
    gallery = trained.gallery.only(voices).with_cohort(columns).normed(scorer, cohort, columns)
    provenance = replace(trained.background.provenance, trained_on=None)
    empty = State(replace(trained.background, cohort=cohort, provenance=provenance), gallery)
    return held_out.calibrated(empty, rate)


def _cohort_speech(trained: State, learnt: Frames) -> Frames:
    """The start of the longest utterance, wide-band if any is, of each voice of the cohort."""
    order = np.lexsort([-learnt.seconds, learnt.narrow, learnt.speakers])
    longest = np.sort(order[np.unique(learnt.speakers[order], return_index=True)[1]])
    spans = first_seconds(learnt, learnt.spans.where(longest), COHORT_SECONDS)
    each = trained.gallery.model.size / len(longest) + spans.end.mean() * learnt.dims
    most = MOST_COHORT if isinstance(trained.gallery.model, TemplateModel) else MOST_SCORED_BY_FRAME
    count = int(np.clip(COHORT_VALUES // each, FEWEST_COHORT, most))
    return learnt.select(spans.where(thinned(np.arange(len(longest)), count)))
