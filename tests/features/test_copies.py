"""Degraded copies follow their originals, and one route gives every caller the same frames."""

from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

import spkframe
from spkframe import Augmenter, Engine, Frontend, NoSpeechError, Recording, TimedFrames, Transform
from spkframe.data.demo import speak
from spkframe.data.utterance import Utterance
from spkframe.features import reading
from spkframe.features.extraction import extract
from spkframe.features.splits import folds

RATE, HOP = 16_000, 160


@dataclass
class Thinning(Transform):
    """Silences a random half of the frames, as noise changes which are taken for speech."""

    def __call__(self, samples, rng):
        return samples * (rng.random(len(samples) // HOP) < 0.5).repeat(HOP)


@dataclass
class Thinner(Augmenter):
    def conditions(self):
        return {"first": Thinning(), "second": Thinning()}


@dataclass
class FirstSamples(Frontend):
    """Each frame is its first sample, unless that is 0."""

    def frames(self, recording):
        raise NotImplementedError

    def timed_frames(self, recordings):
        for recording in recordings:
            samples = np.concatenate(list(recording.blocks(RATE)))[::HOP]
            kept = np.flatnonzero(samples)
            times = np.column_stack([kept, kept + 1]) * HOP / RATE
            found = TimedFrames(samples[kept, None], times, len(kept) * HOP / RATE)
            yield found if len(kept) else NoSpeechError("silent")


def numbered_corpus(speakers):
    """Four seconds an utterance, in which every frame of the corpus holds its own number."""
    numbers = np.arange(1, 400 * len(speakers) + 1, dtype=np.float32).reshape(-1, 400)
    return [
        Utterance(Recording(array=row.repeat(HOP), rate=RATE), speaker)
        for row, speaker in zip(numbers, speakers, strict=True)
    ]


def numbers(frames, condition):
    whole = frames.with_copies().gather()
    return set(whole.values[whole.conditions.repeat(whole.lengths) == condition, 0].tolist())


def test_a_copy_never_crosses_a_split():
    corpus = numbered_corpus(["b", "a", "c", "a", "a"])  # b and c have one file, which is cut
    (speech,) = extract([corpus], FirstSamples(), Engine(), augmenter=Thinner())
    frames = speech.frames
    assert speech.rows.tolist() == [1, 3, 4, 0, 2]
    assert numbers(frames, 1) != numbers(frames, 2)
    for split in folds(frames, 3)[0]:
        for part in map(frames.select, split):
            for condition in (1, 2):
                assert numbers(part, condition) == numbers(frames, condition) & numbers(part, 0)
    last = frames.of_speakers(np.array([2])).with_copies()
    assert last.speakers.tolist() == last.gather().speakers.tolist() == [0, 0, 0]
    assert last.seconds.tolist() == pytest.approx(last.lengths / 100)


def test_times_run_on_through_the_segments_of_a_long_recording(monkeypatch):
    monkeypatch.setattr(reading, "SEGMENT_SECONDS", 1)
    (whole,) = reading.Reading(FirstSamples(), [numbered_corpus(["a"])[0].recording])
    assert whole.times[:, 1] == pytest.approx(whole.values[:, 0] / 100)
    assert whole.seconds == pytest.approx(4)


def test_training_and_the_verbs_give_a_long_file_one_score(default_model, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SEGMENT_SECONDS", 2)
    soundfile.write(tmp_path / "a.wav", np.append(speak(1, 9, 4), 0.1 * speak(2, 9, 4)), RATE)
    model, corpus = spkframe.load(default_model), [Utterance(Recording(tmp_path / "a.wav"), "a")]
    (speech,) = extract([corpus], model.frontend, Engine(), cache=False)
    in_a_run = model.scores(model.evidence(speech.frames.encoded(model.encoder))).max()
    assert model.identify(tmp_path / "a.wav").score == pytest.approx(in_a_run, abs=1e-4)
