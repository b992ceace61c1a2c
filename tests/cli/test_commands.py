"""Each command from end to end: its help, its text, its JSON and its files."""

import csv
import json
import os
import pty
import re
import shlex
import subprocess

import numpy as np
import pytest

from support.command import ROOT
from support.samples import write_clusters, write_plane
from support.tensors import read_metadata, read_tensors, write_tensors

NET = "linear 16; relu; linear outputs"


@pytest.fixture(scope="module")
def clusters(tmp_path_factory):
    return write_clusters(tmp_path_factory.mktemp("data") / "clusters.npz")


@pytest.fixture(scope="module")
def trained(xarxa, clusters, tmp_path_factory):
    """A finished run's folder, and its result."""
    folder = tmp_path_factory.mktemp("runs") / "run"
    options = ("--net", NET, "--epochs", 5, "--batch", 8, "--lr", 0.02, "--threads", 1)
    return folder, xarxa.json("train", "--data", clusters, *options, "--out", folder)


def logits_by_hand(folder, clusters):
    weights, data = read_tensors(folder / "model.safetensors"), np.load(clusters)
    x = (data["x_test"] - data["x_train"].mean(0, float)) / data["x_train"].std(0, float)
    hidden = np.maximum(x @ weights["0.weight"].T + weights["0.bias"], 0)
    return hidden @ weights["2.weight"].T + weights["2.bias"]


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True)


def test_every_command_has_help_with_examples_of_its_own_options(xarxa):
    names = xarxa.command_names()
    assert {"train", "eval", "predict", "info", "bench", "devices", "check"} <= set(names)
    for name in names:
        text = xarxa(name, "--help").stdout
        assert text == xarxa("help", name).stdout
        options, examples = text.split("\nExamples:\n")
        lines = [line for line in examples.splitlines() if f"xarxa {name}" in line]
        assert lines, name
        for line in lines:
            for word in shlex.split(line.split(f"xarxa {name}")[1].split("|")[0], comments=True):
                assert not word.startswith("--") or f"  {word}" in options, line


def test_help_spells_options_as_flags_and_lists_their_choices_once(xarxa):
    helps = "".join(xarxa(name, "--help").stdout for name in xarxa.command_names())
    assert "[last; best with --patience]" in helps
    assert "`" not in helps
    assert re.findall(r"(\w+, \w+), .*: \1\b", helps) == []


def test_the_version_is_the_headers(xarxa):
    version = re.search('XARXA_VERSION "(.*)"', (ROOT / "include/xarxa.h").read_text())[1]
    assert xarxa("--version").stdout == f"xarxa {version}\n"


def test_train_reports_its_run_and_leaves_its_files(trained):
    folder, result = trained
    expected = {"epochs": 5, "val_accuracy": 1, "device": "cpu", "precision": "fp32", "threads": 1}
    expected.update(ranks=1, val_rmse=None, joules=None, stopped_by="epochs", out=str(folder))
    assert {key: result[key] for key in expected} == expected
    assert result["isa"] in {"portable", "avx2", "avx512", "neon"}
    assert result["samples_per_second"] == pytest.approx(5 * 120 / result["train_seconds"])
    metrics = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert [row["epoch"] for row in metrics] == [1, 2, 3, 4, 5]
    assert result["train_loss"] == pytest.approx(metrics[-1]["train_loss"], rel=1e-11)
    assert result["train_loss"] < metrics[0]["train_loss"]
    files = {path.name for path in folder.iterdir()} - {"report.html", "run.json", "metrics.jsonl"}
    assert files == {"model.safetensors", "best.safetensors", "checkpoint.safetensors"}
    description = read_metadata(folder / "model.safetensors")["description"]
    assert description == "input 5\nlinear 16\nrelu\nlinear 3\n"


