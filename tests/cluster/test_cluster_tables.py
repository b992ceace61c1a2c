"""Ranks that look up a table's categories compute what one process does."""

import json

import pytest
from cluster_jobs import distance, weights

from support.jobs import CLASSES, TINY, make_rows, write_rows
from support.samples import MANY_CATEGORIES, PROMOTIONS, write_many_categories, write_promotions


@pytest.mark.parametrize("options", [(), ("--window", 3)], ids=["table", "series"])
def test_ranks_match_one_process(mpi, tmp_path, options):
    recipe = ["--data", write_many_categories(tmp_path / "a.csv"), "--net", MANY_CATEGORIES]
    recipe += ["--threads", 1, "--epochs", 1, "--optimizer", "sgd", "--lr", 0.02, *options]
    mpi.xarxa("train", *recipe, "--out", tmp_path / "one")
    mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs


def test_ranks_weigh_samples_and_cross_validate_as_one_process_does(mpi, tmp_path):
    recipe = ["--data", write_rows(tmp_path / "a.csv", make_rows()), *CLASSES, *TINY, "--epochs", 2]
    recipe += ["--sample-weights", "w", "--class-weights", "balanced", "--optimizer", "sgd"]
    recipe += ["--batch", 16, "--folds", 2, "--val", 0.3]
    one = mpi.xarxa.json("train", *recipe, "--out", tmp_path / "one")
    many = mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5  # the order of sums differs
    for key in "train_loss", "val_loss", "val_accuracy":
        assert many[key] == pytest.approx(one[key], rel=1e-5)
    assert many["folds"]["mean"] == pytest.approx(one["folds"]["mean"], rel=1e-5)


def test_ranks_match_one_process_with_the_default(mpi, tmp_path):
    recipe = ["--data", write_many_categories(tmp_path / "a.csv"), "--threads", 1, "--epochs", 2]
    recipe += ["--optimizer", "sgd", "--lr", 0.02, "--average", 16]
    mpi.xarxa("train", *recipe, "--out", tmp_path / "one")
    mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5
    # A ramp's input is a whole number, which a mean over the ranks need not be.
    mpi.train(3, *recipe, "--sync", "weights", "--out", tmp_path / "apart")
    for name in "0.input", "0.start":
        assert list(weights(tmp_path / "apart")[name]) == list(weights(tmp_path / "one")[name])


def test_ranks_forecast_quantiles_as_one_process_does(mpi, tmp_path):
    recipe = ["--data", write_promotions(tmp_path / "a.csv"), *PROMOTIONS, "--threads", 1]
    mpi.xarxa("train", *recipe, "--out", tmp_path / "one")
    mpi.train(3, *recipe, "--out", tmp_path / "many")
    assert distance(tmp_path / "many", tmp_path / "one") < 1e-5
    one, many = (json.loads((tmp_path / run / "run.json").read_text()) for run in ("one", "many"))
    assert many["val_coverage"] == pytest.approx(one["val_coverage"])
    drawn = [facts["validation"]["forecast"]["rows"][-1] for facts in (one, many)]
    assert drawn[1] == pytest.approx(drawn[0], rel=1e-4)
