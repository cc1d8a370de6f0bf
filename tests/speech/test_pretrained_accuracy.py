"""The real network on parts of the shared corpora. benchmarks/pretrained.py has the whole table.

On a part one trial is worth up to a point, so accuracy is held to sherpa-onnx's less two points.
"""

import importlib.util
from dataclasses import replace

import numpy as np
import pytest

import spkframe
from networks import real_network
from spkframe import Recording
from spkframe.data.corpus import read_corpus
from spkframe.recognition.judging import Judge, evidence_of
from spkframe.training.pretrained import compare, new


@pytest.fixture(scope="module")
def listed(shared):
    real_network()
    return lambda name: read_corpus(shared / f"data/{name}.csv")


def by_speaker(utterances):
    found = {}
    for each in utterances:
        found.setdefault(each.speaker, []).append(each.recording)
    return found


@pytest.fixture(scope="module")
def readers(listed):
    return new().enrol(by_speaker(listed("chapters/train")), force=True)


def rates(model, utterances):
    """Accuracy; for groups of 1, 2, 4 and 8, the share of the others let in; members of 4 named."""
    state, rng = model.state, np.random.default_rng(0)
    evidence, refusals = evidence_of(state, [each.recording for each in utterances])
    truth = np.array([each.speaker for each in utterances])[[not each for each in refusals]]
    blanks, names = [spkframe.Decision("")] * len(truth), np.array(state.speakers)
    accuracy = (names[state.scores(evidence).argmax(1)] == truth).sum() / len(utterances)
    let_in, named = {}, {}
    for size in np.repeat([1, 2, 4, 8], 25):
        places = rng.choice(len(names), size, replace=False)
        gallery = state.gallery.only(places)
        rule = state.thresholds.after_keeping(gallery, state.background.scorer, places)
        judge = Judge.identifying(replace(state, gallery=gallery, thresholds=rule))
        columns = np.r_[: gallery.cohort, gallery.cohort + places]
        own = replace(evidence, sums=evidence.sums[:, columns], norms=gallery.norms)
        decisions = judge.decide(own, blanks)
        said, is_member = (
            np.array([each.speaker or "" for each in decisions]),
            np.isin(truth, names[places]),
        )
        let_in.setdefault(size, []).extend(said[~is_member] != "")
        named.setdefault(size, []).extend((said == truth)[is_member])
    return accuracy, max(map(np.mean, let_in.values())), np.mean(named[4])


@pytest.mark.parametrize(
    ("condition", "sherpa", "members"),
    [(None, 0.963, 0.88), ("noise", 0.946, 0.8), ("room", 0.895, 0.55), ("phone", 0.816, 0.55)],
)
def test_other_chapters_in_each_condition(shared, listed, readers, condition, sherpa, members):
    specification = importlib.util.spec_from_file_location("degrade", shared / "degrade.py")
    specification.loader.exec_module(degrade := importlib.util.module_from_spec(specification))
    tests, rng = listed("chapters/test-other")[::3], np.random.default_rng(0)
    for row, each in enumerate(tests if condition else ()):
        speech = np.concatenate(list(each.recording.blocks(16_000)))
        samples, rate = degrade.degraded(condition, speech, rng)
        tests[row] = replace(each, recording=Recording(array=samples.astype("f4"), rate=rate))
    accuracy, let_in, named = rates(readers, tests)
    assert accuracy >= sherpa - 0.02 and let_in <= 0.08 and named >= members


@pytest.mark.parametrize(
    ("corpus", "speakers", "sherpa", "members"),
    [("volunteers", 40, 0.951, 0.85), ("an4", 24, 0.964, 0.93)],
)
def test_other_microphones(listed, corpus, speakers, sherpa, members):
    known = dict([*by_speaker(listed(f"{corpus}/train")).items()][:speakers])
    tests = [each for each in listed(f"{corpus}/test") if each.speaker in known]
    accuracy, let_in, named = rates(new().enrol(known, force=True), tests)
    assert accuracy >= sherpa - 0.02 and let_in <= 0.08 and named >= members


@pytest.mark.parametrize(
    ("model", "scorer"), [("cosine", "raw"), ("plda", "raw"), ("cosine", "asnorm")]
)
def test_training_on_one_phrase_uses_the_shipped_background(listed, model, scorer):
    phrases = listed("phrases/all")[:100]
    known = by_speaker(each for each in phrases if each.session != "5")
    trained = spkframe.train(known, frontend="campplus", model=model, scorer=scorer)
    accuracy, let_in, named = rates(trained, [each for each in phrases if each.session == "5"])
    assert accuracy == 1 and let_in <= 0.08 and named >= 0.93


def test_no_sound_is_named(shared, readers):
    folders = [shared / "data/sounds" / kind for kind in ("noise", "music", "events")]
    assert not any(readers.identify_all(folders))


def test_compare_tells_one_reader_from_two(listed):
    ann, bob = [*by_speaker(listed("chapters/train")).values()][:2]
    same, other = compare(ann[0], ann[1]), compare(ann[0], bob[0])
    assert same and same.probability > 0.9 and not other and other.probability < 0.1
