import pytest
import soundfile

from spkframe import Recording
from spkframe.data.demo import speak
from spkframe_plugins.frontends import FRONTENDS, Lpcc, Mfcc


@pytest.fixture(params=[name for name, each in FRONTENDS.items() if type(each) in (Mfcc, Lpcc)])
def preset(request):
    return FRONTENDS[request.param]


@pytest.fixture(scope="session")
def voice():
    """Three seconds of a synthetic voice at 16 kHz."""
    samples = speak(voice=1, take=0, seconds=3)
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def utterance(shared):
    """Real speech at 16 kHz."""
    return soundfile.read(shared / "formats/one-utterance/reference.wav", dtype="float32")[0]


@pytest.fixture(scope="session")
def analyse():
    def frames(frontend, samples, rate=16000):
        return frontend.frames(Recording(array=samples.astype("float32"), rate=rate))

    return frames
