"""Any model as a scikit-learn classifier. Needs the `sklearn` extra."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import issparse
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from spkframe.base.errors import SpkframeError, require
from spkframe.base.text import counted
from spkframe.contracts.scorer import Evidence
from spkframe.data.arguments import utterances
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.features.extraction import extract
from spkframe.features.frames import Frames
from spkframe.features.splits import HOLD_OUT_ONE_IN, folds
from spkframe.recognition.judging import evidence_of
from spkframe.recognition.state import State
from spkframe.training.recipe import Recipe

ENOUGH_TRIALS = 100
"""Held-out items after which no further fold is refitted to calibrate the probabilities."""


class InputError(SpkframeError, ValueError):
    """A wrong input or setting, as the `ValueError` that scikit-learn expects."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except SpkframeError as error:
        raise InputError(str(error)) from None


class SpeakerClassifier(ClassifierMixin, BaseEstimator):
    """Closed-set. An item of X is a vector, an array of frames, or one recording in any form.

    Arguments left at None take the defaults of a run. `settings` has keys such as
    `model.kernels`, which `set_params`, and so a grid search, also takes as `model__kernels`.
    `probability=False` gives up `predict_proba`, and saves the refits that calibrate it.
    """

    def __init__(
        self,
        model: Any = None,
        algo: Any = None,
        init: Any = None,
        scorer: Any = None,
        frontend: Any = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = Recipe.seed,
        augment: Any = None,
        probability: bool = True,
    ) -> None:
        self.model, self.algo, self.init, self.scorer = model, algo, init, scorer
        self.frontend, self.settings, self.seed = frontend, settings, seed
        self.augment, self.probability = augment, probability

    def set_params(self, **params: Any) -> Self:
        nested = {key.replace("__", "."): params.pop(key) for key in list(params) if "__" in key}
        super().set_params(**params)
        if nested:
            self.settings = {**(self.settings or {}), **nested}
        return self

    @_as_value_errors()
    def fit(self, X: Any, y: Any) -> Self:
        y = validate_data(self, y=y)
        check_classification_targets(y)
        items = self._items(X, reset=True)
        require(len(items) == len(y), f"X has {counted(len(items), 'item')}, and y {len(y)}")
        classes, labels = np.unique(y, return_inverse=True)
        require(len(classes) > 1, "y has 1 class; give two or more")
        # Labels need not be fit for speakers' names, so their numbers stand in until extraction.
        corpus = [
            replace(item, speaker=f"{label:09}") for item, label in zip(items, labels, strict=True)
        ]
        with self._recipe(items[0].recording).running() as recipe:
            recipe = recipe.fitted_to(corpus)
            (speech,) = extract(
                [corpus],
                recipe.frontend,
                recipe.engine,
                augmenter=recipe.augment,
                trains=False,
                cache=recipe.frontend.reads_audio,
            )
            assert speech
            for label in sorted({*labels} - {*map(int, speech.frames.names)}):
                raise SpkframeError(f"there is no usable speech of {classes[label]}; add some")
            frames = speech.frames.named(map(str, classes))
            recogniser = recipe.fit(frames).recogniser
            needs_scale = self.probability and not recogniser.state.background.calibration
            self.score_scale_ = _held_out_scale(recipe, frames) if needs_scale else None
        self.classes_, self.recogniser_ = classes, recogniser
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Items × classes of scores; for two classes, the second's lead over the first."""
        scores = self._scores(X)[0]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X)[0].argmax(1)
        return self.classes_[best]

    @available_if(lambda self: self.probability)
    @_as_value_errors()
    def predict_proba(self, X: Any) -> np.ndarray:
        """Items × classes: the chance of each, given that the item is of one of them."""
        scores, evidence = self._scores(X)
        calibration = self.recogniser_.state.background.calibration
        if calibration and evidence.seconds is not None:
            return softmax(calibration.llr(scores, evidence.seconds), axis=1)
        require(
            self.score_scale_,
            "probabilities are learnt from held-out items, and there were too few; fit on more",
        )
        return softmax(self.score_scale_ * scores, axis=1)

    def _recipe(self, example: Recording) -> Recipe:
        options = {key: value for key, value in self.get_params().items() if value is not None}
        options.pop("probability", None)
        if example.array is not None and example.rate is None:
            options.setdefault("frontend", "precomputed")
        return Recipe.named(**options.pop("settings", {}), **options, false_accept=None)

    @_as_value_errors()
    def _scores(self, X: Any) -> tuple[np.ndarray, Evidence]:
        check_is_fitted(self)
        recordings = [each.recording for each in self._items(X, reset=False)]
        evidence, refusals = evidence_of(self.recogniser_.state, recordings)
        for row, refusal in enumerate(refusals):
            require(not refusal, f"item {row} of X, {recordings[row].name}: {refusal}")
        assert evidence
        return _class_scores(self.recogniser_.state, evidence), evidence

    def _items(self, X: Any, reset: bool) -> list[Utterance]:
        if _is_table(X):
            X = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        elif reset and hasattr(self, "n_features_in_"):
            del self.n_features_in_
        items = [np.asarray(item) if isinstance(item, list) else item for item in X]
        found = utterances(items)
        require(len(found) == len(items), "each item of X must be one recording")
        return found


