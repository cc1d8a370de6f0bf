"""One run, from its settings to its files and its entry in MLflow."""

import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from spkframe.base.interrupts import unmasked
from spkframe.base.text import printable
from spkframe.runs import logbook, results, resume, side
from spkframe.runs.corpora import STRANGERS, Corpora, Data, read_corpora
from spkframe.runs.evaluation import evaluate
from spkframe.runs.findings import conclude, speakers_line
from spkframe.runs.live import Live
from spkframe.runs.logbook import Entry, Outputs
from spkframe.runs.provenance import RECORD, Dataset, content_digest, short_digest
from spkframe.runs.results import Result
from spkframe.runs.tracking import Tracking
from spkframe.training.recipe import Recipe

IMMATERIAL = ("tracking.", "checkpoint_seconds", "data.cache")
"""The beginnings of the keys that change no result."""


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    data: Data
    tracking: Tracking
    settings: dict[str, Any]
    """Every key and its value, for the record."""
    name: str
    origin: dict[str, Any]
    """The command and the code; see `provenance.origin`."""
    folder: Path
    config: Path | None
    """Where Hydra saved the settings."""

    @unmasked()
    def alone(self) -> float:
        """Run it and print its result. Returns what sweepers maximise."""
        corpora, work, entry = self._prepared()
        result = self._trained(corpora, work, entry)
        if self.data.trials:
            print(results.labelled([speakers_line(corpora.speakers)]))
        print(result.summary, flush=True)
        if self.tracking.enabled:
            side.start()
            if lines := side.ask(logbook.end, entry, "FINISHED", self._outputs()):
                print(results.labelled(lines))
        return result.objective

    @unmasked()
    def in_sweep(self, sweep: Path, parent: str) -> float:
        """As `alone`, but for one line of output, and unless the sweep has finished it before."""
        corpora, work, entry = self._prepared()
        key = self._key(corpora, entry)
        labels = [self.tracking.name, self.tracking.tags, self.tracking.register]
        entry = entry._replace(key=short_digest([parent, key, labels]), parent=parent)
        if record := resume.finished(sweep, self.folder, key):
            headline, objective, note = record["headline"], record["objective"], "  (done before)"
        else:
            *_, headline, objective = self._trained(corpora, work, entry, key)
            note = ""
        print(printable(f"{headline:>6}  {self.name}{note}\n"), end="", flush=True)
        if self.tracking.enabled:
            side.start()
            side.send(logbook.end, entry, "FINISHED", self._outputs())
        return objective

    def _prepared(self) -> tuple[Corpora, Callable[[Recipe], Result], Entry]:
        """Its corpora, checked; the work that is then to do; and its entry for MLflow."""
        began, data = time.time(), self.data.located()
        if data.trials:
            from spkframe.runs.verification import read_lists, run_trials

            lists = read_lists(self.recipe, data)
            corpora = lists.corpora
            work = partial(
                run_trials, data=data, lists=lists, folder=self.folder, settings=self.settings
            )
            files = [Path(each).expanduser() for each in (data.trials, data.trials_enrol) if each]
            tests = [Dataset.of("trials", data.trials, lists.trials.utterances, *files)]
        else:
            corpora = read_corpora(data, features=not self.recipe.frontend.reads_audio)
            work = partial(self._identification, corpora, began)
            tests = [
                Dataset.of(name, path, corpora.tests[name]) for name, path in data.tests.items()
            ]
        datasets = [
            Dataset.of(role, getattr(data, role), getattr(corpora, role))
            for role in ("train", "background", STRANGERS)
            if getattr(data, role)
        ]
        key, datasets = secrets.token_hex(8), datasets + tests
        return (
            corpora,
            work,
            Entry(self.tracking, key, self.name, self.origin, began, self.settings, datasets),
        )

    def _identification(self, corpora: Corpora, began: float, recipe: Recipe) -> Result:
        with recipe.running() as recipe:
            outcome = evaluate(recipe, self.data, corpora)
            outcome.metrics["seconds"] = time.time() - began
            return conclude(outcome, self.folder, self.settings)

    def _key(self, corpora: Corpora, entry: Entry) -> str:
        """Equal for jobs that must give the same results."""
        frontend, folds = self.recipe.frontend, self.data.folds
        transforms = self.recipe.augment.fit().conditions().values() if frontend.reads_audio else []
        files = [file for each in (frontend, *transforms) for file in each.depends_on()]
        return short_digest(
            [
                sorted(
                    pair for pair in self.settings.items() if not pair[0].startswith(IMMATERIAL)
                ),
                [dataset.digest for dataset in entry.datasets],
                [utterance.columns.get(str(folds).strip().lower()) for utterance in corpora.train],
                content_digest(files),
                self.origin["versions"],
            ]
        )

    def _trained(
        self,
        corpora: Corpora,
        work: Callable[[Recipe], Result],
        entry: Entry,
        key: str | None = None,
    ) -> Result:
        config = Outputs(config=self.config)
        with Live(entry, config, self.recipe.algo.restarts) as live:
            result = work(replace(self.recipe, synthetic=self.data.is_synthetic, watch=live.watch))
            record = {
                "name": self.name,
                **self.origin,
                "datasets": [dataset._asdict() for dataset in entry.datasets],
                "speakers": speakers_line(corpora.speakers)[1],
                "headline": result.headline,
                "objective": result.objective,
                "key": key,
            }
            results.write_text(self.folder / RECORD, json.dumps(record, indent=2) + "\n")
        return result

    def _outputs(self) -> Outputs:
        folder = self.folder.absolute()
        return Outputs(
            [folder / name for name in (*results.written(folder), RECORD)],
            self.config,
            results.read_json(folder / results.METRICS),
            results.read_json(folder / results.HISTORY),
            folder / results.MODEL,
        )
