"""The commands that use a saved model. They need neither Hydra nor MLflow."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spkframe.base.errors import require
from spkframe.cli import FAILED
from spkframe.contracts.registry import algorithms_for, registry
from spkframe.data.arguments import speaker_name
from spkframe.recognition.decisions import Decision
from spkframe.recognition.recogniser import Recogniser, load

REJECTED = 1
ARGUMENTS: dict[str, dict[str, Any]] = {
    "model": {"type": Path, "help": "a model.spk"},
    "speaker": {},
    "audio": {"nargs": "+", "help": "files or folders"},
    "--json": {"action": "store_true", "help": "print one JSON object a line"},
    "--closed-set": {"action": "store_true", "help": "always name the best speaker"},
    "--false-accept": {
        "type": float,
        "metavar": "RATE",
        "help": "the share of strangers to let in",
    },
    "--top": {"type": int, "default": 1, "metavar": "N", "help": "list the best N speakers"},
    "--window": {"type": float, "metavar": "SECONDS", "help": "label a recording window by window"},
    "--hop": {
        "type": float,
        "metavar": "SECONDS",
        "help": "between windows (default: their length)",
    },
    "--uri": {"help": "the store (default: the one in this folder)"},
    "--port": {"type": int, "default": 5000},
}
VERBS: dict[str, tuple[Callable[[Namespace], int | None], list[str]]] = {}


def verb(arguments: str, *aliases: str) -> Callable:
    def register(function: Callable[[Namespace], int | None]) -> None:
        VERBS.update(dict.fromkeys([function.__name__, *aliases], (function, arguments.split())))

    return register


def run(arguments: list[str]) -> int:
    function, names = VERBS[arguments[0]]
    parser = ArgumentParser(prog=f"spkframe {arguments[0]}", description=function.__doc__)
    for name in names:
        parser.add_argument(name, **ARGUMENTS[name])
    return function(parser.parse_intermixed_args(arguments[1:])) or 0


@verb("model audio --json --closed-set --false-accept --top --window --hop")
def identify(given: Namespace) -> int:
    """Name the speaker of each recording. The status is 2 if any could not be read."""
    recogniser = load(given.model)
    options = {
        key: getattr(given, key) for key in ("top", "closed_set", "false_accept", "window", "hop")
    }
    decisions = recogniser.identify_all(given.audio, **options)
    if not given.closed_set:
        _warn_if_closed(recogniser)
    return (
        FAILED if "unreadable" in _print(decisions, given.json, "{}", "unknown, nearest {}") else 0
    )


@verb("model speaker audio --json --false-accept")
def verify(given: Namespace) -> int:
    """Check that each recording is of this speaker. The status is 0 only if all are accepted."""
    decisions = load(given.model).verify_all(
        given.speaker, given.audio, false_accept=given.false_accept
    )
    reasons = _print(decisions, given.json, "accepted as {}", "rejected as {}")
    return FAILED if "unreadable" in reasons else REJECTED if any(reasons) else 0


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
    _say(given, {"speaker": name, "new": is_new, "frames": frames, "speakers": count}, text)
    _warn_if_closed(recogniser)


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
    _say(given, record, f"Removed {given.speaker}. {note}")
    _warn_if_closed(recogniser)


@verb("model --json")
def info(given: Namespace) -> None:
    """Describe a model: its speakers, how it was trained, and its thresholds."""
    facts, lines = load(given.model).info(), []
    for key, value in facts.items():
        if isinstance(value, dict):
            unit = " frames" * (key == "speakers")
            lines += [f"{key}:", *(f"  {name}: {each}{unit}" for name, each in value.items())]
        elif value:
            lines.append(
                f"{key.replace('_', ' ')}: {round(value, 3) if isinstance(value, float) else value}"
            )
    _say(given, facts, "\n".join(lines))


@verb("--json")
def plugins(given: Namespace) -> None:
    """List the components, their packages, and the algorithms that train each model."""
    for group, options in registry().options.items():
        for name, (component, package) in options.items():
            record = {"group": group, "name": name, "package": package}
            algorithms = algorithms_for(component) if group == "model" else []
            pairs = f"algo={','.join(algorithms)}" if algorithms else ""
            _say(
                given,
                record | ({"algorithms": algorithms} if pairs else {}),
                f"{f'{group}={name}':<28}{package:<18}{pairs}".rstrip(),
            )


@verb("--uri --port")
def ui(given: Namespace) -> None:
    """Serve the MLflow dashboard on loopback."""
    from spkframe.runs.tracking import Tracking

    Tracking(uri=given.uri or Tracking.uri).serve_dashboard(given.port)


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


def _say(given: Namespace, record: dict[str, Any], text: str) -> None:
    print(json.dumps(record) if given.json else _printable(text))


def _printable(text: str) -> str:
    """A name or path cannot send commands to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def _warn_if_closed(recogniser: Recogniser) -> None:
    if reason := recogniser.closed_set_reason:
        print(f"This model is closed-set, so every voice gets a name: {reason}.", file=sys.stderr)


def _print(
    decisions: Iterable[Decision], as_json: bool, accepted: str, rejected: str
) -> set[str | None]:
    """Returns the reasons that occurred."""
    reasons = set()
    for decision in decisions:
        reasons.add(decision.reason)
        print(
            json.dumps(asdict(decision))
            if as_json
            else _printable(_describe(decision, accepted, rejected)),
            flush=True,
        )
    return reasons


def _describe(decision: Decision, accepted: str, rejected: str) -> str:
    where = decision.path
    if decision.end is not None:
        where += f" [{decision.start or 0:.1f}-{decision.end:.1f} s]"
    if decision.score is None:
        return f"{where}: {str(decision.reason).replace('_', ' ')} ({decision.detail})"
    limit = "" if decision.threshold is None else f", threshold {decision.threshold:.2f}"
    verdict = (accepted if decision else rejected).format(decision.candidate)
    others = "".join(
        f"\n  {place}. {name} ({score:.2f})"
        for place, (name, score) in enumerate(decision.ranking[1:], 2)
    )
    return f"{where}: {verdict} (score {decision.score:.2f}{limit}){others}"
