"""Front-ends: from a recording to frames."""

from spkframe import Frontend
from spkframe_plugins.frontends.cepstral.lpcc import Lpcc
from spkframe_plugins.frontends.cepstral.mfcc import Mfcc
from spkframe_plugins.frontends.cepstral.quantised import Quantised
from spkframe_plugins.frontends.network.frontend import SpeakerNetwork
from spkframe_plugins.frontends.precomputed import Precomputed

FRONTENDS: dict[str, Frontend] = {
    "robust": Mfcc(mean_share=0.35, soft_floor_db=55, speech_classifier=True),
    "mfcc": Mfcc(),
    "pmn_paper": Mfcc(window_ms=32, cepstra=12, deltas=False, speech_range_db=30),
    "sigma_pnn_paper": Mfcc(window_ms=20, cepstra=12, speech="multi_threshold"),
    "poe_paper": Mfcc(cepstra=12, deltas=False),
    "lpcc": Lpcc(),
    "quantised": Quantised(window_ms=32, cepstra=12, deltas=False, speech_range_db=30),
    "campplus": SpeakerNetwork(),
    "precomputed": Precomputed(),
}

__all__ = ["FRONTENDS", "Lpcc", "Mfcc", "Precomputed", "SpeakerNetwork"]
