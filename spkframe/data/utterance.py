"""An utterance: a recording, and who speaks in it."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from spkframe.data.names import speaker_name
from spkframe.data.recording import Recording


@dataclass(frozen=True)
class Utterance:
    recording: Recording
    speaker: str
    session: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    """All that the corpus says of it, by lower-case column name. Folds may follow any column."""
    dimensions: tuple[str, ...] = ()
    """For a row of a table of vectors, the columns that make up its vector."""


def labelled(
    recording: Recording, columns: Mapping[str, str], dimensions: tuple[str, ...] = ()
) -> Utterance:
    """An utterance with NFC labels, as macOS and other systems spell accents differently."""
    columns = {name: unicodedata.normalize("NFC", text) for name, text in columns.items()}
    if columns["speaker"]:  # a list of recordings to identify may name nobody
        columns["speaker"] = speaker_name(columns["speaker"])
    session = columns.get("session") or None
    return Utterance(recording, columns["speaker"], session, columns, dimensions)
