"""Progress bars that appear only once work has proved long."""

import sys
from typing import Any


def progress(description: str, total: float | None, unit: str) -> Any:
    from tqdm import tqdm

    pace = 0.2 if sys.stderr.isatty() else 10  # a log file wants few lines
    return tqdm(desc=description, total=total, unit=unit, delay=2, mininterval=pace, leave=False)
