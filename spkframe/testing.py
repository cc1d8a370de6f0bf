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
from spkframe.contracts.capabilities import OF_FAMILIES, OF_MODELS
from spkframe.contracts.family import Family, Task
from spkframe.contracts.initialiser import Initialiser
from spkframe.contracts.model import Model
from spkframe.contracts.registry import algorithms_for, lookup, registry
from spkframe.contracts.scorer import Evidence, Scorer
from spkframe.contracts.templates import TemplateModel
from spkframe.data.demo import speak
from spkframe.data.recording import Recording
from spkframe.features.augmenter import Augmenter
from spkframe.features.engine import Engine
from spkframe.features.frames import Frames
from spkframe.features.frontend import Frontend, TimedFrames
from spkframe.features.reading import Reading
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
    (timed,) = Reading(fitted, [voice])
    assert isinstance(timed, TimedFrames), "`timed_frames` must take what `frames` takes"
    assert_allclose(timed.values, frames, atol=1e-3, err_msg="timed frames must be the frames")
    starts, ends = timed.times.T
    assert (
        len(starts) == len(frames)
        and (np.diff(timed.times, axis=0) >= 0).all()
        and (starts < ends).all()
        and 0 <= starts[0] < ends[-1] <= 2.001
        and 0 < timed.seconds <= 2.001
    ), "each frame needs a start and an end, in order, in seconds within the recording"
    assert all(map(Path.exists, fitted.depends_on())), "it must depend on files that exist"


def check_augmenter(augmenter: Augmenter) -> None:
    fitted, voice = augmenter.fit(), speak(0, 0, 2.0).astype(np.float32)
    assert list(_reloaded(fitted).conditions()) == list(fitted.conditions()), (
        "a stored augmenter must have the same conditions"
    )
    for transform in fitted.conditions().values():
        for samples in (voice, voice[:10], np.zeros_like(voice)):
            before = samples.copy()
            first, again = (transform(samples, np.random.default_rng(1)) for _ in range(2))
            assert first.shape == samples.shape and first.dtype == np.float32, (
                "a transform must give as many samples as it is given, as float32"
            )
            assert np.isfinite(first).all(), "samples must be finite, even for silence"
            assert_array_equal(first, again, "all randomness must come from the generator")
            assert_array_equal(samples, before, "the samples must be left as they are")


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
    # Scores that are not densities may lack each speaker's constant, as a raw product's do.
    offsets = 0 if model.is_density else scores.sum(0) / shard.lengths.sum()
    means = scores / shard.lengths[:, None] - offsets
    assert (means.argmax(1) == shard.speakers).mean() > 0.9, "it must tell easy speakers apart"
    _check_capabilities(family, algorithm.start(task))
    if isinstance(model, TemplateModel):
        _check_templates(model, shard, scores)
    if model.is_density:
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


def _check_capabilities(family: Family, start: Model) -> None:
    for promises, keeper in [(OF_FAMILIES, family), (OF_MODELS, start)]:
        for word in family.capabilities & promises.keys():
            assert isinstance(keeper, promises[word]), (
                f"the capability '{word}' promises the methods of {promises[word].__name__}"
            )


def _check_templates(model: TemplateModel, shard: Shard, scores: np.ndarray) -> None:
    summaries, first = model.summarise(shard), shard.rows(slice(1))
    parts = Shard(first.values, np.array([40, first.lengths[0] - 40]), np.zeros(2, int))
    _assert_close(model.summarise(parts).sum(0), summaries[0], "the summaries of parts must add up")
    templates = model.make_templates(model.summaries[2:3])
    _assert_close(
        model.compare(model.make_probes(summaries), templates) * shard.lengths[:, None],
        scores[:, 2:3],
        "a score must come from its own summary and template alone",
    )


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
    if steps[0].objective is not None:
        twice = replace(task, frames=_twice(task.frames))
        doubled = next(algorithm.steps(twice, start)).objective or 0
        assert abs(doubled - 2 * steps[0].objective) > abs(doubled - steps[0].objective), (
            "the objective must be per frame, not summed"
        )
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


def _twice(frames: Frames) -> Frames:
    whole = frames.gather()
    utterances = np.split(whole.values, whole.starts[1:])
    return Frames.of([each for each in utterances for _ in range(2)], whole.speakers.repeat(2))


def check_scorer(scorer: Scorer) -> None:
    rng, cohort = np.random.default_rng(0), 20 * scorer.needs_cohort
    speakers, columns = np.arange(200) % 10, cohort + 10

    def trials(voices: np.ndarray) -> Evidence:
        count = len(voices)
        means = rng.normal(-40, 3, (count, 1)) + rng.normal(0, 0.3, (count, columns))
        sums, lengths = 100 * (means + 3 * np.eye(columns)[voices]), np.full(count, 100)
        return Evidence(sums, lengths, np.full(columns, 1000), cohort)

    norms = scorer.norms(trials(np.arange(cohort))) if cohort else None
    held_out, evidence = (replace(trials(cohort + speakers), norms=norms) for _ in range(2))
    fitted = scorer.fit(held_out, speakers)
    scores = fitted.scores(evidence)
    assert scores.shape == (200, columns) and np.isfinite(scores).all(), (
        "scores must be finite, utterances × columns"
    )
    assert_array_equal(
        scores[:, cohort:].argmax(1), speakers, "a clear leader must stay the leader"
    )
    assert (fitted.learns, fitted.tied_to_speakers) == (scorer.learns, scorer.tied_to_speakers), (
        "`learns` and `tied_to_speakers` must survive fitting"
    )
    first = replace(evidence, sums=evidence.sums[:1], lengths=evidence.lengths[:1])
    _assert_close(
        _reloaded(fitted).scores(first),
        scores[:1],
        "stored and given one utterance, it must score the same",
    )
    if cohort:
        kept = slice(cohort + 1)
        fewer = replace(evidence, sums=evidence.sums[:, kept], enrolled=evidence.enrolled[kept])
        _assert_close(
            fitted.scores(replace(fewer, norms=None if norms is None else norms[kept]))[:, -1],
            scores[:, cohort],
            "with a cohort, a score must not depend on who else is enrolled",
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
