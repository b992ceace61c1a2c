"""What is wrong is refused before training starts, with the place, the cause and the remedy."""

import numpy as np
import pytest

from support.samples import write_clusters
from support.tensors import change_metadata, read_tensors, write_tensors

NET = "linear 4; relu; linear 3"


@pytest.fixture
def data(tmp_path):
    return write_clusters(tmp_path / "clusters.npz")


@pytest.fixture
def refusal(xarxa, data, tmp_path):
    """The message of a `train` that must fail without output, an epoch or a folder."""

    def run(*options, status=1):
        result = xarxa("train", "--data", data, "--json", *options, check=False, cwd=tmp_path)
        assert (result.returncode, result.stdout) == (status, ""), result.stderr
        assert "training on" not in result.stderr
        assert not (tmp_path / "runs").exists()
        return result.stderr

    return run


@pytest.fixture
def model(xarxa, data, tmp_path):
    xarxa("train", "--data", data, "--net", NET, "--epochs", 1, "--out", tmp_path / "first")
    return tmp_path / "first/model.safetensors"


def alter(path, key, index, value):
    arrays = dict(np.load(path))
    arrays[key][index] = value
    np.savez(path, **arrays)


def test_a_wrong_description(refusal, tmp_path):
    (tmp_path / "cnn.net").write_text("# mine\nlinear 4\nmaxpol 2\n")
    expected = "xarxa: cnn.net:3: unknown layer 'maxpol'; did you mean 'maxpool'?\n"
    assert refusal("--net", "cnn.net", "--quiet") == expected


def test_an_input_of_another_shape(refusal):
    message = refusal("--net", "input 3x4x4; linear 3")
    assert "clusters.npz" in message
    assert "3x4x4" in message


def test_a_label_beyond_the_outputs(refusal, data):
    alter(data, "y_train", 17, 3)
    message = refusal("--net", NET)
    assert "clusters.npz" in message
    assert "sample 17 (from 0) has the label 3" in message
    assert "linear 4" in message


@pytest.mark.parametrize(
    ("key", "value"),
    [("y_train", -1), ("y_test", 7), ("x_train", np.nan), ("x_test", np.inf)],
)
def test_a_bad_value_in_either_part(refusal, data, key, value):
    alter(data, key, 17, value)
    message = refusal("--net", NET)
    assert "clusters.npz" in message
    assert "sample 17" in message


def test_truncated_data(refusal, data):
    data.write_bytes(data.read_bytes()[:1000])
    assert "clusters.npz: " in refusal()


def test_fewer_labels_than_samples(refusal, data):
    np.savez(data, x_train=np.ones((20, 5)), y_train=np.arange(19))
    message = refusal()
    assert all(part in message for part in ("clusters.npz", "20", "19"))


def test_missing_data(refusal, data):
    data.unlink()
    assert "clusters.npz: " in refusal()


def test_weights_of_other_names_shapes_or_values(refusal, model, tmp_path):
    tensors = read_tensors(model)
    tensors["fc.bias"] = tensors.pop("0.bias")
    tensors["0.weight"] = tensors["0.weight"].T
    tensors["2.bias"][1] = np.nan
    weights = write_tensors(tmp_path / "other.safetensors", tensors)
    message = refusal("--net", NET, "--weights", weights, "--normalize", "none")
    assert "other.safetensors: " in message
    assert "'0.weight' is 5x4, but the network's is 4x5" in message
    assert "'0.bias' (4) is missing" in message
    assert "'fc.bias' has no place" in message
    assert "'2.bias' holds a NaN" in message


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-1], "copy it again"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum"),
        (lambda content: b"PK\3\4" + bytes(40), "pickle"),
    ],
    ids=["truncated", "flipped", "pickle"],
)
def test_a_damaged_model(xarxa, refusal, data, model, damage, cause):
    model.write_bytes(damage(model.read_bytes()))
    for message in (refusal("--weights", model), xarxa.fails("eval", model, "--data", data)):
        assert f"{model}: " in message
        assert cause in message


def test_a_folder_that_cannot_be_written(refusal, data):
    message = refusal("--out", data / "run")
    assert f"{data}: " in message
    assert "--out" in message


