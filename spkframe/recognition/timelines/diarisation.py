"""Who spoke when: windows of speech are embedded, clustered, smoothed and merged into turns."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from spkframe.base.errors import UnreadableError, require
from spkframe.base.progress import progress
from spkframe.base.threads import single_threaded_blas
from spkframe.data.arguments import Audio, utterances
from spkframe.data.recording import Recording
from spkframe.data.rttm import Turn
from spkframe.features.frontend import TimedFrames
from spkframe.features.reading import Reading
from spkframe.numerics.compile_budget import small_job
from spkframe.numerics.linkage import renumbered, unit
from spkframe.recognition.state import State
from spkframe.recognition.timelines import voices
from spkframe.recognition.timelines.clustering import by_voice
from spkframe.recognition.timelines.timeline import Timeline, merged

WINDOW, HOP = 1.5, 1.0
"""Seconds."""
SHARE = 0.88
"""Of the usual cosine between a window and the next: the threshold for linking windows."""
USUAL_COSINES = 0.25, 0.6
"""The range that is believed. Outside it are a few words, quick exchanges, or looped audio."""
LEAST_SECONDS = 3.0
"""Of speech that make a speaker, in a recording with up to `SHORT_TALK` seconds of it.

Odd windows, as of laughter, add up in a longer one, so this grows with the root of its length.
"""
SHORT_TALK = 150
CHANGE_COST = 0.08
"""What a change of speaker must gain, in cosine × seconds."""
LONGEST_PAUSE = 0.8
"""Seconds within a turn, after the margins."""
MARGIN = 0.1
"""Seconds added on each side of speech, whose beginnings and ends are often too weak to detect."""
EXCERPT_SECONDS = 32
"""Of each cluster's speech, by which it is named."""


def diarise(
    state: State,
    audio: Audio,
    *,
    rate: int | None = None,
    speakers: int | None = None,
    false_accept: float | None = None,
) -> Timeline:
    """The turns in one recording, of as many speakers as there seem to be, or of `speakers`."""
    judge = voices.namer(state, speakers, false_accept)
    found = utterances(audio, rate)
    require(len(found) == 1, f"give one recording at a time, not {len(found)}")
    recording, turns = found[0].recording, tuple[Turn, ...]()
    with single_threaded_blas(), small_job():
        windows, end = _windows(state, recording)
        if windows:
            times = np.vstack([window.times for window in windows])
            labels, spans = who_speaks(voices.embeddings(state, windows), times, speakers)
            spoken = _excerpts(state, recording, labels, spans) if state.speakers else {}
            names = voices.names_of(judge, labels.max() + 1, spoken, apart=bool(speakers))
            edges = (_widened(spans, end) + (recording.start or 0)).round(3).T.tolist()
            turns = merged(map(Turn, *edges, [names[label] for label in labels]), LONGEST_PAUSE)
    path = replace(recording, start=None, end=None).name
    return Timeline(path, round((recording.start or 0) + end, 3), turns, recording.channel)


