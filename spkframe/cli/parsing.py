"""How a verb declares its arguments, and is run."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from spkframe.base.text import printable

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


VERBS: dict[str, tuple[Callable[[Namespace], int | None], dict[str, dict[str, Any]]]] = {}


def verb(arguments: str, *aliases: str, own: dict[str, dict[str, Any]] | None = None) -> Callable:
    """Makes a function a command. `own` defines its arguments that `ARGUMENTS` does not."""
    known = ARGUMENTS | (own or {})

    def register(function: Callable[[Namespace], int | None]) -> None:
        VERBS.update(
            dict.fromkeys(
                [function.__name__, *aliases],
                (function, {name: known[name] for name in arguments.split()}),
            )
        )

    return register


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def run(arguments: list[str]) -> int:
    function, definitions = VERBS[arguments[0]]
    parser = _Parser(prog=f"spkframe {arguments[0]}", description=function.__doc__)
    for name, definition in definitions.items():
        parser.add_argument(name, **definition)
    return function(parser.parse_intermixed_args(arguments[1:])) or 0
