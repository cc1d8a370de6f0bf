"""A run's files, and its few lines in the terminal."""

import csv
import json
import logging
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.base.errors import listed
from spkframe.base.files import replacing
from spkframe.runs.evaluation import Outcome, stacked

MODEL, METRICS, PREDICTIONS, HISTORY = (
    "model.spk",
    "metrics.json",
    "predictions.csv",
    "history.json",
)
SCORES, REPORT = "scores.npz", "report.html"
FILES = (MODEL, METRICS, PREDICTIONS, HISTORY, SCORES, REPORT)
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_results(folder: Path, outcome: Outcome, report: str) -> None:
    """metrics.json is there only while the other files are whole and of the same run."""
    recogniser = outcome.fit.recogniser
    with replacing(folder / MODEL) as draft:
        recogniser.save(draft)
        _keep_if_edited(folder)
        (folder / METRICS).unlink(missing_ok=True)
    write_table(folder / PREDICTIONS, _predictions(outcome))
    with replacing(folder / SCORES, durable=False) as draft, draft.open("wb") as file:
        np.savez(file, scores=stacked(outcome.trials)[0], speakers=recogniser.speakers)
    write_text(folder / HISTORY, json.dumps(outcome.fit.training.history))
    write_text(folder / REPORT, report)
    write_text(folder / METRICS, json.dumps(outcome.metrics, indent=2) + "\n")


def _keep_if_edited(folder: Path) -> None:
    """Speakers enrolled since the last run in this folder may be nowhere else."""
    model, finished = folder / MODEL, folder / METRICS
    if not model.exists() or (
        finished.exists() and model.stat().st_mtime <= finished.stat().st_mtime
    ):
        return
    kept = folder / time.strftime(
        "model.%Y-%m-%d_%H-%M-%S.spk", time.localtime(model.stat().st_mtime)
    )
    shutil.copy2(model, kept)
    logging.getLogger("spkframe").warning(
        "The model here was changed after its run; it is kept as %s.", kept
    )


def write_text(path: Path, text: str) -> None:
    with replacing(path, durable=False) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_table(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(cells: Iterable[Any]) -> list[Any]:
        return [
            f"'{c}" if isinstance(c, str) and c.startswith(FORMULA_STARTS) else c for c in cells
        ]

    columns = list(dict.fromkeys(key for row in rows for key in row))
    with (
        replacing(path, durable=False) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        csv.writer(file).writerows(map(inert, [columns, *(map(row.get, columns) for row in rows)]))


def _predictions(outcome: Outcome) -> list[dict[str, Any]]:
    names, rows = outcome.fit.recogniser.speakers, []
    for trial in outcome.trials:
        recording, best = trial.utterance.recording, trial.scores.argmax()
        score = float(trial.scores[best])
        rows.append(
            {
                "path": str(recording.path),
                "speaker": trial.utterance.speaker,
                "predicted": names[best],
                "correct": int(best == trial.truth),
                "score": score,
                "accepted": None if trial.threshold is None else int(score > trial.threshold),
                "test": trial.test,
                "fold": trial.fold,
                "start": recording.start,
                "end": recording.end,
                "item": recording.item,
                "part": trial.part,
                "frames": trial.frames,
            }
        )
    return rows


def findings(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """The result as labelled sentences, for the terminal and the report."""
    figures, recogniser = outcome.metrics, outcome.fit.recogniser

    def known(**templates: str) -> str:
        return ", ".join(
            form.format(figures[key]) for key, form in templates.items() if key in figures
        )

    if figures["synthetic"]:
        yield "data", "synthetic voices: a demonstration, not a measure of accuracy"
    if columns := recogniser.info()["columns"]:
        yield "features", listed(columns)
    for name, test in figures["tests"].items():
        interval = "95% interval {:.1%} to {:.1%}".format(*test["accuracy_interval"])
        which = f" of {name}" if len(figures["tests"]) > 1 else ""
        yield "accuracy", f"{test['accuracy']:.1%} ({interval}) on {test['trials']} trials{which}"
    used = "what the scorer left" if recogniser.scorer.learns else "all"
    yield "protocol", f"{figures['protocol']}; the saved model is trained on {used} of data.train"
    if text := known(
        eer="EER {:.1%}", min_dcf="minDCF {:.2f}", detection_rate="detection rate {:.1%}"
    ):
        yield "detection", text
    if reason := recogniser.closed_set_reason:
        yield "closed set", f"every voice gets a name: {reason}"
    elif text := known(
        called_unknown="{:.1%} of the trials called unknown",
        strangers_let_in="{:.1%} of the strangers' let in",
    ):
        yield "open set", text
    size = known(
        speakers="{} speakers", parameters="{:,} parameters", iterations="{:.4g} iterations"
    )
    yield "model", f"{size}, {figures['train_accuracy']:.1%} on its training data"
    if not figures["crosses_sessions"] and recogniser.frontend.reads_audio:
        yield "caution", "tested within one session, as far as is known: another day will be worse"


def summary(folder: Path, outcome: Outcome) -> str:
    lines = [
        *findings(outcome),
        ("time", f"{outcome.metrics['seconds']:.1f} s"),
        ("files", f"{folder} ({REPORT}, {METRICS}, {PREDICTIONS}, {MODEL})"),
        ("next", f"spkframe identify {shlex.quote(str(folder / MODEL))} AUDIO..."),
    ]
    return "\n".join(f"{label:<11}{text}" for label, text in lines)
