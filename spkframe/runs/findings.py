"""What a test of identification found: its sentences, its report and its files."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.base.errors import listed
from spkframe.base.text import counted
from spkframe.runs import charts, results
from spkframe.runs.evaluation import Outcome
from spkframe.runs.measures import Trial, stacked
from spkframe.runs.report import Page
from spkframe.scoring.metrics import Tradeoff

MOST_NAMED, MOST_MISTAKES = 12, 10
Line = tuple[str, str]
"""A label, and what is said under it."""


def speakers_line(names: Sequence[str]) -> Line:
    """It shows at a glance if a pattern or a column took the wrong thing for the speaker."""
    return "speakers", f"{len(names):,}: {listed(names, MOST_NAMED)}"


def findings(outcome: Outcome) -> Iterator[Line]:
    """The result as labelled sentences, for the terminal and the report."""
    figures, recogniser = outcome.metrics, outcome.recogniser
    background, withheld = recogniser.state.background, figures.get("withheld", {})

    def known(**templates: str) -> str:
        given = {key: form for key, form in templates.items() if figures.get(key) is not None}
        return ", ".join(form.format(figures[key]) for key, form in given.items())

    if figures["synthetic"]:
        yield "data", "synthetic voices: a demonstration, not a measure of accuracy"
    yield speakers_line(recogniser.speakers)
    if background.provenance.columns:
        yield "features", listed(background.provenance.columns)
    yield from dict.fromkeys(_accuracies(figures["tests"]))
    if folds := figures.get("fold_accuracy"):
        yield "folds", ", ".join(f"{accuracy:.1%}" for accuracy in folds)
    if outcome.training:
        used = "what the scorer left" if recogniser.scorer.learns else "all"
        yield (
            "protocol",
            f"{figures['protocol']}; the saved model is trained on {used} of data.train",
        )
    if text := known(
        eer="EER {:.1%}", min_dcf="minDCF {:.2f}", detection_rate="detection rate {:.1%}"
    ):
        yield "detection", text
    elif withheld["eer"] != withheld.get("accuracy"):
        yield "detection", f"not given: {withheld['eer']}"
    if reason := recogniser.closed_set_reason:
        yield "closed set", f"every voice gets a name: {reason}"
    elif text := known(
        called_unknown="{:.1%} of the trials called unknown",
        strangers_let_in="{:.1%} of the strangers' let in",
    ):
        yield "open set", text
    if not outcome.training:
        return
    iterations = f"{figures['iterations']:.4g} iteration{'s' * (figures['iterations'] != 1)}"
    trained = known(train_accuracy=", {:.1%} on its training data")
    yield "model", f"{counted(figures['parameters'], 'parameter')}, {iterations}{trained}"
    if figures["accuracy"] is None or not recogniser.frontend.reads_audio:
        return
    if not figures["crosses_sessions"]:
        yield "caution", "tested within one session, as far as is known: another day will be worse"
    if both := [name for name in background.augmenter.conditions() if name in figures["tests"]]:
        yield "caution", f"trained on the kinds of {listed(both)} tested: real ones will be worse"


def _accuracies(tests: dict[str, dict[str, Any]]) -> Iterator[Line]:
    for name, test in tests.items():
        if test["accuracy"] is None:
            yield "accuracy", f"not given: {test['withheld']['accuracy']}"
            continue
        interval = "95% interval {:.1%} to {:.1%}".format(*test["accuracy_interval"])
        text = f"{test['accuracy']:.1%} ({interval}) on {counted(test['trials'], 'trial')}"
        if len(tests) > 1:
            text += f" of {name}"
        if test.get("no_speech"):
            text += f"; no speech was found in {test['no_speech']} more"
        yield "accuracy", text


def conclude(outcome: Outcome, folder: Path | None, settings: dict[str, Any]) -> results.Result:
    """Write the outcome's files, if there is a folder for them, and sum it up."""
    figures, history = outcome.metrics, outcome.training.history if outcome.training else ()
    lines = [*findings(outcome), ("time", f"{figures['seconds']:.1f} s")]
    if folder:
        _write(outcome, folder, settings)
        names = [results.REPORT, results.METRICS, results.PREDICTIONS]
        names += [results.MODEL] if outcome.training else []
        lines.append(("files", f"{folder} ({', '.join(names)})"))
        if outcome.training:
            model = shlex.quote(str(folder / results.MODEL))
            lines.append(("next", f"spkframe identify {model} AUDIO..."))
    accuracy = figures["accuracy"]
    headline = "-" if accuracy is None else f"{accuracy:.1%}"
    return results.Result(figures, history, results.labelled(lines), headline, accuracy or 0.0)


