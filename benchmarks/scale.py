"""Time and heap of whole runs as frames and speakers grow (Linux). It needs 10 GB of disk.

The frames are random, so the runs say nothing of accuracy.
"""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from common import SPKFRAME, print_header, print_row

DIMS, FILE_FRAMES, TEST_FRAMES = 24, 2000, 200
BIG = "model.kernels=1024 algo.max_iter=5 open_set.false_accept=null"
CASES = {
    (100, 2_000_000): [
        f"model=pmn {BIG}",
        f"model=gmm algo=map {BIG}",
        "model=gmm model.kernels=16",
        "model=voiceprint",
    ],
    (100, 20_000_000): [f"model=pmn {BIG}", f"model=gmm algo=map {BIG}"],
    (1000, 2_000_000): [
        f"model=pmn {BIG}",
        "model=gmm algo=map",
        "model=gmm model.kernels=16",
        "model=voiceprint",
    ],
}


def write_corpus(folder: Path, speakers: int, frames: int) -> None:
    rng = np.random.default_rng(0)
    sounds = rng.standard_normal((2000, DIMS), np.float32)
    for speaker in range(speakers):
        voice = 0.2 * rng.standard_normal(DIMS, np.float32)
        for part, lengths in [
            ("train", [FILE_FRAMES] * (frames // speakers // FILE_FRAMES)),
            ("test", [TEST_FRAMES]),
        ]:
            (own := folder / part / f"{speaker:04}").mkdir(parents=True)
            for take, length in enumerate(lengths):
                noise = rng.standard_normal((length, DIMS), np.float32)
                np.save(own / f"{take}.npy", rng.choice(sounds, length) + voice + 0.7 * noise)


def measure(folder: Path, overrides: str) -> tuple[float, float]:
    """Seconds from a cold cache, and the peak of anonymous memory in MB."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            *SPKFRAME,
            "frontend=precomputed",
            "tracking=none",
            f"hydra.run.dir={scratch}",
            *overrides.split(),
        ]
        command += [f"data.{part}={folder / part}" for part in ("train", "test")]
        began, peak = time.perf_counter(), 0
        with subprocess.Popen(
            command, env=os.environ | {"SPKFRAME_CACHE": scratch}, stdout=subprocess.DEVNULL
        ) as job:
            while job.poll() is None:
                with suppress(IndexError):
                    peak = max(
                        peak,
                        int(
                            Path(f"/proc/{job.pid}/status")
                            .read_text()
                            .split("RssAnon:")[1]
                            .split()[0]
                        ),
                    )
                time.sleep(0.01)
        assert job.returncode == 0
        return time.perf_counter() - began, peak / 1024


def main() -> None:
    print_header("Speakers", "Frames", "Run", "Seconds", "Heap, MB")
    for (speakers, frames), runs in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_corpus(Path(folder), speakers, frames)
            for overrides in runs:
                seconds, heap = measure(Path(folder), overrides)
                print_row(
                    [speakers, f"{frames:,}", f"`{overrides}`", f"{seconds:.1f}", f"{heap:.0f}"]
                )


if __name__ == "__main__":
    main()
