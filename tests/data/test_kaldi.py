from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from spkframe.base.errors import SpkframeError, UnreadableError
from spkframe.data.corpus import read_corpus

quick = settings(derandomize=True, deadline=None, max_examples=50)
CLEAN = {"wav.scp": "r a b.wav\n", "segments": "u r 0.5 -1\n", "utt2spk": "u 007\n"}


def read(folder, changes, **options):
    for name, text in (CLEAN | changes).items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_corpus(folder, **options)


def test_segments_that_are_open_overrun_or_lie_outside(formats):
    folder = formats / "audiomate/kaldi"
    utterances = read_corpus(folder)
    assert [u.speaker[-1] for u in utterances] == list("11223")
    with pytest.raises(UnreadableError, match="outside the file"):
        list(utterances.pop(3).recording.blocks(16_000))
    for number, utterance in enumerate(utterances, 1):
        (block,) = utterance.recording.blocks(16_000)
        assert (block * 2**15 == wavfile.read(folder / f"files/wav_{number}.wav")[1]).all()


def test_a_folder_of_commands_is_refused(formats):
    with pytest.raises(SpkframeError, match=r"wav.scp, line 1: .*never run"):
        read_corpus(formats / "lhotse/mini_librispeech")


def test_features_stand_in_for_commands_and_are_not_cut_again(formats):
    folder = formats / "lhotse/mini_librispeech2"
    frames = dict(line.split() for line in (folder / "utt2num_frames").read_text().splitlines())
    assert {u.columns["utterance"]: u.recording.vectors().shape for u in read_corpus(folder)} == {
        key: (int(count), 13) for key, count in frames.items()
    }


def test_commands_are_not_run_and_urls_not_opened(tmp_path, server):
    for source in (f"touch {tmp_path}/ran |", f"{server.url}/a.wav"):
        with pytest.raises(SpkframeError, match="never"):
            read(tmp_path, {"wav.scp": f"r {source}\n"})
    assert not (tmp_path / "ran").exists()
    assert not server.connections


def test_features_choose_between_two_usable_lists(tmp_path):
    both = {"feats.scp": "u x.ark:12\n"}
    assert read(tmp_path, {}, features=True)[0].recording.name.endswith("a b.wav [from 0.5 s]")
    assert read(tmp_path, both)[0].recording.path == tmp_path / "a b.wav"
    assert read(tmp_path, both, features=True)[0].recording.name == f"{tmp_path / 'x.ark'}:12"


def test_paths_may_start_from_the_recipe(tmp_path):
    (tmp_path / "data/train").mkdir(parents=True)
    (tmp_path / "a b.wav").touch()
    assert read(tmp_path / "data/train", {})[0].recording.path.samefile(tmp_path / "a b.wav")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"utt2spk": "u ann\nu bob\n"}, "utt2spk, line 2: 'u' is on line 1 too"),
        ({"utt2spk": "u ann\nv bob\n"}, "utt2spk, line 2: 'v' has no audio"),
        ({"utt2spk": "\n"}, "utt2spk lacks 'u'"),
        ({"utt2spk": "u\n"}, "utt2spk, line 1: nothing follows"),
        ({"segments": "u q 0 1\n"}, "segments, line 1: 'q' is not in wav.scp"),
        ({"segments": "u r 0,5 1\n"}, "segments, line 1: expected"),
        ({"segments": "u r 2 nan\n"}, "segments, line 1: start must"),
        ({"feats.scp": "u a.ark:3[0:5]\n"}, "feats.scp, line 1: ranges"),
    ],
)
def test_mistakes_are_named_by_file_and_line(tmp_path, changes, message):
    with pytest.raises(SpkframeError, match=message):
        read(tmp_path, changes, features=True)


words = st.text("abé7-_王", min_size=1, max_size=4)


@quick
@given(
    st.dictionaries(
        words, st.tuples(st.text("abé7王", min_size=1), st.floats(0, 1e4)), min_size=1, max_size=4
    ),
    st.sampled_from([" ", "\t", "  "]),
    st.sampled_from(["\n", "\r\n", " \n\n"]),
)
def test_round_trip(scratch, entries, gap, newline):
    lines = {
        "utt2spk": [(key, speaker) for key, (speaker, _) in entries.items()],
        "segments": [(key, "r", f"{t}", f"{t + 1}") for key, (_, t) in entries.items()],
    }
    texts = {name: "\ufeff" + newline.join(map(gap.join, rows)) for name, rows in lines.items()}
    utterances = read(scratch.parent, texts)
    assert {u.columns["utterance"]: (u.speaker, u.recording.start) for u in utterances} == entries


@settings(quick, max_examples=150)
@given(
    st.sampled_from([*CLEAN, "feats.scp"]),
    st.binary(max_size=20) | st.text("ur 1.-:|~/]\n", max_size=12).map(lambda text: "u " + text),
)
def test_any_bytes_are_read_or_refused(tmp_path_factory, name, content):
    with suppress(SpkframeError):
        utterances = read(tmp_path_factory.mktemp("kaldi"), {name: content}, features=True)
        assert len(utterances) == 1
