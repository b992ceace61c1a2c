"""Ranks count labels, and find an autoencoder's threshold, as one process does."""

import pytest
from cluster_jobs import distance

from support.tasks import task_recipes


@pytest.mark.parametrize("name", ["labels", "pictures"])
def test_ranks_match_one_process(mpi, tmp_path, name):
    recipe = task_recipes(tmp_path)[name]
    one = mpi.xarxa.json("train", *recipe, "--out", tmp_path / "one")
    many = mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs
    assert many["labels"] == one["labels"]
    for key in "val_loss", "val_accuracy", "val_f1", "val_rmse", "threshold":
        assert many[key] == (None if one[key] is None else pytest.approx(one[key], rel=1e-5))
