import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spkframe.sklearn import SpeakerClassifier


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
