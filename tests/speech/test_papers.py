import pytest

from helpers import run


def lists(shared, corpus, **names):
    return [f"data.{key}={shared}/data/{corpus}/{name}.csv" for key, name in names.items()]


def test_the_pmn_on_phrases(shared, tmp_path):
    settings = ["model=pmn", "model.kernels=128", "frontend=pmn_paper", "data.folds=session"]
    figures = run(*settings, *lists(shared, "phrases", train="all"), cwd=tmp_path)
    assert figures["accuracy"] >= 0.96 and figures["trials"] == 300


def test_sigma_pnn_by_gem_across_chapters(shared, tmp_path):
    figures = run(
        "model=sigma_pnn",
        "algo=gem",
        *lists(shared, "chapters", train="train", test="test-other"),
        cwd=tmp_path,
    )
    assert figures["accuracy"] >= 0.83 and figures["trials"] == 626 and figures["crosses_sessions"]


@pytest.mark.parametrize(
    ("settings", "least"),
    [("", 0.93), ("model.estimate_z=false scorer=linear open_set.false_accept=null", 0.88)],
)
def test_the_product_of_experts_on_an4(shared, settings, least, tmp_path):
    corpus = lists(shared, "an4", train="train", test="test")
    assert (
        run("model=poe", "frontend=poe_paper", *settings.split(), *corpus, cwd=tmp_path)["accuracy"]
        >= least
    )


@pytest.fixture(scope="module")
def an4(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("an4")
    assert run(*lists(shared, "an4", train="train", test="test"), cwd=folder)["accuracy"] >= 0.975
    return folder / "run/model.spk"
