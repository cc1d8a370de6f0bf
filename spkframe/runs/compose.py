"""Hydra's side of a run: composed configs become runs, alone or in a sweep."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from spkframe.base.errors import SpkframeError, require
from spkframe.contracts.registry import GROUPS, unknown
from spkframe.runs import charts, side
from spkframe.runs.arguments import explained, name_of, quoted, settings_in, swept
from spkframe.runs.comparison import Job
from spkframe.runs.configs import Schema, config_flags, store_configs
from spkframe.runs.corpora import Data, read_corpora, with_paths
from spkframe.runs.help import help_text
from spkframe.runs.job import Run
from spkframe.runs.logbook import Entry
from spkframe.runs.provenance import origin, without_password
from spkframe.runs.sharing import Sharing
from spkframe.runs.sweep import Sweep
from spkframe.training.options import CONF
from spkframe.training.recipe import Recipe


def _instance(config: DictConfig, key: str) -> Any:
    kind: Any = OmegaConf.get_type(config, key)
    if not is_dataclass(kind):
        raise SpkframeError(f"{key} must be one of its options; see spkframe --help")
    _refuse_added_keys(config[key], kind, f"{key} key")
    values: Any = OmegaConf.to_container(config[key], resolve=True)
    if kind is Data and _working_folder() != Path.cwd():
        values = with_paths(values, lambda path: str(_working_folder() / Path(path).expanduser()))
    return kind(**values)


def _working_folder() -> Path:
    """Where the command was given; `hydra.job.chdir` moves a job out of it."""
    return Path(HydraConfig.get().runtime.cwd) if HydraConfig.initialized() else Path.cwd()


def _times_speakers(count: int, *, _root_: DictConfig) -> int:
    return count * len(read_corpora(_instance(_root_, "data")).speakers)


OmegaConf.register_new_resolver("times_speakers", _times_speakers, replace=True)


def _refuse_added_keys(node: DictConfig, kind: Any, what: str) -> None:
    keys = [field.name for field in fields(kind)]
    for key in set(map(str, node)) - set(keys):
        raise unknown(what, key, keys)


def _flat(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", without_password(value)


def _shown(folder: Path) -> Path:
    here = Path.cwd()
    is_here = here == _working_folder() and folder.is_relative_to(here)
    return folder.relative_to(here) if is_here else folder


def _run_of(config: DictConfig, varied: str | None, source: dict[str, Any]) -> Run:
    """`varied` is what tells a sweep's job from the others."""
    context, values = HydraConfig.get(), OmegaConf.to_container(config, resolve=True)
    assert isinstance(values, dict)
    _refuse_added_keys(config, Schema, "key")
    choices = {group: str(context.runtime.choices[group]) for group in GROUPS}
    require(values.pop("components") == choices, "choose a component as GROUP=OPTION: model=gmm")
    recipe = Recipe(
        **{group: _instance(config, group) for group in GROUPS},
        choices=choices,
        seed=config.seed,
        false_accept=_instance(config, "open_set").false_accept,
        checkpoint_seconds=config.checkpoint_seconds,
    )
    data, tracking = _instance(config, "data"), _instance(config, "tracking")
    settings = choices | dict(_flat(values))
    if data.train:
        del settings["data.source"]
    if varied:
        name = f"{tracking.name or ''} {varied}".strip()
    else:
        typed = settings_in(context.overrides.task)
        typed = {k: v for k, v in typed.items() if k.partition(".")[0] != "tracking"}
        others = name_of({k: v for k, v in typed.items() if k not in ("model", "algo")}, brief=True)
        name = tracking.name or f"{choices['model']} {choices['algo']} {others}".strip()
    folder = Path(context.runtime.output_dir)
    saved = folder / context.output_subdir if context.output_subdir else None
    tracking = tracking.checked(_working_folder())
    return Run(recipe, data, tracking, settings, name, source, _shown(folder), saved)


class _Refusal(BaseException):
    """Carries a user's error past Hydra, which would print lines of its own, or go on."""


@contextmanager
def _past_hydra() -> Iterator[None]:
    try:
        yield
    except (SpkframeError, HydraException, OmegaConfBaseException, OSError, MemoryError) as error:
        raise _Refusal(error) from None


def _job(config: DictConfig) -> float | None:
    if HydraConfig.get().mode == RunMode.MULTIRUN:
        return _sweep_job(config)
    with _past_hydra():
        return _run_of(config, None, origin(SweepStart.arguments, _working_folder())).alone()


