"""Which part of the data each command takes, and what it says of that."""

import json

import numpy as np
import pytest

from support.masks import write_pairs
from support.tensors import change_metadata, read_metadata

SIZES = {"train": 12, "val": 6, "test": 4}


def write_folder(root, names, classes=("cat", "dog")):
    for name, size in zip(names, SIZES.values()):
        for i in range(size):
            path = root / name / classes[i % 2] / f"{i}.pgm"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"P5 2 1 255\n" + bytes([i, 200 * (i % 2)]))
    return root


def write_arrays(path, spelling="{axis}_{part}"):
    arrays = {}
    for part, size in SIZES.items():
        arrays[spelling.format(axis="X", part=part)] = np.arange(2.0 * size).reshape(-1, 2) % 5
        arrays[spelling.format(axis="y", part=part)] = np.arange(size) % 2
    np.savez(path, **arrays)
    return path


@pytest.fixture(params=["folder", "arrays"])
def three_parts(request, tmp_path):
    """The data, and the part that is evaluated unless another is asked for."""
    if request.param == "folder":
        return write_folder(tmp_path / "set", SIZES), "val"
    return write_arrays(tmp_path / "set.npz"), "test"


def test_training_validates_on_val(xarxa, train, three_parts):
    path, _ = three_parts
    assert xarxa.json("info", path)["validation_samples"] == 6
    assert xarxa.json("info", path, "--part", "test")["validation_samples"] == 4
    notes = train(path)["notes"].replace("x_", "").replace("/", "")
    assert "took train to train on and val to validate on, not test; --part chooses" in notes


def test_part_chooses_what_is_evaluated_and_predicted(xarxa, train, three_parts, tmp_path):
    (path, usual), run = three_parts, tmp_path / "run"
    train(path)
    for part in (None, *SIZES):
        option, size = ["--part", part] if part else [], SIZES[part or usual]
        result = xarxa("eval", run, "--data", path, *option, "--json")
        assert json.loads(result.stdout)["samples"] == size
        assert f"took {part or usual}" in result.stderr.replace("x_", "")
        assert len(xarxa.json("predict", run, path, *option)["predictions"]) == size
        assert xarxa.json("eval", "--weights", run, "--data", path, *option)["samples"] == size


def test_a_run_resumes_on_the_part_that_it_chose(xarxa, train, three_parts, tmp_path):
    train(three_parts[0], "--part", "test")
    assert xarxa.json("train", "--resume", tmp_path / "run", "--epochs", 2)["epochs"] == 2


def test_a_run_of_the_release_goes_on_validating_on_test(xarxa, train, tmp_path):
    train(write_arrays(tmp_path / "set.npz"), "--part", "test")
    path = tmp_path / "run" / "checkpoint.safetensors"
    record = json.loads(read_metadata(path)["training"])
    del record["data"]["knows_parts"], record["data"]["part"]
    change_metadata(path, training=json.dumps(record))
    for epochs in (2, 3):
        xarxa("train", "--resume", tmp_path / "run", "--epochs", epochs)


def test_a_part_that_is_not_there_is_refused(xarxa, tmp_path):
    two = write_folder(tmp_path / "two", ("train", "test"))
    assert "the data has train/, test/" in xarxa.fails("info", two, "--part", "val")
    assert "leave --part out" in xarxa.fails("info", two / "train", "--part", "test")


@pytest.mark.parametrize(
    "names",
    [
        ("training_set", "test_set"),
        ("Train Data", "Validation Data"),
        ("seg_train", "seg_test"),
        ("train2017", "val2017"),
        ("trainset", "dev"),
        ("train_set/train_set", "test_set/test_set"),
    ],
)
def test_parts_are_known_in_the_usual_spellings(xarxa, tmp_path, names):
    facts = xarxa.json("info", write_folder(tmp_path / "set", names))
    assert facts["names"] == ["cat", "dog"]
    assert (facts["training_samples"], facts["validation_samples"]) == (12, 6)


def test_arrays_may_have_the_part_first(xarxa, tmp_path):
    facts = xarxa.json("info", write_arrays(tmp_path / "set.npz", "{part}_{axis}"))
    assert (facts["training_samples"], facts["validation_samples"]) == (12, 6)


