"""The specialised kernels, forced on cases that are too small to get them by themselves."""

import subprocess

import numpy as np
import pytest
from gpu_runs import CNN, assert_matches_cpu, run_fast_cases, training, weights

# Its channels come in packs, and each kind of fusion and of merging is met.
PACKED = (
    "input 2x6x6; conv 8 pad=1 bias=no; batchnorm; relu; maxpool 2; conv 16 pad=1 bias=no; "
    "batchnorm; relu name=stem; conv 16 pad=1 groups=16; add stem; relu; flatten; linear 3"
)


@pytest.mark.parametrize(
    ("device", "precision", "policy", "share", "shares"),
    [
        ("stand_in", "bf16", "fast", 0, 2),
        ("stand_in", "fp32", "fast", 0, 2),
        ("stand_in", "fp16", "fast", 0, 4),
        ("stand_in", "bf16", "auto", 0, 3),
        pytest.param("stand_in", "bf16", "fast", 1, 2, marks=pytest.mark.slow),
        pytest.param("opencl", "fp32", "fast", 1, 2, marks=pytest.mark.slow),
        pytest.param("opencl", "bf16", "tensor", 1, 4, marks=pytest.mark.slow),
        pytest.param("opencl", "fp16", "tensor", 3, 8, marks=pytest.mark.slow),
    ],
)
def test_fast_kernels_conform(request, device, precision, policy, share, shares):
    """Each case is compiled for, so each row takes a share of them."""
    cases = run_fast_cases(request.getfixturevalue(device), precision, policy, share, shares)
    assert ("fast_product" if precision == "fp32" else "tensor_product") in cases


@pytest.mark.parametrize("libraries", ["none", "cudnn"])
def test_fast_kernels_train_as_the_cpu_does(xarxa, stand_in, tmp_path, libraries):
    line = (*training(tmp_path, PACKED), "--gpu-libs", libraries)
    stand_in(*line, env={"XARXA_GPU_KERNELS": "fast"})
    assert_matches_cpu(xarxa, tmp_path, PACKED)


@pytest.mark.slow
def test_tf32_takes_the_tensor_cores_and_rounds_only_a_little(xarxa, stand_in, tmp_path):
    """TF32 rounds by 2^-11. With SGD an error in a step stays in proportion to it."""
    network = "input 2x6x6; conv 8 pad=1; tanh; conv 8 stride=2; tanh; linear 3"
    options = ("--optimizer", "sgd", "--epochs", 1)
    line = (*training(tmp_path, network), *options, "--gpu-libs", "none")
    forced = {"XARXA_GPU_KERNELS": "fast"}
    assert stand_in.counts(*line, "--limit", 30, env=forced)["fragments"] == 0
    assert stand_in.counts(*line, "--tf32", env=forced)["fragments"] > 0
    xarxa(*training(tmp_path, network, "cpu"), *options)
    xarxa(*training(tmp_path, network, "start"), *options, "--lr", 1e-20)
    start, expected, actual = (weights(tmp_path / name) for name in ("start", "cpu", "run"))
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected - start)
    assert 2**-16 < error < 2**-8


def test_a_card_without_bf16_tensor_cores_multiplies_in_fp32(stand_in, tmp_path):
    line = ("bench", "--net", "input 8; linear 8", "--batch", 17, "--seconds", 0.001)
    variables = {"XARXA_GPU_KERNELS": "fast", "STAND_IN_TURING": 1}
    assert stand_in.counts(*line, "--precision", "fp16", env=variables)["fragments"] > 0
    assert stand_in.counts(*line, "--precision", "bf16", env=variables)["fragments"] == 0


def test_one_launch_moves_the_filters_of_many_layers(xarxa, stand_in, tmp_path):
    """Twenty-six layers need two lists each way, and --clip reads their gradients early."""
    network = "input 2x6x6; avgpool 3; " + "conv 3 kernel=1; tanh; " * 26 + "linear 3"
    line = (xarxa.path.parent / "tests/gpu/gpu_step", "resnet18", "16", "fp32", "90", "cudnn")
    launches = subprocess.check_output([*line, tmp_path], text=True)
    assert launches.count(" pack_filters ") == launches.count(" unpack_filters ") == 1
    stand_in(*training(tmp_path, network), "--gpu-libs", "cudnn", "--clip", 0.5)
    assert_matches_cpu(xarxa, tmp_path, network, "--clip", 0.5)


def test_an_unknown_policy_is_refused(stand_in, tmp_path):
    variables = {"XARXA_GPU_KERNELS": "quick"}
    message = stand_in.fails(*training(tmp_path, CNN), env=variables, status=2)
    assert "XARXA_GPU_KERNELS" in message
    assert "plain" in message
