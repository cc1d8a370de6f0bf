import numpy as np
import pytest
import soundfile

from spkframe.base.errors import UnreadableError
from spkframe.data.corpus import read_corpus
from spkframe.data.overlap import audio_groups

LEFT, RIGHT = np.random.default_rng(0).uniform(-0.5, 0.5, (2, 8000)).astype(np.float32)


@pytest.fixture
def listed(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.column_stack([LEFT, RIGHT]), 8000, "FLOAT")
    soundfile.write(tmp_path / "mono.wav", LEFT, 8000, "FLOAT")

    def read(*rows):
        (tmp_path / "list.csv").write_text("\n".join(["speaker,path,channel", *rows]))
        return read_corpus(tmp_path / "list.csv")

    return read


def samples(utterance):
    return np.concatenate(list(utterance.recording.blocks(8000)))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        *((f"call.wav,{text}", LEFT) for text in ("0", "A")),
        *((f"call.wav,{text}", RIGHT) for text in ("1", "1.0", "B", "b")),
        *((f"call.wav,{text}", (LEFT + RIGHT) / 2) for text in ("", "landline")),
        ("mono.wav,5", LEFT),
    ],
)
def test_a_channel_column_picks_a_side(listed, row, expected):
    (utterance,) = listed(f"ann,{row}")
    np.testing.assert_allclose(samples(utterance), expected, atol=1e-7)
    assert utterance.columns["channel"] == row.partition(",")[2]


def test_a_channel_that_the_file_lacks_is_refused(listed):
    with pytest.raises(UnreadableError, match="2 channels, and none is channel 2"):
        samples(*listed("ann,call.wav,2"))


def test_kaldis_fifth_field_is_the_channel(listed, tmp_path):
    (tmp_path / "wav.scp").write_text("call call.wav\n")
    (tmp_path / "segments").write_text("x call 0 0.5 0\ny call 0.5 -1 B\n")
    (tmp_path / "utt2spk").write_text("x ann\ny bob\n")
    ann, bob = map(samples, read_corpus(tmp_path))
    assert (ann.tolist(), bob.tolist()) == (LEFT[:4000].tolist(), RIGHT[4000:].tolist())


def test_the_sides_of_a_call_are_different_audio(listed):
    sides = listed("ann,call.wav,A", "bob,call.wav,B", "ann,call.wav,0")
    assert audio_groups(sides) == [0, 1, 0]
    assert sides[0].recording.fingerprint() != sides[1].recording.fingerprint()
    assert audio_groups(listed("ann,call.wav,A", "bob,call.wav,B", "ann,call.wav,")) == [0, 0, 0]
    assert audio_groups(listed("ann,mono.wav,A", "bob,mono.wav,B")) == [0, 0]
