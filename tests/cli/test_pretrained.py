"""Weights without a network, and a frozen body's features."""

import json
import re
import shlex
import signal

import numpy as np
import pytest

from support.pictures import write_glyphs
from support.runs import BeforeFirstStep, assert_same_run
from support.tensors import read_tensors, write_tensors

BODY = "conv 16 name=b.0; batchnorm name=b.1; relu; conv 8 name=b.2; relu; maxpool 2; flatten"


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for index in range(6):
        path = folder / "ab"[index % 2] / f"{index}.ppm"
        path.parent.mkdir(exist_ok=True)
        pixels = random.integers(0, 256, (140, 150 + index, 3), np.uint8)
        path.write_bytes(b"P6 %d 140 255\n" % (150 + index) + pixels.tobytes())
    return folder


def test_few_photos_are_sent_to_a_pretrained_body(xarxa, photos, tmp_path):
    notes = xarxa("train", "--data", photos, "--steps", 1, "--out", tmp_path / "run").stderr
    assert "timm/resnet18.a1_in1k" in notes
    assert f"xarxa train --data {photos} --weights resnet18.safetensors" in notes


def test_bare_weights_are_recognised_and_the_printed_options_repeat_the_run(
    xarxa, photos, tmp_path
):
    def train(name, *options):
        line = "--data", photos, "--val", 0, "--size", 32, "--out", tmp_path / name
        return xarxa("train", *line, *options).stderr

    train("start", "--net", "mobilenetv2", "--steps", 1)
    tensors = read_tensors(tmp_path / "start/model.safetensors")
    bare = write_tensors(tmp_path / "bare.safetensors", tensors)
    notes = train("default", "--weights", bare, "--epochs", 2)
    options = " ".join(re.findall(r"(?:and chose|chose the recipe): (.*)", notes))
    assert "--net mobilenetv2 --normalize imagenet --reset classifier.1 --freeze '*'" in options
    train("repeated", "--weights", bare, "--epochs", 2, *shlex.split(options))
    models = [tmp_path / name / "model.safetensors" for name in ("default", "repeated")]
    assert models[0].read_bytes() == models[1].read_bytes()
    changed = {
        name
        for name, values in read_tensors(models[0]).items()
        if values.ndim > 0 and not np.array_equal(values, tensors[name])
    }
    assert changed == {"classifier.1.weight", "classifier.1.bias"}

    del tensors["features.3.conv.2.weight"]
    line = "train", "--data", photos, "--weights", write_tensors(bare, tensors)
    assert "has not the tensors of resnet18" in xarxa.fails(*line, status=2)


def recipe(tmp_path, network):
    data = write_glyphs(tmp_path / "a.npz", "FP", 45, channels=2)
    return "--data", data, "--net", network, "--freeze", "b", "--batch", 9, "--epochs", 4


def profiled(xarxa, tmp_path, network, *options):
    """The weights, the validation loss, and how often each forward op of the body ran."""
    run = tmp_path / "run"
    line = "train", *recipe(tmp_path, network), *options, "--profile", "--out", run, "--force"
    loss = xarxa.json(*line)["val_loss"]
    rows = json.loads((run / "profile.json").read_text())
    calls = sum(row["calls"] for row in rows if row["layer"] == "b.2")
    return read_tensors(run / "model.safetensors")["head.weight"], loss, calls


@pytest.mark.parametrize(
    ("neck", "precision"), [("mirror;", "bf16"), ("tanh name=a; linear 128; add a;", "fp32")]
)
def test_a_frozen_body_runs_once_with_the_same_results(xarxa, tmp_path, neck, precision):
    network, options = f"{BODY}; {neck} linear 2 name=head", ("--precision", precision)
    # A dropout, even of nothing, ends the body; and the identity of positive numbers does not.
    kept, plain = (
        profiled(xarxa, tmp_path, f"{first}; {network}", *options, "--normalize", "unit")
        for first in ("relu", "dropout 0")
    )
    assert (kept[2], plain[2]) == (5, 16)
    np.testing.assert_allclose(kept[0], plain[0], rtol=0, atol=1e-6)
    assert kept[1] == pytest.approx(plain[1], rel=1e-6)


def test_augmented_pictures_go_through_the_body_each_time(xarxa, tmp_path):
    assert profiled(xarxa, tmp_path, f"{BODY}; linear 2 name=head", "--augment", "flip")[2] == 16


def test_kept_features_resume_to_the_same_bits(xarxa, tmp_path):
    options = *recipe(tmp_path, f"{BODY}; dropout 0.2; linear 2"), "--schedule", "constant"
    xarxa("train", *options, "--out", tmp_path / "whole")
    with BeforeFirstStep(xarxa, "train", *options, "--out", tmp_path / "cut") as held:
        held.process.send_signal(signal.SIGTERM)
    xarxa("train", "--resume", tmp_path / "cut", "--epochs", 2)
    xarxa("train", "--resume", tmp_path / "cut", "--epochs", 4)
    assert_same_run(tmp_path / "whole", tmp_path / "cut")
