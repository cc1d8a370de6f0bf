"""The verbs that change a model's speakers."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spkframe.base.errors import require
from spkframe.cli.output import say, warn_if_closed
from spkframe.cli.parsing import verb
from spkframe.data.names import speaker_name
from spkframe.recognition.recogniser import Recogniser, load


@verb("model speaker audio --json", "enroll")
def enrol(given: Namespace) -> None:
    """Add a speaker to the model, or add to what it knows of one."""
    name = speaker_name(given.speaker)
    is_file = Path(name).suffix and Path(name).is_file()
    require(not is_file, f"{name} is a file; give the speaker's name before the recordings")
    with _editing(given.model) as recogniser:
        is_new = name not in recogniser.speakers
        frames = recogniser.enrol(name, given.audio).info()["speakers"][name]
    count = len(recogniser.speakers)
    action = "Enrolled" if is_new else "Added to"
    text = f"{action} {name}, now known from {frames} frames. The model has {count} speakers."
    say(given, {"speaker": name, "new": is_new, "frames": frames, "speakers": count}, text)
    warn_if_closed(recogniser)


@verb("model speaker --json")
def remove(given: Namespace) -> None:
    """Delete all that the model stores for a speaker."""
    with _editing(given.model) as recogniser:
        recogniser.remove(given.speaker)
    note = (
        "Shared kernels, which their voice helped to train, remain until you retrain. "
        "So do other copies of the model, run folders and cached features."
    )
    record = {"speaker": given.speaker, "speakers": len(recogniser.speakers), "note": note}
    say(given, record, f"Removed {given.speaker}. {note}")
    warn_if_closed(recogniser)


@contextmanager
def _editing(path: Path) -> Iterator[Recogniser]:
    """Under a lock, so that changes made at the same time all land."""
    from filelock import FileLock

    if not path.is_file():
        load(path)
    path = path.resolve()
    with FileLock(path.with_name(f".{path.name}.lock")):
        recogniser = load(path)
        yield recogniser
        recogniser.save(path)
