"""The pretrained recogniser, which starts with no speakers and needs no training."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from spkframe.base.errors import NoSpeechError, UnreadableError, require
from spkframe.contracts.registry import component
from spkframe.data.arguments import Audio, corpus, utterances
from spkframe.data.demo import speak
from spkframe.data.recording import Recording
from spkframe.features.augmenter import Augmenter
from spkframe.features.extraction import extract
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend, TimedFrames
from spkframe.recognition.decisions import Decision
from spkframe.recognition.judging import Judge, refused
from spkframe.recognition.recogniser import Recogniser, load
from spkframe.recognition.state import State
from spkframe.scoring.gallery import Gallery
from spkframe.training.options import CONF
from spkframe.training.recipe import NO_BACKGROUND, Recipe


def new(
    *, network: str | os.PathLike | None = None, background: Any = None, rate: int | None = None
) -> Recogniser:
    """A pretrained recogniser of nobody, ready to `enrol`. The default network is fetched once.

    `network` is another ONNX export. It can reject strangers only if given a `background`: a corpus
    of other voices as `train` takes it, in which `rate` is that of arrays of samples.
    """
    frontend = pretrained_frontend(network)
    if background is None and (shipped := frontend.background()):
        state = load(shipped).state
        return Recogniser(replace(state, background=replace(state.background, frontend=frontend)))
    recipe = pretrained_recipe(frontend)
    if background is None:
        return Recogniser(_unlearnt(recipe))
    voices = corpus(background, rate, None, False)
    with recipe.running() as recipe:
        (speech,) = extract([voices], frontend, recipe.engine, augmenter=recipe.augment.fit())
        assert speech
        fit = recipe.fit_background(speech.frames, speech.utterances)
    return Recogniser(emptied(fit.recogniser.state))


def compare(
    a: Audio,
    b: Audio,
    *,
    rate: int | None = None,
    false_accept: float | None = None,
    model: Recogniser | None = None,
) -> Decision:
    """Whether two recordings are of one person. The decision is true if they are.

    It is that of verifying `b` with `a` alone enrolled, in the pretrained recogniser or in a
    `model` that `new` made. If either has no speech or cannot be read, its `path` is that one's.
    """
    sides = [utterances(audio, rate, False) for audio in (a, b)]
    require(all(len(side) == 1 for side in sides), "give exactly two recordings to compare")
    pair = [side[0].recording for side in sides]
    state = (model or new()).state
    require(
        state.background.provenance.trained_on is None and state.background.frontend.reads_audio,
        "this model was trained on its speakers; compare with one that spkframe new made",
    )
    state = replace(state, gallery=state.gallery.only(np.arange(0)))
    heard = list(state.reading(pair))
    for kind in (UnreadableError, NoSpeechError):
        for recording, found in zip(pair, heard, strict=True):
            if isinstance(found, kind):
                return refused(Decision(recording.name), found)
    first, second = (state.shard([each]) for each in heard if isinstance(each, TimedFrames))
    state = state.enrolled(["first"], first)
    judge = Judge.verifying(state, "first", false_accept)
    (decision,) = judge.decide(state.evidence(second), [Decision(pair[1].name)])
    return replace(decision, speaker=pair[0].name if decision else None, candidate=pair[0].name)


def pretrained_frontend(network: str | os.PathLike | None = None) -> Frontend:
    """The front-end of the default network, or of this file, ready for use."""
    settings = {} if network is None else {"network": os.fspath(network)}
    return component("frontend", _options()["frontend"], **settings).fit([])


def pretrained_recipe(frontend: Frontend) -> Recipe:
    """What `new` learns a background with."""
    return replace(Recipe.named(**_options()), frontend=frontend)


def emptied(state: State) -> State:
    """Without its speakers, a cohort that its scorer does not need, and copies at enrolment."""
    gallery, background = state.gallery.only(np.arange(0)), state.background
    if not background.scorer.needs_cohort:
        nobody = gallery.model.only(np.arange(0))
        gallery = Gallery(nobody, (), gallery.frames[:0], gallery.seconds[:0])
    chosen = {k: v for k, v in background.provenance.trained_with.items() if k != "augment"}
    provenance = replace(background.provenance, trained_with=chosen, trained_on=None)
    background = replace(background, augmenter=Augmenter(), provenance=provenance)
    return replace(state, background=background, gallery=gallery)


def _unlearnt(recipe: Recipe) -> State:
    """Plain cosines: one embedding shows the model its dimensions, and nothing else."""
    embedding = recipe.frontend.frames(Recording(array=speak(0, 0, 2.0), rate=16_000))[:1]
    state = recipe.fit_model(Frames.of([embedding], [0])).recogniser.state
    return emptied(replace(state, thresholds=NO_BACKGROUND))


def _options() -> dict[str, str]:
    import yaml

    return yaml.safe_load((CONF / "pretrained.yaml").read_text(encoding="utf-8"))
