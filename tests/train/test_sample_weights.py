"""A row with a weight of 2 counts as it would if it were there twice."""

import numpy as np
import pytest

from support.jobs import CLASSES, NUMBERS, TINY, make_rows, repeated, write_rows
from support.runs import assert_same_run
from support.tensors import read_tensors

ROWS = make_rows()
WEIGHTED = ("--sample-weights", "w")
DESCENT = (*TINY, "--batch", "full", "--epochs", 6, "--optimizer", "sgd", "--lr", 0.3)


def weights(run):
    tensors = read_tensors(run / "model.safetensors")
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name, rows in ("train", ROWS[:60]), ("val", ROWS[60:]):
        write_rows(folder / f"{name}.csv", rows)
        write_rows(folder / f"{name}-repeated.csv", repeated(rows))
    return folder


@pytest.mark.parametrize(
    "options",
    [
        CLASSES,
        NUMBERS,
        (*CLASSES, "--class-weights", "balanced", "--label-smoothing", 0.1),
        (*NUMBERS, "--micro-batch", 7),
        (*CLASSES, "--device", "reference"),
    ],
    ids=["classes", "numbers", "balanced", "blocks", "reference"],
)
def test_weights_give_what_repeated_rows_give(xarxa, files, tmp_path, options):
    results = []
    for name, more in ("", WEIGHTED), ("-repeated", ()):
        train, val, run = (
            files / f"train{name}.csv",
            files / f"val{name}.csv",
            tmp_path / f"r{name}",
        )
        line = ("--data", train, "--val", val, *DESCENT, *options, *more, "--out", run)
        trained, measured = xarxa.json("train", *line), xarxa.json("eval", run, "--data", val)
        figures = [trained[key] for key in ("train_loss", "val_loss", "val_accuracy", "val_rmse")]
        figures += [measured[key] for key in ("loss", "accuracy", "auc", "rmse", "mae", "r2")]
        results.append((weights(run), [figure for figure in figures if figure is not None]))
    # Only the order of sums differs.
    np.testing.assert_allclose(results[0][0], results[1][0], rtol=0, atol=1e-5, equal_nan=False)
    assert results[0][1] == pytest.approx(results[1][1], rel=1e-4)


def test_weights_count_in_batches_of_one(xarxa, tmp_path):
    rows = [{"x": i % 4 // 2, "y": 10 * (i % 2) + 0.5, "w": 1 + 8 * (i % 2)} for i in range(200)]
    data = write_rows(tmp_path / "a.csv", rows)
    line = ("--net", "linear 1", "--batch", 1, "--optimizer", "sgd", "--lr", 0.01, "--val", 0)
    xarxa("train", "--data", data, *WEIGHTED, *line, "--epochs", 4, "--out", tmp_path / "run")
    answer = xarxa.json("predict", tmp_path / "run", data)["predictions"][0]["values"]
    assert answer == pytest.approx([9.5], abs=0.3)  # the plain mean is 5.5


def test_equal_weights_change_no_bit(xarxa, tmp_path):
    data = write_rows(tmp_path / "a.csv", [{**row, "w": 4} for row in ROWS])
    line = ("train", "--data", data, *CLASSES, *TINY, "--batch", 16, "--class-weights", "balanced")
    xarxa(*line, "--out", tmp_path / "plain")
    xarxa(*line, *WEIGHTED, "--out", tmp_path / "weighted")
    assert weights(tmp_path / "plain").tobytes() == weights(tmp_path / "weighted").tobytes()


def test_a_resumed_run_has_the_same_bits_and_notices_other_weights(xarxa, tmp_path):
    data = write_rows(tmp_path / "a.csv", ROWS)
    line = ("train", "--data", data, *CLASSES, *TINY, *WEIGHTED, "--batch", 16)
    line += ("--schedule", "constant")
    xarxa(*line, "--epochs", 4, "--out", tmp_path / "whole")
    xarxa(*line, "--epochs", 2, "--out", tmp_path / "parts")
    xarxa("train", "--resume", tmp_path / "parts", "--epochs", 4)
    assert_same_run(tmp_path / "parts", tmp_path / "whole")
    write_rows(data, [{**ROWS[0], "w": 5}, *ROWS[1:]])
    assert "not what the run" in xarxa.fails("train", "--resume", tmp_path / "parts", "--epochs", 5)


def test_other_files_need_not_have_the_column(xarxa, files, tmp_path):
    run, full = tmp_path / "run", files / "val.csv"
    bare = write_rows(tmp_path / "bare.csv", ROWS[60:], without=["w"])
    spoiled = write_rows(tmp_path / "spoiled.csv", [{**row, "w": "?!"} for row in ROWS[60:]])
    line = ("--data", files / "train.csv", "--val", bare, *CLASSES, *TINY, *WEIGHTED)
    trained = xarxa.json("train", *line, "--out", run)
    answers = [
        xarxa("predict", run, path, "--columns", "probability") for path in (full, bare, spoiled)
    ]
    assert answers[0].stdout == answers[1].stdout == answers[2].stdout
    assert "all rows count alike" in xarxa("eval", run, "--data", bare).stderr
    plain = xarxa.json("eval", run, "--data", bare)["loss"]
    assert (
        plain
        == pytest.approx(trained["val_loss"])
        != xarxa.json("eval", run, "--data", full)["loss"]
    )


def test_eval_weighs_a_model_that_was_trained_without(xarxa, files, tmp_path):
    xarxa("train", "--data", files / "train.csv", *NUMBERS, *TINY, "--out", tmp_path)
    expected = xarxa.json("eval", tmp_path, "--data", files / "val-repeated.csv")["rmse"]
    renamed = write_rows(tmp_path / "a.csv", [{**row, "n": row["w"]} for row in ROWS[60:]], ["w"])
    for path, name in (files / "val.csv", "w"), (renamed, "n"):
        result = xarxa.json("eval", tmp_path, "--data", path, "--sample-weights", name)
        assert result["rmse"] == pytest.approx(expected, rel=1e-6)
    line = ("eval", tmp_path, "--data", renamed, "--sample-weights", "size")
    assert "'size' is one that the model reads" in xarxa.fails(*line, status=2)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (-1, "a.csv:5: the weight in column 'w' is negative"),
        ("", "a.csv:5: the weight in column 'w' is missing"),
        ("NA", "a.csv:5: the weight in column 'w' is missing"),
        ("heavy", "a.csv:5: column 'w' holds numbers, but this cell is 'heavy'"),
        (0, "--sample-weights are 0"),
    ],
)
def test_a_weight_that_is_no_amount_is_named(xarxa, tmp_path, cell, message):
    rows = [{**row, "w": cell if i == 3 else 0} for i, row in enumerate(ROWS)]
    line = ("--data", write_rows(tmp_path / "a.csv", rows), *CLASSES, *WEIGHTED)
    assert message in xarxa.fails("train", *line)


def test_weights_are_refused_where_they_would_be_lost(xarxa, files):
    assert "this is no table" in xarxa.fails("info", "shapes", *WEIGHTED, status=2)
    line = ("train", "--data", files / "train.csv", "--target", "w", *WEIGHTED)
    assert "'w' is a target" in xarxa.fails(*line, status=2)
