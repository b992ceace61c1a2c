"""The layers on sequences resume to the same bits, work in 16 bits, and take linear memory."""

import numpy as np
import pytest

from support.runs import assert_same_run
from support.sequences import EVERY_LAYER, write_ragged_tokens
from support.tensors import read_tensors


@pytest.fixture
def train(xarxa, tmp_path):
    data = write_ragged_tokens(tmp_path / "a.npz")

    def run(name, *options):
        line = ("--data", data, "--net", EVERY_LAYER, "--batch", 5, "--schedule", "constant")
        xarxa("train", *line, "--threads", 1, "--out", tmp_path / name, *options)
        return read_tensors(tmp_path / name / "model.safetensors")

    return run


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_resumed_run_has_the_same_bits(xarxa, train, tmp_path, precision):
    for name, steps in ("whole", 8), ("cut", 4):
        train(name, "--steps", steps, "--precision", precision)
    xarxa("train", "--resume", tmp_path / "cut", "--steps", 8, "--threads", 1)
    assert_same_run(tmp_path / "cut", tmp_path / "whole")


@pytest.mark.parametrize(("precision", "bits"), [("bf16", 8), ("fp16", 11)])
def test_16_bits_take_the_step_of_32_and_tell_all_tokens_apart(
    xarxa, train, tmp_path, precision, bits
):
    step = ("--steps", 1, "--optimizer", "sgd", "--batch", "full", "--val", 0)
    start, wide = train("start", *step, "--lr", 1e-20), train("wide", *step, "--lr", 1)
    narrow = train("narrow", *step, "--lr", 1, "--precision", precision)
    for name in start:
        # A gradient has been rounded in each of a dozen layers, forwards and backwards.
        error = np.linalg.norm(narrow[name] - wide[name])
        assert 0 < error < 24 * 2.0**-bits * np.linalg.norm(wide[name] - start[name]), name

    line = ("predict", tmp_path / "wide", tmp_path / "a.npz", "--layer", "e")
    xarxa(*line, "--precision", precision, "--out", tmp_path / "e.npy")
    rows = wide["e.weight"][[257, 2049, 2051]]
    np.testing.assert_allclose(np.load(tmp_path / "e.npy")[0, :3], rows, 2.0**-bits, 1e-7)


@pytest.mark.parametrize("options", ["causal=yes", "dropout=0.1"])
def test_the_memory_of_attention_is_linear_in_the_steps(xarxa, options):
    """Of one sample, so that a thread's scratch counts. All pairs of steps would take 16 times."""
    short, long = (
        xarxa.json("info", f"input {steps}x32; linear 96; attention 2 {options}", "--batch", 1)
        for steps in (512, 2048)
    )
    for goal in "prediction", "training":
        assert long[goal]["activation_bytes"] == 4 * short[goal]["activation_bytes"]
        assert 3 < long[goal]["memory_bytes"] / short[goal]["memory_bytes"] <= 4.1
