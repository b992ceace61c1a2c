"""A GPU makes inputs of a table's fields, and windows of a series' rows, as the CPU does."""

import json

import numpy as np
import pytest
from gpu_runs import Target

from support.jobs import CLASSES, TINY, make_rows, write_rows
from support.samples import MANY_CATEGORIES, PROMOTIONS, write_many_categories, write_promotions
from support.tensors import read_tensors


@pytest.mark.parametrize("device", ["opencl", "stand_in"])
@pytest.mark.parametrize(
    ("front", "options"),
    [
        ("", ()),
        ("", ("--window", 3)),
        ("dropout 0.1;", ()),
        ("ramps 140 bins=16;", ("--average", 2)),
    ],
    ids=["lookup", "windows", "dense", "ramps"],
)
def test_a_table_trains_and_predicts_as_on_the_cpu(
    xarxa, request, tmp_path, device, front, options
):
    data = write_many_categories(tmp_path / "a.csv")
    recipe = ("--data", data, "--net", front + MANY_CATEGORIES, "--limit", 250, "--epochs", 1)
    recipe += ("--optimizer", "sgd", "--lr", 0.02, "--batch", 50, *options)
    results = []
    for target in Target(xarxa, "cpu", {}), request.getfixturevalue(device):
        run = tmp_path / target.device
        target("train", *recipe, "--out", run)
        target("predict", run, data, "--out", run / "out.npy")
        weights = read_tensors(run / "model.safetensors")["first.weight"]
        results.append(np.append(weights, np.load(run / "out.npy")))
    # Only the order of sums differs.
    np.testing.assert_allclose(*results, rtol=0, atol=1e-5, equal_nan=False)


@pytest.mark.parametrize("device", ["opencl", "stand_in"])
def test_sample_weights_and_importance_are_as_on_the_cpu(xarxa, request, tmp_path, device):
    data = write_rows(tmp_path / "a.csv", make_rows(80))
    recipe = ("--data", data, *CLASSES, *TINY[:2], "--sample-weights", "w", "--val", 0)
    recipe += ("--optimizer", "sgd", "--epochs", 2, "--batch", 20)
    results = []
    for target in Target(xarxa, "cpu", {}), request.getfixturevalue(device):
        run = tmp_path / target.device
        target("train", *recipe, "--out", run)
        result = json.loads(target("eval", run, "--data", data, "--importance", "--json").stdout)
        rises = {each["column"]: each["loss_increase"] for each in result["importance"]}
        results.append({**rises, "loss": result["loss"]})
    assert results[1] == pytest.approx(results[0], abs=1e-5)  # only the order of sums differs


@pytest.mark.parametrize("device", ["opencl", "stand_in"])
@pytest.mark.parametrize("network", [(), ("--net", "linear outputs")], ids=["default", "dense"])
def test_quantiles_are_forecast_as_on_the_cpu(xarxa, request, tmp_path, device, network):
    recipe = ("--data", write_promotions(tmp_path / "a.csv"), *PROMOTIONS, *network)
    results = [
        target("train", *recipe, "--out", tmp_path / target.device)
        and read_tensors(tmp_path / target.device / "model.safetensors")
        for target in (Target(xarxa, "cpu", {}), request.getfixturevalue(device))
    ]
    for name, expected in results[0].items():
        np.testing.assert_allclose(results[1][name], expected, rtol=0, atol=1e-5, equal_nan=False)
