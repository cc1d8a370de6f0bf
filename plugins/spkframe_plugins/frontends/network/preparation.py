"""From an exported network to the graph that is run: checked, mended, probed and rebuilt."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from spkframe import SpkframeError, require
from spkframe.base.text import printable
from spkframe.data.demo import speak
from spkframe_plugins.frontends.network import campplus, probe
from spkframe_plugins.frontends.network.filter_banks import FILTERS, FRAMING, FilterBanks
from spkframe_plugins.frontends.network.sessions import open_session, run

WINDOWS = {"3d-speaker": "povey", "wespeaker": "hamming"}
"""The window of each toolkit's recipes, by the `framework` in sherpa-onnx's exports."""
LEAST_REBUILT_COSINE = 0.97
"""Between the probe's exact embedding and that in 8 bits."""


def prepare(path: Path, exact: bool) -> bytes:
    """An ONNX graph whose metadata has the `window`, `full_scale` and `probe` of this network."""
    model = _read(path)
    filter_banks = _filter_banks(model, path)
    _mend(model.graph)
    features = filter_banks.features(filter_banks.analyser(probe.signal()))
    try:
        embedding = run(open_session(model.SerializeToString()), features)[0]
    except Exception as error:  # ONNX Runtime's errors have no base of their own
        raise _damaged(path, printable(str(error).partition("\n")[0][:200])) from None
    if not (embedding.ndim == 1 and np.isfinite(embedding).all() and embedding.any()):
        raise _damaged(path, "it gives no embedding")
    if not exact and campplus.is_campplus(model.graph):
        # A variant that the rebuilt graph does not reproduce runs as it was exported.
        with suppress(ValueError, LookupError):
            rebuilt = campplus.rebuild(model.graph, _samples(filter_banks))
            found = run(open_session(rebuilt.SerializeToString()), features)[0]
            if probe.cosine(found, embedding) >= LEAST_REBUILT_COSINE:
                model = rebuilt
    facts = {
        "window": filter_banks.window,
        "full_scale": str(filter_banks.full_scale),
        "probe": probe.as_text(embedding),
    }
    onnx.helper.set_model_props(model, facts)
    return model.SerializeToString()


def _samples(filter_banks: FilterBanks) -> np.ndarray:
    """Features of two seconds of synthetic voices: clean, in noise, in a room and by telephone."""
    rng, length = np.random.default_rng(0), FRAMING.size + 199 * FRAMING.hop
    echoes = rng.normal(size=length) * np.exp(-np.arange(length) / 1000)
    telephone = abs(np.fft.rfftfreq(length, 1 / FRAMING.rate) - 1850) < 1550
    flat = np.ones(1)
    conditions: list[tuple[float, np.ndarray]]
    conditions = [(0, flat), (0.2, flat), (0, np.fft.rfft(echoes)), (0, telephone)]
    items = []
    for voice, (noise, response) in enumerate(conditions * 2):
        samples = speak(voice, 0, length / FRAMING.rate)
        samples = samples + rng.normal(0, noise * samples.std(), length)
        samples = np.fft.irfft(np.fft.rfft(samples) * response).astype(np.float32)
        items.append(filter_banks.features(filter_banks.analyser(samples)))
    return np.stack(items)


def _read(path: Path) -> onnx.ModelProto:
    require(path.is_file(), f"the network {path} is not a file; name an ONNX file")
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except DecodeError:
        raise _damaged(path, "it is not a whole ONNX file") from None
    if not model.graph.node:
        raise _damaged(path, "it holds no graph")
    return model


def _damaged(path: Path, cause: str) -> SpkframeError:
    return SpkframeError(f"the network {path} is damaged ({cause}); download it again")


def _filter_banks(model: onnx.ModelProto, path: Path) -> FilterBanks:
    """The features that the metadata asks for. Any others are refused."""

    def demand(condition: bool, cause: str) -> None:
        require(
            condition,
            f"the network {path} cannot be used: {cause}; "
            "use one of sherpa-onnx's WeSpeaker or 3D-Speaker exports for 16 kHz",
        )

    facts = {entry.key: entry.value for entry in model.metadata_props}
    framework, rate = facts.get("framework", ""), facts.get("sample_rate", str(FRAMING.rate))
    demand(bool(framework), "its metadata names no framework")
    demand(framework in WINDOWS, f"it takes the features of {framework!r}")
    demand(rate == str(FRAMING.rate), f"it takes audio at {rate!r} Hz")
    normalisation = facts.get("feature_normalize_type") or "global-mean"
    demand(normalisation == "global-mean", f"it takes features normalised as {normalisation!r}")
    shapes = [entry.type.tensor_type.shape.dim for entry in model.graph.input[:1]]
    demand(
        any(
            len(dims) == 3 and not dims[1].dim_value and dims[2].dim_value == FILTERS
            for dims in shapes
        ),
        f"its input is not batch × any number of frames × {FILTERS}",
    )
    is_16_bit = facts.get("normalize_samples", "0" if framework == "wespeaker" else "1") == "0"
    return FilterBanks(WINDOWS[framework], 32_768.0 if is_16_bit else 1.0)


def _mend(graph: onnx.GraphProto) -> None:
    """Undo two faults that exports of CAM++ meet."""
    # Up to 1.28, ONNX Runtime counts the missing end of the last segment as padding.
    for node in graph.node:
        attributes = {attribute.name: attribute for attribute in node.attribute}
        is_padded = "pads" in attributes and any(attributes["pads"].ints)
        if node.op_type == "AveragePool" and "count_include_pad" in attributes and not is_padded:
            attributes["count_include_pad"].i = 0
    # Some ports of the makers' class rectify the embedding, which loses half of it.
    if [node.op_type for node in graph.node[-2:]] == ["BatchNormalization", "Relu"]:
        graph.node[-1].op_type = "Identity"
