"""Contract checks for plugin authors. Each raises AssertionError at the first broken promise."""

import pickle
import tempfile
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from spkframe.base.errors import NoSpeechError, SpkframeError
from spkframe.base.stored import digest
from spkframe.contracts import storage
from spkframe.contracts.algorithm import Algorithm
from spkframe.contracts.family import Family, Task
from spkframe.contracts.initialiser import Initialiser
from spkframe.contracts.model import Model
from spkframe.contracts.registry import algorithms_for, lookup, registry
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.data.demo import speak
from spkframe.data.recording import Recording
from spkframe.features.engine import Engine
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend
from spkframe.features.shard import Shard
from spkframe.numerics.kernels import Kernels
from spkframe.training.loop import optimise

SPEAKERS = 4


def sample_frames(seed: int = 0, engine: Engine | None = None) -> Frames:
    """Four easily told speakers, four utterances each, in whole numbers so that any model fits."""
    rng, speakers = np.random.default_rng(seed), np.arange(SPEAKERS).repeat(4)
    centres = 2.5 * np.eye(SPEAKERS, 5)
    utterances = [
        np.rint(rng.normal(centres[s], size=(rng.integers(90, 150), 5))) for s in speakers
    ]
    return Frames.of(utterances, speakers, engine)


def check_frontend(frontend: Frontend) -> None:
    if frontend.reads_audio:
        voice = Recording(array=speak(0, 0, 2.0), rate=16_000)
        nothing = [Recording(array=np.zeros(n, np.float32), rate=16_000) for n in (10, 32_000)]
    else:
        voice, nothing = Recording(array=sample_frames().sample(100)), []
    fitted = frontend.fit([voice])
    frames = fitted.frames(voice)
    assert frames.ndim == 2 and len(frames), "frames must be frames × dimensions"
    assert np.isfinite(frames).all(), "frames must be finite"
    assert_array_equal(
        _reloaded(fitted).frames(voice), frames, "a stored front-end must repeat itself"
    )
    for recording in nothing:
        with suppress(NoSpeechError):
            fitted.frames(recording)
            raise AssertionError("silence and tiny clips must raise NoSpeechError")
    *refused, again = fitted.frames_of_each([*nothing, voice])
    assert all(isinstance(each, NoSpeechError) for each in refused), "refusals must be yielded"
    assert_allclose(np.asarray(again), frames, atol=1e-3, err_msg="company must not change frames")


def check_initialiser(init: Initialiser) -> None:
    varied = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
    for frames, count in [(varied, 1), (varied, 7), (varied[:7], 7), (np.zeros_like(varied), 3)]:
        before = frames.copy()
        first, again = (init.centres(frames, count, np.random.default_rng(1)) for _ in range(2))
        assert first.shape == (count, 5), "centres must be count × dimensions"
        assert np.isfinite(first).all(), "centres must be finite, even for constant frames"
        assert_array_equal(first, again, "all randomness must come from the generator")
        assert_array_equal(frames, before, "the frames must be left as they are")


def check_kernels(kind: type[Kernels]) -> None:
    frames = np.random.default_rng(0).normal(1, 2, (500, 3))
    standard = kind.standard(3)
    phi = np.column_stack([np.ones(len(frames)), frames])[:, standard.terms].prod(2)
    fitted = standard.estimate(phi.sum(0, keepdims=True), 0.01)
    best = (phi @ fitted.natural.T).sum()
    for rival in (standard, fitted.nudged(1), fitted.nudged(-1)):
        assert best > (phi @ rival.natural.T).sum(), "estimates must be the likeliest kernels"
    again = fitted.estimate(fitted.expected, 0.01)
    assert_allclose(
        again.natural,
        fitted.natural,
        atol=1e-9,
        err_msg="expected moments must give the kernels back",
    )


def check_model(family: Family, algorithm: Algorithm | None = None) -> None:
    """Trains it with its default algorithm, unless given another."""
    algorithm = algorithm or lookup("algo", family.defaults["algo"])
    task = _task(family)
    model = optimise(algorithm, task).model
    shard = sample_frames(1).encoded(task.encoder).gather()
    scores = model.scores(shard)
    assert scores.shape == (len(shard.lengths), SPEAKERS), "scores must be utterances × speakers"
    assert np.isfinite(scores).all() and model.size > 0, (
        "scores must be finite, and the size positive"
    )
    if model.is_density:
        assert (scores.argmax(1) == shard.speakers).mean() > 0.9, "it must tell easy speakers apart"
        own = np.take_along_axis(scores, shard.speakers[:, None], 1).sum()
        gap = ((model.log_likelihood(shard) or 0) - own) / len(shard.values)
        assert -1e-4 < gap < 0.2, "scores must be the log-likelihood, or a close lower bound"
    alone = Shard(shard.values[: shard.lengths[0]], shard.lengths[:1], shard.speakers[:1])
    _assert_close(
        model.scores(alone), scores[:1], "an utterance's scores must not depend on its neighbours"
    )
    assert digest(optimise(algorithm, task).model) == digest(model), "one seed must give one model"
    for copy in (_reloaded(model), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.scores(shard), scores, "a stored or sent model must score the same")
    _check_changes(model, shard, alone, scores)


