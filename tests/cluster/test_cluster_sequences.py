"""Ranks whose shares have unequal numbers of counted steps compute what one process does."""

import json

import numpy as np
import pytest
from cluster_jobs import distance, weights

from support.sequences import (
    EVERY_LAYER,
    FROZEN_IN_SHARED,
    SHARED,
    write_ragged_tokens,
    write_tokens,
)


def test_ranks_match_one_process(mpi, tmp_path):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(23, 8, 3)), random.integers(0, 3, (23, 8))
    y[random.random(y.shape) < 0.3] = y[::5] = -100
    np.savez(tmp_path / "a.npz", x=x, y=y, lengths=random.integers(1, 9, 23))
    recipe = ["--data", tmp_path / "a.npz", "--net", "gru 4 bidirectional=yes; linear outputs"]
    recipe += ["--threads", 1, "--epochs", 2, "--batch", 4, "--optimizer", "sgd", "--val", 0.4]
    recipe += ["--class-weights", "balanced"]
    one = mpi.xarxa.json("train", *recipe, "--out", tmp_path / "one")
    many = mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs
    for key in ("train_loss", "val_loss", "val_accuracy"):
        assert many[key] == pytest.approx(one[key], rel=1e-5)
    pages = [json.loads((tmp_path / run / "run.json").read_text()) for run in ("one", "many")]
    for key in ("places", "classes", "confusion"):
        assert pages[0]["validation"][key] == pages[1]["validation"][key]


def test_ranks_match_one_process_with_tied_weights_and_dropout_in_attention(mpi, tmp_path):
    recipe = ["--data", write_ragged_tokens(tmp_path / "a.npz"), "--net", EVERY_LAYER]
    recipe += ["--threads", 1, "--steps", 5, "--batch", 5, "--optimizer", "sgd", "--val", 0]
    mpi.xarxa("train", *recipe, "--out", tmp_path / "one")
    mpi.train(2, *recipe, "--micro-batch", 2, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs


def test_ranks_match_one_process_with_reused_layers_and_frozen_tensors(mpi, tmp_path):
    recipe = ["--data", write_tokens(tmp_path / "a.npz"), "--net", SHARED, "--clip", 0.2]
    recipe += ["--threads", 1, "--steps", 5, "--batch", 5, "--optimizer", "sgd", "--val", 0]
    mpi.xarxa("train", *recipe, "--lr", 0.1, "--out", tmp_path / "one")
    mpi.train(2, *recipe, "--lr", 0.1, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs
    mpi.train(3, *recipe, "--sync", "weights", "--out", tmp_path / "averaged")
    one, averaged = weights(tmp_path / "one"), weights(tmp_path / "averaged")
    assert {name for name in one if np.array_equal(one[name], averaged[name])} == FROZEN_IN_SHARED
