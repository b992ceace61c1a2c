"""Targets mean the same in a table, a list of pictures and an array; and advice on them works."""

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
COUNT = 120
X = RANDOM.normal(size=(COUNT, 3)).astype("f4")
ROWS = np.arange(COUNT)


def write_picture(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"P5 2 2 255\n" + bytes([shade, 9, 200 - shade, 90]))


@pytest.fixture
def saved(tmp_path):
    """Writes a target in one of the three forms."""

    def write(form, y, x=X):
        if form == "array":
            np.savez(tmp_path / "set.npz", x=x, y=y)
            return tmp_path / "set.npz"
        y = np.asarray(y).reshape(len(y), -1)
        lines = [",".join(["a", *(f"t{j}" for j in range(y.shape[1]))])]
        for i, row in enumerate(y):
            if form == "list":
                write_picture(tmp_path / f"{i}.pgm", i)
            lines.append(",".join(map(str, [f"{i}.pgm" if form == "list" else x[i, 0], *row])))
        (tmp_path / "set.csv").write_text("\n".join(lines) + "\n")
        return tmp_path / "set.csv"

    return write


def target(form, count=1):
    return [] if form == "array" else ["--target", ",".join(f"t{j}" for j in range(count))]


FORMS = pytest.mark.parametrize("form", ["table", "list", "array"])


@FORMS
@pytest.mark.parametrize(
    ("y", "task", "outputs"),
    [
        (ROWS % 3, "classify", 3),
        (8000 + 171 * ROWS, "regress", 1),
        (18 + ROWS % 40, "regress", 1),
        (ROWS / 7, "regress", 1),
    ],
    ids=["classes", "prices", "ages", "fractions"],
)
def test_the_guess_of_the_task_agrees(train, xarxa, saved, form, y, task, outputs):
    path = saved(form, y)
    facts = xarxa.json("info", path, *target(form))
    assert (facts["task"], facts["outputs"]) == (task, outputs)
    if y.dtype.kind == "i":
        other = "regress" if task == "classify" else "classify"
        assert f"--task {other}" in train(path, *target(form))["notes"]
        assert xarxa.json("info", path, *target(form), "--task", other)["task"] == other


@FORMS
def test_samples_without_a_target_are_left_out(xarxa, saved, form):
    path = saved(form, np.where(ROWS % 10 == 3, np.nan, ROWS / 7))
    assert "left out 12 " in xarxa("info", path, *target(form)).stderr
    assert xarxa.json("info", path, *target(form))["training_samples"] == 108
    path = saved(form, ROWS % 3 - 1)
    assert xarxa.json("info", path, *target(form), "--missing=-1")["class_counts"] == [40, 40]


def test_an_arrays_inputs_stay_with_their_targets(train, saved):
    y = np.where(ROWS % 10 == 3, np.nan, X[:, 0])
    assert train(saved("array", y), "--lr", 0.05, "--batch", 8, epochs=30)["val_rmse"] < 0.05


@pytest.mark.parametrize("form", ["list", "array"])
def test_many_classes_from_zero_number_the_outputs(xarxa, saved, form):
    facts = xarxa.json("info", saved(form, ROWS % 40))
    assert (facts["class_counts"], facts["names"]) == ([3] * 40, None)


@pytest.mark.parametrize("form", ["list", "array"])
def test_a_few_years_need_the_task_and_are_then_named(xarxa, train, saved, tmp_path, form):
    path = saved(form, 1990 + ROWS % 3)
    assert "--task classify or --task regress" in xarxa.fails("info", path)
    train(path, "--task", "classify")
    classes = xarxa.json("eval", tmp_path / "run", "--data", path)["classes"]
    assert [(each["class"], each["samples"]) for each in classes] == [
        (str(year), 40) for year in (1990, 1991, 1992)
    ]


def test_a_test_part_takes_the_task_of_the_training_part(xarxa, tmp_path):
    np.savez(tmp_path / "a.npz", x_train=X, y_train=ROWS % 40, x_test=X[:2], y_test=[31, 38])
    assert xarxa.json("info", tmp_path / "a.npz")["outputs"] == 40


