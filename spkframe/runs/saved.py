"""Testing a model that was trained before on a labelled corpus."""

import time
from dataclasses import replace
from pathlib import Path

from spkframe.base.errors import require
from spkframe.base.threads import single_threaded_blas
from spkframe.data.corpus import read_corpus
from spkframe.data.names import find_speaker
from spkframe.features.engine import Engine
from spkframe.features.extraction import extract
from spkframe.recognition.recogniser import Recogniser
from spkframe.runs.corpora import STRANGERS, speakers_of
from spkframe.runs.evaluation import Outcome
from spkframe.runs.findings import conclude
from spkframe.runs.measures import figures_of, scored
from spkframe.runs.protocol import Items
from spkframe.runs.results import Result


def evaluate_saved(
    recogniser: Recogniser,
    corpus: str | Path,
    folder: Path | None = None,
    *,
    pattern: str | None = None,
    skip_unreadable: bool = False,
) -> Result:
    """Its figures, with their files in `folder`. Speakers who are not enrolled are strangers."""
    began, state = time.perf_counter(), recogniser.state
    require(state.speakers, "nobody is enrolled in this model; enrol them, or give a trial list")
    listed = read_corpus(corpus, pattern, features=not recogniser.frontend.reads_audio)
    enrolled = {name: find_speaker(name, state.gallery.places) for name in speakers_of(listed)}
    listed = [replace(each, speaker=enrolled[each.speaker] or each.speaker) for each in listed]
    with single_threaded_blas():
        (speech,) = extract(
            [listed], recogniser.frontend, Engine(), trains=False, skip_unreadable=skip_unreadable
        )
        assert speech
        trials = sorted(scored(state, Items.of(speech)), key=lambda trial: trial.row)
    members = [trial for trial in trials if trial.truth >= 0]
    strangers = [trial for trial in trials if trial.truth < 0]
    figures = figures_of(members, strangers, "none of the list's speakers is enrolled")
    metrics = figures | {
        "speakers": len(state.speakers),
        "strangers": len(strangers),
        "no_speech": len(speech.silent),
        "synthetic": False,
        "tests": {"test": figures},
        "seconds": time.perf_counter() - began,
    }
    outcome = Outcome(recogniser, None, {"test": members, STRANGERS: strangers}, metrics)
    return conclude(outcome, folder, {})
