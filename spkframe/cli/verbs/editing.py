"""The verbs that change a model's speakers."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from spkframe.base.errors import require
from spkframe.base.files import locked
from spkframe.base.text import counted
from spkframe.cli.output import say, warn_if_closed
from spkframe.cli.parsing import verb
from spkframe.data.folders import AUDIO_SUFFIXES
from spkframe.recognition.recogniser import Recogniser, load

ARGUMENTS: dict[str, dict[str, Any]] = {
    "who": {"metavar": "speaker", "help": "a name; or, with no audio, a corpus of speakers"},
    "audio": {"nargs": "*", "help": "files or folders"},
    "old": {"help": "an enrolled speaker"},
    "new": {"help": "their new name"},
    "--force": {"action": "store_true", "help": "even if it seems to be another speaker's voice"},
    "--rttm": {"metavar": "FILE", "help": "take only the speaker's turns, as diarise wrote them"},
    "--label": {"help": "what the RTTM file calls them, such as 'Speaker 2' (default: their name)"},
    "--merge": {"action": "store_true", "help": "the new name is enrolled, and is the same person"},
    "--closed-set": {"action": "store_true", "help": "even if strangers then all get a name"},
}


@verb("model who audio --json --force --rttm --label", "enroll", own=ARGUMENTS)
def enrol(given: Namespace) -> None:
    """Add a speaker, or add to what the model knows of one; or do so for a whole corpus."""
    who = Path(given.who)
    if given.audio:
        is_file = who.suffix and who.is_file()
        require(not is_file, f"{who} is a file; give the speaker's name before the recordings")
    else:
        is_corpus = who.is_dir() or (who.is_file() and who.suffix.lower() not in AUDIO_SUFFIXES)
        require(is_corpus, f"{who} is no corpus; give a speaker's name and then their recordings")
    options = {key: getattr(given, key) for key in ("force", "rttm", "label")}
    with _editing(given.model) as recogniser:
        before = recogniser.info()["speakers"]
        facts = recogniser.enrol(given.who, given.audio or None, **options).info()
    count = len(recogniser.speakers)
    changed = [name for name, frames in facts["speakers"].items() if frames != before.get(name)]
    for name in changed:
        frames, seconds, is_new = (
            facts["speakers"][name],
            facts["seconds"][name],
            name not in before,
        )
        record = {"speaker": name, "new": is_new, "frames": frames, "seconds": seconds}
        action = "Enrolled" if is_new else "Added to"
        total = f" The model has {counted(count, 'speaker')}." * (name == changed[-1])
        text = f"{action} {name}, now known from {seconds:.1f} s of speech.{total}"
        say(given, record | {"speakers": count}, text)
    warn_if_closed(recogniser)


@verb("model speaker --json --closed-set", own=ARGUMENTS)
def remove(given: Namespace) -> None:
    """Delete all that the model stores for a speaker."""
    with _editing(given.model) as recogniser:
        recogniser.remove(given.speaker, closed_set=given.closed_set)
    note = "Other copies of the model, run folders and cached features remain."
    if recogniser.info()["trained_on"]:
        note += " Shared kernels, which their voice may have shaped, remain until you retrain."
    record = {"speaker": given.speaker, "speakers": len(recogniser.speakers), "note": note}
    say(given, record, f"Removed {given.speaker}. {note}")
    warn_if_closed(recogniser)


@verb("model old new --json --merge --closed-set", own=ARGUMENTS)
def rename(given: Namespace) -> None:
    """Change a speaker's name, or merge two names that are one person."""
    with _editing(given.model) as recogniser:
        before = len(recogniser.speakers)
        recogniser.rename(given.old, given.new, merge=given.merge, closed_set=given.closed_set)
    count = len(recogniser.speakers)
    record = {"old": given.old, "new": given.new, "merged": count < before, "speakers": count}
    form = "Merged {} into {}." if count < before else "Renamed {} to {}."
    say(given, record, form.format(given.old, given.new))
    warn_if_closed(recogniser)


@contextmanager
def _editing(path: Path) -> Iterator[Recogniser]:
    """Under a lock, so that changes made at the same time all land."""
    if not path.is_file():
        load(path)  # raises, before a lock file is left beside nothing
    with locked(path):
        recogniser = load(path)
        yield recogniser
        recogniser.save(path)
