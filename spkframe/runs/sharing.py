"""What the jobs of a sweep in one process share: its cores, their frames, and their starts."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import InitVar, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from spkframe.base.errors import SpkframeError
from spkframe.base.stored import digest
from spkframe.base.threads import cores, in_background
from spkframe.contracts.initialiser import Initialiser
from spkframe.data.corpus import read_corpus
from spkframe.features.engine import Engine
from spkframe.runs.corpora import Corpora, Data
from spkframe.runs.evaluation import Heard, Outcome, evaluate, hear
from spkframe.training.recipe import Fit, Recipe

MOST_LANES = 4
"""With more cores than this, jobs in threads would mostly wait for the interpreter."""
SMALL_CORPUS = 64 << 20
"""Bytes of training files. A larger corpus keeps all the cores busy by itself."""


class Start(NamedTuple):
    """What an initialiser made of one input."""

    centres: np.ndarray
    rng_state: Any
    seconds: float


@dataclass
class Remembering(Initialiser):
    """Does no work twice. Jobs that differ only in their algorithm start alike."""

    inner: Initialiser
    starts: InitVar[dict[str, Start]]

    def __post_init__(self, starts: dict[str, Start]) -> None:
        self.known, self.seconds_saved = starts, 0.0

    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        began, generator = time.perf_counter(), rng.bit_generator
        key = digest(self.inner, frames, frames.shape, count, generator.state)
        if start := self.known.get(key):
            generator.state = start.rng_state
            self.seconds_saved += start.seconds - (time.perf_counter() - began)
        else:
            centres = self.inner.centres(frames, count, rng)
            start = self.known[key] = Start(centres, generator.state, time.perf_counter() - began)
        return start.centres.copy()


@dataclass(frozen=True)
class SharedStarts(Recipe):
    """A fit's seconds count a start that another job made, so that jobs' times compare."""

    starts: dict[str, Start] = field(default_factory=dict)
    stopped: threading.Event = field(default_factory=threading.Event)
    """Ctrl-C reaches only the main thread, which passes it on by this."""

    def fit(self, *arguments: Any, **options: Any) -> Fit:
        init, saved = Remembering(self.init, self.starts), 0.0

        def watch(history: tuple) -> None:  # the refits for thresholds are not watched, or timed
            nonlocal saved
            saved = init.seconds_saved
            if self.stopped.is_set():
                raise KeyboardInterrupt
            if self.watch:
                self.watch(history)

        fit = Recipe.fit(replace(self, init=init, watch=watch), *arguments, **options)
        return fit._replace(seconds=fit.seconds + saved)


class Sharing:
    """Evaluates jobs with the results that each would have alone."""

    def __init__(self) -> None:
        self.lanes, self.reading, self.stopped = 1, threading.Lock(), threading.Event()
        self.heard: dict[str, Heard] = {}
        """That of the last job only."""
        self.starts: dict[str, Start] = {}

    def evaluate(self, recipe: Recipe, data: Data, corpora: Corpora, content: str) -> Outcome:
        """`content` is a digest of the corpora."""
        if type(recipe.engine) is not Engine:  # its frames last only while it runs
            return evaluate(recipe, data, corpora)
        key = digest(recipe.frontend, recipe.augment, repr(data), content)
        with self.reading:
            if key not in self.heard:
                self.heard.clear()
                self.heard[key] = hear(recipe, data, corpora)
            heard = self.heard[key]
        recipe = SharedStarts(**vars(recipe), starts=self.starts, stopped=self.stopped)
        if self.lanes == 1:
            return evaluate(recipe, data, corpora, heard)
        # A thread of the pool hands no work on, so each job keeps to one core.
        return in_background(evaluate, recipe, data, corpora, heard).result()

    def run(self, jobs: Sequence[tuple[Callable[[], object], Data]]) -> None:
        """Run them all, and then raise the first error, as Hydra does. Small ones get a core each.

        Between its compiled steps, a small training leaves all cores but one idle.
        """
        errors = []

        def attempt(job: Callable[[], object]) -> None:
            try:
                job()
            except Exception as error:
                errors.append(error)

        corpora = {(data.train, data.pattern) for _, data in jobs}
        is_worth_it = 1 < cores() <= MOST_LANES and len(jobs) >= 2 * cores()
        is_worth_it = is_worth_it and all(_is_small(*each) for each in corpora)
        self.lanes = cores() if is_worth_it else 1
        each = ThreadPoolExecutor(self.lanes).map if is_worth_it else map
        try:
            list(each(attempt, [job for job, _ in jobs]))
        finally:
            self.stopped.set()
        if errors:
            raise errors[0]


def _is_small(train: str | None, pattern: str | None) -> bool:
    with suppress(SpkframeError, OSError):  # the job will say what is wrong
        paths = {each.recording.path for each in read_corpus(train, pattern)} if train else set()
        return sum(path.stat().st_size for path in paths if path) <= SMALL_CORPUS
    return False
