"""Scorers: from a model's sums to comparable scores."""

from spkframe import Scorer
from spkframe_plugins.scorers.asnorm import Asnorm
from spkframe_plugins.scorers.bayes import Bayes
from spkframe_plugins.scorers.linear import Linear
from spkframe_plugins.scorers.raw import Raw
from spkframe_plugins.scorers.tnorm import Tnorm

SCORERS: dict[str, Scorer] = {
    "asnorm": Asnorm(),
    "bayes": Bayes(),
    "linear": Linear(),
    "raw": Raw(),
    "tnorm": Tnorm(),
}
