"""Without --net, a table gets ramps, two hidden layers and a recipe that suit its size."""

import json
import math
import re

import numpy as np
import pytest

from support.runs import assert_same_run, read_metrics
from support.samples import write_many_categories
from support.tensors import read_tensors


@pytest.fixture
def train(xarxa, tmp_path):
    def run(data, *options, out="run"):
        words = ("--data", data, "--threads", 1, "--out", tmp_path / out, "--force", *options)
        return xarxa.json("train", *words)

    return run


def write_table(path, **columns):
    """NaN is an empty cell."""
    rows = (
        ",".join("" if cell != cell else str(cell) for cell in row)
        for row in zip(*columns.values())
    )
    path.write_text("\n".join([",".join(columns), *rows]) + "\n")
    return path


def write_arrays(path, rows=150, **more):
    x = np.random.default_rng(0).normal(size=(rows, 4)).astype("f4")
    arrays = {"x_train": x, "y_train": x[:, 0] * x[:, 1]}
    np.savez(path, **{**arrays, **{name: make(x) for name, make in more.items()}})
    return path


def choice(result):
    notes = "\n".join(result["notes"])
    network, recipe = (re.search(f"chose the {it}: (.*)", notes)[1] for it in ("network", "recipe"))
    return ["--net", network, *recipe.split()]


@pytest.mark.parametrize("kind", ["table", "flags", "no validation"])
def test_the_printed_choice_gives_the_same_bits(train, tmp_path, kind):
    data, given = tmp_path / "a.npz", ("--val", 0) if kind == "no validation" else ()
    if kind == "flags":
        write_arrays(data, 60, y_train=lambda x: (x[:, :3] > 0).astype("f4"))
    else:
        data = write_many_categories(tmp_path / "a.csv")
        given += ("--limit", 100)
    train(data, *given, *choice(train(data, *given)), out="again")
    models = ((tmp_path / run / "model.safetensors").read_bytes() for run in ("run", "again"))
    assert len(set(models)) == 1


def test_the_best_epoch_is_kept_and_a_given_length_is_run_to_its_end(train, tmp_path):
    random = np.random.default_rng(1)
    data = write_arrays(tmp_path / "a.npz", y_train=lambda x: random.normal(size=len(x)))
    result = train(data)
    assert (result["stopped_by"], result["epochs"] < 200) == ("patience", True)
    losses = [record["val_loss"] for record in read_metrics(tmp_path / "run")]
    assert result["val_loss"] == pytest.approx(min(losses), rel=1e-10)
    assert min(losses) < losses[-1]
    assert train(data, "--epochs", 200)["epochs"] == 200


def test_no_epoch_is_picked_on_a_test_part(train, tmp_path):
    parts = {"x_test": lambda x: -x, "y_test": lambda x: x[:, 0] * x[:, 1]}
    result = train(write_arrays(tmp_path / "a.npz", **parts))
    assert result["validated_on_test"]
    assert not {"--save", "--patience"} & set(choice(result))
    assert result["val_rmse"] < 0.5  # of a deviation of 1


def test_a_fine_shape_is_learnt_despite_a_wild_value(train, tmp_path):
    x = np.random.default_rng(0).uniform(size=1500)
    y = np.sign(np.sin(25 * x))
    x[:3] = 1e4
    data = write_table(tmp_path / "a.csv", x=x, y=y)
    assert train(data, "--epochs", 15)["val_accuracy"] > 0.9


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_that_a_number_was_missing_is_an_input(train, tmp_path, precision):
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    x = np.where(y == 1, math.nan, 1000 + random.normal(size=600))
    data = write_table(tmp_path / "a.csv", x=x, other=random.normal(size=600), y=y)
    assert train(data, "--epochs", 10, "--precision", precision)["val_accuracy"] == 1
    ramps = read_tensors(tmp_path / "run/model.safetensors")
    marks = ramps["0.end"] < ramps["0.start"]
    assert list(ramps["0.input"][marks]) == [0]
    assert -ramps["0.shift"][marks] == pytest.approx(0.5, abs=0.05)


def test_a_column_of_ticks_is_left_out_with_its_remedy(train, tmp_path):
    y = np.arange(40) % 2
    data = write_table(tmp_path / "a.csv", x=np.where(y, "yes", ""), z=np.arange(40) % 7, y=y)
    assert "write another in its missing cells" in "".join(train(data, "--epochs", 1)["notes"])


def test_ramps_are_placed_by_the_training_rows_alone(train, tmp_path):
    placed = []
    for factor in 1, 100:
        other = write_table(tmp_path / "b.csv", x=factor * np.arange(9.5), y=np.arange(10) % 2)
        data = write_table(tmp_path / "a.csv", x=np.arange(100.0) ** 2 % 97, y=np.arange(100) % 2)
        train(data, "--val", other, "--epochs", 1, "--normalize", "none")
        placed.append(read_tensors(tmp_path / "run/model.safetensors")["0.end"])
    assert np.array_equal(*placed)
    assert set(placed[0][1:]) <= set(np.arange(100) ** 2 % 97)


