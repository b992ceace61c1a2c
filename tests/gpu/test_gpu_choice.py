"""A fast kernel or a library's algorithm stands trial before it is used."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from gpu_runs import CNN, assert_matches_cpu, training, weights

# Only its second layer is large enough for the fast kernels.
WIDE = "input 2x6x6; linear 256; tanh; linear 224 name=wide; tanh; linear 3"
SHORT = ("--batch", 40, "--limit", 80, "--val", 0, "--optimizer", "sgd", "--schedule", "constant")


@pytest.fixture
def cache(tmp_path):
    return {"XDG_CACHE_HOME": tmp_path / "cache"}


def choices(variables):
    return sorted((variables["XDG_CACHE_HOME"] / "xarxa").glob("choice-*"))


def test_a_kernel_with_a_planted_error_is_dropped(xarxa, stand_in, tmp_path, cache):
    """It adds 1 for the bias. Forced past its trial, it spoils the model."""
    planted = {**cache, "STAND_IN_PLANT": "+= bias.at[j]:+= 1.0000000f"}
    line = (*training(tmp_path, WIDE), *SHORT, "--gpu-libs", "none")
    [warning] = stand_in.json(*line, env=planted)["warnings"]
    assert re.search("layer wide, linear: fast_product gives a wrong OUTPUT.* is not used", warning)
    assert_matches_cpu(xarxa, tmp_path, WIDE, *SHORT)
    for each in choices(cache):
        each.write_text("1")
    stand_in(*line, env=planted)
    with pytest.raises(AssertionError):
        assert_matches_cpu(xarxa, tmp_path, WIDE, *SHORT)


BEFORE_NORM = "conv 256 kernel=1; relu; conv 32 kernel=1 bias=no; batchnorm; avgpool global"
THROUGH_NORM = "conv 256 kernel=1 bias=no; batchnorm; relu; conv 32 kernel=1; tanh; avgpool global"


@pytest.mark.parametrize(
    ("network", "error", "operand"),
    [
        ("conv 57 kernel=1; linear 64", "+= bias.at[j]:+= 0.0000000f", "OUTPUT"),
        (BEFORE_NORM, "rows[channel] = sums.first:rows[channel] = 0.0000000f", "AFTER_MOMENTS"),
        (THROUGH_NORM, "", None),
    ],
    ids=["bias of a long sum", "mean", "rounded terms under tanh"],
)
def test_a_trial_in_bf16_tells_errors_from_rounding(
    stand_in, tmp_path, cache, network, error, operand
):
    line = (*training(tmp_path, f"input 2x6x6; {network}; linear 3"), "--precision", "bf16")
    line += ("--batch", 20, "--limit", 20, "--val", 0, "--epochs", 1, "--gpu-libs", "none")
    variables = {**cache, "STAND_IN_PLANT": error} if error else cache
    warnings = stand_in.json(*line, env=variables)["warnings"]
    assert choices(cache)
    assert [re.search(r"wrong (\w+)", each)[1] for each in warnings][:1] == (
        [operand] if operand else []
    )


def test_a_trial_that_was_cut_short_is_held_once_more(stand_in, tmp_path, cache):
    line = (*training(tmp_path, WIDE), *SHORT, "--gpu-libs", "none")
    stand_in(*line, env=cache)
    choices(cache)[0].write_text("?")
    assert stand_in.json(*line, env=cache)["warnings"] == []
    assert choices(cache)[0].read_text().isdigit()
    choices(cache)[0].write_text("!")
    [warning] = stand_in.json(*line, env=cache)["warnings"]
    assert f"delete {choices(cache)[0]}" in warning


@pytest.mark.parametrize(("library", "name"), [("cudnn", "cudnn"), ("cublas", "cublasLt")])
def test_a_wrong_algorithm_gives_way_to_the_next(xarxa, stand_in, tmp_path, cache, library, name):
    line = (*training(tmp_path, CNN), "--gpu-libs", "cudnn")
    variables = {**cache, "STAND_IN_WRONG": library}
    warnings = stand_in.json(*line, env=variables)["warnings"]
    assert warnings
    assert all(f"{name} gives a wrong" in each for each in warnings)
    assert_matches_cpu(xarxa, tmp_path, CNN)
    assert stand_in.counts(*line, env=variables)["later_offers"] > 0


def test_a_choice_is_cached_and_a_resumed_run_keeps_its_own(stand_in, tmp_path, cache):
    def train(name, *options):
        line = (*training(tmp_path, WIDE, name), *SHORT, "--gpu-libs", "none", *options)
        return stand_in.counts(*line, env=cache)["kernels"]

    def choose(digit):
        for each in choices(cache):
            each.write_text(digit)

    with_trials = train("first")
    assert len(choices(cache)) >= 2
    choose("1")
    assert train("fast") < with_trials
    train("cut", "--epochs", 1)
    choose("0")
    train("plain")
    stand_in("train", "--resume", tmp_path / "cut", "--epochs", 2, "--gpu-libs", "none", env=cache)
    assert np.array_equal(weights(tmp_path / "cut"), weights(tmp_path / "fast"))
    assert not np.array_equal(weights(tmp_path / "plain"), weights(tmp_path / "fast"))
    choose("damaged")
    assert train("again") > train("cached")


def test_a_kernel_that_faults_in_its_trial_is_left_out_next_time(stand_in, tmp_path, cache):
    line = (*training(tmp_path, WIDE), *SHORT, "--gpu-libs", "none")
    message = stand_in.fails(*line, env={**cache, "STAND_IN_FAIL": "kernel:10"})
    assert re.search("layer wide, linear.* in the trial of a fast kernel", message)
    assert [each.read_text() for each in choices(cache)] == ["0"]


def test_runs_that_start_together_choose_alike(stand_in, tmp_path, cache):
    """The one that comes second must not take the other's unfinished trial for a lost one."""

    def train(name):
        (tmp_path / name).mkdir()
        line = (*training(tmp_path / name, CNN), "--gpu-libs", "cudnn")
        stand_in(*line, env=cache)
        return weights(tmp_path / name / "run")

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(train, "ab")
    assert np.array_equal(first, second)
    assert np.array_equal(first, train("alone"))


