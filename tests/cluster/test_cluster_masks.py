"""Ranks share the crops and the tiles of a segmentation, and get what one process does."""

import json

import pytest
from cluster_jobs import distance

from support.masks import SMALL_UNET, write_pairs


def test_ranks_match_one_process(mpi, tmp_path):
    write_pairs(tmp_path / "set", [(40, 56), (70, 33), (9, 50), (32, 32), (45, 45)], 3)
    recipe = ["--data", tmp_path / "set", "--net", SMALL_UNET, "--size", 16, "--val", 0.4]
    recipe += ["--threads", 1, "--epochs", 2, "--batch", 8, "--optimizer", "sgd"]
    recipe += ["--augment", "flip,shift", "--class-weights", "balanced"]
    alone = mpi.xarxa.json("train", *recipe, "--out", tmp_path / "one")
    together = mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs
    for key in "train_loss", "val_loss", "val_iou":
        assert together[key] == pytest.approx(alone[key], rel=1e-4)
    one, many = (json.loads((tmp_path / name / "run.json").read_text()) for name in ("one", "many"))
    assert many["validation"]["masks"] == one["validation"]["masks"]
