"""Several labels for a sample: every way to write them gives the same model and figures."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from support.runs import assert_same_run
from support.tasks import LABELS, make_labelled, write_csv, write_tags
from support.tensors import read_tensors

TASK = ("--task", "multilabel")
X, Y = make_labelled()


def weights(tmp_path):
    return read_tensors(tmp_path / "run" / "model.safetensors")["1.weight"].tobytes()


def write_answers(path, no, yes, names=LABELS):
    rows = [[*x, *(yes if has else no for has in y)] for x, y in zip(X, Y)]
    return write_csv(path, [*"abcd", *names], rows)


def counts(xarxa, path, *options):
    facts = xarxa.json("info", path, *TASK, *options)
    return dict(zip(facts["names"], facts["class_counts"]))


@pytest.mark.parametrize(
    "spell",
    [
        "|".join,
        "; ".join,
        ",".join,
        "\n".join,
        " / ".join,
        "\u3001".join,
        lambda tags: ", ".join(tags).replace(" ", "\xa0"),
        str,
        json.dumps,
        lambda tags: str(tuple(tags)),
        lambda tags: str(np.array(tags)),
        lambda tags: "{" + ",".join(f'"{tag}"' if " " in tag else tag for tag in tags) + "}",
        lambda tags: "".join(f"{tag}, " for tag in tags) or "none",
        lambda tags: (";" if len(tags) == 3 else ", ").join(tags),
        lambda tags: "|".join(tags + [tag.upper() for tag in tags]),
    ],
)
def test_lists_of_tags_are_read_however_they_are_written(xarxa, tmp_path, spell):
    path = write_tags(tmp_path / "a.csv", spell)
    assert counts(xarxa, path) == dict(zip(LABELS, Y.sum(0)))


def test_spaces_part_tags_unless_something_else_does_or_is_given(xarxa, tmp_path):
    names = ["10", "9", "tcp/ip"]
    found = counts(xarxa, write_tags(tmp_path / "a.csv", " ".join, names))
    assert list(found.items()) == [(names[i], Y[:, i].sum()) for i in (1, 0, 2)]
    path = write_tags(tmp_path / "b.csv", "+".join)
    assert counts(xarxa, path, "--label-separator", "+") == dict(zip(LABELS, Y.sum(0)))
    assert "one ASCII character" in xarxa.fails(
        "info", path, *TASK, "--label-separator", "++", status=2
    )


def test_a_stray_comma_does_not_make_labels_of_whole_lists(xarxa, write):
    cells = ["cat", "dog", "eel", "cat dog", "dog\xa0eel", "cat dog eel", '"cat, eel"']
    path = write("x,tags\n" + "".join(f"{i % 3},{cell}\n" for i, cell in enumerate(cells)))
    assert counts(xarxa, path) == {"cat": 4, "dog": 4, "eel": 4}
    assert "no row has a label" in xarxa.fails("info", write("x,z,tags\n1,2,\n3,5,\n"), *TASK)


def test_lists_that_are_taken_for_classes_get_a_warning(train, tmp_path):
    result = train(write_tags(tmp_path / "a.csv"), "--target", "tags")
    assert (result["task"], result["outputs"]) == ("classify", 7)
    assert "give --task multilabel" in result["warnings"][0]


def test_several_columns_may_each_name_a_tag(xarxa, write):
    path = write("x,first,second\n1,old dog,cat\n2,cat,\n3,eel,old dog\n4,,\n")
    assert counts(xarxa, path, "--target", "first,second") == {"cat": 2, "eel": 1, "old dog": 2}


def test_answers_tags_and_arrays_give_the_same_weights(train, tmp_path):
    result = train(write_tags(tmp_path / "a.csv"), *TASK)
    assert (result["task"], result["names"], result["recipe"]["loss"]) == (
        "multilabel",
        LABELS,
        "bce",
    )
    expected = weights(tmp_path)
    for no, yes in [(0, 1), ("No", "YES"), (False, True), ("", "x"), (-1, 1), ("0.0", "1.0")]:
        path = write_answers(tmp_path / "b.csv", no, yes)
        assert train(path, *TASK, "--target", ",".join(LABELS))["names"] == LABELS
        assert weights(tmp_path) == expected
    for y in Y, Y.astype(np.float64), 2 * Y.astype(int) - 1:
        np.savez(tmp_path / "c.npz", x=X, y=y)
        train(tmp_path / "c.npz", *TASK)
        assert weights(tmp_path) == expected


def test_without_the_task_flags_are_fitted_as_they_were(xarxa, train, tmp_path):
    path = write_answers(tmp_path / "a.csv", 0, 1)
    result = train(path, "--target", ",".join(LABELS))
    assert (result["task"], result["recipe"]["loss"], result["val_f1"]) == ("regress", "mse", None)
    result = train(path, "--target", ",".join(LABELS), "--loss", "bce")
    assert result["val_accuracy"] is None
    assert result["val_rmse"] > 0
    assert xarxa("predict", tmp_path / "run", path).stdout.startswith("input,big cat,dog,eel\n")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "1,yes,no\n2,no,yes\n3,yse,no\n4,no,no",
            "t.csv:4: column 'p' says yes or no to a label, but this cell is 'yse'",
        ),
        (
            "1,1,0\n2,0,2\n3,1,1\n4,0,0",
            "t.csv:3: column 'q' says yes or no to a label, but this cell is '2'",
        ),
        (
            "1,1,0\n2,0,1\n3,-1,1\n4,0,0",
            "t.csv:4: column 'p' says yes or no to a label, but this cell is '-1'",
        ),
    ],
)
def test_a_cell_that_is_no_answer_is_refused_with_its_line(xarxa, write, rows, message):
    assert message in xarxa.fails("info", write(f"x,p,q\n{rows}\n"), *TASK, "--target", "p,q")


def test_rows_with_a_missing_answer_are_left_out(xarxa, write):
    path = write("x,p,q\n1,1,0\n2,,1\n3,0,NA\n4,0,1\n5,-1,1\n6,1,1\n")
    facts = xarxa.json("info", path, *TASK, "--target", "p,q", "--missing=-1,NA")
    assert (facts["training_samples"], facts["class_counts"]) == (3, [2, 2])


def test_what_cannot_be_labels_is_refused(xarxa, write, tmp_path):
    np.savez(tmp_path / "a.npz", x=X, y=np.arange(len(X)) % 3)
    assert "sample 2 (from 0) has the target 2" in xarxa.fails("info", tmp_path / "a.npz", *TASK)
    assert "each sample has one class" in xarxa.fails("info", "shapes", *TASK)
    many = write("x,tags\n" + "".join(f"{i % 7},a{i}|b{i}\n" for i in range(5001)))
    assert "t.csv:5002: column 'tags' has more than the limit" in xarxa.fails("info", many, *TASK)
    line = ("train", "--data", write_tags(tmp_path / "a.csv"), *TASK)
    assert "leave --loss out" in xarxa.fails(*line, "--loss", "mse", status=2)


def test_the_default_learns_them_and_eval_counts_what_predict_names(xarxa, train, tmp_path):
    path, run = write_tags(tmp_path / "a.csv", count=300), tmp_path / "run"
    result = train(path, *TASK, net=None, epochs=15)
    assert result["val_f1"] > 0.85
    assert np.mean([each["f1"] for each in result["labels"]]) == pytest.approx(result["val_f1"])

    rows = list(csv.DictReader(xarxa("predict", run, path).stdout.splitlines()))
    assert list(rows[0]) == ["input", "labels", *LABELS]
    shares = np.array([[float(row[name]) for name in LABELS] for row in rows])
    taken, actual = shares > 0.5, make_labelled(300)[1]
    ranked = [[LABELS[i] for i in np.argsort(-row, kind="stable")] for row in shares]
    named = [names[:count] for names, count in zip(ranked, taken.sum(1))]
    assert [row["labels"] for row in rows] == ["|".join(names) for names in named]
    listed = xarxa.json("predict", run, path)["predictions"]
    assert [row["labels"] for row in listed] == named
    assert list(listed[0]["probabilities"].values()) == pytest.approx(shares[0])
    listed = xarxa.json("predict", run, path, "--top", 2)["predictions"]
    assert [row["labels"] for row in listed] == [names[:2] for names in ranked]
    listed = xarxa.json("predict", run, path, "--threshold", 0.9)["predictions"]
    assert [len(row["labels"]) for row in listed] == list((shares > 0.9).sum(1))

    facts, right = xarxa.json("eval", run, "--data", path), (taken & actual).sum(0)
    f1 = 2 * right / (taken.sum(0) + actual.sum(0))
    for key, values in [
        ("precision", right / taken.sum(0)),
        ("recall", right / actual.sum(0)),
        ("f1", f1),
    ]:
        assert [each[key] for each in facts["labels"]] == pytest.approx(values)
    assert facts["f1"] == pytest.approx(f1.mean())
    assert facts["micro_f1"] == pytest.approx(2 * right.sum() / (taken.sum() + actual.sum()))
    assert facts["accuracy"] == pytest.approx((taken == actual).all(1).mean())
    assert f"{100 * f1[1]:.2f}%" in xarxa("eval", run, "--data", path).stdout


def test_later_files_are_matched_with_the_models_labels(xarxa, train, write, tmp_path):
    train(write_tags(tmp_path / "a.csv"), *TASK)
    later = write('a,b,c,d,tags\n1,2,3,4,Big Cat\n2,1,3,4,"eel, fox"\n3,1,2,0,eel dog\n')
    facts = xarxa.json("eval", tmp_path / "run", "--data", later)
    assert [each["samples"] for each in facts["labels"]] == [1, 1, 2]
    assert (
        "t.csv:3: left out 1 label that the training data has not, first 'fox'"
        in facts["warnings"][0]
    )
    other = write("a,b,c,d,tags\n1,2,3,4,fox\n")
    assert "no label is among" in xarxa.fails("eval", tmp_path / "run", "--data", other)


def test_a_list_of_pictures_has_tags_or_answers(xarxa, train, write, tmp_path):
    names = ["blue", "green", "red"]
    for i, row in enumerate(Y[:40]):
        Image.new("RGB", (8, 8), tuple(200 * int(has) for has in row[::-1])).save(
            tmp_path / f"{i}.png"
        )
    tags = [[name for name, has in zip(names, row) if has] for row in Y[:40]]
    typed = write(
        "file tags\n" + "".join(f"{i}.png {' '.join(row)}\n" for i, row in enumerate(tags)), "a.txt"
    )
    result = train(typed, *TASK, net=None, epochs=20)
    assert (result["format"], result["names"], result["val_f1"]) == ("picture-list", names, 1)
    rows = [[f"{i}.png", *row[::-1].astype(int)] for i, row in enumerate(Y[:40])]
    columns = write_csv(tmp_path / "b.csv", ["file", *names[::-1]], rows)
    figures = [
        xarxa.json("eval", tmp_path / "run", "--data", each)["labels"] for each in (typed, columns)
    ]
    assert figures[0] == figures[1]
    assert [each["samples"] for each in figures[0]] == list(Y[:40].sum(0))


def test_a_run_resumes_to_the_same_bits(xarxa, tmp_path):
    line = ("train", "--data", write_tags(tmp_path / "a.csv"), *TASK, "--net", "linear outputs")
    line += ("--schedule", "constant", "--threads", 1)
    xarxa(*line, "--epochs", 2, "--out", tmp_path / "short")
    xarxa(*line, "--epochs", 4, "--out", tmp_path / "long")
    assert "big cat" in xarxa("train", "--resume", tmp_path / "short", "--epochs", 4).stdout
    assert_same_run(tmp_path / "short", tmp_path / "long")


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_class_weights_balance_each_label(train, tmp_path, device):
    """One step of plain descent, against the gradient of BCEWithLogitsLoss(pos_weight=...)."""
    path = write_answers(tmp_path / "t.csv", 0, 1)
    line = [*TASK, "--target", ",".join(LABELS), "--val", 0, "--device", device, "--batch", "full"]
    line += ["--normalize", "none", "--optimizer", "sgd", "--momentum", 0, "--weight-decay", 0]
    train(path, *line)
    start = (tmp_path / "run" / "model.safetensors").rename(tmp_path / "start.safetensors")
    step = ["--weights", start, "--lr", 1, "--schedule", "constant", "--class-weights", "balanced"]
    train(path, *line, *step)
    before, after = read_tensors(start), read_tensors(tmp_path / "run" / "model.safetensors")
    likely = 1 / (1 + np.exp(-(X @ before["1.weight"].T + before["1.bias"])))
    slopes = np.where(Y, (likely - 1) * (~Y).sum(0) / Y.sum(0), likely) / Y.size
    assert np.allclose(before["1.weight"] - after["1.weight"], slopes.T @ X, atol=1e-6)