@FORMS
def test_one_hot_quantities_are_pointed_out(xarxa, train, saved, tmp_path, form):
    path = saved(form, np.eye(3, dtype="f4")[ROWS % 3])
    notes = train(path, *target(form, 3), "--quiet")["notes"]
    assert "one-hot" in notes
    assert "--task classify" in notes
    train(path, *target(form, 3), "--task", "classify")
    assert len(xarxa.json("eval", tmp_path / "run", "--data", path)["classes"]) == 3


@FORMS
def test_several_flags_give_probabilities(xarxa, train, saved, tmp_path, form):
    path = saved(form, (X[:, :1] > [-1, 0, 1]).astype(int))
    options = [*target(form, 3), "--lr", 0.1, "--batch", 16]
    assert "--loss is bce" in train(path, *options, net=None, epochs=5)["notes"]
    xarxa("predict", tmp_path / "run", path, "--out", tmp_path / "p.npy")
    answers = np.load(tmp_path / "p.npy")
    assert answers.shape == (COUNT, 3)
    assert 0 <= answers.min() < answers.max() <= 1
    for override in (["--loss", "mse"], ["--task", "regress"]):
        train(path, *options, *override, net=None)
        assert xarxa.json("info", tmp_path / "run")["loss"] == "mse"
    assert "leave --task out" in xarxa.fails("info", path, *target(form, 3), "--task", "classify")


def test_a_given_network_keeps_its_loss_for_flags_and_is_offered_bce(xarxa, saved, tmp_path):
    path = saved("array", (X[:, :1] > [-1, 0, 1]).astype("f4"))
    line = [
        "train",
        "--data",
        path,
        "--net",
        "linear outputs",
        "--out",
        tmp_path / "run",
        "--force",
    ]
    (warning,) = xarxa.json(*line)["warnings"]
    assert "--loss bce" in warning
    assert xarxa.json("info", tmp_path / "run")["loss"] == "mse"
    assert xarxa.json(*line, "--loss", "bce")["warnings"] == []
    assert xarxa.json(*line, "--task", "regress")["warnings"] == []


@FORMS
@pytest.mark.parametrize("option", [["--loss", "ce"], ["--label-smoothing", 0.1]])
def test_classes_are_advised_only_where_they_can_be_had(xarxa, train, saved, form, option):
    line = ["train", "--data", saved(form, 18 + ROWS % 40), *target(form), *option]
    if form == "table":  # elsewhere the option itself settles it
        assert "--task classify" in xarxa.fails(*line, status=2).split("xarxa: ")[-1]
        line += ["--task", "classify"]
    assert train(*line[2:])["task"] == "classify"
    line = ["train", "--data", saved(form, X[:, :2]), *target(form, 2), *option]
    assert xarxa.fails(*line, status=2).strip().endswith("leave it out")


def test_weights_for_classes_do_not_send_quantities_to_another_loss(xarxa, saved):
    line = ["train", "--data", saved("array", X[:, 0]), "--class-weights", "balanced"]
    assert xarxa.fails(*line, status=2).strip().endswith("leave it out")


def test_integers_of_a_pictures_size_are_a_class_for_each_pixel(xarxa, saved):
    path = saved("array", RANDOM.integers(0, 3, (COUNT, 4, 4)), RANDOM.random((COUNT, 4, 4)))
    facts = xarxa.json("info", path)
    assert facts["segmentation"] and sum(facts["class_counts"]) == COUNT * 16


def test_classes_are_printed_in_the_order_of_the_outputs(xarxa, train, saved, tmp_path):
    path = saved("table", np.array(["good", "bad"])[ROWS % 2])
    assert "2 classes (bad, good)" in train(path, *target("table"))["notes"]
    assert xarxa.json("info", tmp_path / "run")["names"] == ["bad", "good"]


