"""The real weights."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from networks import real_network
from spkframe import lookup
from spkframe.data.corpus import read_corpus
from spkframe_plugins.frontends.network import finding, probe
from spkframe_plugins.frontends.network.loading import load
from spkframe_plugins.frontends.network.preparation import prepare
from spkframe_plugins.frontends.network.sessions import open_session, run


@pytest.fixture(scope="module")
def campplus():
    real_network()
    return lookup("frontend", "campplus").fit([])


@pytest.fixture(scope="module")
def speech(shared):
    lists = "chapters/test-other.csv", "volunteers/test.csv", "an4/test.csv"
    corpora = [read_corpus(shared / "data" / name) for name in lists]
    return [each.recording for corpus in corpora for each in corpus[:: len(corpus) // 3][:3]]


def test_eight_bits_keep_the_embedding(campplus, speech):
    rough, exact = (
        np.vstack([*replace(campplus, exact=exact).frames_of_each(speech)])
        for exact in (False, True)
    )
    cosines = (rough * exact).sum(1)
    # Rounding averages out over time, so a single word keeps more of it.
    is_word = np.concatenate(
        [np.diff(each.times)[:, 0] < 1 for each in campplus.timed_frames(speech)]
    )
    assert (cosines > np.where(is_word, 0.95, 0.98)).all() and 0.99 < cosines.mean() < 0.99999


def test_windows_that_share_the_head_stay_close_to_their_own_embeddings(campplus, speech):
    network = load(real_network(), exact=False)
    analysis = network.filter_banks.analyser(np.concatenate([*speech[3].blocks(16_000)]))
    windows = np.arange(50, analysis.shape[1] - 150, 75)[:, None] + np.arange(150)
    together = network.embed(analysis, windows)
    alone = np.vstack([network.embed(analysis[:, own], np.arange(150)[None]) for own in windows])
    assert len(windows) > 1 and ((together @ alone.T).argmax(1) == np.arange(len(windows))).all()
    assert (together * alone).sum(1).mean() > 0.9


def test_the_probe_tells_a_wrong_pooling(campplus):
    model = onnx.load(real_network())
    # As old runtimes do, fill the short last segment with zeros.
    for node in (each for each in model.graph.node if each.op_type == "AveragePool"):
        del node.attribute[:]
        wrong = {"kernel_shape": [100], "strides": [100], "pads": [0, 99], "count_include_pad": 1}
        node.attribute.extend(onnx.helper.make_attribute(*pair) for pair in wrong.items())
    banks = load(real_network(), exact=False).filter_banks
    features = banks.features(banks.analyser(probe.signal()))
    found = run(open_session(model.SerializeToString()), features)[0]
    assert not probe.agree(probe.as_text(found), finding.DEFAULT_PROBE)


def test_a_rectified_export_is_the_same_network(campplus, tmp_path, utterance):
    model = onnx.load(real_network())
    model.graph.node[-1].output[0] = "signed"
    model.graph.node.append(onnx.helper.make_node("Relu", ["signed"], [model.graph.output[0].name]))
    onnx.save(model, tmp_path / "n.onnx")
    other = replace(campplus, network=str(tmp_path / "n.onnx"), probe=None).fit([])
    assert other.probe == campplus.probe
    assert_allclose(other.frames(utterance), campplus.frames(utterance), atol=1e-6)


def test_the_exact_graph_leaves_old_runtimes_no_padding_to_count(campplus):
    nodes = onnx.load_from_string(prepare(real_network(), exact=True)).graph.node
    attributes = [
        each for node in nodes if node.op_type == "AveragePool" for each in node.attribute
    ]
    assert attributes and not any(each.i for each in attributes if each.name == "count_include_pad")
