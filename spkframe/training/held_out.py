"""Speakers who are kept from a model, and the trials among them that calibrate it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

import numpy as np

from spkframe.base.errors import require
from spkframe.contracts.scorer import Evidence
from spkframe.data.recording import Recording
from spkframe.data.utterance import Utterance
from spkframe.features.extraction import extract
from spkframe.features.frames import Frames
from spkframe.features.shard import Shard, Spans
from spkframe.features.splits import GAP
from spkframe.numerics.clustering import thinned
from spkframe.recognition.state import State
from spkframe.scoring.calibration import LlrCalibration
from spkframe.scoring.threshold_table import FEWEST_VOICES, ThresholdTable
from spkframe.scoring.thresholds import ClosedSet, Thresholds
from spkframe.scoring.trials import TrialScorer

FEWEST_LEARNT, MOST_HELD_OUT = 3, 300
SAMPLES = 400
"""About how many stretches of speech are enrolled, and tested against each other."""
LONGEST_SECONDS = 20.0
BRIEF_SECONDS = 2.0
"""Less speech than this makes two poor samples, so such speakers are held out last."""
SHORT_SHARE = 0.3
"""Each sample is also tested cut to this share, so that short speech is calibrated too."""
FEWEST_TARGETS = 8
APART = ("session", "file", "audio")
"""What the two sides of a target trial may differ in, best first: fields of `Frames.origins`."""


@dataclass(frozen=True)
class HeldOut:
    """Speech in the front-end's units, and its utterances if they are known."""

    frames: Frames
    utterances: Sequence[Utterance] = ()

    @classmethod
    def divide(cls, frames: Frames, utterances: Sequence[Utterance] = ()) -> tuple[Frames, Self]:
        """The speakers to learn from, and about a quarter to hold out.

        Those are the ones who give the truest target trials: across sessions, or else across files.
        """
        count = len(frames.names)
        require(
            count > FEWEST_LEARNT,
            f"a cohort and a calibration take {FEWEST_LEARNT + 1} other speakers or more, and "
            f"there are {count}; give a corpus of {2 * FEWEST_VOICES} or more",
        )
        held = np.clip(count // 4, min(FEWEST_VOICES, count // 2), MOST_HELD_OUT)
        shuffled = np.random.default_rng(0).permutation(count)
        units = np.array([_apart(frames, rows)[0] for rows in _rows_by_speaker(frames)])
        is_brief = np.bincount(frames.speakers, frames.seconds) < BRIEF_SECONDS
        ranked = np.lexsort([shuffled, is_brief, units])
        kept, learnt = map(np.sort, np.split(ranked, [min(held, count - FEWEST_LEARNT)]))
        rows = np.flatnonzero(np.isin(frames.speakers, kept)).tolist() if utterances else []
        own = cls(frames.of_speakers(kept), [utterances[row] for row in rows])
        return frames.of_speakers(learnt), own

    def calibrated(self, empty: State, rate: float | None) -> State:
        """A state of no speakers, with a calibration, and with thresholds at `rate` if given."""
        held = self._in_halves(empty) or self
        samples, frames = held._samples(), held.frames
        tests, sources = _with_short_cuts(samples)
        speech = frames.select(tests).encoded(empty.background.encoder)
        wholes = np.unique(sources, return_index=True)[1]

        rows, columns = np.indices((len(sources), len(wholes))).reshape(2, -1)
        scorer = TrialScorer(empty.gallery, empty.background.scorer, empty.background.cohort)
        scores = scorer.scores(speech, wholes[:, None].tolist(), columns, rows)
        scores = scores.reshape(len(sources), -1)

        is_target = speech.speakers[:, None] == speech.speakers[wholes]
        is_trial = held._alike(tests.rows, samples.rows, is_target) & np.isfinite(scores)
        is_trial[np.arange(len(sources)), sources] = False
        calibration = None
        if (is_trial & is_target).sum() >= FEWEST_TARGETS and (is_trial & ~is_target).any():
            seconds = np.broadcast_to(speech.seconds[:, None], scores.shape)
            calibration = LlrCalibration.fit(*(a[is_trial] for a in (scores, is_target, seconds)))
        state = replace(empty, background=replace(empty.background, calibration=calibration))
        if rate is None:
            return state
        taken = np.isfinite(scores[0])
        thresholds = _thresholds(
            scores[wholes[taken]][:, taken], speech.speakers[wholes[taken]], rate
        )
        return replace(state, thresholds=thresholds)

    def _samples(self) -> Spans:
        """A few stretches of each speaker that lie as far apart as the corpus allows."""
        frames, found = self.frames, []
        each = max(2, SAMPLES // len(frames.names))
        for rows in _rows_by_speaker(frames):
            rows = thinned(_apart(frames, rows)[1], each)
            length = frames.lengths[rows[0]]
            if len(rows) == 1 and length > 1:
                gap = min(GAP, length // 8)
                found += [(rows[0], 0, (length - gap) // 2), (rows[0], (length + gap) // 2, length)]
            else:
                found += [(row, 0, frames.lengths[row]) for row in rows]
        return first_seconds(frames, Spans(*np.array(sorted(found)).T), LONGEST_SECONDS)

    def _in_halves(self, empty: State) -> Self | None:
        """The recordings read again in two halves, if most speakers have but a single embedding."""
        frames, frontend = self.frames, empty.background.frontend
        if not (self.utterances and frontend.reads_audio and np.median(frames.per_speaker) == 1):
            return None
        middles = np.concatenate(list(frames.map(_middles))).tolist()
        halves = [
            replace(each, recording=half)
            for each, middle in zip(self.utterances, middles, strict=True)
            for half in _halves(each.recording, middle)
        ]
        (speech,) = extract([halves], frontend, frames.engine, trains=False, cache=False)
        assert speech
        return type(self)(speech.frames, speech.utterances)

    def _alike(self, tests: np.ndarray, enrolled: np.ndarray, is_target: np.ndarray) -> np.ndarray:
        """Tests × enrolments: whether a pair of utterances is a fair trial.

        Impostors speak the speaker's language, where the corpus has a `language` column. Strangers
        of other languages are so easily told apart that they would make every score look sure.
        """
        if self.utterances:
            languages = np.array([each.columns.get("language", "") for each in self.utterances])
            alike = languages[tests, None] == languages[enrolled]
            if (alike & ~is_target).sum() >= is_target.sum():
                return alike | is_target
        return np.ones_like(is_target)


def first_seconds(frames: Frames, spans: Spans, seconds: float) -> Spans:
    """The spans, each cut after about this much speech."""
    most = np.ceil(seconds * frames.lengths[spans.rows] / frames.seconds[spans.rows]).astype(int)
    return spans._replace(end=np.minimum(spans.end, spans.begin + most))


def _rows_by_speaker(frames: Frames) -> list[np.ndarray]:
    order = np.argsort(frames.speakers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(frames.speakers[order])) + 1)


def _apart(frames: Frames, rows: np.ndarray) -> tuple[int, np.ndarray]:
    """The place in APART of the first that a speaker has several of, and a row of each.

    With just one of each, it gives the place after the last, and the longest row.
    """
    rows = rows[np.argsort(-frames.lengths[rows], kind="stable")]
    rows = rows[np.sort(np.unique(frames.origins["audio"][rows], return_index=True)[1])]
    for unit, name in enumerate(APART):
        firsts = np.unique(frames.origins[name][rows], return_index=True)[1]
        if len(firsts) > 1:
            return unit, rows[firsts]
    return len(APART), rows[:1]


def _with_short_cuts(samples: Spans) -> tuple[Spans, np.ndarray]:
    """Each sample followed by its start, where that is a frame or more, and the sample of each."""
    short = (SHORT_SHARE * (samples.end - samples.begin)).astype(int)
    sources = np.arange(len(short)).repeat(1 + (short > 0))
    tests, is_cut = samples.where(sources), np.diff(sources, prepend=-1) == 0
    return tests._replace(end=np.where(is_cut, tests.begin + short[sources], tests.end)), sources


def _middles(shard: Shard) -> np.ndarray:
    """The middle of each utterance's speech, in seconds from the start of its recording."""
    assert shard.times is not None
    return (shard.times[shard.starts, 0] + shard.times[shard.starts + shard.lengths - 1, 1]) / 2


def _halves(recording: Recording, seconds: float) -> list[Recording]:
    """What comes before and after this many seconds of it."""
    if recording.array is not None and recording.rate:
        parts = np.split(
            recording.array, [round(seconds * recording.rate)], np.argmax(recording.array.shape)
        )
        return [Recording(array=part, rate=recording.rate) for part in parts]
    cut = (recording.start or 0) + seconds
    return [replace(recording, end=cut), replace(recording, start=cut)]


def _thresholds(scores: np.ndarray, speakers: np.ndarray, rate: float) -> Thresholds | ClosedSet:
    """From samples × samples. A score does not depend on who else is enrolled, so it is final."""
    voices, firsts = np.unique(speakers, return_index=True)
    if len(voices) < FEWEST_VOICES:
        return ClosedSet(f"its background needs {2 * FEWEST_VOICES} speakers or more")
    impostors = scores[:, firsts][speakers[:, None] != voices].reshape(len(scores), -1)
    evidence = Evidence(impostors, np.ones(len(impostors)), np.ones(len(voices) - 1))
    return ThresholdTable.fit([[evidence]], attrgetter("sums"), 1, rate)
