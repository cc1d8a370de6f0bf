"""Dataclasses as JSON and arrays, and back by registered name. Nothing is imported or run."""

import dataclasses
import hashlib
import json
from typing import Any, ClassVar

import numpy as np

from spkframe.base.errors import SpkframeError

_classes: dict[str, type] = {}


class Stored:
    """A dataclass that can be kept in a model file, under the name `package.Class`.

    Fields hold numbers, text, None, arrays, tuples, dicts or other `Stored` objects.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    stored_as: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.stored_as = f"{cls.__module__.partition('.')[0]}.{cls.__name__}"
        _classes[cls.stored_as] = cls


def field_values(value: Stored) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def flatten(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON form of `value`; its arrays are added to `arrays`."""
    match value:
        case Stored():
            return {"type": value.stored_as, **flatten(field_values(value), arrays)}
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


def restore(tree: Any, arrays: dict[str, np.ndarray]) -> Any:
    match tree:
        case {"type": name, "fields": fields}:
            if name not in _classes:
                raise SpkframeError(
                    f"it holds a {name}; install or upgrade the package that provides it"
                )
            return _classes[name](**restore({"fields": fields}, arrays))
        case {"array": key}:
            return arrays[key]
        case {"fields": fields}:
            return {key: restore(item, arrays) for key, item in fields.items()}
        case list():
            return tuple(restore(item, arrays) for item in tree)
    return tree


def digest(*values: Any) -> str:
    """A name that changes with any field or array of `values`."""
    arrays: dict[str, np.ndarray] = {}
    checksum = hashlib.sha256(json.dumps(flatten(values, arrays)).encode())
    for array in arrays.values():
        checksum.update(array.tobytes())
    return checksum.hexdigest()[:32]