def test_a_pipe_gets_a_line_an_epoch_on_standard_error_and_runs_are_numbered(
    xarxa, clusters, tmp_path
):
    first = xarxa("train", "--data", clusters, "--epochs", 3, cwd=tmp_path)
    assert "chose the network" in first.stderr
    assert re.findall(r"^epoch (\d)/3", first.stderr, re.M) == ["1", "2", "3"]
    assert "\033" not in first.stderr
    assert "runs/clusters-1/model.safetensors" in first.stdout
    second = xarxa("train", "--data", clusters, "--epochs", 3, "--quiet", cwd=tmp_path)
    assert second.stderr == ""
    models = [tmp_path / f"runs/clusters-{number}/model.safetensors" for number in (1, 2)]
    assert models[0].read_bytes() == models[1].read_bytes()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar(xarxa, clusters, tmp_path, no_color):
    # Progress is shown at least as often as a checkpoint is due, so here after every step.
    line = [xarxa.path, "train", "--data", clusters, "--epochs=1", "--checkpoint-every=1e-9"]
    reader, terminal = pty.openpty()
    environment = xarxa.environment({"TERM": "xterm", "NO_COLOR": no_color})
    subprocess.run(
        line, cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL, stderr=terminal, check=True
    )
    shown = ""
    while "val_loss" not in shown:
        shown += os.read(reader, 4096).decode()
    os.close(terminal)
    os.close(reader)
    assert re.search(r"\repoch 1/1 \[.*#.*\] loss .* samples/s .* left", shown)
    assert ("\033[32m" in shown) == (no_color == "")


def test_eval_repeats_the_runs_validation_and_a_computation_by_hand(xarxa, trained, clusters):
    folder, run = trained
    result = xarxa.json("eval", folder, "--data", clusters)
    right = softmax(logits_by_hand(folder, clusters))[np.arange(30), np.arange(30) % 3]
    assert result["loss"] == pytest.approx(-np.log(right).mean(), abs=1e-5)
    assert result["loss"] == pytest.approx(run["val_loss"], abs=1e-6)
    assert (result["samples"], result["accuracy"], result["rmse"]) == (30, 1, None)
    assert result["confusion"] == (10 * np.eye(3)).tolist()
    assert "100.00%" in xarxa("eval", folder / "best.safetensors", "--data", clusters).stdout


def test_predict_gives_ranked_classes_probabilities_or_raw_values(
    xarxa, trained, clusters, tmp_path
):
    folder, inputs, out = trained[0], tmp_path / "x.npy", tmp_path / "out.npy"
    np.save(inputs, np.load(clusters)["x_test"])
    logits = logits_by_hand(folder, clusters)
    header, *rows = csv.reader(xarxa("predict", folder, inputs, "--top", 2).stdout.splitlines())
    assert header == ["input", "class", "probability"]
    assert [int(row[1]) for row in rows] == np.argsort(-logits)[:, :2].ravel().tolist()
    np.testing.assert_allclose([float(row[2]) for row in rows[::2]], softmax(logits).max(1), 1e-4)
    xarxa("predict", folder, inputs, "--raw", "--out", out, "--batch", 7)
    np.testing.assert_allclose(np.load(out), logits, atol=1e-4)
    assert xarxa.json("predict", folder, inputs, "--out", out)["samples"] == 30
    np.testing.assert_allclose(np.load(out), softmax(logits), atol=1e-5)


