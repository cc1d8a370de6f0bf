"""The typed configs that Hydra composes: one for each component, and those of a saved run."""

import logging
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from spkframe.base.errors import SpkframeError, require
from spkframe.contracts.registry import GROUPS, lookup, registry
from spkframe.runs.arguments import first_line
from spkframe.runs.corpora import Data, with_paths
from spkframe.runs.tracking import Tracking
from spkframe.training.recipe import Recipe

SAVED = "saved"
"""The name under which a saved run's config, data and tracking are stored."""
FOLDER_FLAGS, NAME_FLAGS = ("--config-dir", "-cd", "--config-path", "-cp"), ("--config-name", "-cn")


@dataclass
class OpenSet:
    false_accept: float | None = Recipe.false_accept


@dataclass
class Schema:
    components: dict[str, str] = field(default_factory=dict)
    """The option that was chosen in each group, by which a saved config is run again."""
    data: Data = field(default_factory=Data)
    frontend: Any = None
    augment: Any = None
    init: Any = None
    model: Any = None
    algo: Any = None
    scorer: Any = None
    engine: Any = None
    tracking: Tracking = field(default_factory=Tracking)
    open_set: OpenSet = field(default_factory=OpenSet)
    seed: int = Recipe.seed
    checkpoint_seconds: float = Recipe.checkpoint_seconds
    vars: dict[str, Any] = field(default_factory=dict)
    """For experiments to sweep over and refer to."""


def store_configs(arguments: list[str]) -> None:
    store = ConfigStore.instance()
    has_trials = any(re.fullmatch(r"\+*data\.trials=(?!null$).+", each) for each in arguments)
    store.store("implied", {"defaults": _overrides({"scorer": "asnorm"} if has_trials else {})})
    store.store("schema", Schema)
    for source in ("demo", "librispeech"):
        store.store(source, Data(source), "data")
    store.store("mlflow", Tracking(), "tracking")
    store.store("none", Tracking(enabled=False), "tracking")
    for group in GROUPS:
        for name, (component, package) in registry().options[group].items():
            try:
                _store_option(group, name, component)
            except OmegaConfBaseException as error:
                logging.getLogger("spkframe").warning(
                    "Warning: %s=%s of %s: %s", group, name, package, first_line(error)
                )


def _store_option(group: str, name: str, settings: Any) -> None:
    defaults = ["_self_", *_overrides(getattr(lookup(group, name), "defaults", {}))]
    node = {"defaults": defaults, "components": {group: name}, group: settings}
    ConfigStore.instance().store(name, node, group, "_global_")


def _overrides(choices: dict[str, str]) -> list[dict[str, str]]:
    return [{f"override /{group}": option} for group, option in choices.items()]


def config_flags(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The flags by which Hydra will find the config that the arguments name, and the rest of them.

    Hydra would look for `config` in our own folder first, and knows no types for a saved one.
    """
    given, rest, waiting = {}, [], iter(arguments)
    for argument in waiting:
        flag, equals, value = argument.partition("=")
        if flag in (*FOLDER_FLAGS, *NAME_FLAGS):
            given[flag in NAME_FLAGS] = value if equals else next(waiting, "")
        else:
            rest.append(argument)
    folder, name = given.get(False), given.get(True, "config")
    if folder is None:
        return ["--config-name", name], rest
    file = Path(folder, name if name.endswith(".yaml") else f"{name}.yaml")
    require(Path(folder).is_dir(), f"there is no folder {folder}; give a run's .hydra")
    require(True not in given or file.is_file(), f"there is no {file}; give a run's .hydra")
    if file.is_file():
        if "defaults" not in (saved := _read(file)):
            _store_saved(saved, file.with_name("hydra.yaml"))
            name = SAVED
        else:
            require(
                file.stem != "config",
                f"{file} has a defaults list, and the name of spkframe's own config; rename it",
            )
    return ["--config-dir", folder, "--config-name", name], rest


def _read(file: Path) -> dict[str, Any]:
    try:
        content: Any = OmegaConf.to_container(OmegaConf.load(file))
    except (YAMLError, UnicodeError) as error:
        raise SpkframeError(f"cannot read {file}: {first_line(error)}; mend it") from None
    require(isinstance(content, dict), f"{file} must hold keys and their values")
    return content


def _store_saved(saved: dict[str, Any], hydra_file: Path) -> None:
    """Its values become those of its options, so that choosing another option still works."""
    runtime = _read(hydra_file).get("hydra", {}).get("runtime", {}) if hydra_file.exists() else {}
    named = saved.pop("components", None)
    if not named and runtime:  # a release before augmentation saved its choices only there
        named = {"augment": "none", **runtime.get("choices", {})}
    choices = {group: option for group, option in (named or {}).items() if group in GROUPS}
    for group in GROUPS.keys() & saved.keys():
        require(
            group in choices,
            f"this config does not name its {group}; add it under components, as {group}: NAME",
        )
        typed = OmegaConf.structured(lookup(group, choices[group]))
        _store_option(group, choices[group], OmegaConf.merge(typed, saved.pop(group) or {}))

    def found(path: str) -> str:
        """Where it lies from here or, failing that, from where the run was started."""
        there = os.path.join(runtime.get("cwd", ""), path)  # noqa: PTH118
        return path if os.path.exists(path) or not os.path.exists(there) else there  # noqa: PTH110

    data = with_paths(saved.pop("data", {}), found)
    store = ConfigStore.instance()
    store.store(SAVED, OmegaConf.merge(Data, data), "data")
    store.store(SAVED, OmegaConf.merge(Tracking, saved.pop("tracking", {})), "tracking")
    choices |= {"data": SAVED, "tracking": SAVED}
    store.store(SAVED, {"defaults": ["config", "_self_", *_overrides(choices)], **saved})
