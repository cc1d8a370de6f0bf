import io

import numpy as np
import pytest
import soundfile

from spkframe.base.errors import SpkframeError
from spkframe.data.arguments import utterances
from spkframe.data.overlap import audio_groups

SOUND = np.linspace(-0.5, 0.5, 8000, dtype=np.float32)


@pytest.fixture
def path(tmp_path):
    soundfile.write(tmp_path / "a.wav", SOUND, 8000, "FLOAT")
    return tmp_path / "a.wav"


def test_bytes_and_open_files_are_the_same_audio_as_their_path(path):
    just_written = io.BytesIO()
    just_written.write(content := path.read_bytes())
    with path.open("rb") as file:
        found = utterances([path, file, content, bytearray(content), just_written])
        assert not file.closed
    for each in found:
        assert np.concatenate(list(each.recording.blocks(8000))).tolist() == SOUND.tolist()
    assert [each.recording.name for each in found] == [str(path)] * 2 + ["<bytes>"] * 3
    assert audio_groups(found) == [0] * 5


def test_what_cannot_be_an_audio_file_gets_its_remedy(path):
    with path.open() as text, pytest.raises(SpkframeError, match="binary mode"):
        utterances(text)
    with path.open("rb") as closed:
        pass
    with pytest.raises(SpkframeError, match="closed file"):
        utterances(closed)
    with pytest.raises(SpkframeError, match="raw samples as an array"):
        utterances((SOUND.tobytes(), 8000))