def test_regression_is_reported_in_the_targets_units(xarxa, tmp_path):
    data, folder, out = write_plane(tmp_path / "plane.npz"), tmp_path / "run", tmp_path / "y.npy"
    options = ("--net", "linear outputs", "--epochs", 6, "--batch", 8, "--lr", 0.08)
    run = xarxa.json("train", "--data", data, *options, "--out", folder)
    xarxa("predict", folder, data, "--out", out)
    truth = np.load(data)["y_test"]
    errors = np.load(out) - truth
    result = xarxa.json("eval", folder, "--data", data)
    assert run["val_accuracy"] is result["accuracy"] is None
    assert run["val_rmse"] == pytest.approx(np.sqrt((errors**2).mean()), abs=1e-3)
    assert result["rmse"] == pytest.approx(run["val_rmse"], abs=1e-3)
    assert result["mae"] == pytest.approx(abs(errors).mean(), abs=1e-3)
    assert result["r2"] == pytest.approx((1 - (errors**2).mean(0) / truth.var(0)).mean(), abs=1e-5)
    assert result["r2"] > 0.99


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_bare_weights_need_their_normalisation(xarxa, tmp_path, dtype):
    tensors = {"0.weight": np.array([[1, 2], [-3, 0.5]], dtype), "0.bias": np.array([10, 0], dtype)}
    np.save(tmp_path / "x.npy", np.array([[2, 4]], np.float32))
    line = ("predict", "--net", "input 2; linear 2", tmp_path / "x.npy", "--raw")
    line += ("--weights", write_tensors(tmp_path / "w.safetensors", tensors))
    assert "--normalize" in xarxa.fails(*line, status=2)
    xarxa(*line, "--normalize", "none", "--out", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [[20, -4]]


def test_weights_continue_from_a_model(xarxa, trained, clusters, tmp_path):
    options = ("--weights", trained[0], "--epochs", 1, "--lr", 1e-12, "--out", tmp_path)
    result = xarxa.json("train", "--data", clusters, *options)
    assert result["val_loss"] == pytest.approx(trained[1]["val_loss"], abs=1e-6)


def test_info_describes_a_network_a_model_and_data(xarxa, trained, clusters):
    resnet = xarxa.json("info", "resnet18")
    assert resnet["parameters"] == 11_689_512  # as torchvision documents it
    assert resnet["prediction"]["flops"] == pytest.approx(2 * 1.814e9, rel=1e-3)
    small = xarxa.json("info", "resnet18", "--batch", 2)
    assert small["training"]["memory_bytes"] < resnet["training"]["memory_bytes"]
    model = xarxa.json("info", trained[0])
    assert [layer["output"] for layer in model["layers"]] == ["16", "16", "3"]
    assert model["steps"] == 5 * 15
    assert xarxa.json("info", clusters)["training_samples"] == 120
    assert "147" in xarxa("info", trained[0]).stdout


def test_info_puts_the_flops_of_a_layer_without_parameters_in_their_column(xarxa):
    header, _, attention = xarxa("info", "input 8x6; attention 2").stdout.splitlines()[:3]
    assert header.endswith("FLOPs")
    assert len(attention) == len(header)


@pytest.mark.parametrize(("mode", "passes"), [((), 2), (("--inference",), 1)])
def test_bench_counts_the_work_that_it_timed(xarxa, mode, passes):
    result = xarxa.json("bench", "--net", "mlp-tiny", "--seconds", 0.05, "--threads", 1, *mode)
    assert result["samples_per_second"] > 0
    flops = passes * 2 * 784 * 10  # a first layer needs no gradient of its input
    assert result["gflops"] == pytest.approx(1e-9 * flops * result["samples_per_second"])


def test_devices_says_what_runs_and_why_the_rest_does_not(xarxa):
    devices = {device["name"]: device for device in xarxa.json("devices")["devices"]}
    assert devices["cpu"]["available"]
    assert devices["reference"]["available"]
    assert all(device["available"] or device["reason"] for device in devices.values())


def test_check_passes(xarxa):
    result = xarxa.json("check", "--cases", 2, "--threads", 1)
    assert result["passed"] > 30
    assert result["failed"] == 0


def test_runs_that_start_together_each_get_a_folder_and_a_refused_one_leaves_none(xarxa, tmp_path):
    here = type(xarxa)(xarxa.path, tmp_path)
    line = "train", "--data", "shapes", "--limit", 8, "--epochs", 1, "--threads", 1, "--net"
    for each in [here.start(*line, "linear outputs") for _ in range(4)]:
        assert each.wait() == 0, each.communicate()[1]
    here.fails(*line, "linear 4; batchnorm; linear outputs", "--batch", 1, status=2)
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == [
        f"shapes-{number}" for number in (1, 2, 3, 4)
    ]
