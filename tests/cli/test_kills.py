"""Training is killed at random moments. $XARXA_TEST_KILLS says how often, for each recipe."""

import json
import os
import random
import shutil
import signal
import time

import numpy as np
import pytest

from support import jobs, masks, sequences, texts
from support.runs import assert_same_run, read_training
from support.tensors import is_whole

KILLS = int(os.environ.get("XARXA_TEST_KILLS", "5"))
NET = "conv 8 bias=no; batchnorm; relu; maxpool 2; dropout 0.2; linear 32; tanh; linear outputs"
AT_EVERY_STEP = ("--checkpoint-every", 1e-9)  # so that most moments fall inside a save

# ---- Each of these writes data into a folder, and gives its path and a network for it. ----


def images(folder):
    generator = np.random.default_rng(0)
    labels = np.arange(48) % 3
    x = (generator.integers(0, 200, (48, 1, 8, 8)) + 10 * labels.reshape(-1, 1, 1, 1)).astype("u1")
    path = folder / "images.npz"
    np.savez(path, x_train=x[12:], y_train=labels[12:], x_test=x[:12], y_test=labels[:12])
    return path, NET


def text(folder):
    return texts.write_text(folder / "a.txt", texts.prose(300)), texts.GPT


def tokens(folder):
    x = np.random.default_rng(0).integers(0, 7, (30, 9))
    np.savez(folder / "a.npz", x=x, y=np.roll(x, 1, 1), lengths=np.arange(30) % 9 + 1)
    return folder / "a.npz", sequences.EVERY_LAYER


def pairs(folder):
    """Of several sizes, so that they are cropped and tiled."""
    masks.write_pairs(folder / "pairs", [(8, 8), (12, 20), (6, 16)] * 3, classes=3)
    return folder / "pairs", masks.SMALL_UNET


def table(folder):
    return jobs.write_rows(folder / "a.csv", jobs.make_rows(30)), jobs.TINY[1]


def series(folder):
    rows = [{"shop": "ab"[i % 2], "year": 1990 + i // 2, "sales": i * i % 17} for i in range(50)]
    return jobs.write_rows(folder / "a.csv", rows), "gru 4; pick last; linear outputs"


RECIPES = {
    "adamw": (images, "--epochs 6 --weight-decay 0.1 --augment flip,crop --threads 2"),
    "fp16": (images, "--epochs 6 --precision fp16"),
    "sgd": (
        images,
        "--epochs 6 --optimizer sgd --momentum 0.9 --clip 1 --micro-batch 4 --patience 3",
    ),
    "text": (text, "--epochs 3 --context 8 --optimizer muon"),
    "sequences": (tokens, "--epochs 3 --val 0.2 --precision bf16"),
    "masks": (pairs, "--epochs 3 --val 0.25 --size 8 --augment flip"),
    "series": (
        series,
        "--epochs 3 --target sales --series shop --window 3 --horizon 2 --quantiles 0.1,0.9",
    ),
    "folds": (table, f"--epochs 2 --val 0.2 --folds 15 {' '.join(jobs.NUMBERS)}"),
}


def read_folds(run):
    return json.loads((run / "run.json").read_text()).get("folds")


def assert_same_end(run, whole):
    assert_same_run(run, whole)
    assert read_folds(run) == read_folds(whole)


def time_of(function):
    start = time.monotonic()
    function()
    return time.monotonic() - start


def was_killed_after(process, seconds):
    time.sleep(seconds)
    process.kill()
    messages = process.communicate(timeout=60)[1]
    assert process.returncode in (0, -signal.SIGKILL), messages
    return process.returncode != 0


@pytest.mark.parametrize("recipe", RECIPES)
def test_after_any_kill_the_checkpoint_is_whole_and_resumes_exactly(xarxa, tmp_path, recipe):
    write, options = RECIPES[recipe]
    data, net = write(tmp_path)
    line = ("train", "--data", data, "--net", net, "--batch", 8, *options.split(), *AT_EVERY_STEP)
    line += () if "--threads" in line else ("--threads", 1)
    whole, run, copy = tmp_path / "whole", tmp_path / "run", tmp_path / "copy"
    checkpoint = run / "checkpoint.safetensors"
    # A life lasts a quarter of the run on average, so each run is killed several times.
    longest_life = time_of(lambda: xarxa(*line, "--out", whole)) / 2
    moments = random.Random(recipe)
    kills = step = 0
    while kills < KILLS:
        words = ("train", "--resume", run) if step else (*line, "--out", run, "--force")
        if not was_killed_after(xarxa.start(*words), moments.uniform(0, longest_life)):
            assert_same_end(run, whole)
            shutil.rmtree(run)
            step = 0
        elif step or checkpoint.exists():
            kills += 1
            assert all(is_whole(path) for path in run.glob("*.safetensors"))
            earlier, step = step, read_training(checkpoint)["state"]["step"]
            assert step >= earlier
            shutil.copytree(run, copy)
            xarxa("train", "--resume", copy, "--checkpoint-every", 60)
            assert_same_end(copy, whole)
            shutil.rmtree(copy)
        else:  # the machine may have become slower
            longest_life *= 1.1
