"""A trained model with all that it needs to be used: the contents of a model file."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from spkframe.base.errors import (
    NoSpeechError,
    Refusal,
    SpkframeError,
    UnreadableError,
    remedy_for,
    require,
)
from spkframe.base.stored import Stored
from spkframe.base.threads import cores, single_threaded_blas, threaded
from spkframe.contracts import storage
from spkframe.contracts.model import Model
from spkframe.contracts.registry import unknown
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.data.arguments import Audio, utterances
from spkframe.data.names import loosely, speaker_name
from spkframe.data.recording import Recording
from spkframe.features.encoders import Encoder
from spkframe.features.extraction import by_size
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend
from spkframe.features.pieces import Pieces
from spkframe.features.shard import Shard
from spkframe.numerics.array_tiles import CheapestTiles
from spkframe.numerics.compile_budget import small_job
from spkframe.recognition.decisions import Decision
from spkframe.scoring.thresholds import FEWEST_VOICES, TOO_FEW, Calibration

BATCH_BYTES = 2 << 20
"""Of recordings that one thread judges together."""


@dataclass(repr=False, eq=False)
class Recogniser(Stored):
    frontend: Frontend
    dims: int
    encoder: Encoder
    model: Model
    scorer: Scorer
    speakers: tuple[str, ...]
    enrolled: np.ndarray
    """Frames of each of the model's speakers: those of the cohort, then the named ones."""
    calibration: Calibration | None = None
    notes: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Recogniser of {len(self.speakers)} speakers>"

    @property
    def cohort(self) -> int:
        """Nameless background voices that scores are compared with."""
        return len(self.enrolled) - len(self.speakers)

    @property
    def closed_set_reason(self) -> str | None:
        """Why it cannot reject strangers, if it cannot."""
        if self.calibration:
            return self.calibration.objection(len(self.speakers))
        reason = self.notes.get("closed_set", "it was trained with open_set.false_accept=null")
        if reason == TOO_FEW and len(self.speakers) >= FEWEST_VOICES:
            return "it was trained with too few speakers; retrain it on them all"
        return reason

    def identify(self, audio: Audio, *, rate: int | None = None, **options: Any) -> Decision:
        """Who speaks in one recording. The options are those of `identify_all`."""
        return _only(self.identify_all(audio, rate=rate, **options), "identify_all")

    def identify_all(
        self,
        audio: Audio,
        *,
        rate: int | None = None,
        top: int = 1,
        closed_set: bool = False,
        false_accept: float | None = None,
        window: float | None = None,
        hop: float | None = None,
    ) -> Iterator[Decision]:
        """A decision for each recording or, given `window` in seconds, for each window of each."""
        require(top >= 1, "top must be 1 or more")
        require(window or hop is None, "a hop needs a window")
        threshold = None
        if not closed_set and (false_accept is not None or not self.closed_set_reason):
            threshold = self._reachable(
                self._thresholds().to_identify(len(self.speakers), false_accept)
            )

        def decide(blank: Decision, scores: np.ndarray) -> Decision:
            best = np.argsort(-scores, kind="stable")[:top]
            ranking = tuple((self.speakers[index], float(scores[index])) for index in best)
            return _decided(replace(blank, ranking=ranking), *ranking[0], threshold)

        found: Iterable[Recording] = self._recordings(audio, rate)
        if window is not None:
            require(self.frontend.reads_audio, "windows need audio, and this model reads features")
            found = (each for recording in found for each in _windows(recording, window, hop))
        return self._decisions(found, decide)

    def verify(
        self,
        speaker: str,
        audio: Audio,
        *,
        rate: int | None = None,
        false_accept: float | None = None,
    ) -> Decision:
        """Whether one recording is of this speaker. The decision is true if it is accepted."""
        return _only(
            self.verify_all(speaker, audio, rate=rate, false_accept=false_accept), "verify_all"
        )

    def verify_all(
        self,
        speaker: str,
        audio: Audio,
        *,
        rate: int | None = None,
        false_accept: float | None = None,
    ) -> Iterator[Decision]:
        index = self._index(speaker)
        threshold = self._reachable(self._thresholds().to_verify(len(self.speakers), false_accept))
        return self._decisions(
            self._recordings(audio, rate),
            lambda blank, scores: _decided(
                blank, self.speakers[index], float(scores[index]), threshold
            ),
        )

    def likelihoods(self, audio: Audio, *, rate: int | None = None) -> dict[str, float]:
        """The model's sum for each speaker before any scorer: for densities, the log-likelihood."""
        (evidence,) = self._evidence_of([_only(self._recordings(audio, rate), "it on each")])
        if isinstance(evidence, Exception):
            raise evidence
        units = self.model.is_density * self.encoder.log_jacobian * evidence.lengths[0]
        return dict(
            zip(self.speakers, (evidence.sums[0, self.cohort :] + units).tolist(), strict=True)
        )

    @small_job()
    def enrol(self, speaker: str, audio: Audio, *, rate: int | None = None) -> Self:
        """Add a speaker, or add to what is known of one. `save` makes it last."""
        self._require_free_scorer()
        name = speaker_name(speaker)
        if name not in self.speakers:
            for twin in (known for known in self.speakers if loosely(known) == loosely(name)):
                raise SpkframeError(
                    f"{twin} is enrolled; spell it so, or choose a clearly different name"
                )
        pieces = Pieces(self.frontend, self.dims, self._recordings(audio, rate, name))
        spoken = [self.encoder(frames) for some in pieces for _, frames in some]
        problems = [
            f"\n  {recording.name}: {refusal}"
            for index, recording in enumerate(pieces.recordings)
            if (refusal := pieces.refusal(index))
        ]
        require(not problems, f"{name} was not enrolled; mend or leave out:{''.join(problems)}")
        require(spoken, f"give at least one recording of {name}")
        speakers = tuple(dict.fromkeys([*self.speakers, name]))
        column = self.cohort + speakers.index(name)
        shard = _shard(spoken, column)
        enrolled = np.append(self.enrolled, np.zeros(len(speakers) - len(self.speakers), int))
        enrolled[column] += len(shard.values)
        try:
            self.model = self.model.enrol(shard)
        except SpkframeError as error:
            raise SpkframeError(f"{name} was not enrolled: {error}") from None
        self.speakers, self.enrolled = speakers, enrolled
        if self.model.pools_speakers and len(enrolled) > 3 * self.notes.get("trained_on", np.inf):
            logging.getLogger("spkframe").warning(
                "The model has outgrown its training; retrain it for better accuracy."
            )
        return self

    def remove(self, speaker: str) -> Self:
        """Forget all that is stored for a speaker alone. What all speakers share stays."""
        self._require_free_scorer()
        index = self._index(speaker)
        require(len(self.speakers) > 1, "that is the only speaker; delete the model instead")
        kept = np.delete(np.arange(len(self.enrolled)), self.cohort + index)
        self.model, self.enrolled = self.model.only(kept), self.enrolled[kept]
        self.speakers = self.speakers[:index] + self.speakers[index + 1 :]
        return self

    def info(self) -> dict[str, Any]:
        count, thresholds = len(self.speakers), None if self.closed_set_reason else self.calibration
        return {
            "speakers": dict(
                zip(self.speakers, self.enrolled[self.cohort :].tolist(), strict=True)
            ),
            "parameters": self.model.size,
            "background_voices": self.cohort,
            **self.notes,
            "closed_set": self.closed_set_reason,
            "false_accept": thresholds and thresholds.false_accept,
            "identify_threshold": thresholds and thresholds.to_identify(count),
            "verify_threshold": thresholds and thresholds.to_verify(count),
        }

    def save(self, path: str | os.PathLike) -> None:
        try:
            storage.write(Path(path).expanduser(), self)
        except OSError as error:
            raise SpkframeError(f"cannot write {path}: {remedy_for(error)}") from None

    def evidence(self, frames: Frames) -> Evidence:
        """For frames that are already in the model's units."""
        return Evidence(
            np.vstack(list(frames.map(self.model.scores))), frames.lengths, self.enrolled
        )

    def scores(self, evidence: Evidence) -> np.ndarray:
        """Utterances × named speakers."""
        return self.scorer.scores(evidence)[:, self.cohort :]

    def _recordings(
        self, audio: Audio, rate: int | None, speaker: str | None = None
    ) -> list[Recording]:
        """Where a table names speakers and one is asked for, only their rows."""
        found = utterances(audio, rate, not self.frontend.reads_audio)
        columns = self.notes.get("columns")
        require(
            not columns or all(each.dimensions in ((), columns) for each in found),
            f"the table's numeric columns must be, in this order: {', '.join(columns or ())}",
        )
        return [
            each.recording for each in found if speaker is None or each.speaker in ("", speaker)
        ]

    def _decisions(
        self, found: Iterable[Recording], decide: Callable[[Decision, np.ndarray], Decision]
    ) -> Iterator[Decision]:
        def judge(recording: Recording, evidence: Evidence | Refusal) -> Decision:
            whole = replace(recording, start=None, end=None)
            blank = Decision(whole.name, start=recording.start, end=recording.end)
            if isinstance(evidence, Evidence):
                return decide(blank, self.scores(evidence)[0])
            reason = "no_speech" if isinstance(evidence, NoSpeechError) else "unreadable"
            return replace(blank, reason=reason, detail=str(evidence))

        waiting = iter(found)
        while recordings := list(islice(waiting, 64 * cores())):
            batches = [recordings[rows] for rows in by_size(recordings, BATCH_BYTES)]
            with single_threaded_blas():
                evidence = chain(*threaded(self._evidence_of, batches))
                decisions = list(map(judge, recordings, evidence))
            yield from decisions

    @small_job()
    def _evidence_of(self, recordings: list[Recording]) -> list[Evidence | Refusal]:
        pieces = Pieces(self.frontend, self.dims, recordings)
        sums = np.zeros((len(recordings), 1, len(self.enrolled)))
        lengths = np.zeros((len(recordings), 1), int)
        for some in pieces:
            owners = [index for index, _ in some]
            shard = _shard([self.encoder(frames) for _, frames in some], 0)
            np.add.at(sums[:, 0], owners, self.model.scores(shard))
            np.add.at(lengths[:, 0], owners, shard.lengths)
        return [
            pieces.refusal(index) or Evidence(sums[index], lengths[index], self.enrolled)
            for index in range(len(recordings))
        ]

    def _index(self, speaker: str) -> int:
        if (name := speaker_name(speaker)) not in self.speakers:
            raise unknown("speaker", name, self.speakers)
        return self.speakers.index(name)

    def _thresholds(self) -> Calibration:
        if self.calibration is None or self.closed_set_reason:
            raise SpkframeError(f"this model cannot reject a voice: {self.closed_set_reason}")
        return self.calibration

    def _reachable(self, threshold: float) -> float:
        """Some scorers have a ceiling, which is low when there are few voices."""
        certain = Evidence(
            1e9 * np.eye(1, len(self.enrolled), self.cohort), np.ones(1), self.enrolled
        )
        require(
            threshold < self.scores(certain).max(),
            "with so few voices, nobody could pass at this rate of false accepts; "
            "allow more, or train with data.background",
        )
        return threshold

    def _require_free_scorer(self) -> None:
        require(
            not self.scorer.learns,
            "this model's scorer was fitted to its speakers; retrain it to change them",
        )


