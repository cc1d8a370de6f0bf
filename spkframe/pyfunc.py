"""A model file as an MLflow pyfunc model.

Requests carry the audio itself. Paths are not taken, since they would be the server's.
"""

import base64
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.recognition.decisions import Decision
from spkframe.recognition.recogniser import load


class Served:
    def __init__(self, path: str) -> None:
        self.recogniser = load(path)

    def predict(self, rows: Any) -> list[dict[str, Any]]:
        """Each row has `audio` (a file's bytes, or their base64), or `samples` and their `rate`."""
        import pandas as pd

        return [asdict(self._judge(row)) for row in pd.DataFrame(rows).to_dict("records")]

    def _judge(self, row: dict[Any, Any]) -> Decision:
        try:
            return self._identify(row)
        except (KeyError, TypeError, ValueError):
            wanted = "give `audio` as a file's content in base64, or `samples` and `rate`"
            return Decision("<row>", reason="unreadable", detail=wanted)

    def _identify(self, row: dict[Any, Any]) -> Decision:
        content = row.get("audio")
        if not isinstance(content, str | bytes):
            rate = int(row["rate"]) if row.get("rate", 0) > 0 else None
            return self.recogniser.identify(np.asarray(row["samples"], float), rate=rate)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "audio")
            file.write_bytes(base64.b64decode(content) if isinstance(content, str) else content)
            return replace(self.recogniser.identify(file), path="<audio>")


def _load_pyfunc(path: str) -> Served:
    return Served(path)