def _write(outcome: Outcome, folder: Path, settings: dict[str, Any]) -> None:
    speakers, training = outcome.recogniser.speakers, outcome.training
    rows = [
        _prediction(trial, test, speakers) for test, own in outcome.trials.items() for trial in own
    ]
    scores = stacked([trial for own in outcome.trials.values() for trial in own])[0]
    has_eer = outcome.metrics["eer"] is not None
    tradeoff = Tradeoff.of(*stacked(outcome.main_trials)) if has_eer else None
    results.write_results(
        folder,
        outcome.metrics,
        _page(outcome, tradeoff, settings),
        {
            results.PREDICTIONS: partial(results.write_table, rows=rows, columns=["path"]),
            results.SCORES: partial(results.write_arrays, scores=scores, speakers=speakers),
        },
        outcome.recogniser if training else None,
        training.history if training else None,
        results.Detection(tradeoff) if tradeoff else None,
    )


def _prediction(trial: Trial, test: str, speakers: Sequence[str]) -> dict[str, Any]:
    recording, best = trial.utterance.recording, int(trial.scores.argmax())
    return {
        "path": str(recording.path),
        "speaker": trial.utterance.speaker,
        "predicted": speakers[best],
        "correct": int(best == trial.truth),
        "score": float(trial.scores[best]),
        "accepted": None if trial.threshold is None else int(bool(trial.is_accepted)),
        "test": test,
        "fold": trial.fold,
        "start": recording.start,
        "end": recording.end,
        "item": recording.item,
        "part": trial.part,
        "frames": trial.frames,
        "seconds": round(trial.seconds, 3),
        "channel": recording.channel,
    }


def _page(outcome: Outcome, tradeoff: Tradeoff | None, settings: dict[str, Any]) -> Page:
    names, trials = outcome.recogniser.speakers, outcome.main_trials
    context: dict[str, Any] = {
        "title": "A saved model on a test list",
        "findings": list(findings(outcome)),
        "settings": settings,
        "det": tradeoff and charts.det(tradeoff),
    }
    if outcome.training:
        model = outcome.training.model
        context["title"] = "{model} trained by {algo}".format_map(settings)
        context["convergence"] = charts.convergence(outcome.training.history, model.diagnostics)
        if (use := model.kernel_use()) is not None and 1 < len(use) == len(names):
            context["sharing"] = charts.sharing(use, names)
    if outcome.metrics["accuracy"] is not None:
        scores, truth = stacked(trials)
        named = scores.argmax(1)
        right, tried = named == truth, np.bincount(truth)
        hits = np.bincount(truth, right)
        by_speaker = [(names[s], hits[s] / tried[s], tried[s]) for s in np.flatnonzero(tried)]
        mistakes = Counter(zip(truth[~right], named[~right], strict=True))
        context |= {
            "by_speaker": sorted(by_speaker, key=lambda row: row[1]),
            "confusion": charts.confusion(truth, named, names),
            "mistakes": [
                (names[a], names[b], n) for (a, b), n in mistakes.most_common(MOST_MISTAKES)
            ],
        }
        if outcome.recogniser.frontend.reads_audio:
            context["by_length"] = charts.by_length(np.array([t.seconds for t in trials]), right)
    return Page("report.html", context)
