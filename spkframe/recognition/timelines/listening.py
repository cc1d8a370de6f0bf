"""Who is speaking now: decisions on audio as it arrives, steadied from one to the next."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from spkframe.base.errors import NoSpeechError, require
from spkframe.base.threads import single_threaded_blas
from spkframe.data.recording import Recording
from spkframe.data.streams import Chunk, latest
from spkframe.features.frontend import TimedFrames
from spkframe.numerics.compile_budget import small_job
from spkframe.recognition.decisions import Decision
from spkframe.recognition.judging import Judge, refused
from spkframe.recognition.state import State

NAME = "<stream>"
WINDOW, LONGEST_WINDOW = 1.0, 60.0
"""Seconds."""
HOPS = 4
"""In a window, unless a hop is given."""
POOLED = 3
"""A speaker may pass the threshold on the last window, or on up to this many together."""
SETTLING = 1.5
"""Windows of speech after a silence, before a voice that has not passed is called unknown."""
FORGETTING = 2
"""Windows without speech, after which the last speaker has to pass the threshold again."""

# In units of a score's usual change from one window to the next.
STRANGER_LEVEL = 1.25
"""How far under the threshold a stranger is taken to score."""
TO_SPEAKER, TO_STRANGER = 0.3, 1.25
"""The lead, summed over windows, that takes over from the current speaker."""
MOST_LEAD = 5
REMEMBERED_HOPS = 200
"""Of which the usual change is the mean."""


@dataclass
class Tracker:
    """Page's CUSUM test of each speaker, and of a stranger, against whoever is speaking.

    It measures the scores' noise as it goes, and so suits any model and scorer.
    """

    hops: int
    """In a window."""
    speaker: int | None = None
    """A place among the scores; None for a stranger."""
    leads: np.ndarray | float = 0.0
    """Of each speaker, and last of a stranger."""
    _previous: np.ndarray | None = None
    _mean_change: float = 0.0
    _changes: int = 0

    def update(self, scores: np.ndarray, threshold: float, passed: np.ndarray, fill: float) -> None:
        """Take a window's scores, who may be named, and the share of the window that is speech."""
        noise = self._noise(scores)
        if self.speaker is None and threshold == -np.inf:  # a closed set has no stranger
            self.change_to(int(scores.argmax()))
        scores = np.append(scores, threshold - STRANGER_LEVEL * noise)
        gains = scores - scores[-1 if self.speaker is None else self.speaker]
        self.leads = np.clip(self.leads + fill * gains / noise / self.hops, 0, MOST_LEAD)
        best = int(scores.argmax())
        if self.leads[best] < self.leads.max():
            return
        if best == len(passed):
            if self.leads[best] > TO_STRANGER:
                self.change_to(None)
        elif passed[best] and (self.speaker is None or self.leads[best] > TO_SPEAKER):
            self.change_to(best)

    def change_to(self, speaker: int | None) -> None:
        self.speaker, self.leads = speaker, 0.0

    def _noise(self, scores: np.ndarray) -> float:
        """Windows a hop apart share most of their audio, so their change is scaled up."""
        if self._previous is not None:
            self._changes = min(self._changes + 1, REMEMBERED_HOPS)
            change = float(np.abs(scores - self._previous).mean())
            self._mean_change += (change - self._mean_change) / self._changes
        self._previous = scores
        return self._mean_change * math.sqrt(self.hops) + 1e-9


@dataclass
class _Listener:
    judge: Judge
    tracker: Tracker
    recent: deque[TimedFrames] = field(default_factory=deque)
    """The last windows of speech."""
    silent_hops: int = 0

    @property
    def is_settling(self) -> bool:
        return self.tracker.speaker is None and 0 < len(self.recent) <= SETTLING * self.tracker.hops

    def hear(self, samples: np.ndarray, rate: int, blank: Decision) -> Decision:
        state, tracker = self.judge.state, self.tracker
        (found,) = state.reading([Recording(array=samples, rate=rate)])
        if isinstance(found, Exception):
            self.silent_hops += 1
            if self.silent_hops >= FORGETTING * tracker.hops:
                self.recent.clear()
                tracker.change_to(None)
            return refused(blank, found)
        self.silent_hops = 0
        self.recent.append(found)
        apart = list(self.recent)[:: -tracker.hops]
        pooled = [TimedFrames.joined(apart[count::-1]) for count in range(len(apart))]
        evidence = state.evidence(state.shard(pooled))
        decisions = self.judge.decide(evidence, [blank] * len(pooled))
        if not state.speakers:
            return decisions[0]
        scores = state.scores(evidence)
        thresholds = [-np.inf if each.threshold is None else each.threshold for each in decisions]
        margins = scores - np.array(thresholds)[:, None]
        fill = min(1, found.seconds * rate / len(samples))
        tracker.update(scores[0], thresholds[0], margins.max(0) > 0, fill)
        if tracker.speaker is None:
            return replace(decisions[0], speaker=None, reason="unknown")
        row = int(margins[:, tracker.speaker].argmax())
        own = replace(self.judge, claimed=tracker.speaker).decide(evidence, decisions)[row]
        return replace(own, speaker=own.candidate, reason=None, ranking=decisions[row].ranking)


def listen(
    state: State,
    chunks: Iterable[Chunk],
    rate: int,
    *,
    top: int = 1,
    closed_set: bool = False,
    false_accept: float | None = None,
    window: float | None = None,
    hop: float | None = None,
) -> Iterator[Decision]:
    """A decision every `hop` seconds on the last `window`: by default, four a second on one."""
    require(state.background.frontend.reads_audio, "this model reads features, and cannot listen")
    require(isinstance(rate, Real), "rate must be a number of samples a second")
    Recording(array=np.zeros(1), rate=rate).sample_rate()  # refuses one that is out of range
    window = WINDOW if window is None else window
    hop = window / HOPS if hop is None else hop
    require(
        0.01 <= hop <= window <= LONGEST_WINDOW,
        f"give a window of up to {LONGEST_WINDOW:g} s, and a hop from 0.01 s to that window",
    )
    hops = round(window / hop)
    judge = Judge.identifying(state, top, closed_set, false_accept)
    listener = _Listener(judge, Tracker(hops), deque(maxlen=POOLED * hops))
    return _decisions(listener, latest(chunks, round(hop * rate), hops), rate)


def _decisions(
    listener: _Listener, windows: Iterable[tuple[int, np.ndarray]], rate: int
) -> Iterator[Decision]:
    """A decision that comes too soon to trust is held back, and given only if it is the last."""
    held: Decision | None = refused(Decision(NAME), NoSpeechError("it has no samples"))
    for hops, (count, samples) in enumerate(windows, 1):
        blank = Decision(NAME, start=(count - len(samples)) / rate, end=count / rate)
        with single_threaded_blas(), small_job():
            held = listener.hear(samples, rate, blank)
        if hops >= listener.tracker.hops and not (
            held.reason == "unknown" and listener.is_settling
        ):
            yield held
            held = None
    if held is not None:
        yield held
