"""A model file as an MLflow pyfunc model.

Requests carry the audio itself. Paths are not taken, since they would be the server's.
"""

import base64
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.decisions import Decision
from spkframe.errors import require
from spkframe.recogniser import load


class Served:
    def __init__(self, path: str) -> None:
        self.recogniser = load(path)

    def predict(self, rows: Any) -> list[dict[str, Any]]:
        """Each row has `audio` (a file's bytes, or their base64), or `samples` and their `rate`."""
        import pandas as pd

        return [asdict(self._identify(row)) for row in pd.DataFrame(rows).to_dict("records")]

    def _identify(self, row: dict[Any, Any]) -> Decision:
        content = row.get("audio")
        if not isinstance(content, str | bytes):
            require("samples" in row, "each row needs `audio` in base64, or `samples` and `rate`")
            rate = int(row["rate"]) if "rate" in row else None
            return self.recogniser.identify(np.asarray(row["samples"], float), rate=rate)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "audio")
            file.write_bytes(base64.b64decode(content) if isinstance(content, str) else content)
            return replace(self.recogniser.identify(file), path="<audio>")


def _load_pyfunc(path: str) -> Served:
    return Served(path)
