"""Ranks draw the windows of a text that one process does."""

import pytest
from cluster_jobs import distance

from support.texts import GPT, prose, write_text


def test_ranks_match_one_process(mpi, tmp_path):
    recipe = ["--data", write_text(tmp_path / "a.txt", prose(1003)), "--context", 8, "--net", GPT]
    recipe += ["--threads", 1, "--epochs", 2, "--batch", 16, "--optimizer", "sgd", "--lr", 0.1]
    alone = mpi.xarxa.json("train", *recipe, "--out", tmp_path / "one")
    together = mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs
    assert together["val_loss"] == pytest.approx(alone["val_loss"], rel=1e-5)