def _check_changes(model: Model, shard: Shard, newcomer: Shard, scores: np.ndarray) -> None:
    """A model may refuse either change."""
    with suppress(SpkframeError):
        kept = np.array([3, 0])
        _assert_close(
            model.only(kept).scores(shard), scores[:, kept], "`only` must keep the scores"
        )
    with suppress(SpkframeError):
        grown = model.enrol(replace(newcomer, speakers=np.array([SPEAKERS]))).scores(shard)
        assert grown.shape[1] == SPEAKERS + 1 and np.isfinite(grown).all(), (
            "enrolment must add a column"
        )
        _assert_close(grown[:, :SPEAKERS], scores, "enrolment must leave the others' scores alone")
    assert_array_equal(model.scores(shard), scores, "a model must never change in place")


def check_algorithm(algorithm: Algorithm, family: Family | None = None) -> None:
    """Trains the first registered model that it pairs with, unless given another."""
    families = (option.component for option in registry().options["model"].values())
    family = family or next(each for each in families if algorithm.requires <= each.capabilities)
    task = _task(family)
    steps = list(islice(algorithm.steps(task, start := algorithm.start(task)), 4))
    assert digest(steps[0].model) == digest(start), "the first step must be the given model"
    if steps[0].objective is not None and len(steps) > 1:
        assert (steps[-1].objective or 0) >= steps[0].objective, "the objective must rise"
    if len(steps) > 2:
        saved = _reloaded(steps[1])
        resumed = list(islice(algorithm.steps(task, saved.model, saved.state), len(steps) - 1))
        shard = task.frames.gather()
        _assert_close(
            resumed[-1].model.scores(shard),
            steps[-1].model.scores(shard),
            "resuming must reach the same model",
        )
    check_model(family, algorithm)


def check_scorer(scorer: Scorer) -> None:
    rng, speakers, lengths = np.random.default_rng(0), np.arange(200) % 10, np.full(200, 100)

    def trials() -> Evidence:
        means = (
            rng.normal(-40, 3, (200, 1)) + rng.normal(0, 0.3, (200, 10)) + 3 * np.eye(10)[speakers]
        )
        return Evidence(100 * means, lengths, np.full(10, 1000))

    fitted, evidence = scorer.fit(trials(), speakers), trials()
    scores = fitted.scores(evidence)
    assert scores.shape == (200, 10) and np.isfinite(scores).all(), (
        "scores must be finite, utterances × speakers"
    )
    assert_array_equal(scores.argmax(1), speakers, "a clear leader must stay the leader")
    assert fitted.learns == scorer.learns, "`learns` must survive fitting"
    first = replace(evidence, sums=evidence.sums[:1], lengths=lengths[:1])
    _assert_close(
        _reloaded(fitted).scores(first),
        scores[:1],
        "stored and given one utterance, it must score the same",
    )


def check_engine(engine: Engine) -> None:
    family, algorithm = lookup("model", "sigma_pnn"), replace(lookup("algo", "em"), max_iter=3)
    assert "em" in algorithms_for(family, engine), "an engine must be able to run EM on Gaussians"

    def scores(engine: Engine) -> np.ndarray:
        with engine.running():
            assert list(engine.map(abs, engine.place(int, ["-1", "-2", "-3"]))) == [1, 2, 3], (
                "results must keep their order"
            )
            task = _task(family, engine)
            return np.vstack(list(task.frames.map(optimise(algorithm, task).model.scores)))

    _assert_close(scores(engine), scores(Engine()), "it must give the local engine's model")


def _task(family: Family, engine: Engine | None = None) -> Task:
    return Task.of(
        family, lookup("init", family.defaults.get("init", "kmeans")), sample_frames(engine=engine)
    )


def _reloaded(value: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        storage.write(Path(folder, "stored"), value)
        return storage.read(Path(folder, "stored"))


def _assert_close(actual: np.ndarray, expected: np.ndarray, promise: str) -> None:
    assert_allclose(
        actual, expected, rtol=1e-4, atol=1e-4 * np.abs(expected).max(), err_msg=promise
    )
