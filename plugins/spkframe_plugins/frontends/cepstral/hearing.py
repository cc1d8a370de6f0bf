"""One pass over each recording's samples, in groups that are then worked on together."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spkframe import Recording, Refusal, UnreadableError
from spkframe_plugins.frontends.cepstral.bandwidth import coarse_spectra
from spkframe_plugins.frontends.spectra import Analyser


class Heard(NamedTuple):
    """What one pass over a recording gives, in blocks of rows × frames."""

    analyses: list[np.ndarray]
    coarse_spectra: list[np.ndarray]
    refusal: Refusal | None = None


def heard_in_groups(
    recordings: Iterable[Recording], analyser: Analyser, frames: int, with_coarse: bool = True
) -> Iterator[list[Heard]]:
    """A group ends once it has this many frames. Coarse spectra serve to judge the bandwidth."""
    group, held = [], 0
    for recording in recordings:
        group.append(heard := _hear(recording, analyser, with_coarse))
        held += sum(analysis.shape[1] for analysis in heard.analyses)
        if held >= frames:
            yield group
            group, held = [], 0
    if group:
        yield group


@np.errstate(over="ignore", invalid="ignore")  # speech detection refuses what overflows
def _hear(recording: Recording, analyser: Analyser, with_coarse: bool) -> Heard:
    framing, coarse = analyser.framing, list[np.ndarray]()

    def blocks() -> Iterator[np.ndarray]:
        for block in recording.blocks(framing.rate):
            if with_coarse:
                coarse.extend(coarse_spectra([block], framing.rate))
            yield block

    try:
        return Heard([analyser(run) for run in framing.runs(blocks())], coarse)
    except UnreadableError as error:
        return Heard([], [], error)
