"""A model file as an MLflow pyfunc model.

Requests carry the audio itself. Paths are not taken, since they would be the server's.
"""

import base64
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ParamSchema, ParamSpec

from spkframe.base.errors import SpkframeError, require
from spkframe.data.names import find_speaker
from spkframe.data.recording import Recording
from spkframe.recognition.decisions import Decision
from spkframe.recognition.judging import windows_of
from spkframe.recognition.recogniser import load

PARAMS = {"false_accept": "double", "top": "long", "window": "double", "hop": "double"}
"""The options of a request, and MLflow's types for them."""
_WANTED = "give `audio` as a file's content in base64, or `samples` and `rate`"


def signature() -> ModelSignature:
    """To be saved with the model: MLflow drops the params that it does not declare."""
    specs = [ParamSpec(name, kind, None) for name, kind in PARAMS.items()]
    return ModelSignature(params=ParamSchema(specs))


class Served:
    def __init__(self, path: str) -> None:
        self.recogniser = load(path)

    def predict(self, rows: Any, params: dict[str, Any] | None = None) -> list[dict[str, Any]]:
        """A decision for each row or, with `window`, for each window, with the `row` it is of.

        A row has `audio` (a file's bytes, or their base64), or `samples` and their `rate`. If it
        has a `speaker`, that claim is verified.
        """
        options = {name: value for name, value in (params or {}).items() if value is not None}
        try:
            for name in options.keys() - PARAMS.keys():
                raise SpkframeError(f"{name} is not one of the params: {', '.join(PARAMS)}")
            return [
                asdict(decision) | ({"row": index} if "window" in options else {})
                for index, row in enumerate(pd.DataFrame(rows).to_dict("records"))
                for decision in self._judge(row, **options)
            ]
        except SpkframeError as error:  # the request's fault, so the server answers 400
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _judge(
        self,
        row: dict[Any, Any],
        false_accept: float | None = None,
        top: int = 1,
        window: float | None = None,
        hop: float | None = None,
    ) -> Iterator[Decision]:
        recogniser, recording, claim = self.recogniser, _recording(row), _claim(row)
        require(window is not None or hop is None, "a hop needs a window")
        require(window is None or recogniser.frontend.reads_audio, "windows need a model of audio")
        if recording is None:
            yield Decision("<row>", candidate=claim, reason="unreadable", detail=_WANTED)
            return
        name = "<array>" if recording.content is None else "<audio>"
        parts = [recording] if window is None else windows_of(recording, window, hop)
        decisions: Iterable[Decision]
        if claim is None:
            decisions = recogniser.identify_all(parts, top=top, false_accept=false_accept)
        elif find_speaker(claim, recogniser.speakers) is None:
            detail = "nobody of that name is enrolled"
            decisions = [Decision(name, candidate=claim, reason="unknown", detail=detail)]
        else:
            decisions = recogniser.verify_all(claim, parts, false_accept=false_accept)
        yield from (replace(decision, path=name) for decision in decisions)


def _recording(row: dict[Any, Any]) -> Recording | None:
    content = row.get("audio")
    try:
        if isinstance(content, str):
            return Recording(content=base64.b64decode(content))
        if isinstance(content, bytes | bytearray):
            return Recording(content=bytes(content))
        rate = int(row["rate"]) if row.get("rate", 0) > 0 else None
        return Recording(array=np.asarray(row["samples"], float), rate=rate)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _claim(row: dict[Any, Any]) -> str | None:
    """The claimed speaker. Where other rows lack one, pandas has made floats of whole numbers."""
    speaker = row.get("speaker")
    if pd.isna(speaker) is True:
        return None
    return str(int(speaker) if isinstance(speaker, float) and speaker.is_integer() else speaker)


def _load_pyfunc(path: str) -> Served:
    return Served(path)
