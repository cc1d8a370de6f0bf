"""Every built-in component, registered through the same hooks as anyone's."""

from spkframe import (
    Algorithm,
    DiagonalKernels,
    Engine,
    Family,
    Frontend,
    FullKernels,
    Initialiser,
    Kernels,
    Scorer,
    hookimpl,
)
from spkframe_plugins.algorithms.descent import ContrastiveDivergence, Sgd
from spkframe_plugins.algorithms.discriminative import Mce, Mmi
from spkframe_plugins.algorithms.em import Em, Gem, Untrained
from spkframe_plugins.algorithms.fast_em import FastEm
from spkframe_plugins.algorithms.grow import Grow
from spkframe_plugins.algorithms.map import Map
from spkframe_plugins.engines.dask import Dask
from spkframe_plugins.engines.torch import Torch
from spkframe_plugins.frontends import FRONTENDS
from spkframe_plugins.initialisers.kmeans import Kmeans
from spkframe_plugins.initialisers.lbg import Lbg
from spkframe_plugins.initialisers.random import Random
from spkframe_plugins.models.categorical import CategoricalPmn
from spkframe_plugins.models.mixtures import Gmm, Pmn
from spkframe_plugins.models.parzen import Parzen
from spkframe_plugins.models.poe.family import Poe
from spkframe_plugins.models.schmm.family import Schmm
from spkframe_plugins.models.sigma_pnn import SigmaPnn
from spkframe_plugins.models.tying import SphericalKernels, TiedKernels
from spkframe_plugins.models.voiceprint.family import Voiceprint
from spkframe_plugins.models.vq import Vq
from spkframe_plugins.scorers.bayes import Bayes
from spkframe_plugins.scorers.linear import Linear
from spkframe_plugins.scorers.tnorm import Tnorm


@hookimpl
def spkframe_frontends() -> dict[str, Frontend]:
    return FRONTENDS


@hookimpl
def spkframe_initialisers() -> dict[str, Initialiser]:
    return {"lbg": Lbg(), "kmeans": Kmeans(), "random": Random()}


@hookimpl
def spkframe_kernels() -> dict[str, type[Kernels]]:
    return {
        "diagonal": DiagonalKernels,
        "full": FullKernels,
        "spherical": SphericalKernels,
        "tied": TiedKernels,
    }


@hookimpl
def spkframe_models() -> dict[str, Family]:
    return {
        "voiceprint": Voiceprint(),
        "gmm": Gmm(),
        "pmn": Pmn(),
        "spnn": Pmn(),
        "sigma_pnn": SigmaPnn(),
        "poe": Poe(),
        "schmm": Schmm(),
        "categorical_pmn": CategoricalPmn(),
        "parzen": Parzen(),
        "vq": Vq(),
    }


@hookimpl
def spkframe_algorithms() -> dict[str, Algorithm]:
    return {
        "em": Em(),
        "gem": Gem(),
        "fast_em": FastEm(),
        "map": Map(),
        "cd": ContrastiveDivergence(),
        "sgd": Sgd(),
        "mce": Mce(),
        "mmi": Mmi(),
        "grow": Grow(),
        "none": Untrained(),
    }


@hookimpl
def spkframe_scorers() -> dict[str, Scorer]:
    return {"bayes": Bayes(), "linear": Linear(), "tnorm": Tnorm()}


@hookimpl
def spkframe_engines() -> dict[str, Engine]:
    return {"local": Engine(), "dask": Dask(), "torch": Torch()}
