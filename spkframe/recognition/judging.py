"""From recordings to decisions, in memory that does not grow with their length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, Self

import numpy as np

from spkframe.base.errors import NoSpeechError, Refusal, UnreadableError, require
from spkframe.base.threads import cores, single_threaded_blas, threaded
from spkframe.contracts.scorer import Evidence
from spkframe.contracts.templates import TemplateModel
from spkframe.data.recording import Recording
from spkframe.features.frontend import TimedFrames
from spkframe.features.reading import Reading, by_size
from spkframe.features.shard import traits_of
from spkframe.numerics.compile_budget import small_job
from spkframe.recognition.decisions import Decision
from spkframe.recognition.state import State
from spkframe.scoring.thresholds import check_rate

BATCH_BYTES = 2 << 20
"""Most bytes of audio files that one thread judges together."""
BATCH_RECORDINGS = 64
"""Most recordings, for each core, that are read before any decision is given."""
HELD_FRAMES = 30_000
"""Frames that are gathered before the model is called."""


@dataclass(frozen=True)
class Judge:
    """One question that is put to a recogniser's state: who is it, or is it this speaker?"""

    state: State
    threshold: Callable[[Evidence | None], float | np.ndarray] | None
    """None in closed-set identification."""
    top: int = 1
    claimed: int | None = None
    """In verification, the speaker's place."""

    @classmethod
    def identifying(
        cls, state: State, top: int = 1, closed_set: bool = False, rate: float | None = None
    ) -> Self:
        require(top >= 1, "top must be 1 or more")
        if closed_set or (rate is None and state.closed_set_reason) or not state.speakers:
            return cls(state, None, top)
        return cls(state, _at_rate(state, state.open_set_thresholds().to_identify, rate), top)

    @classmethod
    def verifying(cls, state: State, speaker: str, rate: float | None = None) -> Self:
        claimed = state.place_of(speaker)
        threshold = _at_rate(state, state.open_set_thresholds().to_verify, rate)
        return cls(state, threshold, claimed=claimed)

    def decisions(self, recordings: Iterable[Recording]) -> Iterator[Decision]:
        waiting = iter(recordings)
        while some := list(islice(waiting, BATCH_RECORDINGS * cores())):
            batches = [some[rows] for rows in by_size(some, BATCH_BYTES)]
            with single_threaded_blas():
                decisions = list(chain(*threaded(self._decisions_of, batches)))
            yield from decisions

    def decide(self, evidence: Evidence, blanks: Sequence[Decision]) -> list[Decision]:
        """The decisions, which so far say only where each utterance is, filled in."""
        if not self.state.speakers:
            return [replace(each, reason="unknown", detail="nobody is enrolled") for each in blanks]
        scores, calibration = self.state.scores(evidence), self.state.background.calibration
        thresholds: Any = repeat(None)
        llrs: Any = repeat(None)
        if self.threshold:
            thresholds = np.broadcast_to(self.threshold(evidence), len(scores)).tolist()
        if calibration and evidence.seconds is not None:
            llrs = calibration.llr(scores, evidence.seconds)
        return list(map(self._decided, blanks, scores, thresholds, llrs))

    def _decided(
        self, blank: Decision, scores: np.ndarray, threshold: float | None, llrs: np.ndarray | None
    ) -> Decision:
        names, is_claim = self.state.speakers, self.claimed is not None
        best = [] if is_claim else _best(scores, self.top)
        place = best[0] if self.claimed is None else self.claimed
        is_accepted = threshold is None or scores[place] > threshold
        return replace(
            blank,
            speaker=names[place] if is_accepted else None,
            candidate=names[place],
            score=float(scores[place]),
            threshold=threshold,
            reason=None if is_accepted else "unknown",
            ranking=tuple((names[each], float(scores[each])) for each in best),
            probability=None if llrs is None else _posterior(llrs[[place]] if is_claim else llrs),
        )

    def _decisions_of(self, recordings: list[Recording]) -> list[Decision]:
        evidence, refusals = evidence_of(self.state, recordings)
        blanks = [
            Decision(replace(each, start=None, end=None).name, start=each.start, end=each.end)
            for each in recordings
        ]
        heard = [blank for blank, refusal in zip(blanks, refusals, strict=True) if not refusal]
        decided = iter(self.decide(evidence, heard) if evidence else ())
        return [
            refused(blank, refusal) if refusal else next(decided)
            for blank, refusal in zip(blanks, refusals, strict=True)
        ]


