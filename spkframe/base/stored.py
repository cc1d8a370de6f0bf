"""Dataclasses as JSON and arrays, and back by registered name. Nothing is imported or run."""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from spkframe.base.errors import SpkframeError

Migrations = Mapping[str, Callable[[dict[str, Any]], Any]]
"""For stored names of an earlier format, the functions from their fields to today's objects."""

_classes: dict[str, dict[str, type["Stored"]]] = {}
"""By stored name, and then by where they are defined."""


class Stored:
    """A dataclass that can be kept in a model file.

    Fields hold numbers, text, None, arrays, tuples, dicts or other `Stored` objects.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    stored_as: ClassVar[str]
    """Its name in files: `package.Class`, unless the class sets another. It is not inherited."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__orig_bases__" in vars(cls):  # OmegaConf takes a generic base for a typed dict
            delattr(cls, "__orig_bases__")
        if "stored_as" not in vars(cls):
            cls.stored_as = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        _classes.setdefault(cls.stored_as, {})[_home(cls)] = cls


def _home(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def field_values(value: Stored) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON form of `value`; its arrays are added to `arrays`."""
    match value:
        case str() | int() | None:
            return value
        case Stored():
            names = {"type": value.stored_as, "home": _home(type(value))}
            return names | flatten(field_values(value), arrays)
        case np.ndarray():
            key = str(len(arrays))
            arrays[key] = np.asarray(value, order="C")
            return {"array": key}
        case dict():
            return {"fields": {key: flatten(item, arrays) for key, item in value.items()}}
        case tuple() | list():
            return [flatten(item, arrays) for item in value]
        case np.generic():
            return value.item()
    return value


def restore(tree: Any, arrays: dict[str, np.ndarray], migrations: Migrations) -> Any:
    """The value that `flatten` made this tree of."""
    match tree:
        case str():
            return tree
        case {"type": name, "fields": stored}:
            fields = restore({"fields": stored}, arrays, migrations)
            if name in migrations:
                return migrations[name](fields)
            return _class_named(name, tree.get("home"))(**fields)
        case {"array": key}:
            return arrays[key]
        case {"fields": fields}:
            return {key: restore(item, arrays, migrations) for key, item in fields.items()}
        case list():
            return tuple(restore(item, arrays, migrations) for item in tree)
    return tree


def _class_named(name: str, home: str | None) -> type[Stored]:
    """A class may move within its package. Its home only tells it from a namesake."""
    namesakes = _classes.get(name, {})
    if home in namesakes:
        return namesakes[home]
    if len(namesakes) == 1:
        return next(iter(namesakes.values()))
    if namesakes:
        raise SpkframeError(
            f"it holds a {name}, which could be {' or '.join(namesakes)}; "
            "give the one that it is not a `stored_as` of its own"
        )
    raise SpkframeError(f"it holds a {name}; install or upgrade the package that provides it")


def digest(*values: Any) -> str:
    """A name that changes with any field or array of `values`."""
    arrays: dict[str, np.ndarray] = {}
    checksum = hashlib.sha256(json.dumps(flatten(values, arrays)).encode())
    for array in arrays.values():
        checksum.update(array.tobytes())
    return checksum.hexdigest()[:32]
