import pytest

from helpers import clusters, task_for
from spkframe import SpkframeError, component, optimise
from spkframe.mixtures import density_cache


def test_too_large_a_job_is_refused_before_the_start_is_made(monkeypatch):
    task = task_for(clusters(), "pmn", kernels=8)
    monkeypatch.setattr(density_cache, "BUDGET", 1000)
    monkeypatch.setattr(type(task.init), "centres", pytest.fail)
    with pytest.raises(SpkframeError, match="use algo=em"):
        optimise(component("algo", "gem"), task)
