"""The one door to ONNX Runtime, whose telemetry is on unless it is turned off."""

import os
from typing import Any

import numpy as np


def open_session(graph: bytes) -> Any:
    """A session of one thread: whole embeddings share the cores better than their operators do."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; the call below serves Windows
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every length
    options.log_severity_level = 4  # errors are raised as well
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def run(session: Any, features: np.ndarray, windows: np.ndarray | None = None) -> np.ndarray:
    """Windows × dimensions, from frames × filters and the numbers of each window's frames.

    Unless told otherwise, all the frames are one window.
    """
    windows = np.arange(len(features))[None] if windows is None else windows
    first, *others = session.get_inputs()
    if others:  # a rebuilt graph cuts the windows itself, after the layers that they share
        return session.run(None, {"x": features[None], "windows": windows})[0]
    return np.vstack([session.run(None, {first.name: features[None, own]})[0] for own in windows])
