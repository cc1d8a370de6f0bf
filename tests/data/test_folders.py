import unicodedata

import pytest

from spkframe.base.errors import SpkframeError, UnreadableError
from spkframe.data.corpus import find_utterances, read_corpus


def make(root, *names, content=b"RIFF\0\0\0\0"):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def labels(utterances):
    return [(u.recording.path.name, u.speaker, u.session) for u in utterances]


def test_a_folder_a_speaker_among_clutter(tmp_path):
    jose = unicodedata.normalize("NFD", "José")
    make(tmp_path, "007/b.WAV", "007/a", f"{jose}/day1/deep/c.take2", f"{jose}/day2/d.flac")
    make(tmp_path, ".DS_Store", "007/._b.WAV", "007/Thumbs.db", "007/a.JPG", "__MACOSX/007/b.wav")
    make(tmp_path, "README", "007/a.lab", "007/a.PHN", "notes/x.trans.txt", content=b"words\n")
    make(tmp_path, "007/broken.wav", content=b"words\n")
    make(tmp_path, "007/sphere.wv1", content=b"NIST_1A\n" + b" " * 4096)
    (tmp_path / "empty").mkdir()
    (tmp_path / "007/loop").symlink_to(tmp_path)
    (tmp_path / "007/outside").symlink_to(tmp_path.parent)
    (tmp_path / "007/self.wav").symlink_to("self.wav")
    assert labels(read_corpus(tmp_path)) == [
        *((name, "007", None) for name in ("a", "b.WAV", "broken.wav", "self.wav", "sphere.wv1")),
        ("c.take2", "José", "day1"),
        ("d.flac", "José", "day2"),
    ]


def test_a_linked_speaker_is_followed(tmp_path):
    make(tmp_path, "elsewhere/a.wav", "corpus/ann/b.wav")
    (tmp_path / "corpus/bob").symlink_to(tmp_path / "elsewhere")
    assert [u.speaker for u in read_corpus(tmp_path / "corpus")] == ["ann", "bob"]


def test_features_or_audio_are_chosen_where_there_are_both(tmp_path):
    make(tmp_path, "both/ann/a.wav", "both/ann/a.npy", "only/ann/b.mfc")
    assert labels(read_corpus(tmp_path / "both")) == [("a.wav", "ann", None)]
    assert labels(read_corpus(tmp_path / "both", features=True)) == [("a.npy", "ann", None)]
    assert labels(read_corpus(tmp_path / "only")) == [("b.mfc", "ann", None)]


@pytest.mark.parametrize(
    ("pattern", "name", "columns"),
    [
        ("{speaker}_{session}_*", "ann_2_x_y.wav", {"speaker": "ann", "session": "2"}),
        ("{speaker}", "Dr. Li (王).wav", {"speaker": "Dr. Li (王)"}),
        ("{Digit}_{speaker}_?.wav", "sub/7_theo_3.WAV", {"digit": "7", "speaker": "theo"}),
        ("[{speaker}]/*", "dr1/[fcj]/sa1.wav", {"speaker": "fcj"}),
    ],
)
def test_patterns(tmp_path, pattern, name, columns):
    make(tmp_path, name)
    assert [u.columns for u in read_corpus(tmp_path, pattern)] == [columns]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (None, "ann-1.wav is in no speaker's folder.*data.pattern"),
        ("{speaker}_*", "ann-1.wav does not match"),
        ("{name}-*", "needs {speaker}"),
        ("{speaker}-{speaker}", "no field twice"),
    ],
)
def test_a_flat_folder_needs_a_pattern_that_fits(tmp_path, pattern, message):
    make(tmp_path, "ann-1.wav")
    with pytest.raises(SpkframeError, match=message):
        read_corpus(tmp_path, pattern)


def test_advice_shows_whom_each_pattern_would_take(tmp_path):
    make(tmp_path, *(f"{d}_{name}_12.wav" for d in range(3) for name in ("george", "theo")))
    with pytest.raises(SpkframeError) as caught:
        read_corpus(tmp_path)
    assert str(caught.value).splitlines()[1:] == [
        '  "data.pattern=*_{speaker}_*" takes 2 speakers: george, theo',
        '  "data.pattern={speaker}_*_*" takes 3 speakers: 0, 1, 2',
        '  "data.pattern=*_*_{speaker}" takes 1 speaker: 12',
    ]


def test_folders_are_named_by_the_rule_for_all_names(tmp_path):
    make(tmp_path, "Ann /a.wav", "Ann/b.wav", "1-12/c.wav", "11-2/d.wav")
    assert [u.speaker for u in read_corpus(tmp_path)] == ["1-12", "11-2", "Ann", "Ann"]
    make(tmp_path, "ann/e.wav")
    with pytest.raises(SpkframeError, match="'Ann' and 'ann'"):
        read_corpus(tmp_path)


def test_wildcards_are_expanded_unless_they_are_a_name(tmp_path):
    make(tmp_path, "ann [1]/b.wav", "ann [1]/a.wav", "ann [1]/c.mp3", "what?.wav", "whats.wav")

    def names(path):
        return [each.recording.path.name for each in find_utterances(tmp_path / path)]

    assert names("ann [1]/*.wav") == ["a.wav", "b.wav"]
    assert names("what?.wav") == ["what?.wav"]
    assert names("*.flac") == ["*.flac"]


def test_missing_and_empty_corpora(tmp_path):
    with pytest.raises(SpkframeError, match="holds no recordings"):
        read_corpus(tmp_path)
    with pytest.raises(SpkframeError, match="voices: no such file"):
        read_corpus(tmp_path / "voices")


def test_every_path_given_to_identify_is_accounted_for(tmp_path):
    make(tmp_path, "d/b.wav", "d/a/c.mp3", "d/notes.txt", "named.txt", "none/.hidden")
    names = ("gone.wav", "d", "named.txt", "none")
    found = [each.recording for name in names for each in find_utterances(tmp_path / name)]
    assert [each.path.name for each in found] == ["gone.wav", "c.mp3", "b.wav", "named.txt", "none"]
    with pytest.raises(UnreadableError, match="no such file"):
        found[0].sample_rate()
