"""The verbs for voices that nobody has enrolled. Without a model, they use the pretrained one."""

from typing import Any

from spkframe.data.arguments import Audio
from spkframe.recognition.recogniser import Recogniser
from spkframe.recognition.timelines import auditing, diarisation, grouping
from spkframe.recognition.timelines.auditing import Audit
from spkframe.recognition.timelines.grouping import Grouping
from spkframe.recognition.timelines.timeline import Timeline
from spkframe.training.pretrained import new


def diarise(audio: Audio, *, model: Recogniser | None = None, **options: Any) -> Timeline:
    """Who spoke when in one recording. Those enrolled in `model` get their names.

    `speakers` is their number, if it is known; `rate` and `false_accept` are as in `identify`.
    """
    return diarisation.diarise((model or new()).state, audio, **options)


def group(audio: Audio, *, model: Recogniser | None = None, **options: Any) -> Grouping:
    """Recordings of one speaker each, sorted by voice. The options are those of `diarise`."""
    return grouping.group((model or new()).state, audio, **options)


def audit(corpus: Any, *, model: Recogniser | None = None, **options: Any) -> Audit:
    """The recordings of a corpus that seem misfiled, and its names that seem to be one voice.

    The corpus, `rate` and `pattern` are as in `train`. Of a `model`, only the network is used.
    """
    return auditing.audit((model or new()).state, corpus, **options)


diarize = diarise
