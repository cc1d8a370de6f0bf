from dataclasses import replace

import numpy as np
import pytest

from networks import tiny_network
from spkframe import Frames, Recording, SpkframeError
from spkframe.data.demo import speak
from spkframe.data.utterance import Utterance
from spkframe.features.extraction import extract
from spkframe.scoring.detection import ScoredTrials
from spkframe.training.held_out import HeldOut
from spkframe.training.recipe import Recipe

RECIPE = Recipe.named(frontend="precomputed", model="cosine", scorer="asnorm")


def embeddings(seed, speakers, each=2, accents=0.0):
    """A vector an utterance. Speakers of one of five languages share an accent."""
    rng, labels = np.random.default_rng(seed), np.arange(speakers).repeat(each)
    shared = accents * np.random.default_rng(0).normal(size=(5, 24))[labels % 5]
    vectors = shared + rng.normal(size=(speakers, 24))[labels] + rng.normal(size=shared.shape)
    return Frames.of(list(vectors[:, None]), labels)


def tried(empty, frames):
    """Each speaker's second utterance against everyone's first: scores, and their ratios."""
    frames = frames.encoded(empty.background.encoder)
    first, second = (frames.select(frames.spans.where(slice(n, None, 2))).gather() for n in (0, 1))
    state = empty.enrolled(frames.names, first)
    scores = state.scores(state.evidence(second))
    return state, scores, state.background.calibration.llr(scores, second.seconds)


def test_it_is_calibrated_and_keeps_its_rate_on_other_speakers():
    empty = RECIPE.fit_background(embeddings(1, 800)).recogniser.state
    assert empty.speakers == () and empty.gallery.cohort == 600
    state, scores, llrs = tried(empty, embeddings(2, 300))
    is_target = np.eye(300, dtype=bool)
    figures = ScoredTrials(llrs.ravel(), is_target.ravel(), 0.01).figures()
    assert figures["cllr"] - figures["min_cllr"] < 0.05
    let_in = scores[~is_target] > state.thresholds.to_verify(1, 0.05)
    assert let_in.mean() == pytest.approx(0.05, abs=0.01)


def test_impostors_speak_the_same_language_where_that_is_known():
    frames = embeddings(1, 800, accents=1.5)
    known = [Utterance(Recording(), "", columns={"language": str(s % 5)}) for s in frames.speakers]
    recipe, gaps = Recipe.named(frontend="precomputed", model="cosine", scorer="raw"), []
    alike = np.arange(300)[:, None] % 5 == np.arange(300) % 5
    for utterances in (known, ()):
        empty = recipe.fit_background(frames, utterances).recogniser.state
        llrs = tried(empty, embeddings(2, 300, accents=1.5))[2]
        figures = ScoredTrials(llrs[alike], np.eye(300, dtype=bool)[alike], 0.01).figures()
        gaps.append(figures["cllr"] - figures["min_cllr"])
    assert gaps[0] < 0.05 and gaps[1] > 3 * gaps[0]


def test_speakers_with_several_sessions_are_the_ones_held_out():
    frames = embeddings(1, 60)
    origins = frames.origins.copy()
    origins["session"][1:30:2] = 1
    learnt, held_out = HeldOut.divide(replace(frames, origins=origins))
    assert held_out.frames.names == frames.names[:15] and learnt.names == frames.names[15:]


def test_single_vectors_give_no_calibration_and_few_speakers_no_thresholds():
    state = RECIPE.fit_background(embeddings(1, 20, each=1)).recogniser.state
    assert state.background.calibration is None and "24 speakers" in state.closed_set_reason
    with pytest.raises(SpkframeError, match="4 other speakers"):
        RECIPE.fit_background(embeddings(1, 3))


def test_single_clips_are_embedded_again_in_halves(tmp_path):
    clips = [Utterance(Recording(array=speak(n, 0, 3.0), rate=16_000), str(n)) for n in range(12)]
    network = tiny_network(tmp_path / "tiny.onnx")
    recipe = Recipe.named(frontend="campplus", frontend__network=network, augment="none")
    recipe = recipe.fitted_to(clips)
    (speech,) = extract([clips], recipe.frontend, recipe.engine)
    state = recipe.fit_background(speech.frames, speech.utterances).recogniser.state
    assert speech.frames.count == 12 and state.background.calibration.seconds.max() < 2
