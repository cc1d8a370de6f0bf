"""A front-end, an initialiser, a model and an algorithm, through one entry point.

spkframe frontend=bands init=medians model=student algo=part_em
"""

from spkframe import Algorithm, Family, Frontend, Initialiser, hookimpl
from spkframe_example.bands import Bands
from spkframe_example.medians import Medians
from spkframe_example.part_em import PartEm
from spkframe_example.student import Student


@hookimpl
def spkframe_frontends() -> dict[str, Frontend]:
    return {"bands": Bands()}


@hookimpl
def spkframe_initialisers() -> dict[str, Initialiser]:
    return {"medians": Medians()}


@hookimpl
def spkframe_models() -> dict[str, Family]:
    return {"student": Student(), "cauchy": Student(freedom=1.0)}  # the second is a preset


@hookimpl
def spkframe_algorithms() -> dict[str, Algorithm]:
    return {"part_em": PartEm()}
