"""The figures of docs/timelines.md.

    python benchmarks/timelines.py [long] [speed] [diarise] [listen] [archive] [--senko PYTHON]

`speed` and `long` want a quiet machine. PYTHON is an interpreter that has senko 0.2.2. Its
wheel needs AVX-512; on other processors, install it with `--no-binary senko`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
import soundfile
from common import DATA, SHARED, SPKFRAME, call, print_header, print_row
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from pyannote.metrics.identification import IdentificationErrorRate
from sklearn.metrics import adjusted_rand_score

import spkframe
from spkframe.data.rttm import Turn, read_rttm
from spkframe.recognition.timelines import voices
from spkframe.recognition.timelines.auditing import findings

COLLAR = 0.5
"""Seconds that are forgiven around a boundary, half on each side."""
GUEST = "guest"
AUDITS = 50
SENKO = """
import json, sys, time, senko
diariser, seconds = senko.Diarizer(device="cpu"), []
for path in sys.argv[1:2] + sys.argv[1:]:
    began = time.perf_counter()
    diariser.diarize(path)
    seconds.append(time.perf_counter() - began)
print(json.dumps(sum(seconds[1:])))
"""


def true_turns(audio: Path) -> list[Turn]:
    ((turns,),) = (each.values() for each in read_rttm(audio.with_suffix(".rttm")).values())
    return turns


def annotation(turns: Iterable[Turn]) -> Annotation:
    found = Annotation()
    for track, (start, end, speaker) in enumerate(turns):
        found[Segment(start, end), track] = speaker
    return found


def with_guest(truth: list[Turn], found: Iterable[Turn], known: Iterable[str]) -> list[Annotation]:
    """The one guest, and the nameless speaker who fits them best, both named GUEST."""
    spoken = annotation(
        each if each.speaker in known else each._replace(speaker=GUEST) for each in truth
    )
    heard = annotation(found)
    nameless = heard.subset(known, invert=True).crop(spoken.label_timeline(GUEST))
    return [spoken, heard.rename_labels({nameless.argmax(): GUEST} if nameless else {})]


def diarise(conversations: list[Path]) -> None:
    print_header("", "DER", "missed", "false alarm", "confusion", "right count")
    for title, files, is_named, is_told in [
        ("conversations", conversations, False, False),
        ("told the number", conversations, False, True),
        ("with names", conversations, True, False),
        ("meetings", sorted((DATA / "meetings").glob("*.flac")), False, False),
    ]:
        metric = (IdentificationErrorRate if is_named else DiarizationErrorRate)(collar=COLLAR)
        counted = 0
        for audio in files:
            model, truth = spkframe.new(), true_turns(audio)
            count = len({each.speaker for each in truth})
            if is_named:
                model.enrol(audio.with_suffix(".csv"))
            found = model.diarise(audio, speakers=count if is_told else None)
            pair = (
                with_guest(truth, found, model.speakers)
                if is_named
                else [annotation(truth), annotation(found)]
            )
            metric(*pair, uem=Timeline([Segment(0, found.seconds)]))
            counted += len(found.talk_time) == count
        parts = [
            metric.accumulated_[key] / metric.accumulated_["total"]
            for key in ("missed detection", "false alarm", "confusion")
        ]
        print_row(
            [
                title,
                *(f"{each:.1%}" for each in [abs(metric), *parts]),
                f"{counted} of {len(files)}",
            ]
        )


def changes_heard(
    truth: list[Turn], decisions: list[spkframe.Decision], known: Iterable[str]
) -> tuple[list[float], int]:
    """For each turn of 2 s of speech or more, how much of it had passed when it was heard.

    It also counts the false changes: all but the one that first gives each turn's speaker.
    """
    spoken = [each for each in decisions if each.reason != "no_speech"]
    ends, names = (
        np.array([each.end for each in spoken]),
        np.array([each.speaker or GUEST for each in spoken]),
    )
    false, delays = set(np.flatnonzero(names[1:] != names[:-1]) + 1), []
    for name, own in groupby(truth, lambda each: each.speaker if each.speaker in known else GUEST):
        starts, stops = np.array([each[:2] for each in own]).T
        right = np.flatnonzero((names == name) & (starts[0] < ends) & (ends < stops[-1] + 1))
        false -= set(right[:1])
        if (stops - starts).sum() >= 2:
            delays.append(
                (ends[right[0]].clip(starts, stops) - starts).sum() if len(right) else np.inf
            )
    return delays, len(false)


def listen(conversations: list[Path]) -> None:
    print_header("", "median delay", "within 1 s", "within 2 s", "false changes a minute")
    offline = spkframe.train(DATA / "chapters/train.csv")
    for title, files, trained in [
        ("pretrained, clean", conversations[::2], None),
        ("pretrained, rooms", conversations[1::2], None),
        ("voiceprint, clean", conversations[::2], offline),
        ("voiceprint, rooms", conversations[1::2], offline),
    ]:
        delays, false, minutes = list[float](), 0, 0.0
        for audio in files:
            model = trained or spkframe.new().enrol(audio.with_suffix(".csv"))
            decisions = list(model.listen(soundfile.blocks(audio, 1600), 16_000))
            own, wrong = changes_heard(true_turns(audio), decisions, model.speakers)
            delays, false, minutes = (
                delays + own,
                false + wrong,
                minutes + (decisions[-1].end or 0) / 60,
            )
        shares = (f"{np.mean(np.array(delays) <= limit):.0%}" for limit in (1, 2))
        print_row([title, f"{np.median(delays):.2f} s", *shares, f"{false / minutes:.1f}"])


def archive() -> None:
    files, state = sorted((DATA / "chapters/audio").glob("*/*/*.flac")), spkframe.new().state
    truth, grouping = [file.parents[1].name for file in files], spkframe.group(files)
    index = adjusted_rand_score(truth, [each.speaker for each in grouping])
    print(f"\ngroup: {len(grouping.speakers)} voices of {len(set(truth))}, ARI {index:.3f}")
    # Only the labels differ between the audits, so the files are embedded once.
    spoken, _ = voices.speech_in(state, [spkframe.Recording(file) for file in files])
    vectors = voices.embeddings(state, list(spoken.values()))
    trials = np.array([audit_once(vectors, truth, seed) for seed in range(AUDITS)])
    print_header("", "misfiled found", "with whose", "others flagged", "the pair", "other pairs")
    worst = np.where([1, 1, 0, 1, 0], trials.min(0), trials.max(0))
    for title, row in ((f"mean of {AUDITS}", trials.mean(0)), ("worst", worst)):
        print_row([title, *(f"{share:.1%}" for share in row[:4]), f"{row[4]:.1f}"])


def audit_once(vectors: np.ndarray, truth: list[str], seed: int) -> list[float]:
    """The later half of one speaker's files get another name, and 5% of all are misfiled."""
    rng, filed, count = np.random.default_rng(seed), list(truth), len(truth)
    twin = rng.choice(sorted({name for name in truth if truth.count(name) >= 10}))
    for row in np.flatnonzero(np.array(truth) == twin)[truth.count(twin) // 2 :]:
        filed[row] = "twin"
    moved = rng.choice(count, count // 20, replace=False)
    for row in moved:
        filed[row] = rng.choice(sorted(set(truth) - {truth[row]}))
    misfiled, pairs = findings(vectors, filed, [*map(str, range(count))])
    whose = {
        int(each.path): twin if each.candidate == "twin" else each.candidate for each in misfiled
    }
    is_paired = any({*each.speakers} == {twin, "twin"} for each in pairs)
    return [
        sum(row in whose for row in moved) / len(moved),
        sum(whose.get(row) == truth[row] for row in moved) / len(moved),
        len(whose.keys() - set(moved)) / (count - len(moved)),
        is_paired,
        len(pairs) - is_paired,
    ]


def speed(conversations: list[Path], senko: str | None) -> None:
    """Both are loaded, and have diarised one file, before they are timed."""
    audio, model = sum(soundfile.info(each).duration for each in conversations), spkframe.new()
    model.diarise(conversations[0])
    began = time.perf_counter()
    for each in conversations:
        model.diarise(each)
    ours = time.perf_counter() - began
    print(f"\ndiarise: {audio / ours:.0f} times real time")
    if senko:
        theirs = json.loads(call([senko, "-c", SENKO, *conversations]).splitlines()[-1])
        print(f"senko: {audio / theirs:.0f} times real time, so the ratio is {theirs / ours:.1f}")


def long(conversations: list[Path], folder: Path) -> None:
    """The conversations over and over, through the command line.

    A child's peak memory starts at its parent's, so this is best run first.
    """
    print_header("minutes", "seconds taken", "peak memory")
    for minutes in (20, 180):
        with soundfile.SoundFile(folder / "long.wav", "w", 16_000, 1) as file:
            turns = cycle(conversations)
            while missing := minutes * 60 * 16_000 - file.frames:
                file.write(soundfile.read(next(turns), missing, dtype="int16")[0])
        began = time.perf_counter()
        job = subprocess.Popen(
            [*SPKFRAME, "diarise", folder / "long.wav"], stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(job.pid, 0)
        assert not status
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print_row([minutes, f"{time.perf_counter() - began:.1f}", f"{megabytes:.0f} MB"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["long", "speed", "diarise", "listen", "archive"]
    )
    parser.add_argument("--senko", metavar="PYTHON")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        call([sys.executable, SHARED / "converse.py", DATA / "chapters", folder])
        conversations = sorted(folder.glob("*.wav"))
        parts = {
            "diarise": lambda: diarise(conversations),
            "listen": lambda: listen(conversations),
            "archive": archive,
            "speed": lambda: speed(conversations, given.senko),
            "long": lambda: long(conversations, folder),
        }
        for name in given.parts:
            parts[name]()


if __name__ == "__main__":
    main()
