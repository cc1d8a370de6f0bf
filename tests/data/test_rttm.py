from pathlib import Path

import numpy as np
import pytest

from spkframe import Recording, SpkframeError
from spkframe.data.rttm import Turn, read_rttm, rttm_text, turns_of

MEETING = """;; a comment
SPKR-INFO talk 1 <NA> <NA> <NA> unknown Ann <NA> <NA>
SPEAKER talk 1 1.0 4.0 <NA> <NA> Speaker_2 <NA> <NA>
SPEAKER talk 1 2.0 1.0 <NA> <NA> Ann <NA> <NA>

SPEAKER\ttalk 1 5.0 1,5 <NA> <NA> Speaker 2 <NA> <NA>
SPEAKER talk 1 8.0 0.2 <NA> <NA> Speaker_2 <NA>
SPEAKER talk 1 9.0 0.2 <NA> <NA> Brief
"""
OTHER = "SPEAKER day_two 1 0 3 <NA> <NA> Ann <NA> <NA>\n"


def written(tmp_path, text):
    (tmp_path / "turns.rttm").write_text(text)
    return tmp_path / "turns.rttm"


def spans(label, path, *recordings):
    return [(each.path.name, each.start, each.end) for each in turns_of(label, recordings, path)]


def test_turns_are_read_as_tools_and_people_write_them(tmp_path):
    assert read_rttm(written(tmp_path, MEETING)) == {
        "talk": {
            0: [
                Turn(1, 5, "Speaker_2"),
                Turn(2, 3, "Ann"),
                Turn(5, 6.5, "Speaker_2"),
                Turn(8, 8.2, "Speaker_2"),
                Turn(9, 9.2, "Brief"),
            ]
        }
    }


def test_a_speaker_is_taken_only_where_nobody_else_talks(tmp_path):
    path, renamed = written(tmp_path, MEETING), Path("renamed.wav")
    assert spans("Speaker 2", path, Recording(renamed)) == [
        ("renamed.wav", 1, 2),
        ("renamed.wav", 3, 6.5),
    ]
    assert spans("Speaker_2", path, Recording(renamed, 2, 4)) == [("renamed.wav", 3, 4)]


def test_recordings_are_matched_by_name_when_there_are_several(tmp_path):
    path = written(tmp_path, MEETING + OTHER)
    assert spans("Ann", path, Recording(Path("a/day two.m4a"))) == [("day two.m4a", 0, 3)]
    with pytest.raises(SpkframeError, match="no turns of renamed, only of talk, day_two"):
        spans("Ann", path, Recording(Path("renamed.wav")))


def test_channels_count_from_one_and_the_first_alone_is_the_mix(tmp_path):
    call, turns = Recording(Path("call.wav")), [Turn(0, 3, "Ann")]
    path = written(tmp_path, rttm_text("call", None, turns))
    assert [each.channel for each in turns_of("Ann", [call], path)] == [None]
    second = "SPEAKER call 2 1.000 1.000 <NA> <NA> Bob <NA> <NA>\n"
    assert rttm_text("call", 1, [Turn(1, 2, "Bob")]) == second
    written(tmp_path, path.read_text() + second)
    for name, expected in (("Ann", (0, 0, 3)), ("Bob", (1, 1, 2))):
        (found,) = turns_of(name, [call], path)
        assert (found.channel, found.start, found.end) == expected


@pytest.mark.parametrize(
    ("text", "label", "message"),
    [
        (MEETING, "Bob", "has no Bob; give --label, as one of Ann, Brief, Speaker_2"),
        (MEETING, "Ann", "Ann never speaks alone"),
        ("path,speaker\n", "Ann", "no SPEAKER lines"),
        (OTHER + "SPEAKER talk 1 4\n", "Ann", "line 2: write a turn as"),
        *((OTHER.replace(" 3 ", f" {bad} "), "Ann", "line 1") for bad in ("-3", "nan", "inf", "x")),
    ],
)
def test_mistakes_name_their_remedy(tmp_path, text, label, message):
    with pytest.raises(SpkframeError, match=message):
        spans(label, written(tmp_path, text), Recording(Path("talk.wav")))


def test_a_missing_file_and_an_array_are_refused(tmp_path):
    with pytest.raises(SpkframeError, match="cannot read"):
        read_rttm(tmp_path / "none.rttm")
    with pytest.raises(SpkframeError, match="not of arrays"):
        spans("Ann", written(tmp_path, OTHER), Recording(array=np.zeros(9), rate=8000))
