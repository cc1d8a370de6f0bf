"""Where a network is: at the path that was given, at SPKFRAME_NETWORK, or in the cache."""

import os
from contextlib import suppress
from pathlib import Path

from spkframe import SpkframeError
from spkframe.base.files import cache_folder, locked
from spkframe_plugins.frontends.network.loading import Network, load, version_of
from spkframe_plugins.frontends.network.probe import agree

URL = (
    "https://huggingface.co/csukuangfj/speaker-embedding-models/resolve/"
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
DEFAULT_PROBE = (
    "y-BB5SYmIQgSAt0s-tgf7xrUBCor4wgd3vehmuvw4AvkqknBxU4WKRMg7ADF9KTqLyVQCO0RLRMkveMT9Sz2Hd4u"
    "Nd_zux47Tkv76FIj9s0czBTbDzNG5w7h6uUuu9ol9xD2BQrLJMUhDgotB-7S8wkdCjzy3SH3A-fGga_AJ7fYFNgY"
    "70QR-5X5AhoZ_x0V_rsq8gPr2dQSB8MaMdzrROzqG_f2-_4WA9gLDPQL6NY9DvEtE7_ZF-DUCib5KswM"
)
"""What the default network, CAM++, makes of the probe signal."""
VARIABLE = "SPKFRAME_NETWORK"


def find(path: str | None, probe: str | None, exact: bool) -> Network:
    """The network that gives this probe, or without one the file at `path`, or else the default."""
    if path and not probe:
        return load(_expanded(path), exact)
    refusals = []
    for place in _places(path, is_default(probe)):
        try:
            network = load(place, exact)
            if agree(network.probe, probe or DEFAULT_PROBE):
                return network
            wanted = "CAM++, the default" if is_default(probe) else "the one that made the model"
            refusals.append(f"the network {place} is damaged, or is not {wanted}")
        except SpkframeError as error:
            refusals.append(str(error).rpartition("; ")[0])
    raise SpkframeError(f"{refusals[0]}; name a good copy in {VARIABLE}")


def is_default(probe: str | None) -> bool:
    return not probe or agree(probe, DEFAULT_PROBE)


def probe_of(network: Network) -> str:
    """What to record of it. Every copy of the default gives the same text, on every machine."""
    return DEFAULT_PROBE if is_default(network.probe) else network.probe


def _places(path: str | None, may_fetch: bool) -> list[Path]:
    """A model may have come from a machine that kept its network elsewhere."""
    is_gone = may_fetch and not os.path.exists(path or "")  # noqa: PTH110 (never raises)
    named = [None if is_gone else path, os.environ.get(VARIABLE)]
    return [_expanded(each) for each in named if each] or [_fetched()]


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (never raises)


def _fetched() -> Path:
    """The default network in the cache. Its checksum is taken again if the file has changed."""
    path = cache_folder("networks") / "campplus.onnx"
    checked = path.with_suffix(".checked")
    with suppress(OSError):
        if checked.read_bytes() == version_of(path).encode():
            return path
    from spkframe.data.downloads import download

    with locked(path):
        download(URL, SHA256, path, f"fetch that file elsewhere, and name it in {VARIABLE}")
        checked.write_text(version_of(path), "ascii")
    return path