@pytest.mark.parametrize("sizes", [(4, 5, 3), (3, 3, 3), (4, 2, 5)])
def test_targets_with_their_channels_last_meet_their_outputs(xarxa, train, saved, tmp_path, sizes):
    x = RANDOM.normal(size=(COUNT, *sizes)).astype("f4")
    height, width, channels = sizes
    path, run = saved("array", x[..., ::-1], x), tmp_path / "run"
    if sizes == (3, 3, 3):  # these read as channels-first, and the targets with them
        path = saved("array", x[:, ::-1], x)
    net = f"input {channels}x{height}x{width}; conv {channels} kernel=1"
    assert train(path, "--lr", 0.05, "--batch", 8, net=net, epochs=20)["val_rmse"] < 0.2
    assert xarxa.json("eval", run, "--data", path)["rmse"] < 0.2
    assert xarxa.json("train", "--resume", run, "--epochs", 21)["val_rmse"] < 0.2


def test_a_flat_output_keeps_the_stored_order(xarxa, train, saved, tmp_path):
    x = RANDOM.normal(size=(COUNT, 2, 5, 3)).astype("f4")
    path = saved("array", x, x)
    train(path, "--lr", 0.03, "--batch", 8, epochs=40)
    xarxa("predict", tmp_path / "run", path, "--out", tmp_path / "p.npy")
    assert np.abs(np.load(tmp_path / "p.npy").reshape(x.shape) - x).mean() < 0.2


def test_a_head_for_other_classes_is_made_anew(xarxa, train, saved, tmp_path):
    net, first = "linear 8; relu; linear outputs name=head", tmp_path / "first"
    train(saved("array", ROWS % 10), net=net)
    (tmp_path / "run").rename(first)
    for classes, outputs, note in [
        (2, 2, "starts anew"),
        (12, 12, "anew"),
        (9, 10, "--reset head"),
    ]:
        path = saved("array", ROWS % classes)
        assert note in train(path, "--weights", first, net=None)["notes"]
        assert len(xarxa.json("eval", tmp_path / "run", "--data", path)["classes"]) == outputs
    frozen = train(saved("array", ROWS % 2), "--weights", first, "--freeze", "head", net=None)
    assert "warning: layer head has 10 outputs for 2 classes" in frozen["notes"]
    # Weights that are only measured are left as they are.
    measured = xarxa.json("eval", "--weights", first, "--data", saved("array", ROWS % 2))
    assert len(measured["classes"]) == 10


def test_folders_named_by_quantities_give_those(train, tmp_path):
    for i in range(8):
        write_picture(tmp_path / "set" / ("100", "300")[i % 2] / f"{i}.pgm", i)
    assert train(tmp_path / "set", "--task", "regress")["val_rmse"] > 20


@pytest.mark.parametrize("form", ["list", "array"])
def test_classes_without_samples_are_counted(train, saved, form):
    notes = train(saved(form, 1 + ROWS % 3), *target(form))["notes"]
    assert "no training sample has 1 of the 4 classes, such as 0" in notes
    assert " 0 classes" not in notes


@pytest.mark.parametrize("form", ["list", "array"])
@pytest.mark.parametrize(
    ("net", "options"),
    [
        ("flatten; linear 2000", []),
        ("flatten; linear outputs", ["--loss", "ce"]),
        ("flatten; linear outputs", ["--label-smoothing", 0.1]),
    ],
)
def test_the_network_or_the_loss_makes_classes_of_scattered_labels(
    xarxa, train, saved, tmp_path, form, net, options
):
    result = train(saved(form, 1999 - 7 * ROWS), *target(form), *options, net=net)
    assert (result["task"], result["outputs"]) == ("classify", 2000)
    assert xarxa.json("train", "--resume", tmp_path / "run", "--epochs", 2)["epochs"] == 2


def test_a_built_in_network_of_a_thousand_classes_takes_a_few_of_them(train, saved):
    pictures = RANDOM.integers(0, 256, (8, 3, 32, 32), np.uint8)
    result = train(saved("array", 999 - ROWS[:8], pictures), net="mobilenetv2")
    assert (result["task"], result["outputs"]) == ("classify", 1000)
    assert (
        train(saved("array", 30 + ROWS[:64] % 25, pictures.repeat(8, 0)), net="mobilenetv2")["task"]
        == "regress"
    )
