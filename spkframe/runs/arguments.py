"""What users type for Hydra: quoting it, naming runs by it, and explaining its errors."""

import os
import re
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import InterpolationResolutionError, OmegaConfBaseException, ValidationError

from spkframe.base.errors import SpkframeError
from spkframe.contracts.registry import unknown
from spkframe.runs.provenance import without_password

PATH_KEY = re.compile(
    r"data\.(train|test(\..+)?|strangers|trials(_root|_enrol)?|background)"
    r"|frontend\.network|augment\.(noises|responses)|hydra\.(run|sweep)\.dir"
)
TEXT_KEY = re.compile(
    rf"{PATH_KEY.pattern}|data\.(background_sha256|pattern)|engine\.address"
    r"|tracking\.(uri|experiment|name|register|tags\..+)"
)
LONGEST_PATH = 40
"""Characters of a path that are kept in the name of a sweep's job."""


def quoted(argument: str, sweeping: bool) -> str:
    """Paths as the shell gave them: Hydra's grammar would trip on their commas and accents."""
    key, equals, value = argument.partition("=")
    if not equals or not TEXT_KEY.fullmatch(bare := key.lstrip("+")):
        return argument
    parts = [value]
    if not os.path.exists(value):  # noqa: PTH110 (never raises)
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        is_mapping = bare == "data.test" and value.startswith("{")
        if value in ("", "null") or is_quoted or is_mapping:
            return argument
        if sweeping and all(map(os.path.exists, value.split(","))):
            parts = value.split(",")
    elif "${" in value:
        parts = [value.replace("${", r"\${")]
    key = f"++{bare}" if bare.startswith(("data.test.", "tracking.tags.")) else key
    return f"{key}={','.join(QuotedString(part, Quote.single).with_quotes() for part in parts)}"


def settings_in(overrides: Iterable[str]) -> dict[str, str]:
    """Each override's key, without its signs, and its value as text."""
    pairs = (without_password(each).lstrip("+~").partition("=") for each in overrides)
    return {key: value.replace("'", "") for key, _, value in pairs}


def swept(overrides: list[str]) -> list[str]:
    """The keys of the overrides that give several values."""
    parsed = OverridesParser.create().parse_overrides(overrides)
    return list(settings_in(each.input_line or "" for each in parsed if each.is_sweep_override()))


def name_of(settings: dict[str, str], brief: bool = False) -> str:
    """`key=value` for each setting. A path keeps its end or, if `brief`, its last two parts."""

    def shown(key: str, value: str) -> str:
        if not PATH_KEY.fullmatch(key):
            return value
        if brief:
            return "/".join(Path(value).parts[-2:])
        return value if len(value) <= LONGEST_PATH else f"…{value[-LONGEST_PATH:]}"

    return " ".join(f"{key}={shown(key, value)}" for key, value in settings.items())


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def explained(error: Exception) -> Exception:
    """Hydra's and OmegaConf's errors as one line that names the remedy."""
    if not isinstance(error, HydraException | OmegaConfBaseException):
        return error
    if isinstance(error, InterpolationResolutionError):
        return SpkframeError(first_line(error).rpartition("while resolving interpolation: ")[2])
    cause = error.__cause__ or error
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return unknown(group, option, error.options)
    if isinstance(error, OverrideParseException):
        return SpkframeError(
            f"cannot read '{error.override}'; give a command or KEY=VALUE, as spkframe --help shows"
        )
    if isinstance(cause, ValidationError):
        return SpkframeError(f"{cause.full_key}: {first_line(cause)}")
    if isinstance(cause, OmegaConfBaseException) and is_dataclass(cause.object_type):
        group = str(cause.full_key).rpartition(".")[0]
        return unknown(
            f"{group} key".strip(),
            str(cause.key),
            [field.name for field in fields(cause.object_type)],
        )
    if "Ambiguous value" in str(error):
        return SpkframeError(f"{first_line(error)}; add -m to sweep over the values")
    if found := re.match(r"Could not override '(experiment|arm)'", str(error)):
        return SpkframeError(f"write it with a plus: +{found[1]}=NAME")
    return SpkframeError(f"{first_line(error)}; see spkframe --help")
