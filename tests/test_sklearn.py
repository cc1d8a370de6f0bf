import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from spkframe.sklearn import SpeakerClassifier, softmax_scale


@parametrize_with_checks([SpeakerClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_the_adapter_in_a_pipeline_and_a_grid_search():
    x, y = load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(StandardScaler(), SpeakerClassifier(model="pmn"))
    search = GridSearchCV(pipeline, {"speakerclassifier__model__kernels": [1, 6]}).fit(
        x, y.map(dict(enumerate("abc")))
    )
    assert search.best_params_ == {"speakerclassifier__model__kernels": 6}
    assert search.best_score_ > 0.8
    assert set(search.predict(x)) == set("abc")
    with pytest.raises(ValueError, match="feature names"):
        SpeakerClassifier().fit(x, y).predict(x[x.columns[::-1]])
    assert cross_val_score(clone(SpeakerClassifier()), x, y).mean() > 0.8


def test_the_adapter_takes_paths(voices):
    paths = sorted(voices.glob("speaker[12]/*.wav"))
    scores = cross_val_score(
        SpeakerClassifier(), paths, [path.parent.name for path in paths], cv=2, scoring="roc_auc"
    )
    assert scores.tolist() == [1, 1]


def test_any_labels_and_any_form_of_audio_serve(voices):
    paths = sorted(voices.glob("speaker[123]/*.wav"))
    y = [{"1": "a", "2": "A", "3": ""}[path.parent.name[-1]] for path in paths]
    fitted = SpeakerClassifier(model="gmm").fit([path.read_bytes() for path in paths], y)
    assert fitted.predict(paths).tolist() == y
    assert fitted.classes_[fitted.predict_proba(paths).argmax(1)].tolist() == y
    with pytest.raises(ValueError, match=r"item 1 of X, gone.wav: no such file"):
        fitted.predict([paths[0], "gone.wav"])


def test_probabilities_are_honest_where_the_model_is_overconfident():
    def sample(count):
        y = np.arange(count) % 3
        return rng.normal(size=(count, 12)) + 1.5 * np.eye(3, 12)[y], y

    rng = np.random.default_rng(0)
    fitted = SpeakerClassifier("parzen", scorer="bayes", settings={"model.width": 0.2}).fit(
        *sample(600)
    )
    x, y = sample(3000)
    accuracy = fitted.score(x, y)
    assert softmax(fitted.decision_function(x), axis=1).max(1).mean() > accuracy + 0.2
    assert fitted.predict_proba(x).max(1).mean() == pytest.approx(accuracy, abs=0.06)
    assert not hasattr(SpeakerClassifier(probability=False), "predict_proba")


def test_two_classes_get_graded_probabilities():
    y = np.arange(400) % 2
    x = np.random.default_rng(0).normal(size=(400, 2)) + [[2, 0]] * y[:, None]
    chances = SpeakerClassifier().fit(x, y).predict_proba([[-0.5, 0], [1, 0], [2.5, 0]])[:, 1]
    assert chances == pytest.approx(expit([-3, 0, 3]), abs=0.2)
    assert len(set(chances)) == 3


def test_the_scale_that_made_the_labels_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 40, (5000, 4))
    labels = (0.05 * scores + rng.gumbel(size=scores.shape)).argmax(1)
    assert softmax_scale(scores, labels) == pytest.approx(0.05, rel=0.06)
