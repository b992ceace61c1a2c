"""The .ts files of sktime and aeon."""

import gzip

import numpy as np
import pytest

HEADER = """# A comment.
@problemName Toy
@timeStamps false
@univariate false
@dimensions 2
@equalLength false
@classLabel true up 10 2
@data
"""
NAMES = ["up", "10", "2"]
NET = ("--net", "gru 3; pick last; linear outputs", "--epochs", 2, "--threads", 1, "--force")


def cases(lengths):
    random = np.random.default_rng(len(lengths))
    return [random.normal(size=(length, 2)).round(3) for length in lengths]


TRAINING, TEST = cases([3, 5, 2, 4, 5, 1, 3, 4, 2]), cases([7, 2, 3])


def text(sequences, header=HEADER, labels=NAMES):
    lines = (
        [*(",".join(map(str, channel)) for channel in each.T), *labels[row % 3 :][:1]]
        for row, each in enumerate(sequences)
    )
    return header + "".join(":".join(line) + "\n" for line in lines)


def as_array(sequences):
    return np.stack([np.vstack([x, np.full((7 - len(x), 2), np.nan)]) for x in sequences])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Toy").mkdir()
    (tmp_path / "Toy/Toy_TRAIN.ts").write_text(text(TRAINING))
    (tmp_path / "Toy/Toy_TEST.ts").write_text(text(TEST))
    return tmp_path / "Toy"


def losses(xarxa, data, *options):
    result = xarxa.json("train", "--data", data, *NET, "--out", data.parent / "run", *options)
    return result["train_loss"], result["val_loss"]


def test_a_pair_trains_as_its_arrays_do(xarxa, folder):
    arrays = {"x_train": as_array(TRAINING), "x_test": as_array(TEST)}
    np.savez(folder.parent / "a.npz", **arrays, y_train=np.arange(9) % 3, y_test=np.arange(3))
    expected = losses(xarxa, folder.parent / "a.npz")
    assert losses(xarxa, folder / "Toy_TRAIN.ts") == expected
    assert losses(xarxa, folder) == expected
    run = folder.parent / "run"
    assert xarxa.json("info", run)["names"] == NAMES
    assert xarxa.json("eval", run, "--data", folder)["loss"] == pytest.approx(expected[1])
    assert xarxa.json("eval", run, "--data", folder / "Toy_TRAIN.ts")["samples"] == 9
    assert xarxa.json("eval", run, "--data", folder, "--part", "train")["samples"] == 9
    xarxa("train", "--resume", run, "--epochs", 3)


SPELLINGS = {
    "capitals": lambda ts: ts.upper().encode(),
    "windows": lambda ts: ts.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda ts: ts.encode("utf-16"),
    "blanks": lambda ts: (
        ts.replace(",", " , ").replace(":", " :\t").replace("\n", " \n\n").encode()
    ),
    "long comment": lambda ts: ("% words\n" * 3000 + ts + "# the end").encode(),
    "gzip": lambda ts: gzip.compress(ts.encode()),
    "padded": lambda ts: ts.replace(":", ",?,NaN:").encode(),
    "least header": lambda ts: ts[ts.index("@classLabel") :].encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_read_alike(xarxa, folder, spelling):
    expected = losses(xarxa, folder)
    (folder / "Toy_TRAIN.ts").write_bytes(SPELLINGS[spelling](text(TRAINING)))
    if spelling == "capitals":
        (folder / "Toy_TEST.ts").write_text(text(TEST).upper().replace(":UP", ":up"))
    assert losses(xarxa, folder / "Toy_TRAIN.ts") == expected


def test_targets_and_files_without_labels(xarxa, folder):
    header = HEADER.replace("@classLabel true up 10 2", "@targetLabel true")
    (folder / "Toy_TRAIN.ts").write_text(text(TRAINING, header, ["1000.5", "?", "1002"]))
    unlabelled = HEADER.replace("true up 10 2", "false")
    (folder / "Toy_TEST.ts").write_text(text(TEST, unlabelled, []))
    run = folder.parent / "run"
    notes = xarxa("train", "--data", folder, "--epochs", 1, "--out", run).stderr
    assert "left out 3 samples whose target is missing" in notes
    assert "Toy_TEST.ts: left out, since it has no labels" in notes
    rows = xarxa.json("predict", run, folder)["predictions"]
    assert [row["values"][0] for row in rows] == pytest.approx([1001.25] * 3, abs=1)
    assert "no labels" in xarxa.fails("eval", run, "--data", folder / "Toy_TEST.ts")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Stamps false", "Stamps true", ":3: the values have timestamps"),
        ("1,2:", "(0,1),(1,2):", ":9: the values have timestamps"),
        ("1,2:3,4", "?,2:?,4", ":9: step 1 of channel 1 (both from 1) is missing"),
        ("3,4", "3,x", ":9: step 2 of channel 2 (both from 1) is 'x'"),
        ("3,4", "3,1e39", "is '1e39'"),
        ("3,4", "3", ":9: channel 2 has 1 steps, and the first has 2"),
        (":up", "", ":9: there should be 2 channels and a label"),
        (":up", ":down", ":9: the label 'down' is not among those of @classLabel"),
        ("Length false", "Length true\n@seriesLength 3", "but @seriesLength is 3"),
        ("Length false", "Length maybe", ":6: @equalLength needs true or false"),
        ("@dimensions", "@dimensons", "did you mean '@dimensions'?"),
        ("@data\n", "", ":8: this is no tag of the header"),
        ("@data\n1,2:3,4:up\n", "", "there is no line '@data'"),
        ("1,2:3,4:up\n", "", "there are no sequences"),
        ("@data", "@targetLabel true\n@data", "only one @classLabel or @targetLabel"),
    ],
)
def test_a_fault_is_named_with_its_line(xarxa, tmp_path, old, new, message):
    (tmp_path / "a.ts").write_text((HEADER + "1,2:3,4:up\n").replace(old, new))
    assert message in xarxa.fails("info", tmp_path / "a.ts")


def test_a_folder_of_several_problems_is_refused(xarxa, folder):
    (folder / "Other_TRAIN.ts").write_text(text(TRAINING))
    assert "both Other_TRAIN.ts and Toy_TRAIN.ts" in xarxa.fails("info", folder)


def test_japanese_vowels_reach_95_percent(xarxa, test_data, tmp_path):
    data = test_data / "series/JapaneseVowels_TRAIN.ts"
    net = "gru 64 bidirectional=yes; avgpool global; linear outputs"
    line = ("--net", net, "--epochs", 30, "--batch", 16, "--threads", 1, "--out", tmp_path / "run")
    assert xarxa.json("train", "--data", data, *line)["val_accuracy"] >= 0.95
