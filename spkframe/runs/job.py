"""One run, from its settings to its files and its entry in MLflow."""

import json
import secrets
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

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
from spkframe.runs.sharing import Sharing
from spkframe.runs.tracking import Tracking
from spkframe.runs.verification import Lists, read_lists, run_trials
from spkframe.training.recipe import Recipe

IMMATERIAL = ("tracking.", "checkpoint_seconds", "data.cache")
"""The beginnings of the keys that change no result."""


class Inputs(NamedTuple):
    """A run's lists, read and checked before any audio is."""

    corpora: Corpora
    lists: Lists | None
    """Those of a run on trials."""
    datasets: list[Dataset]
    began: float

    @property
    def digest(self) -> str:
        return short_digest([dataset.digest for dataset in self.datasets])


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
        inputs = self._inputs()
        entry = self._entry(inputs, secrets.token_hex(8))
        result = self._trained(inputs, entry)
        if inputs.lists:
            print(results.labelled([speakers_line(inputs.corpora.speakers)]))
        print(result.summary, flush=True)
        if self.tracking.enabled:
            side.start()
            if lines := side.ask(logbook.end, entry, "FINISHED", self._outputs()):
                print(results.labelled(lines))
        return result.objective

    @unmasked()
    def in_sweep(self, sweep: Path, parent: str, sharing: Sharing) -> float:
        """As `alone`, but for one line of output, and unless the sweep has finished it before."""
        inputs = self._inputs()
        key, labels = (
            self._key(inputs),
            [self.tracking.name, self.tracking.tags, self.tracking.register],
        )
        entry = self._entry(inputs, short_digest([parent, key, labels]), parent)
        if record := resume.finished(sweep, self.folder, key):
            headline, objective, note = record["headline"], record["objective"], "  (done before)"
        else:
            result = self._trained(inputs, entry, key, sharing)
            headline, objective, note = result.headline, result.objective, ""
        print(printable(f"{headline:>6}  {self.name}{note}\n"), end="", flush=True)
        if self.tracking.enabled:
            side.start()
            side.send(logbook.end, entry, "FINISHED", self._outputs())
        return objective

    def _inputs(self) -> Inputs:
        began, data, lists = time.time(), self.data.located(), None
        if data.trials:
            lists = read_lists(self.recipe, data)
            files = [Path(each).expanduser() for each in (data.trials, data.trials_enrol) if each]
            tests = [Dataset.of("trials", data.trials, lists.trials.utterances, *files)]
            corpora = lists.corpora
        else:
            corpora = read_corpora(data, features=not self.recipe.frontend.reads_audio)
            tests = [Dataset.of(key, path, corpora.tests[key]) for key, path in data.tests.items()]
        others = [
            Dataset.of(role, getattr(data, role), getattr(corpora, role))
            for role in ("train", "background", STRANGERS)
            if getattr(data, role)
        ]
        return Inputs(corpora, lists, others + tests, began)

    def _entry(self, inputs: Inputs, key: str, parent: str | None = None) -> Entry:
        known = self.name, self.origin, inputs.began, self.settings, inputs.datasets
        return Entry(self.tracking, key, *known, parent)

    def _key(self, inputs: Inputs) -> str:
        """Equal for jobs that must give the same results."""
        frontend, column = self.recipe.frontend, str(self.data.folds).strip().lower()
        transforms = self.recipe.augment.fit().conditions().values() if frontend.reads_audio else []
        files = frontend.depends_on() + [file for each in transforms for file in each.depends_on()]
        settings = [pair for pair in self.settings.items() if not pair[0].startswith(IMMATERIAL)]
        folds = [utterance.columns.get(column) for utterance in inputs.corpora.train]
        code = [content_digest(files), self.origin["versions"]]
        return short_digest([sorted(settings), inputs.digest, folds, code])

    def _trained(
        self, inputs: Inputs, entry: Entry, key: str | None = None, sharing: Sharing | None = None
    ) -> Result:
        with (
            Live(entry, Outputs(config=self.config), self.recipe.algo.restarts) as live,
            unmasked(),
        ):
            recipe = replace(self.recipe, synthetic=self.data.is_synthetic, watch=live.watch)
            if inputs.lists:
                result = run_trials(recipe, self.data, inputs.lists, self.folder, self.settings)
            else:
                result = self._identified(recipe, inputs, sharing)
            record = {
                "name": self.name,
                **self.origin,
                "datasets": [dataset._asdict() for dataset in inputs.datasets],
                "speakers": speakers_line(inputs.corpora.speakers)[1],
                "headline": result.headline,
                "objective": result.objective,
                "key": key,
            }
            results.write_text(self.folder / RECORD, json.dumps(record, indent=2) + "\n")
        return result

    def _identified(self, recipe: Recipe, inputs: Inputs, sharing: Sharing | None) -> Result:
        with recipe.running() as recipe:
            if sharing:
                outcome = sharing.evaluate(recipe, self.data, inputs.corpora, inputs.digest)
            else:
                outcome = evaluate(recipe, self.data, inputs.corpora)
            outcome.metrics["seconds"] = time.time() - inputs.began
            return conclude(outcome, self.folder, self.settings)

    def _outputs(self) -> Outputs:
        folder = self.folder.absolute()
        return Outputs(
            [folder / name for name in (*results.written(folder), RECORD)],
            self.config,
            results.read_json(folder / results.METRICS),
            results.read_json(folder / results.HISTORY),
            folder / results.MODEL,
            time.time(),
        )
