"""What is reported of scored trials: scores.txt, metrics.json, the report and the summary."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from spkframe.base.text import counted
from spkframe.data.trials import TrialList
from spkframe.runs import charts, results
from spkframe.runs.report import Page
from spkframe.runs.results import Detection, Result
from spkframe.scoring.detection import ScoredTrials
from spkframe.scoring.metrics import Tradeoff
from spkframe.training.recipe import Fit

SCORES = "scores.txt"
DECIMALS = 6
UNCALIBRATED = (
    "the scores are not calibrated, so the actual DCF and Cllr mean little; "
    "train with data.trials, on speakers who have two recordings or more"
)


@dataclass(frozen=True)
class Verification:
    """A score for each trial of a list."""

    trials: TrialList
    scores: np.ndarray
    prior: float
    is_calibrated: bool
    """Whether the scores are log-likelihood ratios."""
    cohort: int
    unheard: int
    """Trials with too little speech on a side."""

    def result(
        self,
        folder: Path | None,
        began: float,
        figures: dict[str, Any] | None = None,
        fit: Fit | None = None,
        settings: dict[str, Any] | None = None,
    ) -> Result:
        """Writes the files, if given a folder. A run adds its own figures, fit and settings."""
        metrics = {"verification": self.figures, **(figures or {}), "seconds": time.time() - began}
        history, lines = fit.training.history if fit else (), [*self._findings()]
        if folder:
            detection = self._detection()
            context = {
                "findings": [*lines],
                "settings": settings,
                "det": detection and charts.det(detection.tradeoff),
                "convergence": charts.convergence(history, fit.training.model.diagnostics)
                if fit
                else [],
            }
            results.write_results(
                folder,
                metrics,
                Page("verification.html", context),
                {SCORES: self._write_scores},
                fit.recogniser if fit else None,
                history if fit else None,
                detection,
            )
            names = [results.REPORT, results.METRICS, SCORES, *[results.MODEL] * bool(fit)]
            lines.append(("files", f"{folder} ({', '.join(names)})"))
        eer = self.figures.get("eer")
        headline = counted(len(self.trials), "score") if eer is None else f"EER {eer:.2%}"
        objective = 0.0 if eer is None else 1 - eer
        return Result(metrics, history, results.labelled(lines), headline, objective)

    @cached_property
    def figures(self) -> dict[str, Any]:
        """What metrics.json has under `verification`."""
        figures: dict[str, Any] = {
            "trials": len(self.trials),
            "no_speech": self.unheard,
            "cohort": self.cohort,
            "calibrated": self.is_calibrated,
        }
        if (scored := self._scored) is None:
            return figures
        figures |= {
            "targets": int(scored.is_target.sum()),
            "speakers": len(np.unique(self._speakers)),
            "target_prior": self.prior,
        }
        for key, value in scored.figures().items():
            interval = np.quantile(self._resampled[key], [0.025, 0.975]).tolist()
            figures |= {key: value, f"{key}_interval": interval}
        return figures

    @cached_property
    def _scored(self) -> ScoredTrials | None:
        """None unless there are trials of both kinds. It has the scores as they are written."""
        is_target = self.trials.is_target
        if is_target is None or is_target.all() or not is_target.any():
            return None
        return ScoredTrials(self.scores.round(DECIMALS), is_target, self.prior)

    @cached_property
    def _speakers(self) -> np.ndarray:
        return self.trials.speakers()

    @cached_property
    def _resampled(self) -> dict[str, np.ndarray]:
        assert self._scored
        return self._scored.resampled(self._speakers)

    def _detection(self) -> Detection | None:
        if (scored := self._scored) is None:
            return None
        return Detection(Tradeoff.of_trials(scored.llrs, scored.is_target), self._resampled["eer"])

    def _findings(self) -> Iterator[tuple[str, str]]:
        figures, size = self.figures, counted(len(self.trials), "trial")

        def stated(key: str, form: str = "{:.3f}") -> str:
            value, low, high = map(form.format, [figures[key], *figures[f"{key}_interval"]])
            return f"{value} (95% interval {low} to {high})"

        if self._scored:
            speakers = counted(figures["speakers"], "speaker")
            yield "trials", f"{size} of {speakers}, with {counted(figures['targets'], 'target')}"
            yield "EER", stated("eer", "{:.2%}")
            yield "minDCF", f"{stated('min_dcf')} at a target prior of {self.prior:g}"
            yield "actual DCF", stated("act_dcf")
            yield "Cllr", f"{stated('cllr')}; at best {stated('min_cllr')}"
        else:
            yield "trials", f"{size}; error rates take both target and impostor labels"
        if not self.is_calibrated:
            yield "caution", UNCALIBRATED

    def _write_scores(self, path: Path) -> None:
        """Lines of `enrolment test score`, in the list's order."""
        sides = [
            map(side.names.__getitem__, side.of_trial.tolist())
            for side in (self.trials.enrolments, self.trials.tests)
        ]
        lines = zip(*sides, self.scores.round(DECIMALS).tolist(), strict=True)
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{a} {b} {score:.{DECIMALS}f}\n" for a, b, score in lines)