def test_another_runs_folder_is_replaced_only_by_force_and_by_a_run_that_starts(
    xarxa, refusal, data, model
):
    before = model.read_bytes()
    assert "--force" in refusal("--out", model.parent)
    refusal("--out", model.parent, "--force", "--net", "linear 2")
    assert model.read_bytes() == before
    xarxa("train", "--data", data, "--epochs", 2, "--out", model.parent, "--force")
    assert model.read_bytes() != before
    assert len((model.parent / "metrics.jsonl").read_text().splitlines()) == 2


def test_a_batch_that_does_not_fit_in_memory(xarxa, tmp_path):
    np.savez(
        tmp_path / "many.npz",
        x_train=np.ones((100_000, 1, 2, 2), np.uint8),
        y_train=np.arange(100_000) % 2,
    )
    net = "conv 16 kernel=1 pad=500; avgpool global; linear 2"
    message = xarxa.fails("train", "--data", tmp_path / "many.npz", "--net", net, "--batch", "full")
    assert "--micro-batch" in message
    assert " TB" in message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--epohcs 3", "did you mean --epochs?"),
        ("--epochs 0", "--epochs needs a whole number from 1, not '0'"),
        ("--epochs", "--epochs needs a value"),
        ("--lr nan", "--lr needs a number above 0"),
        ("--batch half", "or 'full'"),
        ("--quiet=yes", "takes no value"),
        ("--top 3", "belongs to predict"),
        ("--optimizer lion", "adamw, adam, sgd and muon"),
        ("--momentum 0.9", "--optimizer sgd"),
        ("--optimizer sgd --nesterov", "needs --momentum"),
        ("--loss mse --label-smoothing 0.1", "is for --loss ce"),
        ("--patience 2 --val 0", "give --val"),
        ("--device abacus", "abacus"),
        ("--resume first --lr 0.1", "--lr cannot change on --resume"),
        ("surplus", "unexpected argument 'surplus'"),
    ],
)
def test_wrong_usage_exits_with_2(refusal, options, message):
    assert message in refusal(*options.split(), status=2)


def test_a_wrong_or_missing_command_exits_with_2(xarxa):
    assert "did you mean 'train'?" in xarxa.fails("trian", status=2)
    assert xarxa(check=False).returncode == 2
    for command in ("train", "eval", "predict", "info", "bench"):
        xarxa.fails(command, status=2)


def test_output_that_cannot_be_written_is_a_failure(xarxa):
    with open("/dev/full", "w") as full:
        assert "standard output" in xarxa.fails("info", "mlp-tiny", stdout=full)


def test_a_loss_that_turns_nan_keeps_a_checkpoint_that_works(xarxa, data, tmp_path):
    recipe = ("--loss", "mse", "--optimizer", "sgd", "--lr", 30, "--schedule", "constant")
    line = ("train", "--data", data, "--net", "linear 3", *recipe, "--epochs", 100)
    message = xarxa.fails(*line, "--checkpoint-every", "epoch", "--out", tmp_path / "run")
    assert "lower rate, such as --lr 3" in message
    assert xarxa.json("eval", tmp_path / "run/checkpoint.safetensors", "--data", data)["loss"] > 0


def test_a_last_batch_of_one_does_not_break_batch_norm(xarxa, data):
    options = ("--net", "linear 4; batchnorm; linear 3", "--batch", 17, "--lr", 0.05)
    assert xarxa.json("train", "--data", data, *options)["val_accuracy"] == 1


@pytest.mark.parametrize("steps", [-1, 2**63 - 1])
def test_a_count_of_steps_that_cannot_be_added_to_is_refused(refusal, model, steps):
    change_metadata(model, steps=str(steps))
    assert "'steps' is not a number" in refusal("--weights", model)


def test_bare_weights_whose_tensors_overlap(xarxa, tmp_path):
    tensors = {"0.weight": np.ones((1, 1), "f4"), "0.bias": np.zeros(1, "f4")}
    path = write_tensors(tmp_path / "bare.safetensors", tensors)
    path.write_bytes(path.read_bytes().replace(b"[4,8]", b"[2,6]"))
    line = "--net", "input 1; linear 1", "--weights", path, "--normalize", "none"
    message = xarxa.fails("export", *line, "--out", tmp_path / "out.safetensors")
    assert "'0.weight' and '0.bias' overlap" in message
