"""The built-in networks learn. The tests on public data hold the accuracies that the docs give."""

import numpy as np
import pytest

from support.command import ROOT

NETS = sorted(path.stem for path in (ROOT / "nets").glob("*.net"))
# One thread gives the same result however many CPUs there are, and leaves the rest to other tests.
TRAIN = ("train", "--threads", 1)


def few_samples(net):
    random, classes = np.random.default_rng(0), np.arange(8) % 4
    if net == "gpt-small":
        tokens = random.integers(0, 4, (8, 12))
        return {"x_train": tokens, "y_train": (tokens + 1) % 4}
    if net in ("lstm", "gru"):
        steps = random.normal(size=(8, 6, 4)) + 2 * np.eye(4)[classes, None]
        return {"x_train": steps.astype("f4"), "y_train": classes}
    pictures = random.integers(0, 256, (8, 3, 32, 32), np.uint8)
    return {"x_train": pictures, "y_train": pictures[:, 0] // 128 if net == "unet" else classes}


@pytest.mark.parametrize("net", NETS)
def test_every_built_in_network_fits_a_few_samples(xarxa, tmp_path, net):
    np.savez(tmp_path / "few.npz", **few_samples(net))
    options = ("--epochs", 200, "--target-loss", 0.3, "--schedule", "constant", "--lr", 0.001)
    # Cross entropy on outputs between 0 and 1 cannot fall that far.
    options += ("--loss", "bce") if net == "digits-mlp" else ()
    result = xarxa.json(
        *TRAIN,
        "--data",
        tmp_path / "few.npz",
        "--net",
        net,
        "--val",
        0,
        *options,
        "--out",
        tmp_path / "run",
    )
    assert result["stopped_by"] == "target-loss"
    assert xarxa.json("info", ROOT / f"nets/{net}.net") == xarxa.json("info", net)


def test_the_perceptron_fits_a_function_on_the_full_batch_and_stops_at_the_target(xarxa, tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (200, 3)).astype(np.float32)
    y = np.stack([np.sin(2 * x[:, 0]) + x[:, 1], x[:, 1] * x[:, 2]], 1)
    np.savez(tmp_path / "function.npz", x_train=x, y_train=y)
    result = xarxa.json(
        *(*TRAIN, "--data", tmp_path / "function.npz", "--net", "perceptron", "--batch", "full"),
        *("--loss", "mse", "--target-loss", 0.01, "--epochs", 5000, "--lr", 0.02),
    )
    assert result["stopped_by"] == "target-loss"
    assert 0.009 < result["train_loss"] <= 0.01
    assert result["val_loss"] < 0.05


def test_tanh_cnn_learns_shapes(xarxa):
    result = xarxa.json(
        *TRAIN, "--data", "shapes", "--net", "tanh-cnn", "--epochs", 2, "--limit", 4000
    )
    assert result["val_accuracy"] > 0.8  # of eight classes


def test_digits_mlp_learns_optdigits_a_sample_at_a_time(xarxa, test_data):
    digits = test_data / "optdigits/optdigits-orig"
    recipe = "--loss mse --optimizer sgd --lr 0.15 --schedule constant --batch 1 --normalize none"
    result = xarxa.json(
        *TRAIN,
        "--data",
        f"{digits}.tra",
        "--val",
        f"{digits}.cv",
        "--net",
        "digits-mlp",
        *recipe.split(),
    )
    assert round(result["val_accuracy"] * 946) >= 905


def test_mlp_medium_learns_mnist(xarxa, test_data):
    result = xarxa.json(*TRAIN, "--data", test_data / "mnist", "--net", "mlp-medium", "--epochs", 3)
    assert result["val_accuracy"] >= 0.977
