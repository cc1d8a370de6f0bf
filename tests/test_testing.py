"""Every installed component, built in or not, goes through the checks that plugin authors get."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

from networks import tiny_network
from spkframe import Algorithm, Family, Initialiser, Model, Step, component, lookup, testing
from spkframe.contracts.registry import algorithms_for, registry

CHECKS = {
    "frontend": testing.check_frontend,
    "augment": testing.check_augmenter,
    "init": testing.check_initialiser,
    "model": testing.check_model,
    "model.covariance": testing.check_kernels,
    "algo": testing.check_algorithm,
    "scorer": testing.check_scorer,
    "engine": testing.check_engine,
}
OPTIONS = registry().options


@pytest.mark.parametrize(
    ("group", "name"), [(group, name) for group in OPTIONS for name in OPTIONS[group]]
)
def test_each_component_keeps_its_contract(group, name, tmp_path):
    if name == "torch":
        pytest.importorskip("torch")
    settings = {"network": tiny_network(tmp_path / "tiny.onnx")} if name == "campplus" else {}
    CHECKS[group](component(group, name, **settings) if settings else lookup(group, name))


PAIRS = [
    (name, algo)
    for name, option in OPTIONS["model"].items()
    for algo in algorithms_for(option.component)
]


@pytest.mark.parametrize(("model", "algo"), PAIRS)
def test_each_pair_that_is_offered_works(model, algo):
    algorithm = lookup("algo", algo)
    if algo == "none":
        task = testing._task(lookup("model", model))
        assert np.isfinite(algorithm.start(task).scores(task.frames.gather())).all()
    else:
        testing.check_algorithm(
            replace(algorithm, max_iter=min(algorithm.max_iter, 60 if algo == "cd" else 6)),
            lookup("model", model),
        )


@pytest.mark.parametrize("covariance", OPTIONS["model.covariance"])
@pytest.mark.parametrize("model", ["gmm", "pmn", "sigma_pnn"])
def test_each_covariance_works_in_each_layout(model, covariance):
    testing.check_model(component("model", model, covariance=covariance, variance_floor=0.2))


def test_the_checks_catch_a_broken_component():
    @dataclass
    class Unseeded(Initialiser):
        def centres(self, frames, count, rng):
            return np.random.default_rng().normal(size=(count, frames.shape[1]))

    with pytest.raises(AssertionError, match="randomness"):
        testing.check_initialiser(Unseeded())


@dataclass(frozen=True)
class Indifferent(Model):
    size, is_density = 1, False

    def scores(self, shard):
        return np.zeros((len(shard.lengths), testing.SPEAKERS))


@dataclass
class Indifference(Family):
    defaults: ClassVar = {"algo": "none"}
    capabilities: ClassVar = {"needs no training"}

    def start(self, task):
        return Indifferent()


def test_a_model_that_scores_everything_zero_fails():
    with pytest.raises(AssertionError, match="tell easy speakers apart"):
        testing.check_model(Indifference())


def test_a_capability_without_its_methods_fails():
    class Boastful(type(lookup("model", "vq"))):
        capabilities: ClassVar = {"statistics", "blocks"}

    with pytest.raises(AssertionError, match="'blocks' promises the methods of Blockwise"):
        testing.check_model(Boastful())


def test_a_summed_objective_fails():
    @dataclass
    class Summing(Algorithm):
        requires: ClassVar = {"statistics"}

        def steps(self, task, model, state=None):
            while True:
                stats = task.frames.total(model.accumulate)
                yield Step(model, stats.objective)
                model, _ = model.reestimate(stats)

    with pytest.raises(AssertionError, match="per frame"):
        testing.check_algorithm(Summing(), lookup("model", "pmn"))
