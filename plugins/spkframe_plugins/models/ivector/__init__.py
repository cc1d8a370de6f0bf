"""I-vectors (Dehak, Kenny, Dehak, Dumouchel and Ouellet 2011)."""

from spkframe import Family
from spkframe_plugins.models.ivector.family import Ivector

IVECTORS: dict[str, Family] = {"ivector": Ivector()}
