"""The pretrained recogniser's speed beside sherpa-onnx's, with the same network and cores.

Each time is the best of a few alternating turns. sherpa-onnx is timed in two ways: with all the
cores on each recording, as its examples do, and with a one-thread call on each core.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from common import DATA, SPKFRAME, call, print_header, print_row

import spkframe
from spkframe.data.corpus import read_corpus

RATE = 16_000
SHERPA_PROGRAM = """
import sys, numpy, sherpa_onnx, soundfile
network, cores, centres, file = sys.argv[1:]
config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(network, num_threads=int(cores))
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
samples, rate = soundfile.read(file, dtype="float32")
stream = extractor.create_stream()
stream.accept_waveform(rate, samples)
stream.input_finished()
print((numpy.load(centres) @ extractor.compute(stream)).argmax())
"""


def samples_of(file: Path) -> np.ndarray:
    samples, rate = soundfile.read(file, dtype="float32")
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


def sherpa_embedder(network: Path, threads: int) -> Callable[[Path], np.ndarray]:
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(network), num_threads=threads)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(file: Path) -> np.ndarray:
        stream = extractor.create_stream()
        stream.accept_waveform(RATE, samples_of(file))
        stream.input_finished()
        return np.array(extractor.compute(stream))

    return embed


def best_times(*works: Callable[[], Any], turns: int) -> np.ndarray:
    times = np.empty((turns, len(works)))
    for turn, side in np.ndindex(times.shape):
        time.sleep(0.2)  # another side's idle threads spin for a while
        began = time.perf_counter()
        works[side]()
        times[turn, side] = time.perf_counter() - began
    return times.min(0)


def report(work: str, ours: float, *theirs: float) -> None:
    print_row([work, f"{ours:.2f} s", *(f"{each:.2f} s ({each / ours:.1f}×)" for each in theirs)])


def files_of(manifest: str) -> dict[Path, str]:
    """Each file, and its speaker."""
    corpus = read_corpus(DATA / manifest)
    return {each.recording.path: each.speaker for each in corpus if each.recording.path}


def main(folder: Path) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    cores, model = spkframe.cores(), spkframe.new()
    network = model.frontend.depends_on()[0]
    together, alone = sherpa_embedder(network, cores), sherpa_embedder(network, 1)
    chapters = files_of("chapters/train.csv")
    enrolled = dict([*{speaker: file for file, speaker in chapters.items()}.items()][:8])
    for speaker, file in enrolled.items():
        model.enrol(speaker, file)
    model.save(folder / "model.spk")
    centres = np.stack([together(file) for file in enrolled.values()])
    np.save(folder / "centres.npy", centres)

    short = [*files_of("an4/test.csv")][::8] + [*files_of("volunteers/test.csv")][::9]
    reading = np.concatenate([samples_of(file) for file in [*chapters][:50]])
    long = [folder / f"{minute}.flac" for minute in range(4)]
    for minute, file in enumerate(long):
        soundfile.write(file, reading[minute * 60 * RATE :][: 60 * RATE], RATE)

    def ours(files: list[Path]) -> None:
        assert all(decision.candidate for decision in model.identify_all(files))

    def theirs(each: Callable, embed: Callable, files: list[Path]) -> None:
        (np.stack([*each(embed, files)]) @ centres.T).argmax(1)

    print_header("Work", "spkframe", "sherpa-onnx", "sherpa-onnx, a call on each core")
    with ThreadPoolExecutor(cores) as pool:
        sides = ours, partial(theirs, map, together), partial(theirs, pool.map, alone)
        for kind, files in [("short clips", short), ("long recordings", long)]:
            seconds = sum(soundfile.info(file).duration for file in files)
            times = best_times(*(partial(side, files) for side in sides), turns=3)
            report(f"{len(files)} {kind}, {seconds:.0f} s in all", *times)

    one = next(iter(enrolled.values()))
    commands = (
        [*SPKFRAME, "identify", folder / "model.spk", one],
        [sys.executable, "-c", SHERPA_PROGRAM, network, cores, folder / "centres.npy", one],
    )
    times = best_times(*(partial(call, command) for command in commands), turns=7)
    report(f"one file of {soundfile.info(one).duration:.0f} s, whole process", *times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
