"""predict --keep, --probabilities and --columns."""

import numpy as np
import pytest

from support.jobs import CLASSES, NUMBERS, TINY, make_rows, read_rows, write_rows

ROWS = make_rows(30)
AWKWARD = ["007", "1.50", "NA", "", " padded ", 'a "b", c', "two\nlines", "é", "-0", "1e3"]


@pytest.fixture(scope="module")
def runs(xarxa, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    data = write_rows(folder / "train.csv", ROWS)
    for name, columns in ("classes", CLASSES), ("numbers", NUMBERS):
        xarxa("train", "--data", data, *columns, *TINY, "--epochs", 1, "--out", folder / name)
    return folder


def test_kept_cells_are_as_the_file_had_them_and_follow_the_usual_columns(xarxa, runs, tmp_path):
    rows = [{**row, "note": note} for row, note in zip(ROWS, AWKWARD)]
    data = write_rows(tmp_path / "test.csv", rows, without=["kind"])
    plain = read_rows(xarxa("predict", runs / "classes", data).stdout)
    line = ("predict", runs / "classes", data, "--keep", "note,ID,size,5")
    kept = [{name: row[name] for name in ("note", "id", "size", "day")} for row in rows]
    written = read_rows(xarxa(*line).stdout)
    assert [list(row.items()) for row in written] == [
        [*a.items(), *b.items()] for a, b in zip(plain, kept)
    ]
    assert [row["kept"] for row in xarxa.json(*line)["predictions"]] == kept


def test_cells_stay_with_their_rows_across_blocks_and_files(xarxa, runs, tmp_path):
    many = write_rows(tmp_path / "many.csv", [{**ROWS[i % 30], "id": i} for i in range(66000)])
    line = ("predict", runs / "numbers", runs / "train.csv", many, "--threads", 1)
    ids = xarxa(*line, "--keep", "id", "--columns", "id").stdout.split()
    assert ids == ["id", *(row["id"] for row in ROWS), *map(str, range(66000))]


def test_probabilities_are_those_of_the_array(xarxa, runs, tmp_path):
    line = ("predict", runs / "classes", runs / "train.csv")
    xarxa(*line, "--out", tmp_path / "all.npy")
    expected = np.load(tmp_path / "all.npy")
    rows = read_rows(xarxa(*line, "--probabilities").stdout)
    assert list(rows[0]) == ["input", "class", "probability", "a", "b", "c"]
    assert (np.float32([[row[name] for name in "abc"] for row in rows]) == expected).all()
    listed = xarxa.json(*line, "--probabilities")["predictions"]
    assert (np.float32([list(row["probabilities"].values()) for row in listed]) == expected).all()


def test_a_lone_output_gives_both_classes(xarxa, tmp_path):
    data = write_rows(tmp_path / "a.csv", make_rows(30, classes=2))
    xarxa("train", "--data", data, *CLASSES, "--net", "linear 1", "--out", tmp_path / "run")
    for row in read_rows(xarxa("predict", tmp_path / "run", data, "--probabilities").stdout):
        assert float(row["a"]) + float(row["b"]) == pytest.approx(1)
        assert float(row[row["class"]]) == pytest.approx(float(row["probability"]), rel=1e-5)


def test_a_submission_is_one_command(xarxa, runs, tmp_path):
    line = ("predict", runs / "classes", runs / "train.csv", "--keep", "id", "--probabilities")
    xarxa(*line, "--columns", "Id,Kind=class,b", "--out", tmp_path / "submission.csv")
    expected = [f"{row['id']},{row['class']},{row['b']}" for row in read_rows(xarxa(*line).stdout)]
    assert (tmp_path / "submission.csv").read_text().splitlines() == ["Id,Kind,b", *expected]


def test_a_kept_target_leaves_its_name_to_the_prediction(xarxa, runs):
    rows = read_rows(
        xarxa("predict", runs / "numbers", runs / "train.csv", "--keep", "price").stdout
    )
    assert list(rows[0]) == ["input", "price", "cost", "price (kept)"]
    assert [row["price (kept)"] for row in rows] == [row["price"] for row in ROWS]


def test_a_kept_formula_stays_text(xarxa, runs, tmp_path):
    data = write_rows(tmp_path / "a.csv", [{**row, "=A1": "=1+1"} for row in ROWS[:2]])
    line = ("predict", runs / "classes", data, "--keep", "=A1", "--columns", "=A1")
    assert xarxa(*line).stdout.split() == ["'=A1", "'=1+1", "'=1+1"]
    assert xarxa(*line, "--verbatim").stdout.split() == ["=A1", "=1+1", "=1+1"]


@pytest.mark.parametrize(
    ("run", "options", "status", "message"),
    [
        ("classes", ("--keep", "shoop"), 1, "did you mean 'shop'?"),
        ("classes", ("--keep", "id", "--out", "a.npy"), 2, "write a .csv"),
        ("classes", ("--columns", "id"), 2, "no column 'id', only input, class, probability"),
        ("classes", ("--columns", "class", "--json"), 2, "--columns is for CSV"),
        ("numbers", ("--probabilities",), 2, "this model predicts numbers"),
    ],
)
def test_columns_that_cannot_be_written_are_refused(xarxa, runs, run, options, status, message):
    assert message in xarxa.fails(
        "predict", runs / run, runs / "train.csv", *options, status=status
    )


def test_an_array_has_no_cells_to_keep(xarxa, runs, tmp_path):
    size = xarxa.json("info", runs / "classes")["input_size"]
    np.save(tmp_path / "a.npy", np.zeros((2, size), "f4"))
    line = ("predict", runs / "classes", tmp_path / "a.npy", "--keep", "id")
    assert "this is no table" in xarxa.fails(*line, status=2)
