import json

import numpy as np
import pytest
import soundfile

import spkframe
from networks import real_network
from spkframe import Recording, SpkframeError, UnreadableError, component
from spkframe.cli import parsing
from spkframe.cli.verbs import embed as _verb  # noqa: F401 (it registers the verb)
from spkframe.data.archives import read_archive
from spkframe.data.corpus import read_corpus
from spkframe.training.embedding import embed


@pytest.fixture(scope="module")
def ivectors(voices, tmp_path_factory):
    path = tmp_path_factory.mktemp("ivectors") / "model.spk"
    settings = {"model__kernels": 8, "model__rank": 10, "false_accept": None}
    spkframe.train(voices, model="ivector", **settings).save(path)
    return path


def test_a_models_vectors_are_a_labelled_corpus(ivectors, voices, tmp_path):
    ids, vectors, speakers = embed(voices, tmp_path / "v.npz", model=ivectors)
    assert ids[0] == (voices / "speaker0" / "0.wav").as_posix() and vectors.shape == (56, 10)
    nearest = (vectors @ vectors.T - 2 * np.eye(56)).argmax(1)
    assert np.mean(np.array(speakers)[nearest] == speakers) > 0.9
    corpus = read_corpus(tmp_path / "v.npz")
    assert [each.speaker for each in corpus] == [each.speaker for each in read_corpus(voices)]
    assert np.array_equal(np.vstack([each.recording.vectors() for each in corpus]), vectors)


def test_the_verb_leaves_out_what_it_cannot_use(ivectors, voices, tmp_path, capsys):
    soundfile.write(tmp_path / "silent.wav", np.zeros(16_000), 16_000)
    files = [str(tmp_path / "gone.wav"), str(voices / "speaker1"), str(tmp_path / "silent.wav")]
    options = ["--model", str(ivectors), "--json", "--out", str(tmp_path / "v.ark")]
    assert parsing.run(["embed", *files, *options]) == 2
    assert json.loads(capsys.readouterr().out)["left_out"] == files[::2]
    saved, expected = dict(read_archive(tmp_path / "v.ark")), embed(files[1], model=ivectors)
    assert list(saved) == expected.ids
    assert np.vstack(list(saved.values())) == pytest.approx(expected.vectors, abs=1e-5)
    with pytest.raises(UnreadableError, match=r"gone\.wav"):
        embed(files, model=ivectors)


def test_what_would_fail_at_the_end_is_refused_first(ivectors, default_model, tmp_path):
    with pytest.raises(SpkframeError, match="makes no embeddings"):
        embed("gone.wav", model=default_model)
    with pytest.raises(SpkframeError, match=r"must end in \.npz"):
        embed("gone.wav", tmp_path / "a.wav", model=ivectors)


def test_by_default_they_are_the_networks_own(voices):
    real_network()
    path = voices / "speaker1" / "0.wav"
    expected = component("frontend", "campplus").fit([]).frames(Recording(path))
    assert embed(path).vectors == pytest.approx(expected, abs=1e-5)
