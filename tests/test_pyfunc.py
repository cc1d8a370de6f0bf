import base64
import json

import pytest
from mlflow import pyfunc
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server

from spkframe import load
from spkframe.pyfunc import signature


@pytest.fixture(scope="module")
def ask(default_model, tmp_path_factory):
    """Posts rows and params as MLflow's server takes them, and gives the predictions."""
    folder = tmp_path_factory.mktemp("served") / "model"
    pyfunc.save_model(
        folder,
        loader_module="spkframe.pyfunc",
        data_path=str(default_model),
        signature=signature(),
        pip_requirements=[],
    )
    model = pyfunc.load_model(str(folder))

    def post(*rows, **params):
        body = json.dumps({"dataframe_records": rows, "params": params})
        answer = scoring_server.invocations(body, "application/json", model, None)
        return json.loads(answer.response)["predictions"]

    return post


@pytest.fixture
def clip(voices):
    return voices / "speaker1/0.wav"


@pytest.fixture
def audio(clip):
    return {"audio": base64.b64encode(clip.read_bytes()).decode()}


def test_a_claim_is_verified_and_never_answered_with_another_name(ask, audio):
    claims = ["speaker1", "speaker2", "nobody", ""]
    answers = ask(audio, *(audio | {"speaker": name} for name in claims), {"speaker": "speaker1"})
    assert [(each["speaker"], each["candidate"], each["reason"]) for each in answers] == [
        ("speaker1", "speaker1", None),
        ("speaker1", "speaker1", None),
        *((None, name, "unknown") for name in claims[1:]),
        (None, "speaker1", "unreadable"),
    ]
    assert all("probability" in each for each in answers)


def test_params_are_honoured(ask, audio, clip, default_model):
    model = load(default_model)
    (usual,), (loose,) = ask(audio), ask(audio, top=3, false_accept=0.3)
    assert len(loose["ranking"]) == 3
    assert usual["threshold"] > loose["threshold"]
    assert loose["threshold"] == pytest.approx(model.identify(clip, false_accept=0.3).threshold)
    windows = ask(audio, audio | {"speaker": "speaker2"}, window=1)
    starts = [each.start for each in model.identify_all(clip, window=1)]
    assert len(starts) > 1
    assert [(each["row"], each["start"], each["candidate"]) for each in windows] == [
        (row, start, name) for row, name in enumerate(["speaker1", "speaker2"]) for start in starts
    ]


@pytest.mark.parametrize("params", [{"false_accept": 0}, {"top": 0}, {"window": 0}, {"hop": 1}])
def test_a_bad_param_is_the_requests_fault(ask, audio, params):
    with pytest.raises(MlflowException) as caught:
        ask(audio, **params)
    assert caught.value.get_http_status_code() == 400
