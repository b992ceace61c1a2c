"""A run by steps, and the options of the schedule and the optimiser, through the command."""

import json

import numpy as np
import pytest


@pytest.fixture
def line(tmp_path):
    """Four steps an epoch."""
    inputs = np.random.default_rng(0).normal(size=(40, 5)).astype("f4")
    np.savez(tmp_path / "data.npz", x_train=inputs, y_train=np.arange(40) % 3)
    return ("--data", tmp_path / "data.npz", "--net", "linear outputs", "--batch", 8)


def steps_recorded(folder):
    lines = (folder / "metrics.jsonl").read_text().splitlines()
    return [(record["epoch"], record["steps"]) for record in map(json.loads, lines)]


def test_a_partial_epoch_has_one_record_however_often_it_is_taken_up(xarxa, line, tmp_path):
    run = tmp_path / "run"
    result = xarxa.json("train", *line, "--steps", 5, "--clip", 0, "--warmup", 0, "--out", run)
    assert (result["stopped_by"], result["steps"], result["epochs"]) == ("steps", 5, 2)
    given = {"steps": 5, "epochs": 0, "clip": 0, "warmup": 0, "betas": "0.9,0.999", "decay": "all"}
    assert given.items() <= result["recipe"].items()
    assert steps_recorded(run) == [(1, 4), (2, 5)]
    assert xarxa.json("train", "--resume", run, "--steps", 11)["recipe"]["steps"] == 11
    assert steps_recorded(run) == [(1, 4), (2, 8), (3, 11)]
    assert "has reached 11" in xarxa.fails("train", "--resume", run, "--steps", 7, status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--steps 5 --epochs 2", "--epochs and --steps both set the run's length; give one"),
        ("--steps 5 --warmup 6", "--warmup is 6 steps, but the whole run has 5"),
        ("--epochs 2 --warmup 9", "--warmup is 9 steps, but the whole run has 8"),
        ("--warmup 0.1", "--warmup needs a whole number from 0"),
        ("--final-lr 0.1", "--final-lr is 0.1, but the rate falls from 0.002"),
        ("--final-lr 1e-5 --schedule step", "give --schedule cosine or linear"),
        ("--betas 0.9,0.99 --optimizer sgd", "for sgd, give --momentum"),
        *[
            (f"--betas={betas}", "--betas needs two numbers")
            for betas in ("0.9", "0.9,", "0.9,1", "-0.1,0.9", "0.9,0.9,0.9", "0,0.999999999")
        ],
        ("--decay weights", "matrices"),
    ],
)
def test_contradictions_say_what_to_give(xarxa, line, tmp_path, options, message):
    run = tmp_path / "run"
    assert message in xarxa.fails("train", *line, *options.split(), "--out", run, status=2)
    assert not run.exists()


def test_a_sweep_takes_a_pair_of_betas_as_one_value(xarxa, line, tmp_path):
    varied = ("--vary", "steps=3,6", "--vary", "betas=0.5,0.9")
    rows = xarxa.json("sweep", *line, *varied, "--out", tmp_path / "sweep")["rows"]
    assert [(row["options"]["betas"], row["epochs"]) for row in rows] == [
        ("0.5,0.9", 1),
        ("0.5,0.9", 2),
    ]
