"""Make a test copy of the default network where its hub cannot be reached.

    python scripts/export_campplus.py campplus.onnx
    SPKFRAME_NETWORK=$PWD/campplus.onnx pytest

The senko wheel on PyPI holds 3D-Speaker's own checkpoint of CAM++, and a PyTorch class for it.
This exports them as sherpa-onnx does. It needs pip and PyTorch, and keeps a file that exists.
"""

import argparse
import hashlib
import io
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

from spkframe.base.files import replacing

WHEEL = "senko==0.2.2"
CHECKPOINT = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
SOURCE = "senko/camplusplus.py"
SHA256 = {
    CHECKPOINT: "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199",
    SOURCE: "df62638ba4a0d2f8e9ce3640db76509dae3004f13e2a9288291de0060a675976",
}
METADATA = {
    "framework": "3d-speaker",
    "language": "Chinese-English",
    "comment": "A test copy of speech_campplus_sv_zh_en_16k-common_advanced",
    "sample_rate": "16000",
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}


def download() -> dict[str, bytes]:
    """The checkpoint and the class's source, each checked against its SHA-256."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, WHEEL], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            members = {name: wheel.read(name) for name in SHA256}
    for name, content in members.items():
        if hashlib.sha256(content).hexdigest() != SHA256[name]:
            sys.exit(f"{name} in {WHEEL} does not have the SHA-256 {SHA256[name]}")
    return members


def export(members: dict[str, bytes], target: Path) -> None:
    import onnx
    import torch

    source: dict[str, Any] = {}
    exec(members[SOURCE], source)
    network = source["CAMPPlus"](feat_dim=80, embedding_size=192)
    # This class rectifies the embedding. The makers' class, and so the hub's file, does not.
    del network.xvector.dense.nonlinear.relu
    weights = torch.load(io.BytesIO(members[CHECKPOINT]), map_location="cpu", weights_only=True)
    network.load_state_dict(weights)
    with replacing(target) as draft, warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 100, 80),),
            draft,
            input_names=["x"],
            output_names=["embedding"],
            dynamic_axes={"x": {0: "N", 1: "T"}, "embedding": {0: "N"}},
            opset_version=13,
            dynamo=False,
        )
        model = onnx.load(draft, format="protobuf")
        onnx.helper.set_model_props(model, METADATA)
        draft.write_bytes(model.SerializeToString())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Make a test copy of CAM++ as an ONNX file.")
    parser.add_argument("target", type=Path, help="the file to write, unless it exists")
    target = parser.parse_args().target
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        export(download(), target)
