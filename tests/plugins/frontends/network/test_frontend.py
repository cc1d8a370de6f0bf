import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soxr
from numpy.testing import assert_allclose

from networks import tiny_network
from spkframe import NoSpeechError, Recording, SpkframeError, UnreadableError, testing
from spkframe.data.demo import speak


def heard(frontend, samples, rate=16_000):
    (found,) = frontend.timed_frames([Recording(array=samples.astype(np.float32), rate=rate)])
    return found


def test_it_keeps_the_contract(tiny):
    testing.check_frontend(tiny)
    testing.check_frontend(tiny.sliding(1, 0.5))


@pytest.mark.parametrize("gain", [1e-4, 3e4])
def test_the_level_changes_nothing(tiny, utterance, gain):
    assert_allclose(heard(tiny, gain * utterance.array).values, tiny.frames(utterance), atol=1e-3)


def test_long_speech_gives_several_embeddings_and_silence_none(tiny):
    hush = np.random.default_rng(0).normal(0, 1e-4, 5 * 16_000)
    found = heard(tiny, np.concatenate([hush, speak(1, 0, 20.0), hush]))
    assert found.values.shape == (3, 32) and found.values.dtype == np.float32
    assert_allclose(np.linalg.norm(found.values, axis=1), 1, atol=1e-6)
    assert_allclose([found.times[0, 0], found.times[-1, 1]], [5, 25], atol=0.5)
    assert 15 < found.seconds < 20.5 and not found.narrow


def test_a_window_describes_the_voice_at_its_times(tiny):
    voices = [speak(voice, 0, 6.0) for voice in (1, 2)]
    found = heard(tiny.sliding(1.5, 0.75), np.concatenate(voices))
    nearest = (found.values @ np.vstack([heard(tiny, own).values for own in voices]).T).argmax(1)
    first, second = found.times[:, 1] <= 6, found.times[:, 0] >= 6
    assert min(first.sum(), second.sum()) >= 5 and (np.diff(found.times) < 1.501).all()
    assert (nearest[first] == 0).all() and (nearest[second] == 1).all()


def test_a_call_is_marked_as_narrow(tiny, utterance):
    assert heard(tiny, soxr.resample(utterance.array, 16_000, 8000), 8000).narrow


def test_what_cannot_be_used_is_refused_in_its_place(tiny, utterance, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)
    others = [replace(utterance, array=each) for each in (noise, 0 * noise, 1e30 * utterance.array)]
    *refused, last = tiny.frames_of_each([Recording(tmp_path / "gone.wav"), *others, utterance])
    assert [*map(type, refused)] == [UnreadableError, NoSpeechError, NoSpeechError, UnreadableError]
    assert_allclose(last, tiny.frames(utterance), atol=1e-4)


@pytest.mark.parametrize("setting", [{"window": 0}, {"hop": 9}, {"hop": 0}, {"probe": "yes"}])
def test_a_wrong_setting_is_named(tiny, setting):
    with pytest.raises(SpkframeError, match=f"frontend.{next(iter(setting))}"):
        replace(tiny, **setting)


WATCHED = """
import os, sys

def watch(event, details):
    # Stops before the event, so that even a failure of this test sends nothing.
    is_runtime = event == "import" and details[0].startswith("onnxruntime")
    if is_runtime and os.environ["ORT_DISABLE_TELEMETRY"] != "1":
        os._exit(3)
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        os._exit(4)

sys.addaudithook(watch)
from spkframe import component
component("frontend", "campplus", network=sys.argv[1]).fit([])
print(*sorted({"onnxruntime", "onnx", "numba", "scipy"} & sys.modules.keys()))
"""


def test_no_telemetry_leaves_and_a_prepared_network_imports_little(tmp_path):
    home, network = tmp_path / "home", tiny_network(tmp_path / "n.onnx")
    home.mkdir()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "LOCALAPPDATA"], str(home))
    env = os.environ | places | {"ORT_DISABLE_TELEMETRY": "0"}
    first, second = (
        subprocess.check_output([sys.executable, "-c", WATCHED, network], env=env, text=True)
        for _ in range(2)
    )
    assert "onnx" in first.split() and second.split() == ["onnxruntime"]
    assert not [*home.iterdir()], "telemetry keeps an identifier and its events there"


def test_music_and_noise_give_no_embedding_and_real_speech_does(tiny, shared):
    def refused(files):
        found = tiny.frames_of_each(map(Recording, files))
        return np.mean([isinstance(each, NoSpeechError) for each in found])

    data = shared / "data"
    for kind in ("music", "noise"):  # the detector may have learnt from the even ones
        assert refused(sorted((data / "sounds" / kind).iterdir())[1::2]) >= 0.8
    assert refused(sorted(data.glob("phrases/audio/*/*"))[::10]) == 0
