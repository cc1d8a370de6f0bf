"""The hooks. Each returns components by option name; behaviour lives on the components."""

from collections.abc import Mapping
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("spkframe")
hookimpl = pluggy.HookimplMarker("spkframe")


@hookspec
def spkframe_frontends() -> Mapping[str, Any] | None:
    """Options of `frontend`: `Frontend` instances."""


@hookspec
def spkframe_augmenters() -> Mapping[str, Any] | None:
    """Options of `augment`: `Augmenter` instances."""


@hookspec
def spkframe_initialisers() -> Mapping[str, Any] | None:
    """Options of `init`: `Initialiser` instances."""


@hookspec
def spkframe_models() -> Mapping[str, Any] | None:
    """Options of `model`: `Family` instances."""


@hookspec
def spkframe_algorithms() -> Mapping[str, Any] | None:
    """Options of `algo`: `Algorithm` instances."""


@hookspec
def spkframe_scorers() -> Mapping[str, Any] | None:
    """Options of `scorer`: `Scorer` instances."""


@hookspec
def spkframe_engines() -> Mapping[str, Any] | None:
    """Options of `engine`: `Engine` instances."""


@hookspec
def spkframe_kernels() -> Mapping[str, Any] | None:
    """Values of `model.covariance`: `Kernels` classes."""


@hookspec
def spkframe_migrations() -> Mapping[str, Any] | None:
    """For stored names in files of format 1, functions from their fields to today's objects."""
