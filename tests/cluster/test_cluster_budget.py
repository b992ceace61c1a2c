"""--time: ranks whose clocks differ end at one step."""

import pytest
from cluster_jobs import NETWORK, run_state


@pytest.mark.parametrize("sync", ["gradients", "weights"])
def test_ranks_agree_on_the_length(mpi, images, tmp_path, sync):
    options = ["--data", images, "--net", NETWORK, "--threads", 1, "--batch", 4, "--sync", sync]
    result = mpi.train(2, *options, "--time", 0.5, "--out", tmp_path / "run")
    assert result["stopped_by"] == "time"
    state = run_state(tmp_path / "run")
    assert state["fitted_steps"] == result["steps"]
    assert 0.3 < state["spent"] < 2
