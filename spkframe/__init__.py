"""Tell who is speaking, with probabilistic models that train in seconds.

`train` and `load` give a `Recogniser`. The other names are for plugins. Importing them costs
NumPy alone: Numba, Hydra and MLflow load when they are first needed.
"""

from spkframe.contracts import (
    Algorithm,
    Diagnostics,
    Evidence,
    Family,
    Frontend,
    Initialiser,
    Model,
    Scorer,
    Step,
)
from spkframe.data.recording import Recording
from spkframe.decisions import Decision
from spkframe.engine import Engine, cores, threaded
from spkframe.errors import NoSpeechError, Refusal, SpkframeError, UnreadableError, require
from spkframe.frames import Frames
from spkframe.hookspecs import hookimpl
from spkframe.numerics.array_tiles import ArrayTiles
from spkframe.numerics.clustering import cell_moments, lloyd, nearest_bank, thinned
from spkframe.numerics.encoders import Encoder, Standardiser
from spkframe.numerics.kernels import (
    DiagonalKernels,
    FullKernels,
    Kernels,
    clip_eigenvalues,
    diagonal_gradient,
    linear_terms,
)
from spkframe.numerics.mixture import Mixture
from spkframe.numerics.odds import log_odds
from spkframe.numerics.statistics import Statistics
from spkframe.numerics.thrift import worth_compiling
from spkframe.numerics.tiles import Bank, Sums, Tiles
from spkframe.numerics.weights import floored_weights
from spkframe.recipe import train
from spkframe.recogniser import Recogniser, load
from spkframe.registry import component, lookup
from spkframe.shard import Shard
from spkframe.splits import hold_out
from spkframe.stored import Stored, field_values
from spkframe.training import Task, optimise

__all__ = [
    "Algorithm",
    "ArrayTiles",
    "Bank",
    "Decision",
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
    "Mixture",
    "Model",
    "NoSpeechError",
    "Recogniser",
    "Recording",
    "Refusal",
    "Scorer",
    "Shard",
    "SpkframeError",
    "Standardiser",
    "Statistics",
    "Step",
    "Stored",
    "Sums",
    "Task",
    "Tiles",
    "UnreadableError",
    "cell_moments",
    "clip_eigenvalues",
    "component",
    "cores",
    "diagonal_gradient",
    "field_values",
    "floored_weights",
    "hold_out",
    "hookimpl",
    "linear_terms",
    "lloyd",
    "load",
    "log_odds",
    "lookup",
    "nearest_bank",
    "optimise",
    "require",
    "thinned",
    "threaded",
    "train",
    "worth_compiling",
]
