"""The default for pictures, and the layers and options that it is made of."""

import re
import shlex
import signal

import numpy as np
import pytest

from support.pictures import MUON, NETWORK, write_glyphs
from support.runs import BeforeFirstStep, assert_same_run
from support.tensors import read_metadata, read_tensors


def train(xarxa, data, out, *options):
    return xarxa("train", "--data", data, "--out", out, "--force", "--threads", 1, *options).stderr


def chosen(notes, what):
    return re.search(f"chose the {what}: (.*)", notes)[1]


def first_weights(xarxa, data, out, network, *options):
    still = "--steps", 1, "--optimizer", "sgd", "--lr", 1e-30, "--val", 0
    train(xarxa, data, out, "--net", network, *still, *options)
    return read_tensors(out / "model.safetensors")


@pytest.mark.parametrize("turned", ["", "FP"])
def test_the_default_learns_and_its_printed_options_repeat_it(xarxa, tmp_path, turned):
    data = write_glyphs(tmp_path / "a.npz", "FPT", 120, turned=turned, side=8)
    notes = train(xarxa, data, tmp_path / "default")
    options = "--net", chosen(notes, "network"), *shlex.split(chosen(notes, "recipe"))
    assert "chose" not in train(xarxa, data, tmp_path / "repeated", *options)
    assert_same_run(tmp_path / "default", tmp_path / "repeated")
    assert ("mirror;" in options[1]) == ("alternate,shift" in options) == bool(turned)
    assert xarxa.json("eval", tmp_path / "default", "--data", data)["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("names", "turned", "count", "verdict"),
    [
        ("FP", "FP", 200, "are mirrored"),
        ("TF", "F", 200, "are mirrored"),
        ("FP", "", 200, r"are not mirrored, since \d+% face the same way"),
        ("<>", "", 200, "are not mirrored"),  # each is the other's mirror image
        ("FTTTTTTT", "", 640, r"are not mirrored, since \d+% of class 0 "),
        ("FP", "FP", 20, "are not mirrored, since they are too few"),
    ],
)
def test_only_pictures_that_face_either_way_are_mirrored(
    xarxa, tmp_path, names, turned, count, verdict
):
    data = write_glyphs(tmp_path / "a.npz", names, count, turned=turned)
    notes = train(xarxa, data, tmp_path / "run", "--steps", 1, "--val", 0)
    assert re.search(f"pictures {verdict}.*--augment", notes), notes
    assert ("mirror;" in chosen(notes, "network")) == (verdict == "are mirrored")


@pytest.mark.parametrize(("turned", "augment"), [("FP", "shift"), ("", "flip")])
def test_a_given_augmentation_decides_the_mirror(xarxa, tmp_path, turned, augment):
    data = write_glyphs(tmp_path / "a.npz", "FP", 100, turned=turned)
    notes = train(xarxa, data, tmp_path / "run", "--steps", 1, "--augment", augment)
    assert ("mirror;" in chosen(notes, "network")) == (augment == "flip")
    assert "warning" not in notes
    notes = train(xarxa, data, tmp_path / "run", "--steps", 1, "--net", NETWORK)
    assert "predicts from mirrored pictures too, but none are trained on" in notes


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 224, 224), (2, 9, 700), (70, 8, 8), (300, 8, 9)])
def test_the_default_fits_any_shape_at_a_bounded_cost(xarxa, tmp_path, shape):
    x = np.random.default_rng(0).integers(0, 256, (4, *shape), np.uint8)
    np.savez(tmp_path / "a.npz", x_train=x, y_train=np.array([0.5, 1.5, 2.25, -1]))
    notes = train(xarxa, tmp_path / "a.npz", tmp_path / "run", "--steps", 1, "--val", 0)
    assert "--augment" not in notes and "mirror" not in notes  # a number may be a position
    assert xarxa.json("info", tmp_path / "run")["prediction"]["flops"] < 1.5e8


def test_another_optimizer_or_rate_replaces_muons(xarxa, tmp_path):
    data = write_glyphs(tmp_path / "a.npz", "FP", 20, side=8)
    line = "train", "--data", data, "--steps", 1, "--out", tmp_path / "run", "--force"
    usual, halved = (xarxa.json(*line, *more)["recipe"] for more in ([], ["--lr", 0.0075]))
    assert usual["muon_learning_rate"] / usual["learning_rate"] == pytest.approx(
        halved["muon_learning_rate"] / 0.0075
    )
    other = xarxa.json(*line, "--optimizer", "adamw")["recipe"]
    assert (other["learning_rate"], other["momentum"], other["muon_learning_rate"]) == (0.002, 0, 0)
    assert xarxa.json(*line, "--muon-lr", 1)["recipe"]["muon_learning_rate"] == 1
    line += "--net", "linear outputs", "--muon-lr", 1
    assert "--muon-lr is for --optimizer muon" in xarxa.fails(*line, status=2)