def test_rare_categories_get_an_embedding(train, tmp_path):
    item = np.random.default_rng(0).integers(1500, size=9000)
    data = write_table(tmp_path / "a.csv", item=[f"i{i}" for i in item], y=item % 2)
    result = train(data, "--epochs", 12)
    assert "name=embedding" in choice(result)[1]
    assert result["val_accuracy"] > 0.95
    assert read_tensors(tmp_path / "run/model.safetensors")["0.input"].size < 600


def test_thirty_rows_and_several_targets_are_learnt(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(30, 2))
    data = write_table(tmp_path / "a.csv", a=x[:, 0], b=x[:, 1], c=x.sum(1), d=x[:, 0] - x[:, 1])
    assert train(data, "--target", "c,d")["val_rmse"] < 0.4  # of a deviation of 1.4


def test_the_report_of_a_short_run_on_many_columns_has_their_importance(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(500, 30)).round(2)
    train(
        write_table(tmp_path / "a.csv", **{f"c{i}": x[:, i] for i in range(30)}, y=x[:, 7]),
        "--epochs",
        3,
    )
    facts = json.loads((tmp_path / "run/run.json").read_text())
    assert facts["importance"]["columns"][0]["column"] == "c7"


def test_a_wide_table_gets_one_ramp_a_number(train, tmp_path):
    x = np.random.default_rng(0).normal(size=(100, 600)).astype("f4")
    np.savez(tmp_path / "a.npz", x_train=x, y_train=x[:, 0])
    assert choice(train(tmp_path / "a.npz", "--epochs", 1))[1].startswith("ramps 600 bins=1;")


def test_too_few_ramps_are_refused_and_fewer_than_wanted_make_shorter_staircases(
    xarxa, train, tmp_path
):
    data = write_arrays(tmp_path / "a.npz")
    message = xarxa.fails("train", "--data", data, "--net", "ramps 3; linear outputs")
    assert "has 3 ramps" in message
    assert "at least 4" in message
    train(data, "--net", "ramps 20; linear outputs", "--epochs", 1)
    inputs = read_tensors(tmp_path / "run/model.safetensors")["0.input"]
    assert list(inputs) == [i // 5 for i in range(20)]
    assert "put them first" in xarxa.fails("info", "input 3; relu; ramps 9")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_an_export_opens_again_with_its_ramps_whole(xarxa, train, tmp_path, precision):
    data = write_many_categories(tmp_path / "a.csv")
    train(data, "--epochs", 2)
    scores = []
    for name in "a.safetensors", "a.onnx":
        xarxa("export", tmp_path / "run", "--out", tmp_path / name, "--precision", precision)
        xarxa("predict", tmp_path / name, data, "--out", tmp_path / f"{name}.npy")
        scores.append(np.load(tmp_path / f"{name}.npy"))
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-5, equal_nan=False)
    whole, narrow = (
        read_tensors(tmp_path / it) for it in ("run/model.safetensors", "a.safetensors")
    )
    assert np.array_equal(whole["0.start"], narrow["0.start"])


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_an_averaged_run_resumes_to_the_same_bits(xarxa, train, tmp_path, precision):
    data = write_many_categories(tmp_path / "a.csv")
    recipe = ("--schedule", "constant", "--average", 50, "--precision", precision)
    train(data, *recipe, "--epochs", 4)
    train(data, *recipe, "--epochs", 2, out="parts")
    xarxa("train", "--resume", tmp_path / "parts", "--epochs", 4)
    assert_same_run(tmp_path / "run", tmp_path / "parts")


def test_the_average_weighs_each_step_by_its_age_and_leaves_training_alone(xarxa, train, tmp_path):
    data = write_arrays(tmp_path / "a.npz", 400)
    recipe = (
        "--val",
        data,
        "--net",
        "linear 5; tanh; linear 1",
        "--schedule",
        "constant",
        "--lr",
        0.05,
    )
    steps = []
    for count in range(1, 6):
        train(data, *recipe, "--steps", count)
        steps.append(read_tensors(tmp_path / "run/model.safetensors")["0.weight"])
    result = train(data, *recipe, "--steps", 5, "--average", 3)
    expected = np.average(steps, axis=0, weights=np.exp(np.arange(5) / 3))
    model, last = (
        read_tensors(tmp_path / f"run/{it}.safetensors") for it in ("model", "checkpoint")
    )
    np.testing.assert_allclose(model["0.weight"], expected, rtol=0, atol=1e-6)
    assert np.array_equal(last["0.weight"], steps[-1])
    measured = xarxa.json("eval", tmp_path / "run", "--data", data)
    assert measured["loss"] == pytest.approx(result["val_loss"], rel=1e-5)
