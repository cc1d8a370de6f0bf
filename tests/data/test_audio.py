import io
import os
import struct
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from itertools import product
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import wavfile

from spkframe.base.errors import SpkframeError, UnreadableError
from spkframe.data.audio import windowed
from spkframe.data.demo import speak
from spkframe.data.recording import Recording

quick = settings(derandomize=True, deadline=None, max_examples=100)
RATE = 16_000
VOICE = speak(1, 0, 4)


def samples(recording, rate=RATE):
    blocks = list(recording.blocks(rate))
    assert all(block.dtype == np.float32 and block.ndim == 1 for block in blocks)
    return np.concatenate(blocks)


def similarity(a, b):
    length = min(len(a), len(b))
    return np.corrcoef(a[:length], b[:length])[0, 1]


def encoded(audio, format="WAV", subtype=None, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, audio, rate, subtype, format=format)
    return file.getvalue()


def saved(path, *args, **options):
    path.write_bytes(encoded(*args, **options))
    return path


def ffmpeg_encoded(audio, container, codec, title=""):
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        output.metadata["title"] = title
        stream = output.add_stream(codec, RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(audio[None], "flt", "mono")
        frame.rate, frame.pts = RATE, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def test_every_form_of_one_utterance_matches_the_reference(formats, tmp_path):
    reference = wavfile.read(formats / "one-utterance/reference.wav")[1] / 2**15
    files = sorted((formats / "one-utterance").glob("*.*"))
    assert len(files) == 17
    for file in files:
        disguised = tmp_path / f"{file.name}.RAW"
        disguised.write_bytes(file.read_bytes())
        decoded = samples(Recording(disguised))
        is_lossy = file.suffix not in (".wav", ".sph")
        assert 0 <= len(decoded) - len(reference) <= (1024 if is_lossy else 0), file
        assert similarity(decoded, reference) > (0.97 if is_lossy else 0.999), file


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_wav_variants_match_scipy(formats):
    compared = 0
    for file in [*formats.glob("scipy/*.wav"), *formats.glob("hound/*.wav")]:
        recording = Recording(file)
        decoded = samples(recording, recording.sample_rate())
        try:
            rate, raw = wavfile.read(file)
        except ValueError:  # a form that SciPy lacks
            assert len(decoded)
            continue
        assert (recording.sample_rate(), len(decoded)) == (rate, len(raw)), file
        if "4byte-" in file.name:  # readers disagree on which byte of the four is padding
            continue
        scale = 1 if raw.dtype.kind == "f" else 2.0 ** (8 * raw.itemsize - 1)
        channels = (raw / scale - (raw.dtype.kind == "u")).reshape(len(raw), -1)
        signs = product([1], *[(1, -1)] * (channels.shape[1] - 1))  # any may be turned over
        mixes = [(channels * sign).mean(axis=1) for sign in signs]
        assert any(np.allclose(decoded, mix, atol=1e-6) for mix in mixes), file
        compared += 1
    assert compared >= 25


def test_flac_and_other_files_match_ffmpeg(formats):
    patterns = "flac/*.flac", "lhotse/*.wav", "lhotse/*.sph", "*/*.mp3", "audiomate/*.wav"
    files = [file for pattern in patterns for file in formats.glob(pattern)]
    assert len(files) == 12
    for file in files:
        with av.open(file) as container:
            rate, planar = container.streams.audio[0].rate, av.AudioResampler("fltp")
            frames = [f for raw in container.decode(audio=0) for f in planar.resample(raw)]
        expected = np.hstack([frame.to_ndarray() for frame in frames]).mean(axis=0)
        np.testing.assert_allclose(samples(Recording(file), rate), expected, atol=1e-3)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "MP3"])
def test_blocks_have_no_seams(tmp_path, format):
    path = saved(tmp_path / "long", np.tile(VOICE, 16), format, rate=8000)
    blocks = list(Recording(path).blocks(RATE))
    expected = soxr.resample(soundfile.read(path, dtype="float32")[0], 8000, RATE)
    assert len(blocks) == 3
    np.testing.assert_allclose(np.concatenate(blocks), expected, atol=1e-5)


