"""The fast kernels on sequences, cuBLASLt at each step, and streams whose graph is replayed."""

import numpy as np
import pytest
from gpu_runs import Target, run_fast_cases, weights

from support.sequences import SHARED, write_tokens
from support.texts import CYCLE, write_text

TAGGER = (
    "embedding 8 tokens=7 name=e; positions name=placed; layernorm; linear 24 bias=no; "
    "attention 1; add placed; linear 12; gelu; lstm 8; linear 7 tie=e"
)


@pytest.mark.parametrize(
    ("device", "precision", "policy", "share", "shares"),
    [
        ("stand_in", "fp32", "fast", 0, 2),
        ("stand_in", "bf16", "fast", 1, 2),
        pytest.param("stand_in", "fp16", "auto", 2, 3, marks=pytest.mark.slow),
    ],
)
def test_fast_kernels_conform(request, device, precision, policy, share, shares):
    target = request.getfixturevalue(device)
    cases = run_fast_cases(target, precision, policy, share, shares, "sequences")
    attention = "tiled_attention" if precision == "fp32" else "tensor_attention"
    assert all(name in cases for name in (attention, "held_time_loop", "held_row_norm"))


def test_ragged_tokens_train_through_cublas_as_on_the_cpu(xarxa, stand_in, tmp_path):
    """In bf16, where a product that keeps GELU's input must still round each result once."""
    random = np.random.default_rng(0)
    x, y = random.integers(7, size=(12, 9)), random.choice([-100, *range(7)], size=(12, 9))
    np.savez(tmp_path / "a.npz", x=x, y=y, lengths=random.integers(2, 10, size=12))

    def line(name, *options):
        words = ["--data", tmp_path / "a.npz", "--net", TAGGER, "--val", 0, "--batch", 4]
        words += ["--epochs", 1, "--optimizer", "sgd", "--lr", 0.1, "--out", tmp_path / name]
        return "train", *words, *options

    xarxa(*line("start", "--lr", 1e-20))
    xarxa(*line("exact"))
    xarxa(*line("cpu", "--precision", "bf16"))
    counts = stand_in.counts(*line("run", "--precision", "bf16", "--gpu-libs", "cublas"))
    assert counts["matmuls"] >= 3 * 4 * 3  # steps, products and passes
    start, exact, cpu, run = (weights(tmp_path / name) for name in ("start", "exact", "cpu", "run"))
    rounding = np.linalg.norm(cpu - exact)
    assert np.linalg.norm(run - exact) < 2 * rounding < 0.1 * np.linalg.norm(exact - start)


@pytest.mark.parametrize(
    ("device", "precision"),
    [("stand_in", "fp16"), pytest.param("opencl", "fp32", marks=pytest.mark.slow)],
)
def test_reused_layers_and_frozen_tensors_train_as_on_the_cpu(
    request, xarxa, tmp_path, device, precision
):
    def train(command, name, *options):
        words = ["--data", write_tokens(tmp_path / "a.npz"), "--net", SHARED, "--val", 0]
        words += ["--batch", 5, "--epochs", 1, "--optimizer", "sgd", "--lr", 0.1]
        command("train", *words, "--out", tmp_path / name, *options)
        return weights(tmp_path / name)

    start, exact = train(xarxa, "start", "--lr", 1e-20), train(xarxa, "exact")
    rounding = np.linalg.norm(train(xarxa, "cpu", "--precision", precision) - exact)
    run = train(request.getfixturevalue(device), "run", "--precision", precision)
    assert np.linalg.norm(run - exact) < 2 * rounding + 1e-4 * np.linalg.norm(exact - start)


def test_a_streams_replayed_graph_writes_the_text_of_the_cpu(xarxa, stand_in, tmp_path):
    """The model is barely trained, so it draws among near ties, which a small error tips."""
    net = "embedding 8 tokens=outputs; positions; linear 24; attention 2 causal=yes; gru 8; "
    words = "--context", 40, "--net", net + "linear outputs", "--steps", 2, "--batch", 2
    xarxa(
        "train",
        "--data",
        write_text(tmp_path / "a.txt", 90 * CYCLE),
        *words,
        "--out",
        tmp_path / "run",
    )
    line = ("generate", tmp_path / "run", "--prompt", "ab c", "--tokens", 90, "--temperature", 0.02)
    assert stand_in.json(*line)["text"] == Target(xarxa, "cpu", {}).json(*line)["text"]
    assert stand_in.counts(*line)["replays"] > 60