def _is_table(data: Any) -> bool:
    """Whether scikit-learn's own rules apply, as no item is a recording or an array of frames."""
    if issparse(data) or hasattr(data, "columns") or isinstance(data, str | os.PathLike):
        return True
    items = np.asarray(data) if hasattr(data, "__array__") else data
    match next(iter(items), 0):
        case str() | bytes() | bytearray() | os.PathLike() | Recording():
            return False
        case (samples, _) if np.ndim(samples):
            return False
        case first:
            return not hasattr(first, "read") and np.ndim(first) < 2


def _class_scores(state: State, evidence: Evidence) -> np.ndarray:
    """Items × classes. Normalised against each other, two scores are ±1 whatever the lead."""
    has_no_margin = len(state.speakers) == 2 and np.isclose(state.ceiling, 1)
    return (evidence.means if has_no_margin else state.scores(evidence)).astype(float)


def _held_out_scale(recipe: Recipe, frames: Frames) -> float | None:
    """The factor that turns scores into log-probabilities, learnt from models of the rest."""
    scores, labels = [], []
    for split in folds(frames, HOLD_OUT_ONE_IN)[0]:
        training = frames.select(split.train)
        with suppress(SpkframeError):  # what is left may be too little to train on
            require(training.per_speaker.all(), "a class has nothing left")
            state = recipe.fit(training).recogniser.state
            tests = frames.select(split.test).encoded(state.background.encoder)
            scores.append(_class_scores(state, state.evidence(tests)))
            labels.append(tests.speakers)
        if sum(map(len, labels)) >= ENOUGH_TRIALS:
            break
    return softmax_scale(np.vstack(scores), np.concatenate(labels)) if scores else None


def softmax_scale(scores: np.ndarray, labels: np.ndarray) -> float:
    """The positive factor under which the softmax of trials × classes best predicts the labels.

    As in Platt's method, one more error is allowed for than was seen, so it stays finite.
    """
    scores, trials, doubt = scores.astype(float), np.arange(len(labels)), 1 / (len(labels) + 2)
    rivals = np.where(np.arange(scores.shape[1]) == labels[:, None], -np.inf, scores).argmax(1)
    unit = 1 / (np.median(abs(scores[trials, labels] - scores[trials, rivals])) or 1)

    def cost(log_scale: float) -> float:
        logs = log_softmax(unit * np.exp(log_scale) * scores, axis=1)
        return -((1 - doubt) * logs[trials, labels] + doubt * logs[trials, rivals]).mean()

    return float(unit * np.exp(minimize_scalar(cost, bounds=(-8, 8), method="bounded").x))