def test_memory_does_not_grow_with_length(tmp_path):
    path = saved(tmp_path / "hour.flac", np.zeros(3600 * 2000, np.int16), "FLAC", rate=2000)
    tracemalloc.start()
    count = sum(1 for _ in Recording(path).windows(10))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 360
    assert peak < 4e6  # the hour is 29 MB


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3", "OGG", "mp4 aac", "webm libopus"])
def test_a_span_is_that_part_of_the_whole(tmp_path, kind):
    path = tmp_path / "voice"
    path.write_bytes(ffmpeg_encoded(VOICE, *kind.split()) if " " in kind else encoded(VOICE, kind))
    whole, part = samples(Recording(path)), samples(Recording(path, 2.5, 3.25))
    assert len(part) == 12_000
    assert Recording(path, 2.5, 3.25).seconds() == (None if kind == "MP3" else 0.75)
    assert max(similarity(part, whole[40_000 + lag :]) for lag in range(-16, 17)) > 0.95
    assert len(samples(Recording(path, 3, 99))) == pytest.approx(len(whole) - 3 * RATE, abs=16)
    with pytest.raises(UnreadableError, match="outside the file"):
        samples(Recording(path, 5, 6))


@pytest.mark.parametrize("gains", [(1, 1), (0, 1), (1, 0), (1, -1), (0, 1, -0.9)])
@pytest.mark.parametrize("axis", [0, 1])
def test_channels_never_cancel(gains, axis):
    array = np.stack([gain * VOICE + 0.3 for gain in gains], axis)
    mono = samples(Recording(array=array, rate=RATE))
    assert abs(similarity(mono, VOICE)) > 0.9999
    assert mono.std() > 0.49 * VOICE.std()


@pytest.mark.parametrize(
    ("dtype", "zero", "scale"),
    [("i2", 0, 2**15), (">i4", 0, 2**31), ("i8", 0, 2**15), ("u1", 128, 128), ("f8", 0, 1)],
)
def test_arrays_are_scaled(dtype, zero, scale):
    array = (np.array([0, 0.5, -1]) * scale + zero).astype(dtype)
    assert samples(Recording(array=array, rate=RATE)).tolist() == [0, 0.5, -1]


def test_windows_are_named_by_their_place_and_hold_its_samples(tmp_path):
    path = saved(tmp_path / "a.wav", VOICE, subtype="FLOAT")
    windows = list(Recording(path, 0.75).windows(1))
    spans = "0.75-1.75", "1.75-2.75", "2.75-4"
    assert [window.name for window in windows] == [f"{path} [{span} s]" for span in spans]
    np.testing.assert_array_equal(samples(windows[1]), VOICE[28_000:44_000])
    assert [(window.start, window.end) for window in Recording(path).windows(9)] == [(0, 4)]
    with pytest.raises(SpkframeError, match="positive"):
        next(Recording(path).windows(1, hop=0))


@quick
@given(st.lists(st.integers(1, 30), min_size=1, max_size=6), st.integers(1, 20), st.integers(1, 20))
def test_windows_do_not_depend_on_the_blocks(lengths, size, step):
    stream = np.arange(sum(lengths), dtype=np.float32)
    windows = list(windowed(np.split(stream, np.cumsum(lengths)[:-1]), size, step))
    for index, (first, window) in enumerate(windows):
        assert first == index * step
        assert window.tolist() == stream[first : first + len(window)].tolist()
        assert len(window) == size or index == len(windows) - 1
    first, last = windows[-1]
    assert min(size / 2, len(stream)) <= len(last) < 1.5 * size + 1
    assert first + len(last) == len(stream) or step > size


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"not a sound\n" * 9, "not audio"),
        (encoded(VOICE)[:44], "truncated|cut off"),
        (encoded(VOICE, "FLAC")[:200], "truncated|cut off"),
        (encoded(np.array([0, np.nan]), subtype="FLOAT"), "NaN"),
        (encoded(VOICE, rate=5), "sample rate of 5 Hz"),
    ],
    ids=range(6),
)
def test_bad_files_give_their_cause(tmp_path, content, cause):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(UnreadableError, match=cause):
        samples(Recording(tmp_path / "a.wav"))


