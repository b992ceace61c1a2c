"""The layers of decoders resume, predict as they validate, and refuse bad input."""

import numpy as np
import pytest

from support.decoders import DECODER, write_pictures
from support.runs import assert_same_run
from support.sequences import write_ragged_tokens


@pytest.fixture
def train(xarxa, tmp_path):
    data = write_pictures(tmp_path / "a.npz")
    line = ("--data", data, "--net", DECODER, "--batch", 5, "--schedule", "constant")
    return lambda name, *options: xarxa(
        "train", *line, "--threads", 1, "--out", tmp_path / name, *options
    )


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_resumed_run_has_the_same_bits(xarxa, train, tmp_path, precision):
    for name, steps in ("whole", 6), ("cut", 3):
        train(name, "--steps", steps, "--precision", precision)
    xarxa("train", "--resume", tmp_path / "cut", "--steps", 6, "--threads", 1)
    assert_same_run(tmp_path / "cut", tmp_path / "whole")


def test_a_batch_norm_folds_into_a_convtranspose(xarxa, tmp_path):
    """Training validates with the norm apart, and `eval` with it folded in."""
    data = write_pictures(tmp_path / "a.npz")
    with np.load(data) as arrays:
        np.savez(
            data, x_train=arrays["x"], y_train=arrays["y"], x_val=arrays["x"], y_val=arrays["y"]
        )
    run = tmp_path / "run"
    trained = xarxa.json("train", "--data", data, "--net", DECODER, "--lr", 0.05, "--out", run)
    assert xarxa.json("eval", run, "--data", data)["loss"] == pytest.approx(
        trained["val_loss"], rel=1e-5
    )


@pytest.mark.parametrize(
    ("net", "message"),
    [
        ("input 4; convtranspose 2", "needs an image"),
        ("input 4; upsample 2", "needs an image"),
        ("input 2x4x4; convtranspose 2 stride=2 outpad=2", "less than the stride"),
        ("input 2x4x4; convtranspose 2 stride=2 outpad=1 pad=same", "leave out outpad"),
        ("input 2x1x1; convtranspose 2 pad=2", "leaves nothing"),
        ("input 2x4x4; convtranspose 3 groups=2", "should divide"),
        ("input 2x4x4; convtranspose 2 init=identity", "kaiming, xavier or normal"),
        ("input 2x4x4; upsample", "the factor, or size="),
        ("input 2x4x4; upsample 2 corners=yes", "goes with mode=bilinear"),
        ("input 2x400x400; upsample 1000", "limit of 2^30"),
        ("input 4; pad 1", "needs an image or a sequence"),
        ("input 5x2; pad 1x1x1x1", "before, after"),
        ("input 2x4x4; crop 2", "leaves nothing"),
        ("input 2x4x4; pad 1073741824", "limit of 2^30"),
        ("input 6x4x4; shuffle 4", "should divide the input's 6 channels"),
        ("input 6; rearrange 2x2", "a shape of 6 values"),
        ("input 6; rearrange 6 axes=2x3 order=1x1", "each one's number once"),
        ("input 6; rearrange 6 axes=2x2 order=1x0", "should multiply to the 6 values"),
        ("input 6x4x4; groupnorm 4", "should divide the input's 6 channels"),
    ],
)
def test_a_bad_description_is_explained(xarxa, net, message):
    assert message in xarxa("info", net, check=False).stderr


@pytest.mark.parametrize("layer", ["convtranspose 4", "upsample 2", "groupnorm 2"])
def test_sequences_of_unequal_lengths_are_refused(xarxa, tmp_path, layer):
    data = write_ragged_tokens(tmp_path / "a.npz")
    with np.load(data) as arrays:
        np.savez(data, x=arrays["x"], lengths=arrays["lengths"], y=np.arange(15) % 2)
    net = f"embedding 4 tokens=2052; {layer}; pick last; linear 2"
    result = xarxa("train", "--data", data, "--net", net, "--out", tmp_path / "run", check=False)
    assert f"which layer 1, a {layer.split()[0]}, cannot follow" in result.stderr
