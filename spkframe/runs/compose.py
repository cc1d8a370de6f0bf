"""Hydra: components become typed configs, and composed configs become runs."""

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import InterpolationResolutionError, OmegaConfBaseException, ValidationError

from spkframe.base.errors import SpkframeError
from spkframe.contracts.registry import GROUPS, registry, unknown
from spkframe.runs.corpora import Data, read_corpora
from spkframe.runs.help import help_text
from spkframe.runs.job import Run
from spkframe.runs.sweep import Job, Sweep
from spkframe.runs.tracking import Tracking, without_password
from spkframe.training.recipe import CONF, Recipe

TEXT_KEY = re.compile(
    r"data\.(train|test(\..+)?|strangers|trials(_root|_enrol)?|background(_sha256)?|pattern)"
    r"|tracking\.(uri|experiment)|engine\.address|hydra\.(run|sweep)\.dir"
)


@dataclass
class OpenSet:
    false_accept: float | None = Recipe.false_accept


@dataclass
class Schema:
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
    store.store("implied", {"defaults": [{"override /scorer": "asnorm"}] if has_trials else []})
    store.store("schema", Schema)
    for source in ("demo", "librispeech"):
        store.store(source, Data(source), "data")
    store.store("mlflow", Tracking(), "tracking")
    store.store("none", Tracking(enabled=False), "tracking")
    for group in GROUPS:
        for name, (component, package) in registry().options[group].items():
            defaults = [
                {f"override /{key}": option}
                for key, option in getattr(component, "defaults", {}).items()
            ]
            try:
                store.store(
                    name, {"defaults": ["_self_", *defaults], group: component}, group, "_global_"
                )
            except OmegaConfBaseException as error:
                print(f"Warning: {group}={name} of {package}: {_line(error)}", file=sys.stderr)


def _times_speakers(count: int, *, _root_: DictConfig) -> int:
    return count * len(read_corpora(_instance(_root_, "data")).speakers)


OmegaConf.register_new_resolver("times_speakers", _times_speakers, replace=True)


def _instance(config: DictConfig, key: str) -> Any:
    kind: Any = OmegaConf.get_type(config, key)
    if not is_dataclass(kind):
        raise SpkframeError(f"{key} must be one of its options; see spkframe --help")
    _refuse_added_keys(config[key], kind, f"{key} key")
    values: Any = OmegaConf.to_container(config[key], resolve=True)
    return kind(**values)  # type: ignore[operator]


def _refuse_added_keys(node: DictConfig, kind: Any, what: str) -> None:
    keys = [field.name for field in fields(kind)]
    for key in set(map(str, node)) - set(keys):
        raise unknown(what, key, keys)


