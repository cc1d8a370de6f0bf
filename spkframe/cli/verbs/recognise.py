"""The verbs that read a model."""

from argparse import Namespace
from typing import Any

from spkframe.base.errors import require
from spkframe.cli.output import FAILED, REJECTED, print_decisions, say, warn_if_closed
from spkframe.cli.parsing import verb
from spkframe.cli.verbs.timelines import from_standard_input
from spkframe.recognition.recogniser import load

PIPE: dict[str, dict[str, Any]] = {
    "audio": {"nargs": "+", "help": "files or folders, or - for standard input"},
    "--rate": {"type": int, "metavar": "HZ", "help": "of bare 16-bit mono on standard input"},
}


@verb("model audio --json --closed-set --false-accept --top --window --hop --rate", own=PIPE)
def identify(given: Namespace) -> int:
    """Name the speaker of each recording. The status is 2 if any could not be read."""
    recogniser = load(given.model)
    options = {
        key: getattr(given, key) for key in ("top", "closed_set", "false_accept", "window", "hop")
    }
    if "-" in given.audio:
        decisions = from_standard_input(recogniser, given, **options)
    else:
        require(given.rate is None, "--rate is for standard input; files say their own")
        decisions = recogniser.identify_all(given.audio, **options)
    if not given.closed_set:
        warn_if_closed(recogniser)
    return (
        FAILED
        if "unreadable" in print_decisions(decisions, given.json, "{}", "unknown, nearest {}")
        else 0
    )


@verb("model speaker audio --json --false-accept")
def verify(given: Namespace) -> int:
    """Check that each recording is of this speaker. The status is 0 only if all are accepted."""
    decisions = load(given.model).verify_all(
        given.speaker, given.audio, false_accept=given.false_accept
    )
    reasons = print_decisions(decisions, given.json, "accepted as {}", "rejected as {}")
    return FAILED if "unreadable" in reasons else REJECTED if any(reasons) else 0


@verb("model --json")
def info(given: Namespace) -> None:
    """Describe a model: its speakers, how it was trained, and its thresholds."""
    facts, lines = load(given.model).info(), []
    for key, value in facts.items():
        if key == "speakers":
            known = [f"  {name}: {facts['seconds'][name]:.1f} s of speech" for name in value]
            lines += ["speakers:", *known] if known else ["speakers: none"]
        elif isinstance(value, dict):
            if key != "seconds":
                lines += [f"{key.replace('_', ' ')}:", *(f"  {k}: {v}" for k, v in value.items())]
        elif value:
            lines.append(
                f"{key.replace('_', ' ')}: {round(value, 3) if isinstance(value, float) else value}"
            )
    say(given, facts, "\n".join(lines))
