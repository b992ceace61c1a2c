"""Autoencoders: what they are trained on, their errors, and the threshold among those."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from support.runs import assert_same_run
from support.tasks import make_readings, task_recipes, write_csv, write_readings, write_stripes
from support.tensors import read_metadata, read_tensors

TASK = ("--task", "reconstruct")
DENSE = "linear 3; tanh; linear outputs"
CONVOLUTIONAL = "conv 4 pad=1; tanh; conv outputs pad=1"


@pytest.fixture
def predict(xarxa, tmp_path):
    def run(path, *options, model="run"):
        xarxa("predict", tmp_path / model, path, *options, "--out", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    return run


@pytest.mark.parametrize("net", [DENSE, CONVOLUTIONAL])
@pytest.mark.parametrize("options", [(), ("--augment", "flip,cutout", "--micro-batch", 3)])
def test_training_is_that_on_targets_which_copy_the_inputs(train, tmp_path, net, options):
    x = np.load(
        write_stripes(tmp_path / "a.npy", shape=(3 if net != DENSE else 1, 6, 8))
    ) / np.float32(255)
    np.save(tmp_path / "a.npy", x)
    np.savez(tmp_path / "b.npz", x=x, y=x)
    line = ("--normalize", "none", "--batch", 7, *options)
    own = train(tmp_path / "a.npy", *TASK, *line, net=net, epochs=2)
    tensors = read_tensors(tmp_path / "run" / "model.safetensors")
    net = net.replace("conv outputs", "conv 3")
    copied = train(tmp_path / "b.npz", "--task", "regress", *line, net=net, epochs=2)
    for key in "train_loss", "val_loss", "val_rmse":
        assert own[key] == pytest.approx(copied[key], rel=1e-6)
    for name, values in read_tensors(tmp_path / "run" / "model.safetensors").items():
        np.testing.assert_array_equal(tensors[name], values)


@pytest.mark.parametrize("layout", ["first", "last"])
@pytest.mark.parametrize("net", [DENSE, CONVOLUTIONAL])
def test_the_error_is_the_mean_square_of_the_scaled_differences(
    xarxa, train, predict, tmp_path, net, layout
):
    path = write_stripes(tmp_path / "a.npy")
    x = np.load(path)
    np.save(path, x if layout == "first" else x.transpose(0, 2, 3, 1))
    train(path, *TASK, net=net)
    scaling = json.loads(read_metadata(tmp_path / "run" / "model.safetensors")["preprocessing"])
    difference = predict(path, "--reconstruction").reshape(x.shape) - x
    errors = ((difference / np.reshape(scaling["inputs"]["deviation"], (3, 1, 1))) ** 2).mean(
        (1, 2, 3)
    )
    np.testing.assert_allclose(predict(path)[:, 0], errors, rtol=1e-5)
    facts = xarxa.json("eval", tmp_path / "run", "--data", path)
    assert facts["loss"] == pytest.approx(errors.mean(), rel=1e-5)
    assert facts["mean_error"] == pytest.approx(errors.mean(), rel=1e-5)
    assert facts["rmse"] == pytest.approx(np.sqrt((difference**2).mean()), rel=1e-5)


def test_the_default_finds_rows_whose_columns_disagree(xarxa, train, predict, tmp_path):
    usual, later = make_readings(500), make_readings(200, seed=1)
    validation = write_readings(tmp_path / "val.csv", make_readings(299, seed=2))
    result = train(
        write_readings(tmp_path / "a.csv", usual), *TASK, "--val", validation, net=None, epochs=30
    )
    assert result["names"] == [*"abcdef", "way=down", "way=up"]
    errors = np.sort(predict(validation)[:, 0])
    assert result["threshold"] == pytest.approx(errors[296], rel=1e-5)  # 0.99 * (299 + 1), from 1

    later[:5, 2] += 300 * -np.sign(later[:5, 2])  # each value is still a usual one
    path = write_readings(tmp_path / "b.csv", later)
    rows = list(csv.DictReader(xarxa("predict", tmp_path / "run", path).stdout.splitlines()))
    assert list(rows[0]) == ["input", "error", "anomaly"]
    flags = [row["anomaly"] == "1" for row in rows]
    assert flags == [float(row["error"]) > result["threshold"] for row in rows]
    assert all(flags[:5])
    assert sum(flags[5:]) < 10
    facts = xarxa.json("eval", tmp_path / "run", "--data", path)
    assert (facts["anomalies"], facts["threshold"]) == (sum(flags), result["threshold"])
    listed = xarxa.json("predict", tmp_path / "run", path, "--threshold", 1e6)["predictions"]
    assert [row["anomaly"] for row in listed] == [False] * 200


def test_each_saved_model_has_the_threshold_of_its_own_weights(xarxa, train, predict, tmp_path):
    np.save(tmp_path / "a.npy", make_readings(30))
    np.save(tmp_path / "b.npy", make_readings(20, seed=1))
    line = ("--val", tmp_path / "b.npy", "--lr", 0.5, "--schedule", "constant", "--batch", 2)
    assert train(tmp_path / "a.npy", *TASK, *line, net=DENSE, epochs=12)["best_epoch"] < 12
    for model in "run/model.safetensors", "run/best.safetensors":
        greatest = predict(tmp_path / "b.npy", model=model).max()
        assert xarxa.json("info", tmp_path / model)["threshold"] == pytest.approx(
            greatest, rel=1e-5
        )
    assert train(tmp_path / "a.npy", *TASK, "--val", 0, net=DENSE)["threshold"] is None
    assert xarxa("predict", tmp_path / "run", tmp_path / "b.npy").stdout.startswith("input,error\n")


def test_a_column_that_never_varied_counts_and_a_label_does_not(train, predict, write):
    rows = "".join(f"{i % 5},{i % 3},7,{i % 2}\n" for i in range(40))
    assert train(write(f"x,y,z,label\n{rows}"), *TASK, net=DENSE)["names"] == ["x", "y", "z"]
    usual, changed = predict(write("x,y,z\n1,1,7\n1,1,70\n", "b.csv"))[:, 0]
    assert changed > 100 * usual


@pytest.mark.parametrize("net", [None, "input 4x2; gru 5; linear outputs"])
def test_every_window_of_each_series_gets_an_error_and_its_last_date(
    xarxa, train, predict, tmp_path, net
):
    days = [f"2024-01-{day:02}" for day in range(1, 31)]
    rows = [[day, key, np.sin(i), np.cos(i)] for key in "pq" for i, day in enumerate(days)]
    path = write_csv(tmp_path / "a.csv", ["date", "key", "u", "v"], rows)
    result = train(path, *TASK, "--window", 4, "--series", "key", net=net)
    assert result["names"][-4:] == ["u-1", "v-1", "u", "v"]
    # Of each series' 27 windows, 5 validate, and the 3 that share rows with those are left out.
    assert (result["training_samples"], result["validation_samples"]) == (38, 10)
    rows[40][2] = 50
    write_csv(path, ["date", "key", "u", "v"], rows)
    found = list(csv.DictReader(xarxa("predict", tmp_path / "run", path).stdout.splitlines()))
    assert [(row["key"], row["date"]) for row in found] == [
        (key, day) for key in "pq" for day in days[3:]
    ]
    assert [row["input"] for row in found if float(row["error"]) > 100] == [
        f"{path}:{i}" for i in range(40, 44)
    ]
    assert predict(path, "--reconstruction").size == 54 * 8


def test_each_feature_of_an_array_of_steps_has_its_own_scaling(train, tmp_path):
    np.savez(tmp_path / "a.npz", x=make_readings(24 * 20).reshape(24, 20, 6), y=np.arange(24) % 2)
    assert train(tmp_path / "a.npz", *TASK, net=None)["input"] == "20x6"
    scaling = json.loads(read_metadata(tmp_path / "run" / "model.safetensors")["preprocessing"])
    assert len(scaling["inputs"]["mean"]) == 6


@pytest.mark.parametrize(
    ("folders", "counts"),
    [
        (["."], (10, 2)),
        (["cats", "dogs/old"], (10, 2)),
        (["train", "val"], (6, 6)),
        (["masks", "images"], (5, 1)),
        (["train/good", "train/good", "test/broken"], (6, 2)),  # a test part may have anomalies
    ],
)
def test_pictures_need_no_classes(xarxa, train, tmp_path, folders, counts):
    for i, picture in enumerate(np.load(write_stripes(tmp_path / "a.npy", 12, (3, 13, 18)))):
        folder = tmp_path / "set" / folders[i % len(folders)]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture.transpose(1, 2, 0)).save(folder / f"{i}.png")
    result = train(tmp_path / "set", *TASK, net=None)
    assert (result["training_samples"], result["validation_samples"]) == counts
    layers = {
        each["name"]: each["output"] for each in xarxa.json("info", tmp_path / "run")["layers"]
    }
    assert (layers["code"], list(layers.values())[-1]) == ("2x4x5", "3x13x18")
    streamed = train(tmp_path / "set", *TASK, net=None, env={"XARXA_PICTURE_MEMORY": 0})
    assert streamed["model"] == result["model"]
    assert xarxa.json("predict", tmp_path / "run", folder / "11.png")["predictions"][0]["error"] > 0


@pytest.mark.parametrize("name", ["table", "pictures"])
def test_a_run_resumes_to_the_same_bits_and_learns_alike_in_16_bits(xarxa, tmp_path, name):
    line = ("train", *task_recipes(tmp_path)[name], "--schedule", "constant", "--average", 4)
    xarxa(*line, "--out", tmp_path / "short")
    whole = xarxa.json(*line, "--epochs", 4, "--out", tmp_path / "long")
    xarxa("train", "--resume", tmp_path / "short", "--epochs", 4)
    assert_same_run(tmp_path / "short", tmp_path / "long")
    half = xarxa.json(*line, "--epochs", 4, "--precision", "bf16", "--out", tmp_path / "half")
    assert half["threshold"] == pytest.approx(whole["threshold"], rel=0.03)  # bf16 has 8 bits


def test_bce_takes_inputs_from_0_to_1(xarxa, train, predict, tmp_path):
    path = write_stripes(tmp_path / "a.npy")
    line = ("train", "--data", path, *TASK, "--net", DENSE, "--loss", "bce")
    assert "--normalize unit" in xarxa.fails(*line, status=2)
    train(path, *TASK, "--loss", "bce", "--normalize", "unit", net=f"{DENSE}; sigmoid")
    np.testing.assert_allclose(
        predict(path, "--reconstruction"), 255 * predict(path, "--raw"), rtol=1e-5
    )


def test_what_cannot_be_reconstructed_is_refused(xarxa, tmp_path):
    line = ("train", "--data", write_readings(tmp_path / "a.csv", make_readings(30)), *TASK)
    assert "takes 8 and gives 3" in xarxa.fails(*line, "--net", "linear 3")
    assert "forecasts nothing" in xarxa.fails(*line, "--window", 3, "--horizon", 2, status=2)
    np.savez(tmp_path / "a.npz", x=np.ones((4, 5, 2)), lengths=[5, 4, 3, 5])
    assert "of one length" in xarxa.fails("train", "--data", tmp_path / "a.npz", *TASK)


def test_an_onnx_file_and_a_further_training_keep_the_task(xarxa, train, predict, tmp_path):
    path = write_readings(tmp_path / "a.csv", make_readings(40))
    threshold = train(path, *TASK, net=DENSE)["threshold"]
    xarxa("export", tmp_path / "run", "--out", tmp_path / "a.onnx")
    np.testing.assert_array_equal(predict(path, model="a.onnx"), predict(path))
    assert xarxa.json("info", tmp_path / "a.onnx")["threshold"] == threshold
    assert train(path, "--weights", tmp_path / "a.onnx", net=None)["task"] == "reconstruct"