def test_classes_that_only_sound_like_parts_stay_classes(xarxa, tmp_path):
    names = ["blood_test", "bullet_train", "steam_train"]
    assert xarxa.json("info", write_folder(tmp_path / "set", names))["names"] == names


def test_folders_that_are_no_classes_are_refused(xarxa, tmp_path):
    folder = write_folder(tmp_path, ["set"], ("train", "test")) / "set"
    assert "are parts" in xarxa.fails("info", folder)
    for site in "north", "south":
        write_pairs(tmp_path / "sites" / site)
    assert "holds pictures and their masks" in xarxa.fails("info", tmp_path / "sites")


def test_classes_that_differ_only_in_case_are_a_warning(xarxa, tmp_path):
    path = write_folder(tmp_path, ["set"], ("Cat", "cat")) / "set"
    assert "'Cat' and 'cat' are two classes" in xarxa("info", path, "--quiet").stderr
    assert "two classes" not in xarxa("info", path, "--exact-categories").stderr


def test_only_the_test_part_is_called_that(train, three_parts):
    assert not train(three_parts[0])["validated_on_test"]
    assert train(three_parts[0], "--part", "test")["validated_on_test"]


@pytest.mark.parametrize("part", SIZES)
def test_bare_weights_are_said_to_be_evaluated(xarxa, train, three_parts, tmp_path, part):
    train(three_parts[0])
    data = ["--data", three_parts[0], "--part", part]
    notes = xarxa("eval", "--weights", tmp_path / "run", *data).stderr
    assert notes.endswith(xarxa("eval", tmp_path / "run", *data).stderr)
    assert f"evaluating on {SIZES[part]} samples" in notes


@pytest.mark.parametrize(
    "names",
    [
        ("train_images", "train_masks"),
        ("train", "trainannot"),
        ("imagesTr", "labelsTr"),
        ("img_dir", "ann_dir"),
        ("Images", "Ground Truth"),
    ],
)
def test_masks_are_known_by_their_pictures_names(xarxa, tmp_path, names):
    write_pairs(tmp_path, picture=names[0] + "/{}.png", mask=names[1] + "/{}.png")
    assert xarxa.json("info", tmp_path)["format"] == "masks"


@pytest.mark.parametrize("names", [["with_mask", "without_mask"], ["face", "face_mask"]])
def test_classes_that_only_sound_like_masks_stay_classes(xarxa, tmp_path, names):
    assert xarxa.json("info", write_folder(tmp_path, ["set"], names) / "set")["names"] == names


@pytest.mark.parametrize(
    ("outer", "inner", "is_warning"),
    [
        (("fold1", "fold2"), ("cat", "dog"), True),
        (("cat", "dog"), ("test", "train"), True),
        (("cat", "dog"), ("back", "front"), False),
    ],
)
def test_subfolders_that_all_classes_share_are_named(xarxa, tmp_path, outer, inner, is_warning):
    notes = xarxa("info", write_folder(tmp_path, outer, inner)).stderr
    assert f"the {inner[0]}/, {inner[1]}/ in each are merged" in notes
    assert ("warning" in notes) == is_warning


@pytest.mark.parametrize("names", [("train1", "train2", "test"), ("train", "car")])
def test_pictures_that_were_meant_to_be_trained_on_are_a_warning(xarxa, tmp_path, names):
    notes = xarxa("info", write_folder(tmp_path, names), "--quiet").stderr
    assert f"{names[1]}: not read as a part" in notes


def test_arrays_that_are_left_out_are_named(train, tmp_path):
    x, y = np.arange(40.0).reshape(-1, 2) % 7, np.arange(20) % 2
    np.savez(tmp_path / "set.npz", x=x, y=y, x_eval=x[:3], y_eval=y[:3], x_spare=x, y_spare=y)
    result = train(tmp_path / "set.npz")
    assert "left out x_spare, y_spare" in result["notes"]
    assert result["validation_samples"] == 3


def test_a_test_part_without_targets_is_only_predicted_on(xarxa, train, tmp_path):
    x, path = np.arange(40.0).reshape(-1, 2) % 7, tmp_path / "set.npz"
    np.savez(path, x_train=x, y_train=np.arange(20) % 2, x_test=x[:3])
    assert "left out x_test" in train(path)["notes"]
    assert xarxa.json("predict", tmp_path / "run", path)["samples"] == 3
    assert "no array y_test" in xarxa.fails("eval", tmp_path / "run", "--data", path)
