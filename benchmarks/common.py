"""What the benchmarks share: the corpora, runs of the command line, and Markdown tables."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

SHARED = Path(os.environ.get("SPKFRAME_SHARED") or Path(__file__).parents[2] / "shared").resolve()
DATA = SHARED / "data"
SPKFRAME = [sys.executable, "-m", "spkframe"]
CORPORA = {
    "phrases": [f"data.train={DATA}/phrases/all.csv", "data.folds=session"],
    "an4": [f"data.train={DATA}/an4/train.csv", f"data.test={DATA}/an4/test.csv"],
    "chapters": [
        f"data.train={DATA}/chapters/train.csv",
        f"data.test={DATA}/chapters/test-other.csv",
    ],
}


def call(command: Sequence[Any], **environment: str) -> str:
    done = subprocess.run(
        [*map(str, command)], env=os.environ | environment, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def run(*overrides: str, folder: Path | None = None, **environment: str) -> dict[str, Any]:
    """The metrics of one run."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = folder or Path(scratch)
        call([*SPKFRAME, "tracking=none", f"hydra.run.dir={folder}", *overrides], **environment)
        return json.loads((folder / "metrics.json").read_text())


def print_row(cells: Iterable[Any]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print("|" + "---|" * len(titles))
