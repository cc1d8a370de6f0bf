"""From the fields of a format 1 model file to today's objects, which score as it did."""

from collections.abc import Callable
from functools import partial
from typing import Any

from spkframe import Stored
from spkframe_plugins.frontends.cepstral.base import Cepstral
from spkframe_plugins.frontends.cepstral.lpcc import Lpcc
from spkframe_plugins.frontends.cepstral.mfcc import Mfcc
from spkframe_plugins.frontends.cepstral.quantised import Quantised
from spkframe_plugins.models.voiceprint import format1


def _refusing_calls(kind: type[Cepstral], fields: dict[str, Any]) -> Cepstral:
    """Its model has learnt nothing of calls, and its thresholds would not hold on them."""
    return kind(**fields, refuse_narrow=True)


MIGRATIONS: dict[str, Callable[[dict[str, Any]], Stored]] = {
    f"spkframe_plugins.{kind.__name__}": partial(_refusing_calls, kind)
    for kind in (Mfcc, Lpcc, Quantised)
} | {
    "spkframe_plugins.Printer": format1.adaptation,
    "spkframe_plugins.Voiceprints": format1.voiceprints,
}
