"""How often speech is refused, other sounds pass, and the stretches of a conversation are wrong."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr
from common import DATA, SHARED, call, print_header, print_row

import spkframe
from spkframe import Recording
from spkframe.data.corpus import read_corpus
from spkframe_plugins.frontends import FRONTENDS, speech
from spkframe_plugins.frontends.framing import Framing
from spkframe_plugins.frontends.ragged import Ragged

RATE, HOP = 16_000, 160
FRAMING = Framing(RATE, 400, HOP)
FOLDERS = ("noise", "music", "events")


def recordings(*manifests: Path) -> list[Recording]:
    return [utterance.recording for manifest in manifests for utterance in read_corpus(manifest)]


def samples(recording: Recording) -> np.ndarray:
    return np.concatenate(list(recording.blocks(RATE)))


def sounds(folder: str) -> list[Recording]:
    """The classifier learnt from those at even positions."""
    return [Recording(path) for path in sorted((DATA / "sounds" / folder).iterdir())]


def words(spoken: np.ndarray) -> Iterator[np.ndarray]:
    """Loud bursts of 0.2 to 0.5 s, cut off where they fall 20 dB below the peak."""
    energy = (spoken[: len(spoken) // HOP * HOP].reshape(-1, HOP) ** 2).mean(1)
    loud = np.flatnonzero(energy > energy.max() / 100)
    for run in np.split(loud, np.flatnonzero(np.diff(loud) > 5) + 1):
        if 20 <= run[-1] + 1 - run[0] <= 50 and energy[run].max() > energy.max() / 10:
            yield spoken[run[0] * HOP : (run[-1] + 1) * HOP]


def inputs(scratch: Path) -> Iterator[tuple[str, list[Recording]]]:
    def at(rate: int, arrays: Iterable[np.ndarray]) -> list[Recording]:
        return [Recording(array=array, rate=rate) for array in arrays]

    chapters = DATA / "chapters/test-other.csv"
    yield "`chapters`, 2 s", recordings(chapters)
    for condition in ("noise", "room", "phone"):
        call([sys.executable, SHARED / "degrade.py", condition, chapters, scratch / condition])
        yield f"the same, `{condition}`", recordings(scratch / condition / "list.csv")
    lists = (DATA / f"volunteers/{name}.csv" for name in ("train", "test", "strangers"))
    yield "`volunteers`", recordings(*lists)
    said = [*map(samples, recordings(DATA / "an4/test.csv", DATA / "phrases/all.csv"))]
    yield "`an4` and `phrases`", at(RATE, said)
    yield "the same, played 1.4 times as high and fast", at(RATE * 14 // 10, said)
    trimmed = [word for each in said for word in words(each)]
    yield "their words, trimmed to 0.2 to 0.5 s", at(RATE, trimmed)
    yield "the same at 8 kHz", at(8000, (soxr.resample(word, RATE, 8000) for word in trimmed))
    for folder in FOLDERS:
        yield f"`sounds/{folder}`, not learnt from", sounds(folder)[1::2]
    yield "`sounds`, learnt from", [each for folder in FOLDERS for each in sounds(folder)[::2]]


def refusals(scratch: Path) -> None:
    print_header("Recordings", "Number", "Refused by `robust`", "Without the classifier")
    frontends = [replace(FRONTENDS["robust"], speech_classifier=on) for on in (True, False)]
    for name, each in inputs(scratch):
        outcomes = [frontend.frames_of_each(each) for frontend in frontends]
        counts = [sum(isinstance(found, Exception) for found in own) for own in outcomes]
        print_row([name, len(each), *(f"{count} ({count / len(each):.1%})" for count in counts)])


def acceptances() -> None:
    print_header("Default model of", "Sounds named by `identify`", "Claims accepted by `verify`")
    clips = [each for folder in FOLDERS for each in sounds(folder)]
    for corpus in ("chapters", "an4", "volunteers"):
        model = spkframe.train(DATA / corpus / "train.csv")
        decisions = list(model.identify_all(clips))
        passed = [clip for clip, each in zip(clips, decisions, strict=True) if each.candidate]
        accepted = sum(bool(model.verify(name, clip)) for name in model.speakers for clip in passed)
        named, claims = sum(map(bool, decisions)), len(clips) * len(model.speakers)
        print_row([f"`{corpus}`", f"{named} of {len(clips)}", f"{accepted} of {claims}"])


def stretch_errors(audio: Path) -> np.ndarray:
    """Frames missed, false and truly spoken, but for those within 0.25 s of a turn's edge."""
    analyser = speech.with_bands(speech.analyser(FRAMING, 0.97, np.empty((0, 257))))
    analysis = analyser(samples(Recording(audio)))
    whole = Ragged(np.array([analysis.shape[1]]))
    found, _ = speech.find_stretches(analysis, whole, FRAMING)
    found = ~whole.widen(~whole.widen(found, 25), 25)
    spoken, scored = np.zeros(len(found), bool), np.ones(len(found), bool)
    for start, length in np.loadtxt(audio.with_suffix(".rttm"), usecols=(3, 4), ndmin=2) * 100:
        spoken[int(start) : int(start + length)] = True
        for edge in (int(start), int(start + length)):
            scored[max(0, edge - 25) : edge + 25] = False
    return np.array([spoken & ~found, found & ~spoken, spoken])[:, scored].sum(1)


def stretches(scratch: Path) -> None:
    print_header("Long recordings", "Missed, %", "False, %")
    call([sys.executable, SHARED / "converse.py", DATA / "chapters", scratch])
    for name, files in [
        ("`converse.py`", scratch.glob("*.wav")),
        ("`meetings`", (DATA / "meetings").glob("*.flac")),
    ]:
        missed, false, spoken = np.sum([*map(stretch_errors, files)], axis=0)
        print_row([name, f"{100 * missed / spoken:.1f}", f"{100 * false / spoken:.1f}"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        refusals(Path(folder))
        stretches(Path(folder))
    acceptances()
