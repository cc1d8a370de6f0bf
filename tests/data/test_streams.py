import io
import tracemalloc
from itertools import repeat

import numpy as np
import pytest
import soundfile

from spkframe import SpkframeError, UnreadableError
from spkframe.data.streams import latest, read_pipe

SAMPLES = np.random.default_rng(0).integers(-9000, 9000, (1003, 2)).astype(np.int16)


def cut(samples, size):
    return [samples[first : first + size] for first in range(0, len(samples), size)]


def reused(chunks):
    buffer = np.empty_like(SAMPLES)
    for chunk in chunks:
        buffer[: len(chunk)] = chunk
        yield buffer[: len(chunk)]


@pytest.mark.parametrize("size", [1, 7, 100, 333, 5000])
def test_the_latest_samples_are_the_same_whatever_the_chunks(size):
    mono = SAMPLES[:, :1]
    for chunks, samples in [
        (cut(SAMPLES, size), SAMPLES),
        (reused(cut(SAMPLES, size)), SAMPLES),
        ([each.T for each in cut(SAMPLES, size + 9)], SAMPLES),
        ([[], *cut(mono[:, 0], size), b""], mono),
        (cut(mono.astype("<i2").tobytes(), size), mono),
    ]:
        expected = [
            (min(end, 1003), samples[max(0, end - 300) : end].tolist())
            for end in range(100, 1101, 100)
        ]
        assert [(end, held.tolist()) for end, held in latest(chunks, 100, 3)] == expected


def test_an_endless_stream_is_answered_at_once_and_not_kept():
    chunks = repeat(np.zeros(10_000), 1000)
    tracemalloc.start()
    found = latest(chunks, 10_000, 2)
    assert next(found)[0] == 10_000
    assert chunks.__length_hint__() == 999
    assert sum(1 for _ in found) == 999
    assert tracemalloc.get_traced_memory()[1] < 1_000_000
    tracemalloc.stop()


@pytest.mark.parametrize(
    "chunks", [np.zeros(9), ["a.wav"], [np.zeros(9), np.zeros(9, np.int16)], [SAMPLES, [1, 2]]]
)
def test_what_is_no_stream_is_refused(chunks):
    with pytest.raises(SpkframeError, match=r"give .*chunk"):
        list(latest(chunks, 4, 2))


class Trickle(io.BytesIO):
    def readinto(self, buffer):
        return super().readinto(memoryview(buffer)[:512])


def piped(content):
    return io.BufferedReader(Trickle(content))


def encoded(samples, format):
    soundfile.write(file := io.BytesIO(), samples, 16_000, format=format)
    return file.getvalue()


@pytest.mark.parametrize(
    ("format", "delay"), [("WAV", 0.05), ("WAVEX", 2), ("FLAC", 3), ("MP3", 1), ("OGG", 2)]
)
def test_a_pipe_is_decoded_as_it_arrives(format, delay):
    samples = np.random.default_rng(0).uniform(-0.3, 0.3, (160_000, 2))
    pipe = piped(content := encoded(samples, format))
    chunks, rate = read_pipe(pipe)
    first = next(chunks)
    assert pipe.tell() < len(content) * delay / 10
    heard = np.concatenate([first, *chunks])
    assert (rate, heard.shape[1]) == (16_000, 2)
    assert len(heard) == pytest.approx(len(samples), abs=2000)
    if format not in ("MP3", "OGG"):
        np.testing.assert_allclose(heard / (32768 if format == "WAV" else 1), samples, atol=1e-4)


@pytest.mark.parametrize("stated", [0, 8, 2**32 - 1])
def test_a_header_written_before_the_length_was_known_is_not_believed(stated):
    content = encoded(SAMPLES, "WAV")
    chunks, _ = read_pipe(piped(content[:40] + stated.to_bytes(4, "little") + content[44:]))
    np.testing.assert_array_equal(np.concatenate(list(chunks)), SAMPLES)


def test_a_pipe_without_a_header_needs_its_rate():
    chunks, rate = read_pipe(piped(SAMPLES.tobytes()), 8000)
    assert (np.concatenate(list(chunks)).tobytes(), rate) == (SAMPLES.tobytes(), 8000)
    for content in (SAMPLES.tobytes(), b""):
        with pytest.raises(UnreadableError, match="--rate"):
            read_pipe(piped(content))
