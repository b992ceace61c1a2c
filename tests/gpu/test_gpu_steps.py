"""How steps reach a GPU: in series, with streamed batches beside them, and when that goes wrong."""

import os
import re
import subprocess

import numpy as np
import pytest
from gpu_runs import CNN, assert_matches_cpu, training, weights

TINY_CNN = "conv 2 kernel=4 stride=4; relu; dropout 0.2; flatten; linear 3"


@pytest.mark.parametrize("call", ["cuStreamBeginCapture:1", "cuStreamEndCapture:2"])
def test_a_failed_capture_is_a_warning(stand_in, tmp_path, call):
    line = (*training(tmp_path, CNN), "--quiet")
    assert stand_in.json(*line)["warnings"] == []
    [warning] = stand_in.json(*line, env={"STAND_IN_FAIL": call})["warnings"]
    assert "could not be captured" in warning
    assert f"{call.split(':')[0]} failed" in warning


def test_captures_that_all_fail_warn_once(xarxa, stand_in, tmp_path):
    line = (*training(tmp_path, CNN), "--batch", 10, "--lr", 0.001)
    result = stand_in(*line, env={"STAND_IN_NO_GRAPHS": 1})
    assert result.stderr.count("could not be captured") == 1
    assert_matches_cpu(xarxa, tmp_path, CNN, "--batch", 10, "--lr", 0.001)


@pytest.mark.parametrize("options", [("--epochs", 1), ("--epochs", 2, "--profile")])
def test_a_fault_in_a_first_or_a_profiled_step_names_its_op(stand_in, tmp_path, options):
    line = (*training(tmp_path, CNN), "--val", 0, "--batch", "full", *options)
    stand_in(*line)  # fills the cache, so that the next two runs launch the same
    last = stand_in.counts(*line)["kernels"]
    message = stand_in.fails(*line, env={"STAND_IN_FAIL": f"kernel:{last}"})
    assert re.search("layer optimizer, update: device cuda:0: .* error 700", message)


def test_augmented_steps_need_no_copy_and_share_graph_launches(xarxa, stand_in, tmp_path):
    """An epoch of 96 steps uploads its order, and a table for each 32 steps or progress report."""
    random = np.random.default_rng(0)
    x = random.integers(256, size=(192, 3, 32, 32), dtype=np.uint8)
    np.savez(tmp_path / "cifar.npz", x_train=x, y_train=np.arange(len(x)) % 3)
    line = ("train", "--data", tmp_path / "cifar.npz", "--net", TINY_CNN, "--val", 0, "--force")
    line += ("--batch", 2, "--augment", "flip,crop", "--optimizer", "sgd", "--lr", 0.001)
    line += ("--schedule", "cosine")
    counts = stand_in.counts_of_an_epoch(*line, "--out", tmp_path / "run", "--block-size", 16)
    assert 0 < counts["uploads"] <= 1 + 96 / 8
    assert 0 < counts["replays"] <= 96 / 2
    xarxa(*line, "--out", tmp_path / "cpu", "--epochs", 2)
    np.testing.assert_allclose(weights(tmp_path / "run"), weights(tmp_path / "cpu"), atol=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("device", ["opencl", "stand_in"])
def test_augmented_batches_are_the_bytes_of_the_cpus(xarxa, request, device, precision):
    target = request.getfixturevalue(device)
    result = subprocess.run(
        [xarxa.path.parent / "tests/gpu/gpu_batches", target.device, precision],
        env={**os.environ, **target.variables}, capture_output=True, text=True, check=False,
    )  # fmt: skip
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("device", ["opencl", "stand_in"])
def test_how_steps_are_grouped_changes_no_bit(request, tmp_path, device):
    """A checkpoint that is always due ends each series after one step."""
    target = request.getfixturevalue(device)
    for name, options in ("run", ()), ("single", ("--checkpoint-every", 1e-9)):
        target(*training(tmp_path, TINY_CNN, name), "--batch", 8, *options)
    assert np.array_equal(weights(tmp_path / "run"), weights(tmp_path / "single"))


def streamed(folder, name="run"):
    """A training on photos, which the host crops. Its last batch is short."""
    random = np.random.default_rng(0)
    for i in range(42):
        path = folder / "photos" / "abc"[i % 3] / f"{i}.ppm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"P6 %d 20 255 " % (20 + i) + random.bytes(3 * (20 + i) * 20))
    return ("train", "--data", folder / "photos", "--net", f"input 3x8x8; {TINY_CNN}", "--val", 0,
            "--augment", "crop", "--batch", 4, "--epochs", 2, "--optimizer", "sgd", "--lr", 0.01,
            "--out", folder / name, "--force")  # fmt: skip


@pytest.mark.parametrize("device", ["opencl", "stand_in"])
def test_streamed_batches_train_as_on_the_cpu(xarxa, request, tmp_path, device):
    request.getfixturevalue(device)(*streamed(tmp_path))
    xarxa(*streamed(tmp_path, "cpu"))
    np.testing.assert_allclose(weights(tmp_path / "run"), weights(tmp_path / "cpu"), atol=1e-5)


def test_streamed_batches_overlap_the_step_before(stand_in, tmp_path):
    """Of 22 steps, only those that follow a wait of the host's have nothing to overlap."""
    assert stand_in.counts(*streamed(tmp_path))["overlaps"] > 11


@pytest.mark.parametrize("wait", [8, 9], ids=["for the prefetch", "for the batch"])
def test_the_stand_in_notices_either_wait_missing(stand_in, tmp_path, wait):
    stand_in(*streamed(tmp_path))
    stand_in(*streamed(tmp_path, "unordered"), env={"STAND_IN_FAIL": f"ordering:{wait}"})
    assert not np.array_equal(weights(tmp_path / "run"), weights(tmp_path / "unordered"))


@pytest.mark.parametrize("call", ["cuStreamWaitEvent:3", "cuMemcpyDtoDAsync:2", "cuEventRecord:4"])
def test_a_failed_call_of_streaming_is_named_and_nothing_leaks(stand_in, tmp_path, call):
    message = stand_in.fails(*streamed(tmp_path), env={"STAND_IN_FAIL": call})
    assert f"{call.split(':')[0]} failed" in message


def test_a_batch_that_finds_no_memory_to_land_in_goes_the_plain_way(stand_in, tmp_path):
    stand_in(*streamed(tmp_path))
    stand_in(*streamed(tmp_path, "plain"), env={"STAND_IN_FAIL": "cuStreamCreate:2"})
    assert np.array_equal(weights(tmp_path / "run"), weights(tmp_path / "plain"))
