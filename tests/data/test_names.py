import pytest

from spkframe.base.errors import SpkframeError
from spkframe.data.names import find_speaker, name_among, refuse_twins


@pytest.mark.parametrize(
    "names",
    [
        ("किरण", "करण"),
        ("กิน", "กัน"),
        ("1-12", "11-2", "112"),
        ("José", "Jose"),
        ("007", "7"),
        ("-1", "1", "+1"),
        ("A", "A-", "A+"),
        ("🙂", "🙃", "-", "_"),
    ],
)
def test_different_names_are_different_speakers(names):
    refuse_twins(names)
    assert name_among(names[0], names[1:]) == names[0]


@pytest.mark.parametrize(
    ("known", "typed"),
    [
        ("Ann", "ann"),
        ("Ann", "Ａｎｎ"),
        ("Ann", "A\u200bnn"),
        ("Mary-Ann O'Neil", "maryann_o’neil"),
        ("1-12", "1_12"),
        ("speaker 1", "Speaker1"),
    ],
)
def test_twins_are_refused_in_corpora_and_models_alike(known, typed):
    with pytest.raises(SpkframeError, match="nearly the same"):
        refuse_twins([known, "Bob", typed])
    with pytest.raises(SpkframeError, match=f"{known} is enrolled"):
        name_among(typed, ["Bob", known])


def test_an_untrimmed_name_in_an_older_model_can_be_reached():
    assert find_speaker("Ann", ["Ann ", "Bob"]) == "Ann "
    assert [find_speaker(name, ["Ann ", "Ann"]) for name in ("Ann", "Ann ")] == ["Ann", "Ann "]
    assert name_among(" Jose\u0301", ["José"]) == "José"
    assert find_speaker("ann", ["Ann"]) is None
