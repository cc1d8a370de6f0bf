"""Where a network is: at the path that was given, at SPKFRAME_NETWORK, or in the cache."""

import os
from pathlib import Path

from spkframe import SpkframeError
from spkframe.base.files import cache_folder
from spkframe_plugins.frontends.network.loading import Network, load
from spkframe_plugins.frontends.network.probe import agree

URL = (
    "https://huggingface.co/csukuangfj/speaker-embedding-models/resolve/"
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
DEFAULT_PROBE = (
    "wuVM0Ss8HwYJ_NE39egG7BrC-TQe4yIX0eSHoevc4_HYlGbBvmP6IyU96_HB_4v2QA9V9vIXMxA7sOEZ80rzC8w1"
    "NMv0siJCT1H58F8s-7IKwwfmDUI-5Qz58clAq9019RLlBgq1KM4W_QYyCurb8foQCljg4in7A_3IgZy_JLLbEdYi"
    "3EAVAYIH-isb_iIYAqYk-Af24NMPAr0zOtXsPPrvJvL0_fseB9EOE-UE6NRDC_IdMaznFNm3Djn0LdYH"
)
"""What the default network, CAM++, makes of the probe signal."""
VARIABLE = "SPKFRAME_NETWORK"


def find(path: str | None, probe: str | None) -> Network:
    """The network that gives this probe, or without one the file at `path`, or else the default."""
    if path and not probe:
        return load(Path(path).expanduser())
    probe = probe or DEFAULT_PROBE
    is_default = agree(probe, DEFAULT_PROBE)
    places = [path] if path and os.path.exists(path) else []  # noqa: PTH110 (never raises)
    places += filter(None, [os.environ.get(VARIABLE)])
    if is_default and not places:
        return _fetched()
    refusals = []
    if path not in (None, *places) and not is_default:
        refusals.append(f"the model's network is no longer at {path}; name a copy in {VARIABLE}")
    wanted = "the default, CAM++" if is_default else "the one that the model was made with"
    for place in places:
        try:
            network = load(Path(place).expanduser())
        except SpkframeError as error:
            refusals.append(str(error))
            continue
        if agree(network.probe, probe):
            return network
        refusals.append(
            f"the network {place} is not {wanted}: it is damaged or different; "
            f"name the right one in {VARIABLE}"
        )
    raise SpkframeError(refusals[0])


def _fetched() -> Network:
    from spkframe.data.downloads import download

    path = cache_folder("networks") / "campplus.onnx"
    if not path.exists():
        download(URL, SHA256, path, f"fetch that file (28 MB) elsewhere, and name it in {VARIABLE}")
    return load(path)
