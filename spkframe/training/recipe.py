"""A choice of components, and the way from labelled frames to a recogniser."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from spkframe.base.errors import require
from spkframe.base.threads import single_threaded_blas
from spkframe.contracts.algorithm import Algorithm
from spkframe.contracts.family import Family, Task
from spkframe.contracts.initialiser import Initialiser
from spkframe.contracts.registry import check_pairing
from spkframe.contracts.scorer import Scorer
from spkframe.data.utterance import Utterance
from spkframe.features.augmenter import Augmenter
from spkframe.features.engine import Engine
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend
from spkframe.features.splits import hold_out
from spkframe.recognition.background import Background, Provenance
from spkframe.recognition.recogniser import Recogniser
from spkframe.recognition.state import State
from spkframe.scoring.gallery import Gallery
from spkframe.scoring.threshold_table import ThresholdTable
from spkframe.scoring.thresholds import ClosedSet, check_rate
from spkframe.training import impostors
from spkframe.training.background import as_background
from spkframe.training.checkpoints import Checkpoints
from spkframe.training.groups import group_thresholds
from spkframe.training.held_out import HeldOut
from spkframe.training.loop import Training, Watch, optimise
from spkframe.training.options import recipe_fields
from spkframe.training.voices import Voices

SCORER_TRIAL_SECONDS = 0.5
"""Of speech in each of the held-out trials that a scorer learns from."""
NO_BACKGROUND = ClosedSet(
    "its network has no background of other voices; make the model again with data.background, "
    "or with new --background"
)


class Fit(NamedTuple):
    recogniser: Recogniser
    training: Training
    frames: Frames
    """What it was trained on, without copies, in the model's units."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Recipe:
    frontend: Frontend
    init: Initialiser
    model: Family
    algo: Algorithm
    scorer: Scorer
    engine: Engine
    augment: Augmenter = field(default_factory=Augmenter)
    choices: dict[str, str] = field(default_factory=dict)
    """The components' names, for the record."""
    columns: tuple[str, ...] = ()
    """Those of the table that the frames come from, if they do."""
    synthetic: bool = False
    """Whether the voices are those of the demonstration."""
    seed: int = 0
    false_accept: float | None = 0.05
    checkpoint_seconds: float = 30.0
    checkpoints: Checkpoints | None = None
    watch: Watch | None = None

    def __post_init__(self) -> None:
        check_pairing(self.model, self.algo, self.engine)
        require(
            isinstance(self.seed, Integral) and self.seed >= 0, "seed must be a whole number from 0"
        )
        if self.false_accept is not None:
            check_rate(self.false_accept)

    @classmethod
    def named(cls, **given: Any) -> Self:
        """From options by name or as objects, and keys like `model.kernels` or `model__kernels`."""
        return cls(**recipe_fields(given))

    @contextmanager
    def running(self) -> Iterator[Self]:
        """With its engine started, and with checkpoints that last until the block succeeds."""
        with (
            self.engine.running(),
            single_threaded_blas(),
            Checkpoints(self.checkpoint_seconds) as checkpoints,
        ):
            yield replace(self, checkpoints=checkpoints)

    def fitted_to(self, utterances: Sequence[Utterance]) -> Self:
        """With its front-end and augmenter settled. Vectors are never augmented."""
        frontend = self.frontend.fit([utterance.recording for utterance in utterances])
        augment = self.augment.fit() if frontend.reads_audio else Augmenter()
        return replace(self, frontend=frontend, augment=augment, columns=utterances[0].dimensions)

    @property
    def is_pretrained(self) -> bool:
        """Whether it compares a network's embeddings, and so needs only enrol its speakers."""
        compares = "embeddings" in self.model.capabilities and not self.scorer.learns
        return self.frontend.pretrained and compares

    def shipped_voices(self) -> Voices | None:
        """The background that comes with its network, if one does."""
        path = self.frontend.background() if self.is_pretrained else None
        return Voices.beside(path) if path else None

    def fit(
        self,
        frames: Frames,
        background: Frames | None = None,
        calibrate: bool = True,
        utterances: Sequence[Utterance] = (),
    ) -> Fit:
        """A recogniser of the frames' speakers, with thresholds unless `calibrate` is false.

        `utterances` are those of the background, where they are known.
        """
        if not background and (voices := self.shipped_voices()):
            background, utterances = voices.frames(), voices.utterances()
        if self.scorer.needs_cohort or (background and self.is_pretrained):
            require(
                background,
                "this scorer needs a cohort of other voices; give data.background, or scorer=tnorm",
            )
            assert background
            return _enrolled(self.fit_background(background, utterances), frames)
        recipe, held_out = replace(self, model=self.model.for_speakers(frames.names)), None
        if (whole := background) and self.false_accept is not None:
            background, held_out = impostors.divide(whole)
        fit = recipe._fit_uncalibrated(frames, background)
        if not calibrate or self.false_accept is None:
            return fit

        def refit(others: Frames) -> State:
            unwatched = replace(recipe, watch=None)
            return unwatched._fit_uncalibrated(others, background).recogniser.state

        state = fit.recogniser.state
        thresholds = (
            NO_BACKGROUND
            if self.is_pretrained
            else impostors.thresholds_for(state, frames, held_out, whole, refit, self.false_accept)
        )
        return fit._replace(recogniser=Recogniser(replace(state, thresholds=thresholds)))

    def fit_background(
        self, frames: Frames, utterances: Sequence[Utterance] = (), others: Frames | None = None
    ) -> Fit:
        """A recogniser of nobody, whose cohort, calibration and thresholds come from these voices.

        `utterances` are those of the frames. `others` is handed to the model as its background.
        """
        began = time.perf_counter()
        learnt, held_out = HeldOut.divide(frames, utterances)
        languages = {each.speaker: each.columns.get("language", "") for each in utterances}
        recipe = replace(self, model=self.model.for_speakers(learnt.names))
        fit = recipe.fit_model(learnt, others, languages)
        state = as_background(fit.recogniser.state, learnt, held_out, self.false_accept)
        if self.is_pretrained and not isinstance(state.thresholds, ClosedSet):
            rule = group_thresholds(
                state, held_out.frames, languages, state.thresholds.false_accept
            )
            state = replace(state, thresholds=rule)
        elif isinstance(table := state.thresholds, ThresholdTable):
            strangers = impostors.judged(state, impostors.trials_of(held_out.frames))
            state = replace(state, thresholds=impostors.checked(state, table, strangers, frames))
        return fit._replace(recogniser=Recogniser(state), seconds=time.perf_counter() - began)

    def _fit_uncalibrated(self, frames: Frames, background: Frames | None) -> Fit:
        began = time.perf_counter()
        method = self._fit_with_scorer if self.scorer.learns else self.fit_model
        fit = method(frames, background)
        state = fit.recogniser.state
        state = impostors.with_cohort(state, background) if background else state
        return fit._replace(recogniser=Recogniser(state), seconds=time.perf_counter() - began)

    def fit_model(
        self,
        frames: Frames,
        background: Frames | None = None,
        languages: Mapping[str, str] | None = None,
    ) -> Fit:
        """The model alone: no cohort, no fitted scorer and no thresholds."""
        task = Task.of(
            self.model,
            self.init,
            frames,
            background,
            self.frontend.narrow_view(),
            seed=(self.seed,),
            checkpoints=self.checkpoints,
            conditions=("clean", *self.augment.conditions()),
            languages=languages or {},
        )
        training = optimise(self.algo, task, watch=self.watch)
        voices = len(frames.names) + len(background.names if background else ())
        shared = Background(
            self.frontend,
            frames.dims,
            task.encoder,
            self.scorer,
            self.augment,
            provenance=Provenance(self.choices, voices, self.columns, self.synthetic),
        )
        band = None if self.model.handles_narrow else task.narrow_band
        state = State(shared, replace(Gallery.of(training.model, frames), narrow_band=band))
        return Fit(Recogniser(state), training, task.frames.clean())

    def _fit_with_scorer(self, frames: Frames, background: Frames | None) -> Fit:
        """A model is over-confident on its own frames, so the scorer learns from held-out ones.

        The model is not then retrained on them, which would shift the scores that were learnt.
        """
        split = hold_out(frames)[0]
        require(
            len(split.test.rows),
            "there is too little speech to hold out for this scorer; use scorer=bayes",
        )
        fit, tests = (
            self.fit_model(frames.select(split.train), background),
            frames.select(split.test),
        )
        state = fit.recogniser.state
        trials = tests.select(tests.cut(SCORER_TRIAL_SECONDS)).encoded(state.background.encoder)
        scorer = self.scorer.fit(state.evidence(trials), trials.speakers)
        state = replace(state, background=replace(state.background, scorer=scorer))
        return fit._replace(recogniser=Recogniser(state))


def _enrolled(empty: Fit, frames: Frames) -> Fit:
    """A fit of nobody, with the frames' speakers enrolled."""
    began, state = time.perf_counter(), empty.recogniser.state
    speech = frames.with_copies().encoded(state.background.encoder)
    state = state.enrolled(frames.names, speech.gather())
    speakers = state.gallery.model.only(state.gallery.cohort + np.arange(len(frames.names)))
    training = replace(empty.training, step=replace(empty.training.step, model=speakers))
    seconds = empty.seconds + time.perf_counter() - began
    return Fit(Recogniser(state), training, speech.clean(), seconds)
