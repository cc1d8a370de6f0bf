"""Tell who is speaking, with probabilistic models that train in seconds.

`new`, `train` and `load` give a `Recogniser`, and the commands that need none have twins here.
The other names are for plugins. Importing them costs NumPy alone: Numba, ONNX Runtime, Hydra and
MLflow load when they are first needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from spkframe.base.errors import NoSpeechError, Refusal, SpkframeError, UnreadableError, require
from spkframe.base.stored import Migrations, Stored, field_values
from spkframe.base.text import counted
from spkframe.base.threads import cores, threaded
from spkframe.contracts.algorithm import Algorithm, Step
from spkframe.contracts.capabilities import Accumulating, Adapts, Blockwise, Contrasting, LaysOut
from spkframe.contracts.family import Family, Task
from spkframe.contracts.hookspecs import hookimpl
from spkframe.contracts.initialiser import Initialiser
from spkframe.contracts.model import Diagnostic, Diagnostics, Model
from spkframe.contracts.registry import component, lookup
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.contracts.templates import TemplateModel
from spkframe.data.recording import Recording
from spkframe.data.transform import Transform
from spkframe.features.augmenter import Augmenter
from spkframe.features.encoders import Encoder, Standardiser
from spkframe.features.engine import Engine
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend, TimedFrames
from spkframe.features.narrow import NarrowBand, viewed
from spkframe.features.shard import Shard, Spans
from spkframe.features.splits import hold_out
from spkframe.mixtures.mixture import Mixture
from spkframe.numerics.array_tiles import ArrayTiles
from spkframe.numerics.clustering import cell_moments, lloyd, nearest_bank, thinned
from spkframe.numerics.compile_budget import worth_compiling
from spkframe.numerics.kernels import (
    DiagonalKernels,
    FullKernels,
    Kernels,
    clip_eigenvalues,
    diagonal_gradient,
    linear_terms,
)
from spkframe.numerics.odds import log_odds
from spkframe.numerics.statistics import Statistics
from spkframe.numerics.tiles import Bank, Sums, Tiles
from spkframe.numerics.weights import floored_weights
from spkframe.recognition.decisions import Decision
from spkframe.recognition.recogniser import Recogniser, load
from spkframe.recognition.timelines.timeline import Timeline
from spkframe.training.loop import optimise

if TYPE_CHECKING:
    from spkframe.runs.measuring import evaluate
    from spkframe.training.corpus import train
    from spkframe.training.embedding import embed
    from spkframe.training.pretrained import compare, new
    from spkframe.training.unlabelled import audit, diarise, diarize, group

__all__ = [
    "Accumulating",
    "Adapts",
    "Algorithm",
    "ArrayTiles",
    "Augmenter",
    "Bank",
    "Blockwise",
    "Contrasting",
    "Decision",
    "Diagnostic",
    "Diagnostics",
    "DiagonalKernels",
    "Encoder",
    "Engine",
    "Evidence",
    "Family",
    "Frames",
    "Frontend",
    "FullKernels",
    "Initialiser",
    "Kernels",
    "LaysOut",
    "Migrations",
    "Mixture",
    "Model",
    "NarrowBand",
    "NoSpeechError",
    "Recogniser",
    "Recording",
    "Refusal",
    "Scorer",
    "Shard",
    "Spans",
    "SpkframeError",
    "Standardiser",
    "Statistics",
    "Step",
    "Stored",
    "Sums",
    "Task",
    "TemplateModel",
    "Tiles",
    "TimedFrames",
    "Timeline",
    "Transform",
    "UnreadableError",
    "audit",
    "cell_moments",
    "clip_eigenvalues",
    "compare",
    "component",
    "cores",
    "counted",
    "diagonal_gradient",
    "diarise",
    "diarize",
    "embed",
    "evaluate",
    "field_values",
    "floored_weights",
    "group",
    "hold_out",
    "hookimpl",
    "linear_terms",
    "lloyd",
    "load",
    "log_odds",
    "lookup",
    "nearest_bank",
    "new",
    "optimise",
    "require",
    "thinned",
    "threaded",
    "train",
    "viewed",
    "worth_compiling",
]

_ON_FIRST_USE = {
    "evaluate": "runs.measuring",
    "train": "training.corpus",
    "embed": "training.embedding",
    **dict.fromkeys(["compare", "new"], "training.pretrained"),
    **dict.fromkeys(["audit", "diarise", "diarize", "group"], "training.unlabelled"),
}
"""Loading these at every start would slow down `identify`."""


def __getattr__(name: str) -> Any:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'spkframe' has no attribute {name!r}")
    return getattr(import_module(f"spkframe.{_ON_FIRST_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
