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
from spkframe.base.files import cache_folder, delete_unused, replacing
from spkframe.features.frontend import files_beside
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

    def embed(self, analysis: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Unit-length embeddings, from rows × frames and the numbers of each window's frames."""
        features = self.filter_banks.features(analysis, span=windows.shape[1])
        embeddings = run(self.session, features, windows)
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)


def load(path: Path, exact: bool) -> Network:
    """The network in an ONNX file. A process loads it again only if the file changes."""
    try:
        with _loading:
            return _load(path.absolute(), exact, version_of(path))
    except OSError as error:
        raise SpkframeError(f"cannot read the network {path}: {remedy_for(error)}") from None


def version_of(path: Path) -> str:
    """Changes when the file's content may have, without reading it."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@lru_cache(maxsize=4)
def _load(path: Path, exact: bool, version: str) -> Network:
    session = open_session(_prepared(path, exact, version))
    facts = session.get_modelmeta().custom_metadata_map
    filter_banks = FilterBanks(facts["window"], float(facts["full_scale"]))
    return Network(path, session, filter_banks, facts["probe"])


def _prepared(path: Path, exact: bool, version: str) -> bytes:
    """The prepared graph. A checksum in the cached copy shows whether it is stale or damaged."""
    code = b"".join(source.read_bytes() for source in files_beside(Network))
    stamp = zlib.crc32(version.encode() + code)
    name = hashlib.sha256(os.fsencode(path) + bytes(exact)).hexdigest()[:32]
    # Without a cache that can be written, each process prepares the graph for itself.
    with suppress(OSError, SpkframeError), (cache_folder("graphs") / name).open("rb") as file:
        if int.from_bytes(file.read(4)) == zlib.crc32(graph := file.read(), stamp):
            return graph
    from spkframe_plugins.frontends.network.preparation import prepare

    graph = prepare(path, exact)
    with suppress(OSError, SpkframeError), replacing(cache_folder("graphs") / name) as draft:
        draft.write_bytes(zlib.crc32(graph, stamp).to_bytes(4) + graph)
        delete_unused(draft.parent)
    return graph
