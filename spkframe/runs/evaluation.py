"""Training and scoring the folds of a run, and the figures that come of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import require
from spkframe.data.corpus import Utterance
from spkframe.features.extraction import Speech, extract
from spkframe.runs.corpora import Corpora, Data
from spkframe.runs.protocol import Items, plan
from spkframe.scoring import metrics
from spkframe.training.recipe import Fit, Recipe

STRANGERS = "strangers"
TRAINING_SAMPLE = 1 << 18
"""Frames that `train_accuracy` is measured on; it costs speakers × frames."""


class Trial(NamedTuple):
    test: str
    fold: int
    utterance: Utterance
    part: str
    frames: int
    truth: int
    """The speaker's column, or -1 for a stranger."""
    scores: np.ndarray
    threshold: float | None


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    """The one that is saved."""
    trials: list[Trial]
    metrics: dict[str, Any]

    def of_test(self, name: str | None = None) -> list[Trial]:
        return [trial for trial in self.trials if trial.test == (name or self.trials[0].test)]


def evaluate(recipe: Recipe, data: Data, corpora: Corpora) -> Outcome:
    require(
        STRANGERS not in corpora.tests, f"a test cannot be named {STRANGERS}; use data.strangers"
    )
    recipe = recipe.fitted_to(corpora.train)
    lists = [corpora.train, corpora.background, corpora.strangers, *corpora.tests.values()]
    speech = extract(
        lists,
        recipe.frontend,
        recipe.engine,
        skip_unreadable=data.skip_unreadable,
        cache=data.cache,
    )
    train, background, strangers, *tests = speech
    assert train
    folds, words = plan(data, train, dict(zip(corpora.tests, filter(None, tests), strict=True)))
    population = background and background.frames
    unenrolled = {STRANGERS: Items.of(strangers)} if strangers else {}

    trials: list[Trial] = []
    figures, fit = [], None
    for number, fold in enumerate(folds):
        is_saved = fold.train is train.frames
        fit = recipe.fit(fold.train, population, calibrate=is_saved or bool(strangers))
        figures.append(_training_figures(fit))
        for name, items in (fold.tests | unenrolled).items():
            trials += _trials(fit, name, number, items)
    if not (fit and is_saved):
        fit = recipe.fit(train.frames, population)
    order = {id(u): row for row, u in enumerate(u for corpus in lists for u in corpus)}
    names = list(dict.fromkeys(trial.test for trial in trials))
    trials.sort(key=lambda trial: (names.index(trial.test), order[id(trial.utterance)]))

    by_test = {name: [trial for trial in trials if trial.test == name] for name in names}
    impostors = by_test.pop(STRANGERS, [])
    results = {name: _test_figures(own, impostors) for name, own in by_test.items()}
    summary = {
        **results[names[0]],
        **{key: _mean([fold[key] for fold in figures]) for key in figures[0]},
        "speakers": len(train.frames.names),
        "frames": train.frames.count,
        "parameters": fit.recogniser.model.size,
        "protocol": words,
        "crosses_sessions": _crosses_sessions(train, by_test[names[0]]),
        "no_speech": sum(len(each.silent) for each in speech if each),
        "synthetic": data.is_synthetic,
        "tests": results,
    }
    return Outcome(fit, trials, summary)


def _trials(fit: Fit, test: str, fold: int, items: Items) -> list[Trial]:
    recogniser = fit.recogniser
    scores = recogniser.scores(recogniser.evidence(items.frames.encoded(recogniser.encoder)))
    columns = {name: column for column, name in enumerate(recogniser.speakers)}
    threshold = recogniser.info()["identify_threshold"]
    return [
        Trial(
            test,
            fold,
            utterance,
            part,
            int(length),
            columns.get(utterance.speaker, -1),
            row,
            threshold,
        )
        for utterance, part, length, row in zip(
            items.utterances, items.parts, items.frames.lengths, scores, strict=True
        )
    ]


def _training_figures(fit: Fit) -> dict[str, Any]:
    recogniser, frames = fit.recogniser, fit.frames
    sample = frames.select(
        frames.spans.where(slice(None, None, -(-frames.count // TRAINING_SAMPLE)))
    )
    named = recogniser.scores(recogniser.evidence(sample)).argmax(1)
    log_likelihood = None
    if fit.training.model.is_density:
        total = frames.total(fit.training.model.log_likelihood)
        log_likelihood = total / frames.count + recogniser.encoder.log_jacobian
    return {
        "train_accuracy": (named == sample.speakers).mean(),
        "log_likelihood": log_likelihood,
        "iterations": fit.training.iterations,
        "iteration_seconds": fit.training.history[-1]["seconds"] / max(1, fit.training.iterations),
        "train_seconds": fit.seconds,
        **fit.training.step.diagnostics,
    }


def _test_figures(trials: list[Trial], strangers: list[Trial]) -> dict[str, Any]:
    scores, truth = stacked(trials)
    right = scores.argmax(1) == truth
    figures: dict[str, Any] = {
        "accuracy": float(right.mean()),
        "accuracy_interval": metrics.accuracy_interval(right, truth),
        "trials": len(trials),
    }
    if scores.shape[1] > 1:
        tradeoff = metrics.Tradeoff.of(scores, truth)
        figures |= {"eer": tradeoff.eer, "min_dcf": tradeoff.min_dcf}
    if strangers:
        figures["detection_rate"] = metrics.detection_rate(scores, truth, stacked(strangers)[0])
    if all(trial.threshold is not None for trial in trials):
        figures["called_unknown"] = 1 - _accepted(trials)
        if strangers:
            figures["strangers_let_in"] = _accepted(strangers)
    return figures


def stacked(trials: list[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """Their scores and their true columns."""
    return np.array([trial.scores for trial in trials]), np.array([trial.truth for trial in trials])


def _accepted(trials: list[Trial]) -> float:
    return float(np.mean([trial.scores.max() > trial.threshold for trial in trials]))


def _mean(values: list[float | None]) -> float | None:
    return None if None in values else float(np.mean(np.array(values)))


def _crosses_sessions(train: Speech, trials: list[Trial]) -> bool:
    """Whether every trial is known to come from a session that its model was not trained on."""

    def session(utterance: Utterance) -> tuple[str, str | None]:
        return utterance.speaker, utterance.session

    if any(trial.utterance.session is None or trial.part for trial in trials):
        return False
    for fold in {trial.fold for trial in trials}:
        tested = {
            id(trial.utterance): session(trial.utterance) for trial in trials if trial.fold == fold
        }
        trained = {session(u) for u in train.utterances if id(u) not in tested}
        if trained.intersection(tested.values()) or any(name is None for _, name in trained):
            return False
    return True
