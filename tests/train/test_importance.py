"""eval --importance."""

import numpy as np
import pytest

from support.jobs import CLASSES, TINY, make_rows, write_rows

ROWS = make_rows(400)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("table") / "a.csv", ROWS)


def by_column(result, key="loss_increase"):
    return {each["column"]: each[key] for each in result["importance"]}


def test_a_linear_models_loss_rises_by_twice_each_columns_variance(xarxa, table, tmp_path):
    line = ("--target", "price", "--ignore", "id,kind,cost,w", "--net", "linear 1", "--val", 0)
    xarxa("train", "--data", table, *line, "--lr", 0.05, "--epochs", 30, "--out", tmp_path)
    result = xarxa.json("eval", tmp_path, "--data", table, "--importance")
    rises = by_column(result)
    assert list(rises)[:2] == ["size", "shop"]
    shops = {"north": 0, "east": 2, "west": 4, "": 2}
    terms = {
        "size": [3 * float(row["size"] or 0) for row in ROWS],
        "shop": [shops[row["shop"]] for row in ROWS],
    }
    spread = np.var([float(row["price"]) for row in ROWS])
    expected = {name: 2 * np.var(values) / spread for name, values in terms.items()}
    # Five shuffles of 400 rows, by a model that was fitted to noisy targets.
    assert rises == pytest.approx({**expected, "noise": 0, "day": 0}, rel=0.15, abs=0.01)
    assert by_column(result, "rmse_increase")["size"] > 2


def test_the_shuffles_follow_the_seed(xarxa, table, tmp_path):
    xarxa("train", "--data", table, *CLASSES, *TINY, "--lr", 0.03, "--out", tmp_path)
    line = ("eval", tmp_path, "--data", table, "--importance")
    first, again, other = (xarxa.json(*line, "--seed", seed) for seed in (1, 1, 2))
    assert first == again
    assert by_column(first) != by_column(other)
    assert first["loss"] == xarxa.json(*line[:-1])["loss"]
    assert by_column(first, "accuracy_drop")["size"] > 0.2
    assert "accuracy drop\nsize " in xarxa(*line).stdout


def test_a_column_of_a_series_moves_in_its_whole_window(xarxa, tmp_path):
    cause, noise = np.random.default_rng(0).normal(size=(2, 400)).round(3)
    rows = [{"noise": noise[i], "cause": cause[i], "y": cause[i - 4]} for i in range(400)]
    data = write_rows(tmp_path / "a.csv", rows)
    line = (
        "--window",
        4,
        "--net",
        "linear 1",
        "--lr",
        0.05,
        "--epochs",
        20,
        "--out",
        tmp_path / "run",
    )
    xarxa("train", "--data", data, *line)
    rises = by_column(xarxa.json("eval", tmp_path / "run", "--data", data, "--importance"))
    assert rises == pytest.approx({"cause": 2, "noise": 0, "y": 0}, abs=0.25)


def test_an_arrays_features_are_columns_and_a_pictures_pixels_are_not(xarxa, tmp_path):
    x = np.random.default_rng(0).normal(size=(100, 4)).astype("f4")
    for name, values in ("flat", x), ("image", x.reshape(100, 1, 2, 2)):
        np.savez(tmp_path / f"{name}.npz", x=values, y=(x[:, 2] > 0).astype(int))
    xarxa("train", "--data", tmp_path / "flat.npz", *TINY, "--lr", 0.05, "--out", tmp_path / "run")
    line = ("eval", tmp_path / "run", "--importance", "--data")
    assert xarxa.json(*line, tmp_path / "flat.npz")["importance"][0]["column"] == "input_2"
    assert "have neither" in xarxa.fails(*line, tmp_path / "image.npz", status=2)