def load(path: str | os.PathLike) -> Recogniser:
    """The recogniser in a model file."""
    recogniser = storage.read(Path(path).expanduser())
    require(isinstance(recogniser, Recogniser), f"{path} is not a model; give a run's model.spk")
    return recogniser


def _shard(spoken: list[np.ndarray], speaker: int) -> Shard:
    lengths = np.array([len(frames) for frames in spoken])
    return Shard(np.concatenate(spoken), lengths, np.full_like(lengths, speaker), CheapestTiles())


def _decided(blank: Decision, candidate: str, score: float, threshold: float | None) -> Decision:
    decision = replace(blank, candidate=candidate, score=score, threshold=threshold)
    accepted = threshold is None or score > threshold
    return replace(decision, speaker=candidate) if accepted else replace(decision, reason="unknown")


def _windows(recording: Recording, seconds: float, hop: float | None) -> Iterator[Recording]:
    reached = None
    try:
        for reached in recording.windows(seconds, hop):
            yield reached
    except UnreadableError:
        # Judging the rest fails in the same way, and so reports it in its place.
        yield replace(recording, start=reached.end) if reached else recording
    else:
        if reached is None:
            yield recording


def _only(items: Iterable[Any], instead: str) -> Any:
    found = list(islice(items, 2))
    require(len(found) == 1, f"give exactly one recording, or use {instead}")
    return found[0]