def test_other_bad_recordings_give_their_cause(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for recording, cause in [
        (Recording(tmp_path / "missing"), "no such file"),
        (Recording(tmp_path), "folder"),
        (Recording(tmp_path / "pipe"), "pipe"),
        (Recording(saved(tmp_path / "a.wav", VOICE), 2, 1), "end after its start"),
        (Recording(array=VOICE), "sample rate"),
        (Recording(array=VOICE[:0], rate=RATE), "empty"),
        (Recording(array=np.zeros((2, 2, 2)), rate=RATE), "not audio"),
    ]:
        with pytest.raises(UnreadableError, match=cause):
            samples(recording)


def test_over_twelve_hours_is_refused_before_any_block(tmp_path):
    path = tmp_path / "long.wav"
    size = 13 * 3600 * 1000 * 2
    path.write_bytes(encoded(VOICE, rate=1000)[:40] + struct.pack("<I", size))
    os.truncate(path, 44 + size)
    with pytest.raises(UnreadableError, match="longer than 12 hours"):
        next(Recording(path).blocks(1000))
    assert len(samples(Recording(path, 12.5 * 3600, 12.5 * 3600 + 2), 1000)) == 2000


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_a_truncated_file_gives_what_it_has(tmp_path, format):
    content = encoded(VOICE, format)
    (tmp_path / "cut").write_bytes(content[: len(content) // 2])
    decoded = samples(Recording(tmp_path / "cut"))
    assert 0.3 < len(decoded) / len(VOICE) < 0.7
    np.testing.assert_allclose(decoded, VOICE[: len(decoded)], atol=1e-4)


def test_a_wav_whose_length_was_never_written_is_read(tmp_path):
    content = encoded(VOICE)
    (tmp_path / "open.wav").write_bytes(content[:40] + bytes(4) + content[44:])
    np.testing.assert_allclose(samples(Recording(tmp_path / "open.wav")), VOICE, atol=1e-4)


def test_playlists_and_urls_reach_nothing(server, monkeypatch):
    url = f"{server.url}/a.wav"
    saved(server.folder / "a.wav", VOICE)
    monkeypatch.chdir(server.folder)
    playlists = {
        "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{url}\n#EXT-X-ENDLIST\n",
        "a.ffconcat": "ffconcat version 1.0\nfile a.wav\n",
    }
    for name, text in playlists.items():
        (server.folder / name).write_text(text)
    for name in [*playlists, url]:
        with pytest.raises(UnreadableError):
            samples(Recording(Path(name)))
    assert not server.connections


SEEDS = [encoded(VOICE[:2000], format) for format in ("WAV", "FLAC", "OGG", "NIST")]
SEEDS += [ffmpeg_encoded(VOICE[:2000], *kind) for kind in [("mp4", "aac"), ("webm", "libopus")]]


@quick
@given(st.sampled_from(SEEDS), st.integers(0, 900), st.binary(max_size=12), st.booleans())
def test_damaged_audio_is_finite_or_refused(scratch, content, at, damage, is_cut):
    scratch.write_bytes(content[:at] + damage + (b"" if is_cut else content[at + len(damage) :]))
    with suppress(UnreadableError):
        assert np.isfinite(samples(Recording(scratch))).all()
    with suppress(UnreadableError):
        assert np.isfinite(samples(Recording(content=scratch.read_bytes()))).all()


@pytest.mark.parametrize("kind", [("mp4", "aac"), ("webm", "libopus")])
def test_tags_need_not_be_utf8(kind):
    content = ffmpeg_encoded(VOICE, *kind, title="Jose!").replace(b"Jose!", b"Jos\xe9!")
    assert b"Jos\xe9!" in content
    assert similarity(samples(Recording(content=content)), VOICE) > 0.9


def test_fingerprints_follow_the_content(tmp_path):
    path = saved(tmp_path / "a.wav", VOICE)
    (tmp_path / "link").symlink_to(path)
    before = Recording(path).fingerprint()
    assert Recording(tmp_path / "link").fingerprint() == before
    others = [Recording(path, 1), Recording(path, end=1), Recording(path, item=3)]
    others += [Recording(array=a, rate=r) for a in (VOICE, -VOICE) for r in (8000, RATE)]
    prints = {before, *(other.fingerprint() for other in others)}
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    os.utime(saved(path, -VOICE), ns=times)  # the same size and date, as `cp -p` leaves them
    assert len({*prints, Recording(path).fingerprint()}) == 9


def test_importing_loads_no_decoder():
    code = "import sys, spkframe.data.corpus; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "soundfile", "soxr", "scipy", "numba"} & set(loaded)


def test_an_mp3_is_read_past_the_length_that_its_header_gives(tmp_path):
    path = tmp_path / "joined.mp3"
    path.write_bytes(encoded(VOICE, "MP3") * 3)
    assert len(samples(Recording(path))) / RATE == pytest.approx(12, abs=0.5)
    assert len(samples(Recording(path, 9, 10))) == RATE
    assert len(samples(Recording(content=path.read_bytes()))) == len(samples(Recording(path)))
