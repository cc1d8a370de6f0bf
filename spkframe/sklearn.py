"""Any model as a scikit-learn classifier. Needs the `sklearn` extra."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from spkframe.base.errors import require
from spkframe.data.arguments import utterances
from spkframe.features.frames import Frames
from spkframe.training.recipe import Recipe


class SpeakerClassifier(ClassifierMixin, BaseEstimator):
    """Closed-set. An item of X is a vector, an array of frames, a path, or (samples, rate).

    Arguments left at None take the defaults of a run. `settings` has keys such as
    `model.kernels`, which `set_params`, and so a grid search, also takes as `model__kernels`.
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
    ) -> None:
        self.model, self.algo, self.init, self.scorer = model, algo, init, scorer
        self.frontend, self.settings, self.seed = frontend, settings, seed

    def set_params(self, **params: Any) -> Self:
        nested = {key.replace("__", "."): params.pop(key) for key in list(params) if "__" in key}
        super().set_params(**params)
        if nested:
            self.settings = {**(self.settings or {}), **nested}
        return self

    def fit(self, X: Any, y: Any) -> Self:
        items, y = self._items(X, reset=True), column_or_1d(y, warn=True)
        require(0 < len(items) == len(y), "X and y must have the same length, of 1 or more")
        self.classes_, labels = np.unique(y, return_inverse=True)
        options = {key: value for key, value in self.get_params().items() if value is not None}
        if isinstance(items[0], np.ndarray):
            options.setdefault("frontend", "precomputed")
        recipe = Recipe.named(**options.pop("settings", {}), **options, false_accept=None)
        order = np.argsort(labels, kind="stable")
        with recipe.running() as recipe:
            recipe = recipe.fitted_to(utterances(items))
            frames = Frames.of(
                _frames(recipe.frontend, [items[row] for row in order]), labels[order]
            )
            self.recogniser_ = recipe.fit(frames.named(map(str, self.classes_))).recogniser
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        recogniser = self.recogniser_
        spoken = _frames(recogniser.frontend, self._items(X, reset=False))
        frames = Frames.of(spoken, np.zeros(len(spoken), int))
        require(
            frames.dims == recogniser.dims, f"X has {frames.dims} features, not {recogniser.dims}"
        )
        return recogniser.scores(recogniser.evidence(frames.encoded(recogniser.encoder)))

    def _items(self, X: Any, reset: bool) -> list[Any]:
        require(not hasattr(X, "toarray"), "X must be dense")
        if hasattr(X, "columns"):
            X = validate_data(self, X, reset=reset)
        return [np.asarray(row) if isinstance(row, list) else row for row in X]


def _frames(frontend: Any, items: list[Any]) -> list[np.ndarray]:
    found = utterances(items)
    require(len(found) == len(items), "each item of X must be one recording")
    return [frontend.frames(each.recording) for each in found]
