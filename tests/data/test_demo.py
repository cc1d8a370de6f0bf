from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.fft import dct
from scipy.signal import spectrogram, welch
from sklearn.mixture import GaussianMixture

from spkframe.base.errors import SpkframeError
from spkframe.data.corpus import read_corpus
from spkframe.data.demo import demo_corpus, speak
from spkframe.data.overlap import refuse_overlap
from spkframe.data.prepared import made_once


def cepstra(utterance):
    (samples,) = utterance.recording.blocks(16_000)
    power = spectrogram(samples, window="hamming", nperseg=512, noverlap=256)[2]
    bands = np.add.reduceat(power, np.geomspace(12, 256, 24).astype(int) - 10)
    is_speech = power.sum(0) > power.sum(0).max() / 1000
    return dct(np.log(bands), axis=0)[1:13, is_speech].T.astype(float)


def test_an_ordinary_mixture_tells_the_voices_apart():
    train, test, strangers = map(read_corpus, demo_corpus().values())
    speakers = sorted({u.speaker for u in train})
    assert speakers == [f"voice{n:02}" for n in range(1, 13)]
    assert {u.speaker for u in strangers} == {f"voice{n}" for n in range(13, 17)}
    refuse_overlap(train, test)
    mixtures = [
        GaussianMixture(16, covariance_type="diag", init_params="k-means++", random_state=0).fit(
            np.vstack([cepstra(u) for u in train if u.speaker == speaker])
        )
        for speaker in speakers
    ]
    scores = [[mixture.score(frames) for mixture in mixtures] for frames in map(cepstra, test)]
    assert np.mean(np.take(speakers, np.argmax(scores, 1)) == [u.speaker for u in test]) >= 0.95


@pytest.mark.parametrize("voice", [0, 7, 100])
def test_speech_is_seeded_wide_band_and_has_pauses(voice):
    samples = speak(voice, 3, 2.5)
    assert (samples.dtype, samples.shape) == (np.float32, (40_000,))
    assert (samples == speak(voice, 3, 2.5)).all()
    assert (samples != speak(voice, 4, 2.5)).any()
    bands = welch(samples, nperseg=32)[1]
    assert bands[15] > bands.max() / 1000  # at 7.5 kHz
    levels = samples.reshape(-1, 400).std(axis=1)
    assert 0 < np.quantile(levels, 0.1) < levels.max() / 100


def test_a_folder_is_filled_once_however_many_ask(tmp_path):
    drafts = []

    def fill(draft):
        drafts.append(draft)
        speak(1, 1, 3).tofile(draft / "a")

    def size(_):
        return (made_once(tmp_path / "made", fill) / "a").stat().st_size

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(size, range(4))) == {192_000}
    assert len(drafts) == 1


def test_half_a_folder_is_never_kept(tmp_path):
    def fill_the_disk(draft):
        (draft / "half").touch()
        raise OSError(28, "No space left on device")

    with pytest.raises(SpkframeError, match="No space left"):
        made_once(tmp_path / "made", fill_the_disk)
    (tmp_path / "made.part/left by a killed process").mkdir(parents=True)
    assert not list(made_once(tmp_path / "made", lambda _: None).iterdir())