def _flat(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _run_of(config: DictConfig) -> Run:
    _refuse_added_keys(config, Schema, "key")
    choices = {group: str(HydraConfig.get().runtime.choices[group]) for group in GROUPS}
    recipe = Recipe(
        **{group: _instance(config, group) for group in GROUPS},
        choices=choices,
        seed=config.seed,
        false_accept=_instance(config, "open_set").false_accept,
        checkpoint_seconds=config.checkpoint_seconds,
    )
    settings = choices | dict(_flat(OmegaConf.to_container(config, resolve=True)))
    return Run(recipe, _instance(config, "data"), _instance(config, "tracking"), settings)


class _Refusal(BaseException):
    """Carries a user's error past Hydra, which would print lines of its own for an Exception."""


def _job(config: DictConfig) -> float:
    context = HydraConfig.get()
    folder = Path(context.runtime.output_dir)
    if context.mode == RunMode.MULTIRUN:
        return _sweep_job(config, folder)
    try:
        run = _run_of(config)
        shown = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
        return run.execute(shown, "{model} {algo}".format_map(run.settings))
    except (SpkframeError, OmegaConfBaseException, OSError, MemoryError) as error:
        raise _Refusal(error) from None


def _sweep_job(config: DictConfig, folder: Path) -> float:
    """A job that is refused scores nothing, and the sweep names it at its end."""
    context = HydraConfig.get()
    pairs = (without_password(each).lstrip("+~").partition("=") for each in context.overrides.task)
    overrides = {key: value.strip("'") for key, _, value in pairs}
    name = " ".join(
        f"{key}={Path(value).name if TEXT_KEY.fullmatch(key) else value}"
        for key, value in overrides.items()
    )
    sweep, accuracy, refusal = Sweep.at(Path(context.runtime.cwd, context.sweep.dir)), 0.0, None
    try:
        accuracy = _run_of(config).execute(folder, name, sweep.run, brief=True)
    except (SpkframeError, OmegaConfBaseException) as error:
        refusal = str(_explained(error))
    sweep.join(Job(folder, overrides, context.job.num, refusal))
    return accuracy


class SweepStart(Callback):
    """Hydra's own end-of-sweep callback is skipped when a job fails, so `run` ends the sweep."""

    begun: tuple[Sweep, Tracking] | None = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        tracking, overrides = (
            _instance(config, "tracking"),
            without_password(" ".join(config.hydra.overrides.task)),
        )
        name = config.hydra.runtime.choices.get("experiment") or "sweep"
        folder = Path(config.hydra.sweep.dir)
        SweepStart.begun = Sweep.begin(folder, tracking, name, {"overrides": overrides}), tracking


def run(arguments: list[str]) -> None:
    store_configs(arguments)
    try:
        if {"-h", "--help"} & {*arguments}:
            _print_help([_quoted(each, False) for each in arguments if "=" in each])
        else:
            _launch(arguments)
    except (_Refusal, HydraException, OmegaConfBaseException) as error:
        raise _explained(error.args[0] if isinstance(error, _Refusal) else error) from None


def _launch(arguments: list[str]) -> None:
    # Hydra takes its options only before or after all the overrides.
    flags = [argument for argument in arguments if argument in ("-m", "--multirun")]
    overrides = [_quoted(each, bool(flags)) for each in arguments if each not in flags]
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = ["spkframe", *flags, *overrides], "1"
    status = "KILLED"
    try:
        hydra.main(str(CONF), "config", version_base="1.3")(_job)()
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        if SweepStart.begun:
            (sweep, tracking), SweepStart.begun = SweepStart.begun, None
            sweep.end(tracking, status)


def _print_help(overrides: list[str]) -> None:
    """Hydra's own takes over a second to list the options."""
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        print(help_text(OmegaConf.to_yaml(hydra.compose("config", overrides))))


def _quoted(argument: str, sweeping: bool) -> str:
    """Paths as the shell gave them: Hydra's grammar would trip on their commas and accents."""
    key, equals, value = argument.partition("=")
    if not equals or not TEXT_KEY.fullmatch(bare := key.lstrip("+")):
        return argument
    parts = [value]
    if not os.path.exists(value):  # noqa: PTH110 (never raises)
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        if value in ("", "null") or is_quoted or (bare == "data.test" and value.startswith("{")):
            return argument
        if sweeping and all(map(os.path.exists, value.split(","))):
            parts = value.split(",")
    elif "${" in value:
        parts = [value.replace("${", r"\${")]
    key = f"++{bare}" if bare.startswith("data.test.") else key
    return f"{key}={','.join(QuotedString(part, Quote.single).with_quotes() for part in parts)}"


def _line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def _explained(error: Exception) -> Exception:
    """Hydra's and OmegaConf's errors as one line that names the remedy."""
    if not isinstance(error, HydraException | OmegaConfBaseException):
        return error
    if isinstance(error, InterpolationResolutionError):
        return SpkframeError(_line(error).rpartition("while resolving interpolation: ")[2])
    cause = error.__cause__ or error
    if isinstance(error, MissingConfigException) and error.options and error.missing_cfg_file:
        group, _, option = error.missing_cfg_file.rpartition("/")
        return unknown(group, option, error.options)
    if isinstance(error, OverrideParseException):
        return SpkframeError(
            f"cannot read '{error.override}'; give a command or KEY=VALUE, as spkframe --help shows"
        )
    if isinstance(cause, ValidationError):
        return SpkframeError(f"{cause.full_key}: {_line(cause)}")
    if isinstance(cause, OmegaConfBaseException) and is_dataclass(cause.object_type):
        group = str(cause.full_key).rpartition(".")[0]
        return unknown(
            f"{group} key".strip(),
            str(cause.key),
            [field.name for field in fields(cause.object_type)],
        )
    if "Ambiguous value" in str(error):
        return SpkframeError(f"{_line(error)}; add -m to sweep over the values")
    if found := re.match(r"Could not override '(experiment|arm)'", str(error)):
        return SpkframeError(f"write it with a plus: +{found[1]}=NAME")
    return SpkframeError(f"{_line(error)}; see spkframe --help")
