"""The verbs that users call on a trained model."""

import os
import threading
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from spkframe.base.errors import SpkframeError, remedy_for, require
from spkframe.base.stored import field_values
from spkframe.base.text import counted
from spkframe.contracts import storage
from spkframe.contracts.model import Model
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.data.arguments import Audio, corpus, utterances
from spkframe.data.names import name_among, speaker_name
from spkframe.data.recording import Recording
from spkframe.data.rttm import turns_of
from spkframe.data.streams import Chunk
from spkframe.data.utterance import Utterance
from spkframe.features.encoders import Encoder
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend
from spkframe.recognition import enrolment
from spkframe.recognition.decisions import Decision
from spkframe.recognition.judging import Judge, evidence_of, windows_of
from spkframe.recognition.migrations import MIGRATIONS
from spkframe.recognition.state import State
from spkframe.recognition.timelines import diarisation, listening
from spkframe.recognition.timelines.timeline import Timeline
from spkframe.scoring import checked_thresholds, group_thresholds  # noqa: F401 (files name them)

T = TypeVar("T")


class Recogniser:
    """Names speakers, and gains and loses them. Any verbs may be called at once, from any threads.

    Each call works on the speakers as they were when it began. A change is made whole or not at
    all, and lasts once `save` has written it.
    """

    def __init__(self, state: State) -> None:
        self.state, self._changing = state, threading.Lock()

    def __reduce__(self) -> tuple:
        return type(self), (self.state,)

    def __repr__(self) -> str:
        return f"<Recogniser of {counted(len(self.speakers), 'speaker')}>"

    @property
    def speakers(self) -> tuple[str, ...]:
        return self.state.speakers

    @property
    def closed_set_reason(self) -> str | None:
        """Why it cannot reject strangers, if it cannot."""
        return self.state.closed_set_reason

    @property
    def frontend(self) -> Frontend:
        return self.state.background.frontend

    @property
    def dims(self) -> int:
        return self.state.background.dims

    @property
    def encoder(self) -> Encoder:
        return self.state.background.encoder

    @property
    def scorer(self) -> Scorer:
        return self.state.background.scorer

    @property
    def model(self) -> Model:
        return self.state.gallery.model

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
        require(window or hop is None, "a hop needs a window")
        judge = Judge.identifying(self.state, top, closed_set, false_accept)
        found: Iterable[Recording] = self._recordings(audio, rate)
        if window is not None:
            require(self.frontend.reads_audio, "windows need audio, and this model reads features")
            found = (each for recording in found for each in windows_of(recording, window, hop))
        return judge.decisions(found)

    def verify(
        self,
        speaker: str,
        audio: Audio,
        *,
        rate: int | None = None,
        false_accept: float | None = None,
    ) -> Decision:
        """Whether one recording is of this speaker. The decision is true if it is accepted."""
        decisions = self.verify_all(speaker, audio, rate=rate, false_accept=false_accept)
        return _only(decisions, "verify_all")

    def verify_all(
        self,
        speaker: str,
        audio: Audio,
        *,
        rate: int | None = None,
        false_accept: float | None = None,
    ) -> Iterator[Decision]:
        """A decision for each recording on whether it is of this speaker."""
        judge = Judge.verifying(self.state, speaker, false_accept)
        return judge.decisions(self._recordings(audio, rate))

    def likelihoods(self, audio: Audio, *, rate: int | None = None) -> dict[str, float]:
        """The model's sum for each speaker before any scorer: for densities, the log-likelihood."""
        state, recording = self.state, _only(self._recordings(audio, rate), "it on each")
        evidence, (refusal,) = evidence_of(state, [recording])
        if refusal:
            raise refusal
        assert evidence
        units = state.gallery.model.is_density * self.encoder.log_jacobian * evidence.lengths[0]
        sums = evidence.sums[0, evidence.cohort :] + units
        return dict(zip(state.speakers, sums.tolist(), strict=True))

    def diarise(self, audio: Audio, **options: Any) -> Timeline:
        """Who spoke when in one recording. It takes `rate`, `speakers` and `false_accept`."""
        return diarisation.diarise(self.state, audio, **options)

    diarize = diarise

    def listen(self, chunks: Iterable[Chunk], rate: int, **options: Any) -> Iterator[Decision]:
        """Decisions on audio as it arrives. The options are those of `identify_all`."""
        return listening.listen(self.state, chunks, rate, **options)

    def enrol(
        self,
        speaker: Any,
        audio: Audio = None,
        *,
        rate: int | None = None,
        force: bool = False,
        rttm: str | os.PathLike | None = None,
        label: str | None = None,
    ) -> Self:
        """Add a speaker, or add to what is known of one.

        Given a labelled corpus alone, as `train` takes it, it does so for each of its speakers.
        Given `rttm`, it takes only the turns that bear `label` there, or else the speaker's name.
        Audio that seems to be another speaker's is refused unless `force` is true.
        """
        require(rttm or label is None, "a label needs an RTTM file; give --rttm")
        if audio is None:
            require(rttm is None, "with an RTTM file, give a name and the recording")
            found = self._checked(corpus(speaker, rate, None, not self.frontend.reads_audio))
        else:
            name = speaker_name(speaker)
            listed = self._utterances(audio, rate)
            own = [each.recording for each in listed if each.speaker in ("", name)]
            own = turns_of(label or name, own, Path(rttm).expanduser()) if rttm else own
            require(own, f"give at least one recording of {name}")
            found = [Utterance(recording, name) for recording in own]
        names, shard = enrolment.speech_to_enrol(self.state, found, skip_silent=bool(rttm))
        with self._changing:
            self.state = enrolment.enrolled(self.state, names, shard, force)
        return self

    enroll = enrol

    def remove(self, speaker: str, *, closed_set: bool = False) -> Self:
        """Forget all that is stored for a speaker alone. What all speakers share stays.

        If the model could then no longer reject strangers, it takes `closed_set=True`.
        """
        with self._changing:
            self._shrink_to(self.state.without(speaker), closed_set)
        return self

    def rename(self, old: str, new: str, *, merge: bool = False, closed_set: bool = False) -> Self:
        """Change a speaker's name. With `merge`, the new one may be in use: the two become one."""
        with self._changing:
            state = self.state
            old = state.speakers[state.place_of(old)]
            new = name_among(new, [name for name in state.speakers if name != old])
            if new == old or new not in state.gallery.places:
                self.state = state.renamed(old, new)
            else:
                require(
                    merge, f"{new} is enrolled; give --merge (merge=True) if they are one person"
                )
                self._shrink_to(state.merged(old, new), closed_set)
        return self

    def info(self) -> dict[str, Any]:
        """Its speakers with their frames and seconds of speech, its making, and its thresholds."""
        state = self.state
        gallery, count = state.gallery, len(state.speakers)
        rule = None if state.closed_set_reason else state.open_set_thresholds()
        stated = rule if count else None

        def by_name(values: np.ndarray) -> dict[str, Any]:
            return dict(zip(state.speakers, values[gallery.cohort :].tolist(), strict=True))

        return {
            "speakers": by_name(gallery.frames),
            "seconds": by_name(gallery.seconds.round(2)),
            "parameters": gallery.model.size,
            "background_voices": gallery.cohort,
            **field_values(state.background.provenance),
            "closed_set": state.closed_set_reason,
            "false_accept": rule and rule.false_accept,
            "identify_threshold": stated and float(stated.to_identify(count, stated.false_accept)),
            "verify_threshold": stated and float(stated.to_verify(count, stated.false_accept)),
        }

    def save(self, path: str | os.PathLike) -> None:
        """Write the model file, whole or not at all. A new one is private to its owner."""
        try:
            with self._changing:  # or an earlier state could be the last one written
                storage.write(Path(path).expanduser(), self.state)
        except OSError as error:
            raise SpkframeError(f"cannot write {path}: {remedy_for(error)}") from None

    def evidence(self, frames: Frames) -> Evidence:
        """For frames that are already in the model's units."""
        return self.state.evidence(frames)

    def scores(self, evidence: Evidence) -> np.ndarray:
        """Utterances × named speakers."""
        return self.state.scores(evidence)

    def _shrink_to(self, state: State, closed_set: bool) -> None:
        require(
            closed_set or self.closed_set_reason or not state.closed_set_reason,
            f"the model would then give every stranger a name: {state.closed_set_reason}. "
            "Give --closed-set (closed_set=True) to accept that",
        )
        self.state = state

    def _recordings(self, audio: Audio, rate: int | None) -> list[Recording]:
        return [each.recording for each in self._utterances(audio, rate)]

    def _utterances(self, audio: Audio, rate: int | None) -> list[Utterance]:
        return self._checked(utterances(audio, rate, not self.frontend.reads_audio))

    def _checked(self, found: list[Utterance]) -> list[Utterance]:
        columns = self.state.background.provenance.columns
        require(
            not columns or all(each.dimensions in ((), columns) for each in found),
            f"the table's numeric columns must be, in this order: {', '.join(columns)}",
        )
        return found


def load(path: str | os.PathLike) -> Recogniser:
    """The recogniser in a model file."""
    state = storage.read(Path(path).expanduser(), MIGRATIONS)
    require(isinstance(state, State), f"{path} is not a model; give a run's model.spk")
    return Recogniser(state)


def _only(items: Iterable[T], instead: str) -> T:
    found = list(islice(items, 2))
    require(len(found) == 1, f"give exactly one recording, or use {instead}")
    return found[0]
