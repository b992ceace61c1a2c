"""--time fits a run to a budget, and --save says which epoch's weights it ends with."""

import signal
import time

import numpy as np
import pytest

from support.runs import assert_same_run, read_metrics, read_training
from support.tensors import read_tensors

NET = "linear 64; relu; linear outputs"


@pytest.fixture
def noise(tmp_path):
    """Nothing can be learned, so the first epochs are the best."""
    generator = np.random.default_rng(0)
    x, y = generator.normal(size=(2000, 40)).astype("f4"), generator.integers(0, 2, 2000)
    np.savez(tmp_path / "noise.npz", x_train=x, y_train=y)
    return ("train", "--data", tmp_path / "noise.npz", "--net", NET, "--threads", 1, "--batch", 4)


def spent(folder):
    return read_training(folder / "checkpoint.safetensors")["state"]["spent"]


def test_the_schedule_ends_as_the_time_does(xarxa, noise, tmp_path):
    options = ("--time", 1, "--lr", 0.01, "--schedule", "linear", "--out", tmp_path / "run")
    assert xarxa.json(*noise, *options)["stopped_by"] == "time"
    # Wide, since other tests take the CPU by fits and starts.
    assert 0.8 < spent(tmp_path / "run") < 2
    rates = [record["learning_rate"] for record in read_metrics(tmp_path / "run")]
    assert rates[0] > 0.005
    assert rates[-1] < 0.001


def test_the_shorter_of_a_length_and_a_time_counts(xarxa, noise, tmp_path):
    xarxa(*noise, "--epochs", 2, "--out", tmp_path / "plain")
    ample = xarxa.json(*noise, "--epochs", 2, "--time", 1e6, "--out", tmp_path / "ample")
    assert ample["stopped_by"] == "epochs"
    assert_same_run(tmp_path / "plain", tmp_path / "ample")
    for length in ("--epochs", "--steps"):
        assert xarxa.json(*noise, length, 10**6, "--time", 0.05)["stopped_by"] == "time"


def test_an_average_forgets_the_start_of_a_run_that_time_cuts_short(xarxa, tmp_path):
    """The bias rises evenly, so its mean over all steps would be half of its last value."""
    np.savez(tmp_path / "a.npz", x=np.zeros((500, 1), "f4"), y=1e9 + np.arange(500.0) * 1e6)
    xarxa(
        *("train", "--data", tmp_path / "a.npz", "--net", "linear 1", "--normalize", "none"),
        *("--loss", "mae", "--optimizer", "sgd", "--lr", 1, "--schedule", "constant", "--val", 0),
        *(
            "--batch",
            1,
            "--threads",
            1,
            "--time",
            0.2,
            "--average",
            10**9,
            "--out",
            tmp_path / "run",
        ),
    )
    model, last = (
        read_tensors(tmp_path / f"run/{name}.safetensors")["0.bias"][0]
        for name in ("model", "checkpoint")
    )
    assert 0.7 < model / last < 1


def test_a_budget_too_small_for_a_step_gets_one(xarxa, noise):
    assert xarxa.json(*noise, "--time", 1e-9, "--warmup", 100)["steps"] == 1


def test_a_resumed_run_has_the_seconds_that_were_left(xarxa, noise, tmp_path):
    run = tmp_path / "run"
    process = xarxa.start(*noise, "--time", 1.5, "--checkpoint-every", 0.5, "--out", run, "--quiet")
    while process.poll() is None and not (run / "checkpoint.safetensors").exists():
        time.sleep(0.01)
    process.send_signal(signal.SIGTERM)
    process.communicate()
    before = spent(run)
    assert before < 1.4
    start = time.monotonic()
    assert xarxa.json("train", "--resume", run)["stopped_by"] == "time"
    assert 1.2 < spent(run) < before + time.monotonic() - start
    assert spent(run) - before < 1.45


def test_a_resume_may_set_a_new_total_in_any_unit(xarxa, noise, tmp_path):
    run = tmp_path / "run"
    steps = xarxa.json(*noise, "--steps", 50, "--out", run)["steps"]
    assert "it has spent" in xarxa.fails("train", "--resume", run, "--time", 1e-9, status=2)
    timed = xarxa.json("train", "--resume", run, "--time", spent(run) + 0.1)
    assert (timed["stopped_by"], timed["steps"] > steps) == ("time", True)
    assert xarxa.json("train", "--resume", run)["steps"] == timed["steps"]
    longer = xarxa.json("train", "--resume", run, "--steps", timed["steps"] + 7)
    assert (longer["stopped_by"], longer["steps"]) == ("steps", timed["steps"] + 7)


@pytest.mark.parametrize(
    ("options", "is_best"),
    [((), False), (("--save", "best"), True), (("--patience", 9, "--save", "last"), False)],
)
def test_save_picks_the_epoch_of_the_model(xarxa, noise, tmp_path, options, is_best):
    run = tmp_path / "run"
    result = xarxa.json(*noise, "--epochs", 8, *options, "--out", run)
    losses = [record["val_loss"] for record in read_metrics(run)]
    assert min(losses) < losses[-1]
    assert result["val_loss"] == pytest.approx(min(losses) if is_best else losses[-1], rel=1e-10)
    model, best = (read_tensors(run / f"{name}.safetensors") for name in ("model", "best"))
    assert np.array_equal(model["0.weight"], best["0.weight"]) == is_best


def test_the_best_epoch_needs_something_to_validate_on(xarxa, noise):
    assert "--save best needs" in xarxa.fails(*noise, "--save", "best", "--val", 0, status=2)
