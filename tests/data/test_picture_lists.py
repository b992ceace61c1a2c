"""A table with a column of pictures' paths is a list of pictures."""

import pytest

LABELS = ["cat", "dog"] * 6


@pytest.fixture
def listed(tmp_path):
    """Writes a line for each of twelve pictures, of which the dogs are light."""

    def write(form, header="", labels=LABELS, name="my pets/{i} a.pgm", encoding="utf-8"):
        lines = [header] if header else []
        for i, label in enumerate(labels):
            path = tmp_path / name.format(i=i).replace("\\", "/")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(b"P5 2 1 255\n" + bytes([i, 200 * (i % 2)]))
            lines.append(form.format(i=i, path=name.format(i=i), label=label, odd=i % 3 == 0))
        (tmp_path / "list.csv").write_text("\n".join(lines) + "\n", encoding=encoding)
        return tmp_path / "list.csv"

    return write


@pytest.mark.parametrize(
    ("form", "header", "options"),
    [
        ("{path},{label}", "", {}),
        ("{path}   {label}", "# a remark", {}),
        ("{path} , {label}", "file , kind", {}),
        ("{path},{label}", "", {"name": "a,b/{i}.pgm"}),
        ("{path};{label}", "file;kind", {"name": "pets\\{i}.pgm", "encoding": "utf-16"}),
        ("{label}|{path}", "", {}),
        ("{i},{path},{label}", ",path,kind", {}),
        ("{path},{label},{odd}", "path,label,is_valid", {}),
        ("{path} {odd} {label}", "path is_valid label", {}),
    ],
)
def test_the_usual_forms_are_read_alike(xarxa, train, listed, tmp_path, form, header, options):
    path = listed(form, header, **options)
    facts = xarxa.json("info", path)
    assert (facts["format"], facts["names"]) == ("picture-list", ["cat", "dog"])
    assert facts["class_counts"] == [6, 6]
    assert "warning" not in train(path, "--lr", 0.1, epochs=20)["notes"]
    rows = xarxa.json("predict", tmp_path / "run", path)["predictions"]
    assert [row["class"] for row in rows] == LABELS


def test_labels_may_have_spaces_and_paths_may_stand_alone(xarxa, train, listed, tmp_path):
    path = listed("{path} {label}", labels=["tabby cat", "old dog"] * 6)
    assert xarxa.json("info", path)["names"] == ["old dog", "tabby cat"]
    train(path)
    for header in ("", "file"):
        path = listed("{path}\n", header)
        assert len(xarxa.json("predict", tmp_path / "run", path)["predictions"]) == 12
        assert "have no labels" in xarxa.fails("info", path)


def test_spellings_and_missing_labels_are_as_in_a_table(xarxa, train, listed, tmp_path):
    path = listed("{path},{label}", labels=["cat", "dog", "Cat", "NA", "CAT", "dog"] * 2)
    assert xarxa.json("info", path)["class_counts"] == [6, 4]
    options = ["--exact-categories", "--missing", "?"]
    assert xarxa.json("info", path, *options)["names"] == ["CAT", "Cat", "NA", "cat", "dog"]
    train(path, *options)
    classes = xarxa.json("eval", tmp_path / "run", "--data", path)["classes"]
    assert [each["samples"] for each in classes] == [2, 2, 2, 2, 4]


def test_a_model_remembers_its_column(xarxa, train, listed, tmp_path):
    path = listed("{path},{odd},{label}", "path,label,kind")
    train(path, "--target", "kind")
    classes = xarxa.json("eval", tmp_path / "run", "--data", path)["classes"]
    assert [(each["class"], each["samples"]) for each in classes] == [("cat", 6), ("dog", 6)]


def test_without_its_pictures_a_list_is_a_table(xarxa, listed, tmp_path):
    path = listed("{path},{odd},{label}", "path,is_valid,label")
    assert xarxa.json("info", path, "--ignore", "path")["format"] == "table"
    (tmp_path / "my pets").rename(tmp_path / "elsewhere")
    assert "pictures that are not there" in xarxa("info", path, "--quiet").stderr
    assert "warning" not in xarxa("info", path, "--ignore", "path").stderr


def test_skipping_a_picture_moves_all_of_its_targets(xarxa, train, listed, tmp_path):
    path = listed("{path},{label}", "path,a,b", labels=["0.5,7.5", "2.5,-1.5"] * 6)
    (tmp_path / "my pets" / "2 a.pgm").unlink()
    assert "list.csv:4: there is no file" in xarxa.fails("info", path, "--target", "a,b")
    assert train(path, "--target", "a,b", "--skip-bad", "--lr", 0.1, epochs=150)["val_rmse"] < 0.3


def test_pictures_beyond_one_and_its_mask_are_refused(xarxa, listed):
    assert "all hold pictures" in xarxa.fails("info", listed("{path},{path},{path}", "a,b,c"))
    path = listed("{path},{path},{label}", "left,right,kind")
    assert "both hold pictures" in xarxa.fails("info", path, "--target", "kind")


def test_digits_and_recurring_words_are_classes_together(xarxa, listed):
    path = listed("{path},{label}", labels=["0", "1", "2", "3", "x", "-"] * 2)
    assert xarxa.json("info", path)["names"] == ["-", "0", "1", "2", "3", "x"]
    slip = listed("{path},{label}", labels=[*"01010101010", "O"])
    assert "'O'" in xarxa.fails("info", slip)
    assert xarxa.json("info", slip, "--task", "classify")["names"] == ["0", "1", "O"]
    ages = listed("{path},{label}", labels=[*range(30, 40), "unknown", "unknown"])
    assert "--missing" in xarxa.fails("info", ages)
    assert "targets     1 number\n" in xarxa("info", ages, "--missing", "unknown").stdout
