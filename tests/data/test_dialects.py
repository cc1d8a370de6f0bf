"""Other tools' lists, in the forms that their documentation and scripts give."""

import json

import numpy as np
import pytest
import soundfile

from spkframe.base.errors import SpkframeError
from spkframe.data.corpus import find_utterances, read_corpus


def json_lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


WHOLE = [("a.wav", "ann", None, None), ("b.wav", "7", None, None)]
CUT = [("a.wav", "ann", 0.5, 1.5), ("b.wav", "7", None, None)]
LISTS = {
    "common_voice.tsv": (
        "client_id\tpath\tsentence\tup_votes\tdown_votes\tsegment\n"
        'ann\ta.wav\t"It opens here\t2\t0\t\n7\tb.wav\tand never closes.\t2\t0\t\n',
        WHOLE,
    ),
    "speechbrain.csv": (
        "ID,duration,wav,start,stop,spk_id\n"
        "x,2.0,$data_root/clips/a.wav,4000,12000,ann\ny,2.0,clips/b.wav,0,0,7\n",
        [CUT[0], ("b.wav", "7", 0, None)],
    ),
    "speechbrain.json": (
        json.dumps(
            {
                "x": {"wav": {"file": "clips/a.wav", "start": 4000, "stop": 12e3}, "spk_id": "ann"},
                "y": {"wav": "{data_root}/clips/b.wav", "length": 2.0, "spk_id": "7"},
            },
            indent=2,
        ),
        CUT,
    ),
    "nemo.json": (
        json_lines(
            {"audio_filepath": "clips/a.wav", "offset": 0.5, "duration": 1, "label": "ann"},
            {"audio_filepath": "clips/b.wav", "offset": 0, "duration": None, "label": 7},
        ),
        CUT,
    ),
    "data/dev/raw.list": (
        json_lines(
            {"key": "x", "spk": "ann", "wav": "clips/a.wav", "vad": [["0.5", "1.5"], [1.75, 2]]},
            {"key": "y", "spk": "7", "wav": "clips/b.wav"},
        ),
        [CUT[0], ("a.wav", "ann", 1.75, 2), CUT[1]],
    ),
    "array.json": (
        json.dumps([{"path": f"clips/{file}", "speaker": name} for file, name, *_ in WHOLE]),
        WHOLE,
    ),
    "file.csv": ("file,speaker,take\nclips/a.wav,ann,1\nclips/b.wav,7,2\n", WHOLE),
    "filename.csv": ("Filename;Label\nclips/a.wav;ann\nclips/b.wav;7\n", WHOLE),
    "emotions.csv": ("wav,label,spk_id\nclips/a.wav,sad,ann\nclips/b.wav,sad,7\n", WHOLE),
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "data/dev").mkdir(parents=True)
    (tmp_path / "clips").mkdir()
    for name in ("a", "b"):
        soundfile.write(tmp_path / f"clips/{name}.wav", np.zeros(16_000), 8000)
    return tmp_path


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("reader", [read_corpus, find_utterances])
def test_each_tools_list_gives_its_spans(root, name, reader):
    text, expected = LISTS[name]
    (root / name).write_text(text)
    assert [
        (u.recording.path, u.speaker, u.recording.start, u.recording.end)
        for u in reader(root / name)
    ] == [(root / "clips" / file, *rest) for file, *rest in expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "wav,start,stop,spk_id\nclips/a.wav,0.5,1.5,ann\n",
            "line 2: start and stop count samples",
        ),
        ("path,start,stop,speaker\nclips/a.wav,0,8000,ann\n", "'stop'; give times as"),
        (json_lines({"wav": "a.wav", "spk": "ann"}) + '{"wav": "b.w', "line 2: .*not valid JSON"),
        (json_lines({"wav": "a.wav", "spk": "ann"}, {"wav": "b.wav"}), "line 2: the spk is empty"),
        (json_lines({"wav": "sox a.wav - |", "spk": "ann"}), "never run"),
        (json_lines({"wav": "a.wav", "spk": "ann", "vad": []}), "vad must be pairs"),
        (json_lines({"audio_filepath": "a.wav", "label": "infer"}), "the label is empty"),
        (json_lines({"audio_filepath": "a.wav", "text": "hello"}), "none of the keys speaker"),
    ],
)
def test_doubtful_lists_are_refused(root, text, message):
    (root / "list").write_text(text)
    with pytest.raises(SpkframeError, match=message):
        read_corpus(root / "list")


def test_a_numbered_file_column_beside_numbers_is_no_path(root):
    (root / "v.csv").write_text("file,x,label\ntake one,1.5,a\n")
    assert read_corpus(root / "v.csv")[0].recording.vectors().tolist() == [[1.5]]
