"""Every installed component, found once a process through the `spkframe` entry points."""

import dataclasses
import logging
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from importlib.metadata import entry_points
from numbers import Integral, Real
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import pluggy

from spkframe.base.errors import SpkframeError, require
from spkframe.contracts import hookspecs
from spkframe.contracts.algorithm import Algorithm
from spkframe.contracts.family import Family
from spkframe.contracts.initialiser import Initialiser
from spkframe.contracts.scorer import Scorer
from spkframe.data.transform import Transform
from spkframe.features.augmenter import Augmenter
from spkframe.features.engine import Engine
from spkframe.features.frontend import Frontend

GROUPS: dict[str, tuple[str, type]] = {
    "frontend": ("spkframe_frontends", Frontend),
    "augment": ("spkframe_augmenters", Augmenter),
    "init": ("spkframe_initialisers", Initialiser),
    "model": ("spkframe_models", Family),
    "algo": ("spkframe_algorithms", Algorithm),
    "scorer": ("spkframe_scorers", Scorer),
    "engine": ("spkframe_engines", Engine),
}
"""Each config group's hook, and the contract of its options."""
_HOOKS = {**GROUPS, "model.covariance": ("spkframe_kernels", type)}
_WIDER: dict[Any, type] = {int: Integral, float: Real}


class Option(NamedTuple):
    component: Any
    package: str


@dataclass
class Registry:
    options: dict[str, dict[str, Option]] = field(default_factory=lambda: {g: {} for g in _HOOKS})
    migrations: dict[str, Callable] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add(self, plugin: object, package: str) -> None:
        """Take all of a plugin's components or, if it is faulty, none."""
        manager = pluggy.PluginManager("spkframe")
        manager.add_hookspecs(hookspecs)
        manager.register(plugin)
        manager.check_pending()
        found = [
            (group, name, component)
            for group, (hook, _) in _HOOKS.items()
            for components in getattr(manager.hook, hook)()
            for name, component in components.items()
        ]
        for group, name, component in found:
            contract = _HOOKS[group][1]
            if not (isinstance(component, contract) and dataclasses.is_dataclass(component)):
                raise TypeError(
                    f"{group}={name} must be a dataclass instance of {contract.__name__}"
                )
        for migrations in manager.hook.spkframe_migrations():
            self.migrations = {**migrations, **self.migrations}
        for group, name, component in found:
            owner = self.options[group].setdefault(name, Option(component, package))
            if owner.component is not component:
                self.problems.append(
                    f"{group}={name} of {package} is ignored, as {owner.package} has that name"
                )


@cache
def registry() -> Registry:
    found = Registry()
    points = [
        (point.dist.name if point.dist else point.name, point)
        for point in entry_points(group="spkframe")
    ]
    # Built-ins go first, so that no installed package can change what their names mean.
    for package, point in sorted(points, key=lambda pair: (pair[0] != "spkframe", pair[0])):
        try:
            found.add(point.load(), package)
        except Exception as error:
            found.problems.append(f"the plugin {package} failed to load: {error!r}")
    for problem in found.problems:
        logging.getLogger("spkframe").warning("Warning: %s", problem)
    return found


def unknown(what: str, name: str, known: Iterable[str]) -> SpkframeError:
    known = sorted(known)
    hint = "".join(f"did you mean {near}? " for near in get_close_matches(name, known, 1))
    return SpkframeError(
        f"there is no {what} '{name}'; {hint}choose from {', '.join(known) or 'nothing'}"
    )


def lookup(group: str, name: str) -> Any:
    options = registry().options[group]
    if name not in options:
        raise unknown(group, name, options)
    return options[name].component


def condition(name: str, augmenter: Augmenter) -> Transform:
    """The transform that this augmenter, or else any registered one, calls by this name."""
    augmenters = [augmenter, *(each.component for each in registry().options["augment"].values())]
    known = ChainMap(*(dict(each.conditions()) for each in augmenters))
    if name not in known:
        raise unknown("condition", name, known)
    return known[name]


def component(group: str, name: str, /, **settings: Any) -> Any:
    """A registered option with some settings changed: `component("model", "pmn", kernels=64)`."""
    return configured(group, lookup(group, name), settings)


def configured(group: str, base: Any, settings: dict[str, Any]) -> Any:
    keys = [field.name for field in dataclasses.fields(base)]
    for key in settings.keys() - keys:
        raise unknown(f"{group} key", key, keys)
    for key, value in settings.items():
        declared = get_type_hints(type(base))[key]
        kinds = get_args(declared) if isinstance(declared, UnionType) else (declared,)
        allowed = tuple(_WIDER.get(kind, get_origin(kind) or kind) for kind in kinds)
        wanted = getattr(declared, "__name__", declared)
        require(
            Any in kinds or isinstance(value, allowed),
            f"{group}.{key} takes {wanted}, not {value!r}",
        )
    return dataclasses.replace(base, **settings)


def algorithms_for(family: Family, engine: Engine | None = None) -> list[str]:
    options = registry().options["algo"].items()
    return [name for name, (algo, _) in options if _can_run(family, algo, engine or Engine())]


def check_pairing(family: Family, algorithm: Algorithm, engine: Engine) -> None:
    if _can_run(family, algorithm, engine):
        return
    working = " or ".join(f"algo={name}" for name in algorithms_for(family, engine))
    lacking = " and ".join(sorted(algorithm.requires - family.capabilities))
    require(
        not lacking, f"this algo needs a model with {lacking}; use {working or 'another model'}"
    )
    raise SpkframeError(
        f"this engine cannot run this model and algo; use engine=local{working and ' or '}{working}"
    )


def _can_run(family: Family, algorithm: Algorithm, engine: Engine) -> bool:
    offered = family.capabilities
    return algorithm.requires <= offered and engine.requires <= offered | algorithm.capabilities
