"""A sweep's start and end, and how its jobs find it."""

import json
import secrets
import shlex
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from spkframe.base.errors import SpkframeError, listed, require
from spkframe.base.files import replacing
from spkframe.base.text import printable
from spkframe.runs import comparison, figures, logbook, results, resume, side
from spkframe.runs.comparison import Job
from spkframe.runs.job import Run
from spkframe.runs.logbook import Entry, Outputs
from spkframe.runs.provenance import RECORD
from spkframe.runs.sharing import Sharing
from spkframe.runs.tracking import Tracking

MARK, MEMBERSHIP, TABLE = "sweep.json", "job.json", "comparison.csv"


@dataclass(frozen=True)
class Sweep:
    """Jobs find their sweep through a file in its folder, whichever machine they run on."""

    folder: Path
    key: str
    """Names its MLflow run, and lasts as long as the folder does."""
    token: str
    """Tells its jobs from those that an earlier sweep left in the same folder."""
    fixed: list[str]
    """The keys that were given one value for all jobs."""
    origin: dict[str, Any]
    can_log: bool = True

    @classmethod
    def begin(cls, folder: Path, fixed: list[str], origin: dict[str, Any]) -> "Sweep":
        folder.mkdir(parents=True, exist_ok=True)
        key = secrets.token_hex(8)
        with suppress(OSError, ValueError, TypeError):
            key = cls.at(folder).key
        resume.shelve(folder, [path.parent for path in folder.rglob(MEMBERSHIP)])
        return cls(folder, key, secrets.token_hex(8), fixed, origin).marked()

    @classmethod
    def at(cls, folder: Path) -> "Sweep":
        return cls(folder, **results.read_json(folder / MARK))

    def marked(self) -> "Sweep":
        mark = {key: value for key, value in asdict(self).items() if key != "folder"}
        results.write_text(self.folder / MARK, json.dumps(mark))
        return self

    def logged(self, tracking: Tracking, name: str, is_local: bool) -> Entry:
        """Make its MLflow run. Jobs that are not local need it to be there before they start."""
        entry = Entry(tracking, self.key, name, self.origin, time.time(), {})
        if tracking.enabled:
            side.start()
            if is_local:
                side.send(logbook.begin, entry)
            elif not side.ask(logbook.begin, entry):
                replace(self, can_log=False).marked()
        return entry

    def do(self, job: Job, run: Run, sharing: Sharing) -> float:
        """Run a job. One that is refused scores nothing, and is named at the sweep's end."""
        if not self.can_log:
            run = replace(run, tracking=replace(run.tracking, enabled=False))
        objective = 0.0
        try:
            objective = run.in_sweep(self.folder, self.key, sharing)
        except SpkframeError as error:
            job = job._replace(refusal=str(error))
        self.join(job)
        return objective

    def join(self, job: Job) -> None:
        results.write_text(job.folder / MEMBERSHIP, json.dumps([self.token, *job[1:]]))

    def jobs(self) -> list[Job]:
        jobs = []
        for path in self.folder.rglob(MEMBERSHIP):
            token, *record = results.read_json(path)
            if token == self.token:
                jobs.append(Job(path.parent, *record))
        return sorted(jobs, key=lambda job: job.number)

    def end(self, entry: Entry, status: str, shown: Path) -> None:
        """Compare the jobs that finished, and then raise if any was refused."""
        jobs, files, refused = self.jobs(), [], dict[str, list[str]]()
        for job in jobs:
            if job.refusal:
                refused.setdefault(job.refusal, []).append(str(job.number))
        try:
            if groups := comparison.grouped(jobs):
                files = self._compare(groups, shown)
        finally:
            if status == "FINISHED":
                resume.clear_shelf(self.folder)
            elif status == "KILLED":
                setting = shlex.quote(f"hydra.sweep.dir={shown}")
                print(printable(f"To go on from here, run it again with {setting}"), flush=True)
            status = "FAILED" if refused and status == "FINISHED" else status
            outputs = Outputs([*files, self.folder / MARK])
            if entry.tracking.enabled and (lines := side.ask(logbook.end, entry, status, outputs)):
                print(results.labelled(lines))
        causes = (f"job {listed(numbers)}: {cause}" for cause, numbers in refused.items())
        require(not refused, "\n".join(causes))

    def _compare(self, groups: dict[comparison.Label, list[Job]], shown: Path) -> list[Path]:
        """Print and write the table, and have the figures drawn. Returns their files."""
        rows = comparison.rows_of(groups)
        varied = [key for key, _ in next(iter(groups))]
        with replacing(self.folder / TABLE, durable=False) as draft:
            results.write_table(draft, rows)
        speakers = dict.fromkeys(own[0].read(RECORD)["speakers"] for own in groups.values())
        lines = [*(("speakers", text) for text in speakers), ("files", str(shown))]
        print(f"\n{comparison.table(rows, varied)}\n\n{results.labelled(lines)}", flush=True)
        side.send(figures.draw, self.folder, rows, varied, list(groups.values()))
        return [self.folder / name for name in (TABLE, *figures.FILES)]
