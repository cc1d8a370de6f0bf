"""Model files: arrays and JSON in safetensors, with a format version and a checksum."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from spkframe.base.errors import SpkframeError, require
from spkframe.base.files import replacing
from spkframe.base.stored import Migrations, flatten, restore
from spkframe.contracts.registry import registry

FORMAT = 2


def write(path: Path, value: Any) -> None:
    arrays: dict[str, np.ndarray] = {}
    tree = json.dumps(flatten(value, arrays))
    header = {"format": FORMAT, "checksum": _checksum(tree, arrays), "tree": tree}
    with replacing(path, private=True) as draft:
        draft.write_bytes(save(arrays, {"spkframe": json.dumps(header)}))


def read(path: Path, migrations: Migrations | None = None) -> Any:
    """What was written. A file of format 1 goes through these migrations and the plugins'."""
    require(path.is_file(), f"{path} is not a file; give the model.spk that a run wrote")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            require("spkframe" in metadata, "it is not a spkframe model")
            header = json.loads(metadata["spkframe"])
            require(
                header["format"] <= FORMAT,
                f"it has format {header['format']}, and this release reads up to {FORMAT}; "
                "upgrade spkframe",
            )
            arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        with ThreadPoolExecutor(1) as beside:  # while the plugins, which define classes, load
            checksum = beside.submit(_checksum, header["tree"], arrays)
            migrations = {**registry().migrations, **(migrations or {})}
        intact = header["checksum"] == checksum.result()
        require(intact, "it is damaged; restore it from a copy, or train again")
        return restore(
            json.loads(header["tree"]), arrays, migrations if header["format"] == 1 else {}
        )
    except SpkframeError as error:
        raise SpkframeError(f"cannot load {path}: {error}") from None
    except (SafetensorError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise SpkframeError(
            f"cannot load {path}: it is truncated, or not a spkframe model ({error})"
        ) from None


def _checksum(tree: str, arrays: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(tree.encode())
    for key, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{key}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.ravel().data, checksum)
    return checksum
