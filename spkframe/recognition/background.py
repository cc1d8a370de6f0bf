"""What all of a recogniser's speakers share, and enrolment never changes."""

from dataclasses import dataclass, field

from spkframe.base.stored import Stored
from spkframe.contracts.scorer import Scorer
from spkframe.features.augmenter import Augmenter
from spkframe.features.encoders import Encoder
from spkframe.features.frontend import Frontend
from spkframe.scoring.calibration import LlrCalibration
from spkframe.scoring.gallery import CohortSpeech


@dataclass(frozen=True)
class Provenance(Stored):
    """How a recogniser was made."""

    trained_with: dict[str, str] = field(default_factory=dict)
    """The option that was chosen in each group."""
    trained_on: int | None = None
    """The voices that shaped what speakers share, if they include the speakers themselves.

    None if it was learnt on other voices alone, so that it serves any number, from none up.
    """
    columns: tuple[str, ...] = ()
    """Those of the table of vectors that it was trained on, if it was."""
    synthetic: bool = False
    """Whether the voices are those of the demonstration."""


@dataclass(frozen=True)
class Background(Stored):
    """The way from audio to scores, apart from who is enrolled."""

    frontend: Frontend
    dims: int
    """Of the front-end's frames."""
    encoder: Encoder
    scorer: Scorer
    augmenter: Augmenter = field(default_factory=Augmenter)
    cohort: CohortSpeech | None = None
    """For a scorer that `needs_cohort`."""
    calibration: LlrCalibration | None = None
    provenance: Provenance = field(default_factory=Provenance)
