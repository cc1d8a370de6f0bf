"""What the jobs of a sweep in one process share: its cores, their frames, and their starts."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spkframe.base.errors import SpkframeError
from spkframe.base.stored import digest
from spkframe.base.threads import cores, in_background
from spkframe.contracts.initialiser import Initialiser
from spkframe.data.corpus import read_corpus
from spkframe.features.engine import Engine
from spkframe.runs.corpora import Corpora, Data
from spkframe.runs.evaluation import Heard, Outcome, evaluate, hear
from spkframe.training.recipe import Recipe

MOST_LANES = 4
"""With more cores than this, jobs in threads would mostly wait for the interpreter."""
SMALL_CORPUS = 64 << 20
"""Bytes of training files. A larger corpus keeps all the cores busy by itself."""


@dataclass
class Remembering(Initialiser):
    """Does no work twice. Jobs that differ only in their algorithm start alike."""

    inner: Initialiser

    @cached_property
    def known(self) -> dict[str, tuple[np.ndarray, Any]]:
        """The centres for each input, and the state that they left the generator in."""
        return {}

    def centres(self, frames: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        checksum = hashlib.sha256(repr((frames.shape, count, rng.bit_generator.state)).encode())
        checksum.update(np.ascontiguousarray(frames).data)
        if (key := checksum.hexdigest()) not in self.known:
            self.known[key] = self.inner.centres(frames, count, rng), rng.bit_generator.state
        centres, rng.bit_generator.state = self.known[key]
        return centres.copy()


class Sharing:
    """Evaluates jobs with the results that each would have alone."""

    def __init__(self) -> None:
        self.lanes, self.reading = 1, threading.Lock()
        self.heard: dict[str, Heard] = {}
        """That of the last job only."""
        self.inits: dict[str, Remembering] = {}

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
        init = self.inits.setdefault(digest(recipe.init), Remembering(recipe.init))
        arguments = replace(recipe, init=init), data, corpora, heard
        # A thread of the pool hands no work on, so each job keeps to one core.
        return (
            in_background(evaluate, *arguments).result() if self.lanes > 1 else evaluate(*arguments)
        )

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
        list(each(attempt, [job for job, _ in jobs]))
        if errors:
            raise errors[0]


def _is_small(train: str | None, pattern: str | None) -> bool:
    with suppress(SpkframeError, OSError):  # the job will say what is wrong
        paths = {each.recording.path for each in read_corpus(train, pattern)} if train else set()
        return sum(path.stat().st_size for path in paths if path) <= SMALL_CORPUS
    return False