@pytest.mark.slow
def test_trials_on_opencl_drop_nothing(xarxa, opencl, tmp_path, cache):
    assert opencl.json(*training(tmp_path, WIDE), *SHORT, env=cache)["warnings"] == []
    assert choices(cache)
    assert_matches_cpu(xarxa, tmp_path, WIDE, *SHORT)


NEWER_DRIVER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
int clGetDeviceInfo(void *device, unsigned name, size_t size, char *value, size_t *used)
{
    __typeof__(clGetDeviceInfo) *real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    const int status = real(device, name, size, value, used);
    if (name == 0x102D && value) /* CL_DRIVER_VERSION */
        strcpy(value, "99.0");
    return status;
}
"""


@pytest.mark.slow
def test_a_new_opencl_driver_holds_the_trials_again(opencl, tmp_path, cache):
    """It is the real loader, renamed, behind one that reports another version."""
    loader = next(Path("/usr/lib").glob("*/libOpenCL.so.1"), None)
    if not loader:
        pytest.skip("OpenCL's loader is not where Debian has it")
    renamed = tmp_path / "libRealCL.so.1"
    renamed.write_bytes(loader.read_bytes().replace(b"libOpenCL.so.1", b"libRealCL.so.1"))
    (tmp_path / "newer.c").write_text(NEWER_DRIVER)
    line = ("cc", "-shared", "-fPIC", "newer.c", "-Wl,--no-as-needed", renamed, "-ldl")
    subprocess.run((*line, "-o", "libOpenCL.so.1"), cwd=tmp_path, check=True)
    network = "input 64x16x16; avgpool 16; flatten; linear 2"
    line = ("bench", "--net", network, "--batch", 16, "--seconds", 0.001)
    opencl(*line, env=cache)
    count = len(choices(cache))
    opencl(*line, env={**cache, "LD_LIBRARY_PATH": tmp_path})
    assert len(choices(cache)) == 2 * count > 0
