import numpy as np
import pytest

from spkframe import SpkframeError
from spkframe.data.corpus import read_corpus
from spkframe.data.embeddings import Embeddings, read_embeddings
from spkframe.data.trials import is_trial_list, read_trials

A1, A2, B1, B2 = FILES = [f"wav/{name}/{take}.wav" for name in ("ann", "bob") for take in (1, 2)]
PAIRS = [(A1, A2, True), (A1, B1, False), (B2, B1, True), (B2, A2, False)]
FORMS = {
    "voxceleb": lambda a, b, same: f"{same:d} {a} {b}",
    "kaldi": lambda a, b, same: f"{a}\t{b}  {'target' if same else 'nontarget'}",
    "unlabelled": lambda a, b, same: f"{a} {b}",
}


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("\r\n".join(lines) + "\r\n\r\n", encoding="utf-8-sig")
        return tmp_path / name

    for file in FILES:
        write(file, file)
    return write


def recordings(trials, side):
    return [[trials.utterances[row].recording for row in side.members[n]] for n in side.of_trial]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_trials(form, write, tmp_path):
    path = write("trials", *(FORMS[form](*pair) for pair in PAIRS))
    trials = read_trials(path)
    for column, side in enumerate([trials.enrolments, trials.tests]):
        assert [r.path for (r,) in recordings(trials, side)] == [
            tmp_path / p[column] for p in PAIRS
        ]
    assert is_trial_list(path) and len(trials.utterances) == 4 and trials.named == {"ann", "bob"}
    if form == "unlabelled":
        assert trials.is_target is None
    else:
        assert trials.is_target.tolist() == [True, False, True, False]
        assert trials.speakers().tolist() == [[0, 0], [0, 1], [1, 1], [1, 0]]


def test_a_manifest_is_no_trial_list(write):
    assert not is_trial_list(write("corpus.tsv", "path\tspeaker", f"{A1}\tann"))


def test_ids_come_from_a_kaldi_folder_and_an_enrolment_may_have_several(write, tmp_path):
    write("kaldi/wav.scp", *(f"u{n} {tmp_path / file}" for n, file in enumerate(FILES)))
    write("kaldi/utt2spk", "u0 A", "u1 A", "u2 B", "u3 C")
    enrol = write("spk2utt", "both u0 u1", "unused u3")
    trials = read_trials(
        write("t", "both u2 nontarget", "u2 u1 nontarget"), tmp_path / "kaldi", enrol
    )
    paths = [[r.path for r in own] for own in recordings(trials, trials.enrolments)]
    assert paths == [[tmp_path / A1, tmp_path / A2], [tmp_path / B1]]
    assert trials.named == {"A", "B", "both"}
    assert trials.speakers().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("name", ["vectors.npz", "vectors.ark"])
def test_ids_come_from_a_file_of_embeddings(name, write, tmp_path):
    vectors = np.arange(12.0).reshape(4, 3)
    Embeddings(["a", "b", "é", "d"], vectors, [""] * 4).save(tmp_path / name)
    trials = read_trials(write("t", "1 é a"), tmp_path / name, features=True)
    assert [u.recording.vectors().tolist() for u in trials.utterances] == [[[6, 7, 8]], [[0, 1, 2]]]
    with pytest.raises(SpkframeError, match=r"line 2: .* has no utterance 'x'"):
        read_trials(write("t", "1 é a", "0 a x"), tmp_path / name, features=True)
    with pytest.raises(SpkframeError, match="frontend=precomputed"):
        read_trials(tmp_path / "t", tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-5])
    with pytest.raises(SpkframeError, match="not a whole file of embeddings"):
        read_embeddings(tmp_path / name)


def test_a_kaldi_folders_vectors_are_read_together(write, tmp_path):
    write("kaldi/utt2spk", "a A", "b B")
    Embeddings(["a", "b"], np.array([[1, 2], [3, 4]]), ["", ""]).save(tmp_path / "kaldi/x.ark")
    write("kaldi/feats.scp", "a x.ark:2", "b x.ark:22")
    trials = read_trials(write("t", "b a"), tmp_path / "kaldi", features=True)
    assert [u.recording.array.tolist() for u in trials.utterances] == [[[3, 4]], [[1, 2]]]


def test_a_list_may_leave_out_the_folder_that_was_embedded(write, tmp_path):
    Embeddings([f"/data/{file}" for file in FILES], np.eye(4), [""] * 4).save(tmp_path / "v.npz")
    trials = read_trials(write("t", f"0 {B1} {A2}"), tmp_path / "v.npz", features=True)
    assert [u.recording.vectors().argmax() for u in trials.utterances] == [2, 1]


def test_an_archive_has_kaldis_bytes(tmp_path):
    Embeddings(["a"], np.array([[1.0, -2.0]]), [""]).save(tmp_path / "x.ark")
    assert (tmp_path / "x.ark").read_bytes() == b"a \0BFV \4\2\0\0\0\0\0\x80\x3f\0\0\0\xc0"
    with pytest.raises(SpkframeError, match="spaces"):
        Embeddings(["a b"], np.ones((1, 2)), [""]).save(tmp_path / "x.ark")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"2 {A1} {A2}", "expected a trial like '1 a.wav b.wav'"),
        (f"1 {A1}", "expected a trial like '1 a.wav b.wav'"),
        (f"{A1} {A2} target", "expected a trial like '1 a.wav b.wav'"),
        (f"1 {A1} my file.wav", "no spaces"),
        (f"1 {A1} gone.wav", "there is no file .*gone.wav"),
        (f"1 {A1} wav", "there is no file"),
    ],
)
def test_a_mistake_is_named_with_its_line(line, message, write):
    with pytest.raises(SpkframeError, match=f"line 3: .*{message}"):
        read_trials(write("trials", f"1 {A1} {A2}", "", line))


def test_a_slip_in_the_first_line_is_blamed_on_it(write):
    with pytest.raises(SpkframeError, match="line 1: expected"):
        read_trials(write("trials", f"{A1} {A2}", f"1 {A1} {A2}", f"0 {A1} {B2}"))


def test_a_missing_member_is_named_with_its_line_of_the_enrolment_file(write):
    with pytest.raises(SpkframeError, match="spk2utt, line 2: there is no file"):
        read_trials(write("t", f"1 b {A1}"), enrol=write("spk2utt", f"a {A1}", f"b {B1} gone"))


def test_what_is_learnt_from_cannot_be_tried(write, tmp_path):
    trials = read_trials(write("trials", *(FORMS["voxceleb"](*pair) for pair in PAIRS)))
    write("others/cat/1.wav", "another voice")
    trials.refuse_overlap(read_corpus(tmp_path / "others"))
    write("others/bob/1.wav", "other audio of his")
    with pytest.raises(SpkframeError, match="speakers that the model learns from: bob"):
        trials.refuse_overlap(read_corpus(tmp_path / "others"))
    write("copies/cat/1.wav", A2)
    with pytest.raises(SpkframeError, match="is a copy"):
        trials.refuse_overlap(read_corpus(tmp_path / "copies"))


def test_a_vector_in_both_files_is_refused(write, tmp_path):
    Embeddings(["a", "b"], np.eye(3)[:2], ["", ""]).save(tmp_path / "tried.ark")
    Embeddings(["c", "d"], np.eye(3)[1:], ["C", "D"]).save(tmp_path / "learnt.npz")
    trials = read_trials(write("t", "a b"), tmp_path / "tried.ark", features=True)
    with pytest.raises(SpkframeError, match="also a training item"):
        trials.refuse_overlap(read_embeddings(tmp_path / "learnt.npz", needs_speaker=True))
