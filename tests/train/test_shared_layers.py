"""Layers that are used twice, and frozen tensors. tests/oracle holds their steps to PyTorch's."""

import numpy as np
import pytest

from support.runs import assert_same_run
from support.sequences import FROZEN_IN_SHARED, SHARED, write_tokens
from support.tensors import read_tensors, write_tensors


@pytest.fixture
def train(xarxa, tmp_path):
    data = write_tokens(tmp_path / "a.npz")

    def run(name, *options):
        line = ("--data", data, "--net", SHARED, "--batch", 4, "--schedule", "constant")
        xarxa("train", *line, "--threads", 1, "--out", tmp_path / name, *options)
        return read_tensors(tmp_path / name / "model.safetensors")

    return run


@pytest.mark.parametrize(
    "options",
    [
        "--precision fp32 --optimizer muon --average 3",
        "--precision bf16 --micro-batch 2",
        "--precision fp16 --save best",
    ],
)
def test_a_resumed_run_has_the_same_bits_and_the_frozen_tensors_of_its_start(
    xarxa, train, tmp_path, options
):
    start = train("start", "--steps", 1, "--lr", 1e-20, "--optimizer", "sgd")
    for name, steps in ("cut", 3), ("whole", 9):
        end = train(name, "--steps", steps, "--weight-decay", 0.5, *options.split())
    xarxa("train", "--resume", tmp_path / "cut", "--steps", 9, "--threads", 1)
    assert_same_run(tmp_path / "cut", tmp_path / "whole")
    assert {
        name for name in end if np.abs(end[name] - start[name]).max() < 1e-9
    } == FROZEN_IN_SHARED
    assert not end["e.weight"][0].any()


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_validation_and_an_export_use_the_weights_that_are_saved(xarxa, tmp_path, precision):
    data, run = write_tokens(tmp_path / "a.npz"), tmp_path / "run"
    line = ("--data", data, "--val", data, "--net", SHARED, "--lr", 0.05, "--epochs", 3)
    result = xarxa.json("train", *line, "--precision", precision, "--out", run)
    xarxa("export", run, "--out", tmp_path / "a.onnx")
    for model in run / "model.safetensors", tmp_path / "a.onnx":
        loss = xarxa.json("eval", model, "--data", data)["loss"]
        # In bf16 each of a dozen layers rounds.
        assert loss == pytest.approx(result["val_loss"], rel=1e-5 if precision == "fp32" else 1e-2)


def test_a_state_dict_may_repeat_a_reused_layer_but_not_differ(xarxa, tmp_path):
    net = "input 1; linear 1 bias=no name=a; linear 1 bias=no reuse=a name=b"
    np.save(tmp_path / "x.npy", np.ones((1, 1), "f4"))

    def line(**weights):
        tensors = {f"{name}.weight": np.full((1, 1), each, "f4") for name, each in weights.items()}
        path = write_tensors(tmp_path / "w.safetensors", tensors)
        words = "--net", net, "--weights", path, "--normalize", "none", tmp_path / "x.npy"
        return "predict", *words, "--raw", "--out", tmp_path / "y.npy"

    for weights in {"a": 3}, {"a": 3, "b": 3}:
        xarxa(*line(**weights))
        assert np.load(tmp_path / "y.npy").item() == 9
    assert "'b.weight' differs from 'a.weight'" in xarxa.fails(*line(a=3, b=2))


def test_only_the_padding_token_of_a_tied_table_starts_at_zero(xarxa, tmp_path):
    net = "embedding 3 tokens=7 padding=5 name=e; linear 7 tie=e"
    line = "--data", write_tokens(tmp_path / "a.npz"), "--net", net, "--lr", 1e-30, "--steps", 1
    xarxa("train", *line, "--out", tmp_path / "run")
    table = read_tensors(tmp_path / "run/model.safetensors")["e.weight"]
    assert np.array_equal(np.abs(table) < 1e-20, np.arange(21).reshape(7, 3) // 3 == 5)
