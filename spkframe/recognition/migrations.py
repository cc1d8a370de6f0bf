"""The core's classes of format 1, as today's. Plugins migrate their own through a hook."""

from dataclasses import replace
from typing import Any

from spkframe.base.stored import Migrations
from spkframe.features.frontend import FEATURE_HOP_SECONDS
from spkframe.recognition.background import Background, Provenance
from spkframe.recognition.state import State
from spkframe.scoring.gallery import Gallery
from spkframe.scoring.threshold_table import FEWEST_VOICES, PRETRAINED, TOO_FEW, ThresholdTable
from spkframe.scoring.thresholds import NOT_ASKED_FOR, ClosedSet

_TOO_FEW_OF_FORMAT_1 = "it takes 12 speakers to tell strangers apart"
_UNCHECKED_BACKGROUND = (
    f"with under {FEWEST_VOICES} speakers its rate rests on a background that was never checked "
    f"against their recordings; retrain it, or {PRETRAINED}"
)


def _thresholds(fields: dict[str, Any]) -> ThresholdTable:
    """Small groups with a background let in many times the stated rate, so they state none."""
    table = ThresholdTable(**fields)
    if table.fewest > 1:
        return table
    return replace(table, fewest=FEWEST_VOICES, too_few=_UNCHECKED_BACKGROUND)


def _recogniser(fields: dict[str, Any]) -> State:
    notes, frames = fields["notes"], fields["enrolled"]
    provenance = Provenance(
        notes.get("trained_with", {}),
        notes.get("trained_on", len(frames)),
        notes.get("columns", ()),
        notes.get("synthetic", False),
    )
    reason = notes.get("closed_set", NOT_ASKED_FOR.reason)
    had_too_few = reason.startswith(_TOO_FEW_OF_FORMAT_1)
    closed_set = ClosedSet(TOO_FEW, FEWEST_VOICES) if had_too_few else ClosedSet(reason)
    shared = {key: fields[key] for key in ("frontend", "dims", "encoder", "scorer")}
    return State(
        Background(**shared, provenance=provenance),
        Gallery(fields["model"], fields["speakers"], frames, FEATURE_HOP_SECONDS * frames),
        fields["calibration"] or closed_set,
    )


MIGRATIONS: Migrations = {"spkframe.Calibration": _thresholds, "spkframe.Recogniser": _recogniser}
