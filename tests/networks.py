"""Speaker networks for tests: a tiny one that they build, and the real one where it is named."""

import os
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

REAL = os.environ.get("SPKFRAME_NETWORK")


def real_network():
    """The path of CAM++, which `frontend=campplus` then finds by itself; or the test is skipped."""
    if not REAL:
        pytest.skip("needs CAM++ in SPKFRAME_NETWORK; scripts/export_campplus.py makes a copy")
    return Path(REAL)


def tiny_network(path, seed=0, dims=32, **metadata):
    """Writes an export for `frontend.network`, and returns its path as text.

    Its embedding is a random projection of how much the filters, and the differences of
    neighbours, vary in time. Another seed makes a different network. Metadata of None is left out.
    """
    views = np.hstack([np.eye(80), np.diff(np.eye(80))])
    projection = np.random.default_rng(seed).normal(size=(views.shape[1], dims))
    for own in np.split(projection, [80]):
        own -= own.mean(0)
    weights = {"views": views, "projection": projection, "floor": np.array(0.01)}
    nodes = [
        helper.make_node("MatMul", ["x", "views"], ["viewed"]),
        helper.make_node("Abs", ["viewed"], ["sizes"]),
        helper.make_node("ReduceMean", ["sizes"], ["spreads"], axes=[1], keepdims=0),
        helper.make_node("Add", ["spreads", "floor"], ["floored"]),
        helper.make_node("Log", ["floored"], ["logs"]),
        helper.make_node("MatMul", ["logs", "projection"], ["embedding"]),
    ]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", "T", 80])],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["N", dims])],
        [numpy_helper.from_array(value.astype(np.float32), key) for key, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    facts = {
        "framework": "3d-speaker",
        "language": "none",
        "sample_rate": 16_000,
        "output_dim": dims,
        "normalize_samples": 1,
        "feature_normalize_type": "global-mean",
    } | metadata
    helper.set_model_props(model, {k: str(v) for k, v in facts.items() if v is not None})
    Path(path).write_bytes(model.SerializeToString())
    return str(path)
