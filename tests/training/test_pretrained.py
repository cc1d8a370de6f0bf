"""The plumbing, on a tiny network; and the shipped files, which need no network to be read."""

import json
import stat
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

import spkframe
from helpers import write_voice, write_voices
from networks import tiny_network
from spkframe import SpkframeError
from spkframe.cli import parsing
from spkframe.cli.verbs import pretrained as _verbs  # noqa: F401 (registers them)
from spkframe.data.demo import speak
from spkframe.training.pretrained import compare, emptied, new
from spkframe.training.recipe import Recipe
from spkframe.training.voices import Voices
from spkframe_plugins.frontends.network.frontend import BACKGROUND


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return tiny_network(tmp_path_factory.mktemp("network") / "tiny.onnx")


@pytest.fixture(scope="module")
def others():
    return {f"other{n}": [speak(100 + n, take, 2.0) for take in range(2)] for n in range(30)}


@pytest.fixture(scope="module")
def learnt(network, others, tmp_path_factory):
    path = tmp_path_factory.mktemp("learnt") / "empty.spk"
    new(network=network, background=others, rate=16_000).save(path)
    return path


def test_from_nobody_to_some_and_back(learnt, tmp_path):
    model, test = spkframe.load(learnt), write_voice(tmp_path / "test.wav", 0, 9)
    assert model.speakers == () and model.identify(test).reason == "unknown"
    model.enrol(write_voices(tmp_path / "voices", ["Ann", "Bob"]))
    decision = model.identify(test)
    assert decision.candidate == "Ann" and decision.threshold and 0 < decision.probability <= 1
    assert model.remove("Bob").verify("Ann", test).score == pytest.approx(decision.score, abs=1e-5)
    assert model.remove("Ann").identify(test).candidate is None


def test_another_network_states_no_rate_without_a_background(network, voices):
    started, trained = (
        new(network=network).enrol(voices),
        spkframe.train(voices, frontend="campplus", frontend__network=network),
    )
    for model in (started, trained):
        decision = model.identify(voices / "speaker3/0.wav")
        assert (decision.speaker, decision.threshold, decision.probability) == (
            "speaker3",
            None,
            None,
        )
        with pytest.raises(SpkframeError, match="--background"):
            model.verify("speaker3", voices / "speaker3/0.wav")


def test_without_a_background_scores_are_plain_cosines(network):
    model, (a, b) = new(network=network), (speak(voice, 0, 2.0) for voice in range(2))
    x, y = (
        model.frontend.frames(spkframe.Recording(array=each, rate=16_000))[0] for each in (a, b)
    )
    score = model.enrol("Ann", a, rate=16_000).identify(b, rate=16_000).score
    assert score == pytest.approx(x @ y, abs=1e-5)


def test_training_with_a_background_states_a_rate_for_one_speaker(network, others):
    settings = {"frontend": "campplus", "frontend__network": network, "rate": 16_000}
    model = spkframe.train({"Ann": speak(0, 0, 3.0)}, background=others, model="plda", **settings)
    assert model.verify("Ann", speak(0, 1, 3.0), rate=16_000).threshold is not None


def test_new_makes_a_private_file_and_never_replaces_one(network, tmp_path, capsys):
    path = tmp_path / "family.spk"
    assert parsing.run(["new", str(path), "--network", network, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["speakers"] == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    (tmp_path / "link.spk").symlink_to(tmp_path / "nowhere")
    before = path.read_bytes()
    for taken in (path, tmp_path / "link.spk", tmp_path):
        with pytest.raises(SpkframeError, match="exists"):
            parsing.run(["new", str(taken), "--network", network])
    assert path.read_bytes() == before


def test_compare_is_verification_with_the_first_alone_enrolled(learnt, tmp_path):
    a, b = (write_voice(tmp_path / f"{take}.wav", 0, take) for take in range(2))
    expected = spkframe.load(learnt).enrol("Ann", a).verify("Ann", b, false_accept=0.2)
    busy = spkframe.load(learnt).enrol("first", write_voice(tmp_path / "other.wav", 1, 0))
    found = compare(a, b, model=busy, false_accept=0.2)
    assert (found.score, found.threshold) == pytest.approx((expected.score, expected.threshold))
    assert busy.speakers == ("first",) and found.candidate == str(a)


def test_compare_exits_as_verify_does(learnt, tmp_path, capsys):
    voice, other = (write_voice(tmp_path / f"{n}.wav", n, 0) for n in range(2))
    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(16_000), 16_000)
    (broken := tmp_path / "broken.wav").write_text("not audio")
    for pair, status, about in [
        ((voice, voice), 0, voice),
        ((voice, other), 1, other),
        ((silent, voice), 1, silent),
        ((voice, broken), 2, broken),
        ((broken, voice), 2, broken),
        ((silent, broken), 2, broken),
    ]:
        arguments = [*map(str, pair), "--model", str(learnt), "--json", "--false-accept", "0.3"]
        assert parsing.run(["compare", *arguments]) == status
        assert Path(json.loads(capsys.readouterr().out)["path"]) == about


def test_compare_refuses_a_model_that_was_trained_on_its_speakers(default_model, voices):
    with pytest.raises(SpkframeError, match="spkframe new"):
        compare(*[voices / "speaker0/0.wav"] * 2, model=spkframe.load(default_model))


def test_the_shipped_background_is_under_a_megabyte():
    assert sum(file.stat().st_size for file in BACKGROUND.parent.iterdir()) < 1_000_000


def test_the_shipped_model_is_what_the_shipped_voices_teach():
    """If not, run scripts/make_background.py without lists."""
    voices, shipped = Voices.beside(BACKGROUND), spkframe.load(BACKGROUND).state
    fit = Recipe.named(frontend="campplus").fit_background(voices.frames(), voices.utterances())
    found = []
    for empty in (shipped, emptied(fit.recogniser.state)):
        speech = voices.frames().with_copies().encoded(empty.background.encoder).gather()
        state = empty.enrolled(
            [*map(str, range(20))], replace(speech.rows(slice(20)), speakers=np.arange(20))
        )
        evidence = state.evidence(speech)
        scores = state.scores(evidence)
        llrs = state.background.calibration.llr(scores, evidence.seconds)
        found.append(
            np.column_stack([scores, llrs / 20, state.thresholds.to_verify(20, 0.05, evidence)])
        )
    assert_allclose(*found, atol=2e-3)
