"""A sweep's time against that of another checkout, in turns, with MLflow and thresholds.

    git worktree add ../released c2a953a
    python benchmarks/sweep.py ../released [ROUNDS]

Each round starts with a new MLflow store, and with features and compiled code in the cache.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import CORPORA, SPKFRAME, print_header, print_row

SWEEP = ["-m", "model=gmm,pmn,sigma_pnn", "algo=em,gem", "seed=0,1", *CORPORA["chapters"]]
WARM_UP = ["-m", "model=sigma_pnn", "algo=em,gem", "algo.max_iter=1", *CORPORA["chapters"]]


def sweep(checkout: Path, cache: Path, arguments: list[str]) -> tuple[float, dict[str, float]]:
    """Its seconds, and the accuracy of each row of its table."""
    code = os.pathsep.join(map(str, [checkout, checkout / "plugins"]))
    environment = os.environ | {"PYTHONPATH": code, "SPKFRAME_CACHE": str(cache)}
    with tempfile.TemporaryDirectory() as folder:
        command, began = [*SPKFRAME, *arguments, "hydra.sweep.dir=sweep"], time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - began
        header, *rows = csv.reader(Path(folder, "sweep/comparison.csv").read_text().splitlines())
    varied, accuracy = header.index("seeds"), header.index("accuracy")
    return seconds, {" ".join(row[:varied]): float(row[accuracy]) for row in rows}


def main(other: Path, rounds: int) -> None:
    checkouts = [Path(__file__).resolve().parents[1], other.resolve()]
    with tempfile.TemporaryDirectory() as scratch:
        sides = [(checkout, Path(scratch, str(n))) for n, checkout in enumerate(checkouts)]
        for side in sides:
            sweep(*side, WARM_UP)
        turns = [[sweep(*side, SWEEP) for side in sides] for _ in range(rounds)]
    ours, theirs = (min(seconds for seconds, _ in own) for own in zip(*turns, strict=True))
    print_header("", "This checkout", "The other")
    for row in turns[0][0][1]:
        print_row([f"{row}, %", *(f"{100 * table[row]:.1f}" for _, table in turns[0])])
    print_row(["seconds", f"{ours:.1f}", f"{theirs:.1f}"])
    print(f"\n{theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 2)