def who_speaks(
    vectors: np.ndarray, times: np.ndarray, count: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each window's speaker, and the start and end of the part of it that is theirs.

    It takes windows × dimensions, and windows × 2 of their starts and ends in order.
    """
    spans = _shared_out(times)
    seconds = (spans[:, 1] - spans[:, 0]).astype(np.float32)
    threshold = SHARE * _usual_cosine(vectors, times)
    # Short windows are noisy, and are alike when their words are.
    weights = seconds * np.sqrt(np.diff(times)[:, 0] / WINDOW, dtype=np.float32)
    least = LEAST_SECONDS * max(1, np.sqrt(seconds.sum() / SHORT_TALK))
    clusters = by_voice(vectors, weights, threshold, least, count)
    cosines = vectors @ unit(clusters.means).T
    labels = _best_path(cosines * seconds[:, None], CHANGE_COST)
    if count and len(np.unique(labels)) < count:
        labels = clusters.labels
    # Within a stretch of speech, the change is where the two speakers' cosines would cross.
    centres, follows_on = times.mean(1), times[1:, 0] <= times[:-1, 1]
    for last in np.flatnonzero(follows_on & (labels[1:] != labels[:-1])):
        pair = cosines[last : last + 2, labels[last : last + 2]]
        before, after = np.maximum(pair.diagonal() - pair[:, ::-1].diagonal(), 1e-3)
        change = np.interp(before / (before + after), (0, 1), centres[last : last + 2])
        spans[last, 1] = spans[last + 1, 0] = change
    return renumbered(labels), spans


def _windows(state: State, recording: Recording) -> tuple[list[TimedFrames], float]:
    """Each window of speech as an utterance of its own, and the recording's seconds."""
    frontend = state.background.frontend.sliding(WINDOW, HOP)
    reading, windows = Reading(frontend, [recording], state.background.dims), []
    try:
        total = recording.seconds()
        with progress("Diarising", total and round(total), "s") as bar:
            for _, (values, times, _, narrow) in reading.segments():
                windows += [
                    TimedFrames(values[[row]], times[[row]], end - start, narrow)
                    for row, (start, end) in enumerate(_shared_out(times))
                ]
                bar.update(int(times[-1, 1]) - bar.n)
        if isinstance(refusal := reading.refusal(0), UnreadableError):
            raise refusal
    except UnreadableError as error:
        raise UnreadableError(f"cannot read {recording.name}: {error}") from None
    return windows, reading.seconds[0]


def _excerpts(
    state: State, recording: Recording, labels: np.ndarray, spans: np.ndarray
) -> dict[int, TimedFrames]:
    """Some of each cluster's speech, read again as `identify` would.

    In a room, long stretches match an enrolment much better than the mean of short windows does.
    """
    rate, seconds = recording.sample_rate(), spans[:, 1] - spans[:, 0]
    chosen = np.zeros(len(labels), bool)
    for label in range(labels.max() + 1):
        rows = np.flatnonzero(labels == label)
        # Runs of windows, spread over all the cluster's speech.
        runs = seconds[rows].cumsum() // (EXCERPT_SECONDS / 4)
        chosen[rows] = np.isin(runs, np.linspace(runs[0], runs[-1], 4).round())
    edges, owners = (_widened(spans, np.inf)[chosen] * rate).astype(int), labels[chosen]
    parts, first = defaultdict[int, list[np.ndarray]](list), 0
    for block in recording.blocks(rate):
        inside = (edges - first).clip(0, len(block))
        for row in np.flatnonzero(inside[:, 0] < inside[:, 1]):
            parts[owners[row]].append(block[slice(*inside[row])].copy())
        first += len(block)
    excerpts = [Recording(array=np.concatenate(own), rate=rate) for own in parts.values()]
    found = zip(parts, state.reading(excerpts), strict=True)
    return {label: own for label, own in found if isinstance(own, TimedFrames)}


def _widened(spans: np.ndarray, end: float) -> np.ndarray:
    return _shared_out((spans + np.array([-MARGIN, MARGIN])).clip(0, end))


def _shared_out(times: np.ndarray) -> np.ndarray:
    """Windows' starts and ends, with what two of them overlap in divided between them."""
    spans, overlaps = times.astype(float), times[1:, 0] < times[:-1, 1]
    middles = (times[1:, 0] + times[:-1, 1])[overlaps] / 2
    spans[1:, 0][overlaps] = spans[:-1, 1][overlaps] = middles
    return spans


def _usual_cosine(vectors: np.ndarray, times: np.ndarray) -> float:
    """Between two windows of one voice: mostly, the next that shares no audio is the same voice."""
    following = times[:, 0].searchsorted(times[:, 1])
    firsts = np.flatnonzero(following < len(times))
    cosines = np.vecdot(vectors[firsts], vectors[following[firsts]])
    return float(np.clip(np.quantile(cosines, 0.6) if len(cosines) else 0, *USUAL_COSINES))


def _best_path(gains: np.ndarray, cost: float) -> np.ndarray:
    """Viterbi's algorithm on steps × states, where every change of state has this cost."""
    totals, leaders, stays = gains[0].astype(float), [], []
    for own in gains[1:]:
        leaders.append(totals.argmax())
        by_changing = totals[leaders[-1]] - cost
        stays.append(totals >= by_changing)
        totals = np.maximum(totals, by_changing) + own
    path = [totals.argmax()]
    for leader, stay in zip(reversed(leaders), reversed(stays), strict=True):
        path.append(path[-1] if stay[path[-1]] else leader)
    return np.array(path[::-1])