def refused(blank: Decision, refusal: Refusal) -> Decision:
    reason = "no_speech" if isinstance(refusal, NoSpeechError) else "unreadable"
    return replace(blank, reason=reason, detail=str(refusal))


def _at_rate(
    state: State, rule: Callable[..., float | np.ndarray], rate: float | None
) -> Callable[[Evidence | None], float | np.ndarray]:
    rate = state.open_set_thresholds().false_accept if rate is None else check_rate(rate)
    threshold = partial(rule, len(state.speakers), rate)
    require(
        threshold(None) < state.ceiling,
        "with so few voices, nobody could pass at this rate of false accepts; "
        "allow more, or train with data.background",
    )
    return threshold


def _best(scores: np.ndarray, count: int) -> list[int]:
    """The places of the highest scores, best first, without sorting them all."""
    if count == 1:
        return [int(scores.argmax())]
    least = np.partition(scores, -min(count, len(scores)))[-min(count, len(scores))]
    leaders = np.flatnonzero(scores >= least)
    return leaders[np.argsort(-scores[leaders], kind="stable")[:count]].tolist()


def _posterior(llrs: np.ndarray) -> float:
    """That the likeliest of these speakers spoke, at even odds of one of them and a stranger."""
    best = float(llrs.max())
    stranger = np.exp(min(np.log(len(llrs)) - best, 700))
    return float(1 / (np.exp(llrs - best).sum(dtype=float) + stranger))


@small_job()
def evidence_of(
    state: State, recordings: Sequence[Recording]
) -> tuple[Evidence | None, list[Refusal | None]]:
    """The evidence of the recordings that can be judged, and why each of the others cannot."""
    model, reading = state.gallery.model, state.reading(recordings)
    additive = state.gallery.summaries if isinstance(model, TemplateModel) else state.gallery.sums
    totals: dict[int, np.ndarray] = {}
    sizes = np.zeros((len(recordings), 3))
    for owners, spoken in _gathered(reading):
        shard = state.shard(spoken)
        for owner, row in zip(owners, additive(shard), strict=True):
            totals[owner] = totals.get(owner, 0) + row
        own = np.column_stack([shard.lengths, shard.seconds, shard.seconds * shard.narrow])
        np.add.at(sizes, list(owners), own)
    refusals = [reading.refusal(index) for index in range(len(recordings))]
    if not (heard := [index for index, refusal in enumerate(refusals) if not refusal]):
        return None, refusals
    sums, (frames, seconds, narrow_seconds) = np.stack([totals[n] for n in heard]), sizes[heard].T
    if isinstance(model, TemplateModel):
        sums = model.compare(model.make_probes(sums), model.templates)
        sums = sums * frames[:, None].astype(sums.dtype)
    traits = traits_of(seconds, narrow=narrow_seconds > seconds / 2)
    return state.gallery.evidence_from(sums, frames.astype(int), traits), refusals


def _gathered(reading: Reading) -> Iterator[tuple[list[int], list[TimedFrames]]]:
    """A few segments at a time, and the recordings that they are of."""
    owners, spoken, frames = list[int](), list[TimedFrames](), 0
    for owner, segment in reading.segments():
        owners.append(owner)
        spoken.append(segment)
        if (frames := frames + len(segment.values)) >= HELD_FRAMES:
            yield owners, spoken
            owners, spoken, frames = [], [], 0
    if spoken:
        yield owners, spoken


def windows_of(recording: Recording, seconds: float, hop: float | None) -> Iterator[Recording]:
    """Its windows and, if reading fails, the rest of it, so that the failure is reported there."""
    reached = None
    try:
        for reached in recording.windows(seconds, hop):
            yield reached
    except UnreadableError:
        yield replace(recording, start=reached.end) if reached else recording
    else:
        if reached is None:
            yield recording
