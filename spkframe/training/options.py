"""From the names and keys that a Python caller gives to a recipe's components."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from spkframe.base.errors import require
from spkframe.contracts.registry import GROUPS, configured, lookup, unknown

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
"""Inside the package in a wheel; beside it in a checkout."""


def recipe_fields(given: dict[str, Any]) -> dict[str, Any]:
    """What is asked for wins over the front-end's defaults, and those over the model's."""
    given = {key.replace("__", "."): value for key, value in given.items()}
    plain: dict[str, Any] = {
        key: given.pop(key)
        for key in ("seed", "false_accept", "checkpoint_seconds")
        if key in given
    }
    for key in {key.partition(".")[0] for key in given} - GROUPS.keys():
        raise unknown("setting", key, [*GROUPS, "seed", "false_accept"])

    def resolved(group: str, option: Any) -> Any:
        base = lookup(group, option) if isinstance(option, str) else option
        require(isinstance(base, GROUPS[group][1]), f"{group} must be a name or a component")
        own = {
            key.partition(".")[2]: value
            for key, value in given.items()
            if key.startswith(f"{group}.")
        }
        return configured(group, base, own)

    asked = {group: given[group] for group in GROUPS if group in given}
    frontend = resolved("frontend", (_default_options() | asked)["frontend"])
    options = _default_options() | frontend.defaults | asked
    options |= resolved("model", options["model"]).defaults | frontend.defaults | asked
    choices = {
        group: option if isinstance(option, str) else type(option).__name__
        for group, option in options.items()
    }
    components = {group: resolved(group, options[group]) for group in GROUPS}
    return {**components, "choices": choices, **plain}


@cache
def _default_options() -> dict[str, Any]:
    import yaml

    entries = yaml.safe_load((CONF / "config.yaml").read_text(encoding="utf-8"))["defaults"]
    return {
        group: option
        for entry in entries
        if isinstance(entry, dict)
        for group, option in entry.items()
        if group in GROUPS
    }
