"""Every built-in component, registered through the same hooks as anyone's."""

from spkframe import (
    Algorithm,
    Augmenter,
    DiagonalKernels,
    Engine,
    Family,
    Frontend,
    FullKernels,
    Initialiser,
    Kernels,
    Migrations,
    Scorer,
    hookimpl,
)
from spkframe_plugins.algorithms.descent import ContrastiveDivergence, Sgd
from spkframe_plugins.algorithms.discriminative import Mce, Mmi
from spkframe_plugins.algorithms.em import Em, Gem, Untrained
from spkframe_plugins.algorithms.fast_em import FastEm
from spkframe_plugins.algorithms.grow import Grow
from spkframe_plugins.algorithms.map import Map
from spkframe_plugins.augmenters import AUGMENTERS
from spkframe_plugins.engines.dask import Dask
from spkframe_plugins.engines.torch import Torch
from spkframe_plugins.frontends import FRONTENDS
from spkframe_plugins.initialisers.kmeans import Kmeans
from spkframe_plugins.initialisers.lbg import Lbg
from spkframe_plugins.initialisers.random import Random
from spkframe_plugins.migrations import MIGRATIONS
from spkframe_plugins.models import MODELS
from spkframe_plugins.models.tying import SphericalKernels, TiedKernels
from spkframe_plugins.scorers import SCORERS


@hookimpl
def spkframe_frontends() -> dict[str, Frontend]:
    return FRONTENDS


@hookimpl
def spkframe_augmenters() -> dict[str, Augmenter]:
    return AUGMENTERS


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
    return MODELS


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
    return SCORERS


@hookimpl
def spkframe_engines() -> dict[str, Engine]:
    return {"local": Engine(), "dask": Dask(), "torch": Torch()}


@hookimpl
def spkframe_migrations() -> Migrations:
    return MIGRATIONS
