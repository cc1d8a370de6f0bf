"""One run, from its settings to its files."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spkframe.base.interrupts import unmasked
from spkframe.runs import results
from spkframe.runs.corpora import Data, read_corpora
from spkframe.runs.evaluation import evaluate
from spkframe.runs.report import render
from spkframe.runs.tracking import Tracking, without_password
from spkframe.training.recipe import Recipe


@dataclass(frozen=True)
class Run:
    recipe: Recipe
    data: Data
    tracking: Tracking
    settings: dict[str, Any]
    """Every key and its value, for the record."""

    @unmasked()
    def execute(
        self, folder: Path, name: str, parent: str | None = None, brief: bool = False
    ) -> float:
        """Returns the accuracy, which sweepers can search on."""
        began = time.time()
        corpora = read_corpora(self.data, features=not self.recipe.frontend.reads_audio)
        with replace(self.recipe, synthetic=self.data.is_synthetic).running() as recipe:
            outcome = evaluate(recipe, self.data, corpora)
        outcome.metrics["seconds"] = time.time() - began
        settings = {key: without_password(value) for key, value in self.settings.items()}
        results.write_results(folder, outcome, render(outcome, settings))
        accuracy = outcome.metrics["accuracy"]
        print(f"{accuracy:6.1%}  {name}" if brief else results.summary(folder, outcome), flush=True)

        self.tracking.end(
            self.tracking.begin(name, settings, parent, began),
            metrics=outcome.metrics,
            history=outcome.fit.training.history,
            files=[folder / file for file in results.FILES],
            model=folder / results.MODEL,
        )
        return accuracy
