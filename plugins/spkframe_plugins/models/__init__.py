"""Model families."""

from spkframe import Family
from spkframe_plugins.models.categorical import CategoricalPmn
from spkframe_plugins.models.embeddings.family import Cosine, Plda
from spkframe_plugins.models.ivector import IVECTORS
from spkframe_plugins.models.mixtures import Gmm, Pmn
from spkframe_plugins.models.parzen import Parzen
from spkframe_plugins.models.poe.family import Poe
from spkframe_plugins.models.schmm.family import Schmm
from spkframe_plugins.models.sigma_pnn import SigmaPnn
from spkframe_plugins.models.voiceprint.family import Voiceprint
from spkframe_plugins.models.vq import Vq

MODELS: dict[str, Family] = {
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
    "cosine": Cosine(),
    "plda": Plda(),
    **IVECTORS,
}
