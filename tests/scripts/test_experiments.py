"""Each experiment runs, on a few generated samples, and fills its table."""

import subprocess
import sys

import numpy as np
import pytest

from support.command import ROOT


def pictures(folder, *shape):
    x = np.random.default_rng(0).integers(0, 2, (100, *shape), np.uint8)
    np.savez(folder / "data.npz", x_train=x, y_train=np.arange(100) % 10)
    return folder / "data.npz"


def run(xarxa, folder, name, *data, device="cpu"):
    line = [sys.executable, ROOT / "experiments" / f"{name}.py", *data, "--quick"]
    line += ["--xarxa", xarxa.path, "--out", folder / "out", "--devices", device]
    result = subprocess.run(line, env=xarxa.environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "failed" not in result.stdout
    return result.stdout


def test_the_experiments_of_the_cpu_print_their_tables(xarxa, tmp_path):
    data = pictures(tmp_path, 1, 32, 32)
    assert "| hits of 100, after epochs | 1 | 5 |" in run(xarxa, tmp_path, "digits", data, data)
    assert "| vgg3-dropout, cpu | " in run(xarxa, tmp_path, "fp16", data, data)
    assert "x |\n" in run(xarxa, tmp_path, "perceptron")
    assert "| 64 | 7x7 | cpu" in run(xarxa, tmp_path, "images", "shapes")


def test_airbench_prints_its_table(xarxa, tmp_path):
    assert "% |" in run(xarxa, tmp_path, "airbench", pictures(tmp_path, 3, 32, 32))


def test_the_experiment_of_gpus_prints_its_table(xarxa, tmp_path):
    names = [each["name"] for each in xarxa.json("devices")["devices"] if each["available"]]
    if "opencl:0" not in names:
        pytest.skip("there is no OpenCL device")
    table = run(xarxa, tmp_path, "block_sizes", pictures(tmp_path, 1, 28, 28), device="opencl")
    assert "| 32 | 64 |" in table and "| mlp-tiny, opencl | " in table