def test_whitening_leaves_patches_uncorrelated_and_its_layer_frozen(xarxa, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 3, 9, 9))
    x = (x + np.roll(x, 1, 1) * 0.7 + np.roll(x, 1, 3) * 0.5 + np.roll(x, 1, 2) * 0.3).astype("f4")
    data, run = tmp_path / "a.npz", tmp_path / "run"
    np.savez(data, x_train=5 * x + 3, y_train=np.arange(300) % 2)
    network = "conv 24 kernel=2 init=whiten frozen=yes name=w; gelu; linear 2"
    start = first_weights(xarxa, data, run, network)["w.weight"]
    train(xarxa, data, run, "--net", network, "--epochs", 1, "--val", 0)
    np.testing.assert_array_equal(read_tensors(run / "model.safetensors")["w.weight"], start)
    np.testing.assert_array_equal(start[:12], -start[12:])
    xarxa("predict", run, data, "--layer", "w", "--out", tmp_path / "w.npy")
    values = np.load(tmp_path / "w.npy").reshape(300, 24, -1)[:, :12].swapaxes(0, 1).reshape(12, -1)
    # Each moment is estimated from 19,200 patches, and so is off by about 0.01.
    np.testing.assert_allclose(values @ values.T / values.shape[1], np.eye(12), atol=0.05)


def test_an_identity_start_passes_its_input_on(xarxa, tmp_path):
    data, run = write_glyphs(tmp_path / "a.npz", "FP", 4, side=6, channels=2), tmp_path / "run"
    network = "conv 3 kernel=3x5 pad=same init=identity; linear 72 init=identity name=a; linear 2"
    extra = first_weights(xarxa, data, run, network, "--normalize", "none")["0.weight"][2]
    assert 0 < np.abs(extra).max() <= 30**-0.5
    xarxa("predict", run, data, "--layer", "a", "--out", tmp_path / "a.npy")
    expected = np.load(data)["x_train"].reshape(4, -1)
    np.testing.assert_allclose(np.load(tmp_path / "a.npy"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("input 3x8x8; relu; conv 4 init=whiten", "a conv that reads the input's pictures"),
        ("input 3x8x8; conv 26 kernel=2 init=whiten", "even number of channels, up to 24"),
        ("input 3x32x32; conv 4 kernel=10 init=whiten", "patches of up to 256 values"),
        ("input 4x8x8; conv 4 groups=2 init=identity", "not for groups"),
        ("input 3x8x8; mirror", "put it after a flatten"),
        ("input 8; mirror", "mirror is for pictures"),
        ("input 3x8x8; flatten; mirror; mirror", "there is a mirror already"),
        ("input 3x8x8; flatten name=a; mirror; add a", "reads from before the mirror"),
    ],
)
def test_a_misplaced_start_or_mirror_is_refused(xarxa, network, message):
    assert message in xarxa.fails("info", network)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_muon_resumes_to_the_same_bits(xarxa, tmp_path, precision):
    data = write_glyphs(tmp_path / "a.npz", "FP", 50, turned="FP")
    options = ["--data", data, "--net", NETWORK, *MUON, "--epochs", 3, "--batch", 8]
    options += ["--precision", precision, *(["--momentum", 0] * (precision == "bf16"))]
    xarxa("train", *options, "--out", tmp_path / "whole")
    with BeforeFirstStep(xarxa, "train", *options, "--out", tmp_path / "cut") as held:
        held.process.send_signal(signal.SIGTERM)
    assert int(read_metadata(tmp_path / "cut/model.safetensors")["steps"]) < 15
    xarxa("train", "--resume", tmp_path / "cut")
    assert_same_run(tmp_path / "whole", tmp_path / "cut")


def test_a_shift_repeats_the_edge_so_a_plain_picture_stays_as_it_is(xarxa, tmp_path):
    x = np.arange(20, dtype="u1")[:, None, None, None] * np.ones((1, 9, 9), "u1")
    np.savez(tmp_path / "a.npz", x_train=x, y_train=np.arange(20) % 2)

    def loss(data, augment):
        line = "--net", "linear 2", "--epochs", 1, "--augment", augment, "--force"
        return xarxa.json("train", "--data", data, *line, "--out", tmp_path / "run")["train_loss"]

    plain, glyphs = tmp_path / "a.npz", write_glyphs(tmp_path / "b.npz", "FP", 20)
    assert loss(plain, "shift") == loss(plain, "none") != loss(plain, "crop")
    assert loss(glyphs, "shift") != loss(glyphs, "none")
    assert "keep one" in xarxa.fails("train", "--data", plain, "--augment", "crop,shift", status=2)
