"""Training and scoring the folds of a run."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import SpkframeError, require
from spkframe.contracts.registry import condition
from spkframe.data.transform import Transform
from spkframe.features.extraction import Speech, extract
from spkframe.recognition.recogniser import Recogniser
from spkframe.runs.corpora import STRANGERS, Corpora, Data
from spkframe.runs.measures import Trial, figures_of, scored
from spkframe.runs.protocol import Items, plan
from spkframe.training.loop import Training
from spkframe.training.recipe import Fit, Recipe

TRAINING_SAMPLE = 1 << 18
"""Frames that `train_accuracy` is measured on; it costs speakers × frames."""


@dataclass(frozen=True)
class Outcome:
    recogniser: Recogniser
    training: Training | None
    """None for a model that was trained before."""
    trials: dict[str, list[Trial]]
    """By test, in the order of its corpus. The first test gives the main figures."""
    metrics: dict[str, Any]

    @property
    def main_trials(self) -> list[Trial]:
        return self.trials.get(next(iter(self.metrics["tests"])), [])


class Heard(NamedTuple):
    """A run's corpora as frames, and the parts of its recipe that reading them settled."""

    recipe: Recipe
    speech: list[Speech | None]
    """Of training, the background, the strangers, and then each test."""


def hear(recipe: Recipe, data: Data, corpora: Corpora) -> Heard:
    require(
        recipe.frontend.reads_audio or not data.conditions,
        "data.conditions degrades audio, and this front-end reads features; drop it",
    )
    for name in data.conditions:
        condition(name, recipe.augment)  # a misspelt one is refused before any work
    recipe = recipe.fitted_to(corpora.train)
    lists = [corpora.train, corpora.background, corpora.strangers, *corpora.tests.values()]
    return Heard(recipe, _reader(recipe, data)(lists, augmenter=recipe.augment, augmented=2))


def _reader(recipe: Recipe, data: Data) -> Callable[..., list[Speech | None]]:
    options: dict[str, Any] = {"skip_unreadable": data.skip_unreadable, "cache": data.cache}
    return partial(extract, frontend=recipe.frontend, engine=recipe.engine, **options)


def evaluate(recipe: Recipe, data: Data, corpora: Corpora, heard: Heard | None = None) -> Outcome:
    """`heard` may be that of another run with this front-end, augmenter and data."""
    settled, speech = heard or hear(recipe, data, corpora)
    recipe = replace(
        recipe, frontend=settled.frontend, augment=settled.augment, columns=settled.columns
    )
    conditions = {name: condition(name, recipe.augment) for name in data.conditions}
    read = _reader(recipe, data)
    train, background, strangers, *tests = speech
    assert train
    named = dict(zip(corpora.tests, filter(None, tests), strict=True))
    folds, words = plan(data, train, named, recipe.frontend.reads_audio)
    train_on = partial(
        recipe.fit,
        background=background and background.frames,
        utterances=background.utterances if background else (),
    )
    unenrolled = {}
    if strangers:
        unenrolled = {STRANGERS: Items.of(strangers)}
        unenrolled |= _under(conditions, Items.of(strangers), read, f"{STRANGERS} ")

    # First, so that the curves that a long run shows from its start are the saved model's.
    saved = train_on(train.frames)
    trials, figures = defaultdict[str, list[Trial]](list), []
    for number, fold in enumerate(folds):
        is_saved = fold.train is train.frames
        fit = saved if is_saved else train_on(fold.train, calibrate=bool(strangers))
        figures.append(_training_figures(fit))
        degraded = _under(conditions, next(iter(fold.tests.values())), read)
        for name, items in (fold.tests | degraded | unenrolled).items():
            trials[name] += scored(fit.recogniser.state, items, number)
    figures = figures or [_training_figures(saved)]
    for own in trials.values():
        own.sort(key=lambda trial: trial.row)

    results = _figures_by_test(trials, data.conditions, unenrolled.keys())
    first = next(iter(results))
    summary = {
        **results[first],
        **{key: _mean([fold.get(key) for fold in figures]) for key in figures[0]},
        "speakers": len(train.frames.names),
        "frames": train.frames.count,
        "parameters": saved.recogniser.model.size,
        "protocol": words,
        "crosses_sessions": _crosses_sessions(train, trials.get(first, []), not named),
        "no_speech": sum(len(each.silent) for each in speech if each),
        "synthetic": data.is_synthetic,
        "tests": results,
    }
    return Outcome(saved.recogniser, saved.training, dict(trials), summary)


def _figures_by_test(
    trials: dict[str, list[Trial]], conditions: list[str], unenrolled: Collection[str]
) -> dict[str, dict[str, Any]]:
    names = [name for name in trials if name not in (*unenrolled, *conditions)]
    strangers = trials.get(STRANGERS, [])
    results = {name: figures_of(trials.get(name, []), strangers) for name in names or ["test"]}
    for name in conditions if names else ():
        own, strangers = trials.get(name, []), trials.get(f"{STRANGERS} {name}", [])
        results[name] = figures_of(own, strangers, f"no speech was found under {name}")
        results[name]["no_speech"] = len(trials[names[0]]) - len(own)
    return results


def _under(
    conditions: dict[str, Transform],
    items: Items,
    read: Callable[..., list],
    prefix: str = "",
) -> dict[str, Items]:
    """The items as they are heard in each condition that leaves any speech, by its name."""
    heard = {}
    for name, transform in conditions.items():
        with suppress(SpkframeError):  # they could be read before, so it is only that
            heard[prefix + name] = items.heard_as(*read([items.degraded(transform)], trains=False))
    return heard


def _training_figures(fit: Fit) -> dict[str, Any]:
    recogniser, frames, training = fit.recogniser, fit.frames, fit.training
    step = -(-frames.count // TRAINING_SAMPLE)
    sample = frames.select(frames.spans.where(slice(None, None, step))) if step > 1 else frames
    scores = recogniser.state.scores(recogniser.state.evidence(sample))
    log_likelihood = None
    if training.model.is_density:
        total = frames.total(training.model.log_likelihood)
        log_likelihood = total / frames.count + recogniser.encoder.log_jacobian
    tells_apart = np.ptp(scores, axis=1).any()
    return {
        "train_accuracy": (scores.argmax(1) == sample.speakers).mean() if tells_apart else None,
        "log_likelihood": log_likelihood,
        "iterations": training.iterations,
        "iteration_seconds": training.history[-1]["seconds"] / max(1, training.iterations),
        "train_seconds": fit.seconds,
        **training.step.diagnostics,
    }


def _mean(values: list[float | None]) -> float | None:
    return None if None in values else float(np.mean(np.array(values)))


def _crosses_sessions(train: Speech, trials: list[Trial], are_held_out: bool) -> bool:
    """Whether every trial is known to come from a session that its model was not trained on."""
    if not trials or any(trial.utterance.session is None or trial.part for trial in trials):
        return False
    for fold in {trial.fold for trial in trials}:
        tested = {trial.row: trial.utterance for trial in trials if trial.fold == fold}
        trained = {
            (utterance.speaker, utterance.session)
            for row, utterance in zip(train.rows, train.utterances, strict=True)
            if not (are_held_out and row in tested)
        }
        if any(session is None for _, session in trained) or any(
            (utterance.speaker, utterance.session) in trained for utterance in tested.values()
        ):
            return False
    return True