def _sweep_job(config: DictConfig) -> float | None:
    context = HydraConfig.get()
    sweep, overrides = (
        Sweep.at(_working_folder() / context.sweep.dir),
        settings_in(context.overrides.task),
    )
    job = Job(Path(context.runtime.output_dir), overrides, context.job.num, None)
    try:
        varied = name_of({key: value for key, value in overrides.items() if key not in sweep.fixed})
        run = _run_of(config, varied, sweep.origin)
    except (SpkframeError, OmegaConfBaseException) as error:
        sweep.join(job._replace(refusal=str(explained(error))))
        return 0.0
    if not SweepStart.begun:  # in a launcher's worker, which may be stopped once it returns
        try:
            return sweep.do(job, run, Sharing())
        finally:
            side.wait()
    work = partial(sweep.do, job, run, SweepStart.begun.sharing)
    if not _can_wait(context, run):
        return work()
    SweepStart.begun.waiting.append((work, run.data))
    return None


def _can_wait(context: Any, run: Run) -> bool:
    """Whether nothing of Hydra's needs the job's result, so that it can be run with the others."""
    choices, job = context.runtime.choices, context.job
    is_plain = choices["hydra/launcher"] == choices["hydra/sweeper"] == "basic"
    has_hooks = job.chdir or job.env_set or len(context.callbacks) > 1
    return is_plain and not has_hooks and choices["engine"] == "local" and not run.data.trials


class Begun(NamedTuple):
    """A sweep, in the process that launches it."""

    sweep: Sweep
    entry: Entry
    sharing: Sharing
    waiting: list[tuple[Callable[[], object], Data]]


class SweepStart(Callback):
    """Hydra's own end-of-sweep callback is skipped when a job fails, so `run` ends the sweep."""

    arguments: ClassVar[list[str]] = []
    """As they were typed."""
    begun: ClassVar[Begun | None] = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        with _past_hydra():
            settings, here = config.hydra, Path.cwd()
            _refuse_stored_study(settings.sweeper)
            tracking = _instance(config, "tracking").checked(here)
            typed, varied = settings_in(settings.overrides.task), swept([*settings.overrides.task])
            fixed = [key for key in typed if key not in varied]
            ranges = settings_in(
                f"{k}={v}" for k, v in (settings.sweeper.get("params") or {}).items()
            )
            name = name_of({k: v for k, v in (ranges | typed).items() if k not in fixed}) or "sweep"
            if experiment := settings.runtime.choices.get("experiment"):
                name = f"{experiment}: {name}"
            sweep = Sweep.begin(here / settings.sweep.dir, fixed, origin(self.arguments, here))
            is_local = settings.runtime.choices["hydra/launcher"] == "basic"
            entry = sweep.logged(tracking, tracking.name or name, is_local)
            SweepStart.begun = Begun(sweep, entry, Sharing(), [])


def _refuse_stored_study(sweeper: DictConfig) -> None:
    if "optuna" in sweeper._target_ and sweeper.get("storage"):
        optuna, alchemy = (
            int(version(each).partition(".")[0]) for each in ("optuna", "sqlalchemy")
        )
        require(
            optuna >= 3 or alchemy < 2,
            "hydra.sweeper.storage cannot work: Hydra's sweeper needs Optuna 2, whose stored "
            "studies fail with SQLAlchemy 2. Drop it, and give hydra.sweeper.sampler.seed and "
            "hydra.sweep.dir to have a search resume",
        )


def run(arguments: list[str]) -> None:
    is_help = {"-h", "--help"} & {*arguments}
    if not is_help:
        side.start(charts.warm_up)  # while this process is busy on one core
    try:
        store_configs(arguments)
        flags, rest = config_flags(arguments)
        if is_help:
            _print_help([quoted(each, False) for each in rest if "=" in each])
        else:
            SweepStart.arguments = arguments
            _launch(flags, rest)
    except (_Refusal, HydraException, OmegaConfBaseException) as error:
        raise explained(error.args[0] if isinstance(error, _Refusal) else error) from None
    finally:
        side.stop()


def _launch(flags: list[str], arguments: list[str]) -> None:
    # Hydra takes its options only before or after all the overrides.
    sweeping = [argument for argument in arguments if argument in ("-m", "--multirun")]
    overrides = [quoted(each, bool(sweeping)) for each in arguments if each not in sweeping]
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = ["spkframe", *flags, *sweeping, *overrides], "1"
    status, here = "KILLED", Path.cwd()
    try:
        hydra.main(str(CONF), "config", version_base="1.3")(_job)()
        if SweepStart.begun:
            SweepStart.begun.sharing.run(SweepStart.begun.waiting)
        status = "FINISHED"
    except Exception:
        status = "FAILED"
        raise
    finally:
        if SweepStart.begun:
            (sweep, entry, *_), SweepStart.begun = SweepStart.begun, None
            os.chdir(here)
            sweep.end(entry, status, _shown(sweep.folder))


def _print_help(overrides: list[str]) -> None:
    """Hydra's own takes over a second to list the options."""
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        print(help_text(OmegaConf.to_yaml(hydra.compose("config", overrides))))
