"""Training on a corpus in one call, without a run's tests and logs."""

from __future__ import annotations

import logging
from functools import partial
from typing import Any

from spkframe.data.arguments import corpus
from spkframe.data.overlap import apart_from
from spkframe.features.extraction import extract
from spkframe.recognition.recogniser import Recogniser
from spkframe.training.recipe import Recipe


def train(
    data: Any,
    *,
    background: Any = None,
    rate: int | None = None,
    pattern: str | None = None,
    skip_unreadable: bool = False,
    cache: bool = True,
    **settings: Any,
) -> Recogniser:
    """Train on a folder, a manifest, or a mapping from speakers to their paths or arrays.

    `rate` is that of arrays of samples. Settings are those of a run, as in `model="pmn"`,
    `model__kernels=64`, `seed=1` and `false_accept=0.01`.
    """
    recipe = Recipe.named(**settings)
    read = partial(corpus, rate=rate, features=not recipe.frontend.reads_audio)
    known = read(data, pattern=pattern)
    corpora = [
        known,
        apart_from(known, [] if background is None else read(background, pattern=None)),
    ]
    with recipe.running() as recipe:
        recipe = recipe.fitted_to(known)
        own, others = extract(
            corpora,
            recipe.frontend,
            recipe.engine,
            augmenter=recipe.augment,
            augmented=2,
            skip_unreadable=skip_unreadable,
            cache=cache,
        )
        assert own
        recogniser = recipe.fit(
            own.frames, others and others.frames, utterances=others.utterances if others else ()
        ).recogniser
    if recipe.false_accept is not None and (reason := recogniser.closed_set_reason):
        logging.getLogger("spkframe").warning("This model is closed-set: %s.", reason)
    return recogniser
