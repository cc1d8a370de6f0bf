"""A network, loaded in ONNX Runtime. Its graph is prepared once, and kept in the cache."""

import hashlib
import os
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from spkframe import SpkframeError
from spkframe.base.errors import remedy_for
from spkframe.base.files import cache_folder, replacing
from spkframe_plugins.frontends.network.filter_banks import FilterBanks
from spkframe_plugins.frontends.network.sessions import open_session, run

_loading = threading.Lock()


@dataclass(frozen=True)
class Network:
    """A speaker network that any number of threads may use at once, each on one core."""

    path: Path
    session: Any
    filter_banks: FilterBanks
    probe: str
    """Its embedding of the probe signal, as `probe.as_text` gives it."""

    def embed(self, features: np.ndarray) -> np.ndarray:
        """The unit-length embedding of frames × filters."""
        embedding = run(self.session, features)
        return embedding / np.linalg.norm(embedding)


def load(path: Path) -> Network:
    """The network in an ONNX file. A process loads it again only if the file changes."""
    try:
        status = path.stat()
        with _loading:
            return _load(path.absolute(), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        raise SpkframeError(f"cannot read the network {path}: {remedy_for(error)}") from None


def sources() -> list[Path]:
    """The code that prepares graphs and makes their input."""
    return sorted(filter(Path.is_file, Path(__file__).parent.iterdir()))


@lru_cache(maxsize=4)
def _load(path: Path, version: tuple[int, ...]) -> Network:
    session = open_session(_prepared(path, version))
    facts = session.get_modelmeta().custom_metadata_map
    filter_banks = FilterBanks(facts["window"], float(facts["full_scale"]))
    return Network(path, session, filter_banks, facts["probe"])


def _prepared(path: Path, version: tuple[int, ...]) -> bytes:
    """The prepared graph. A checksum in the cached copy shows whether it is stale or damaged."""
    code = b"".join(source.read_bytes() for source in sources())
    stamp = hashlib.sha256(ascii(version).encode() + code).digest()
    name = hashlib.sha256(os.fsencode(path)).hexdigest()[:32]

    def seal(graph: bytes) -> bytes:
        return zlib.crc32(graph, zlib.crc32(stamp)).to_bytes(4)

    with (
        suppress(OSError, SpkframeError),
        (cache_folder("networks") / f"{name}.prepared").open("rb") as file,
    ):
        if file.read(4) == seal(graph := file.read()):
            return graph
    from spkframe_plugins.frontends.network.preparation import prepare

    graph = prepare(path)
    with (
        suppress(OSError, SpkframeError),
        replacing(cache_folder("networks") / f"{name}.prepared") as draft,
    ):
        draft.write_bytes(seal(graph) + graph)
    return graph
