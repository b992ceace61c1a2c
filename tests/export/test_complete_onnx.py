"""A complete graph takes a table's columns, and gives in ONNX Runtime what `xarxa predict` does."""

import json

import numpy as np
import pytest

from export.table_cases import CASES, assert_same_answers, train
from interop.exchange import signed
from support.tensors import read_metadata

pytestmark = pytest.mark.oracle
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def export(xarxa, model, path, *options):
    result = xarxa("export", model, "--out", path, "--complete", *options)
    assert "standardised" not in result.stderr
    onnx.checker.check_model(onnx.load(path), full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), settings, ["CPUExecutionProvider"])


def as_arrays(cells):
    arrays = {name: np.array(values) for name, values in cells.items()}
    return {name: x.astype(object) if x.dtype.kind == "U" else x for name, x in arrays.items()}


def answers(xarxa, model, *inputs):
    return xarxa.json("predict", model, *inputs, "--threads", 1)["predictions"]


@pytest.mark.parametrize("name", CASES)
def test_the_raw_columns_give_the_numbers_of_predict(xarxa, tmp_path, name):
    trained = train(xarxa, name, tmp_path)
    session = export(xarxa, trained.model, tmp_path / "whole.onnx")
    assert [each.name for each in session.get_inputs()] == list(trained.cells)
    arrays = as_arrays(trained.cells)
    numbers, *verdicts = session.run(None, arrays)
    assert numbers.dtype == trained.expected.dtype
    assert_same_answers(numbers, trained.expected)
    alone = session.run(None, {name: x[1:2] for name, x in arrays.items()})[0]
    assert_same_answers(np.concatenate([numbers[:1], alone, numbers[2:]]), trained.expected)

    said = answers(xarxa, trained.model, *trained.files)
    keys = [key for key in ("class", "anomaly") if key in said[0]]
    names = [each.name for each in session.get_outputs()]
    assert names == (["output__", "class_"] if name == "hostile" else ["output", *keys])
    for key, verdict in zip(keys, verdicts):
        assert verdict.tolist() == [each[key] for each in said]


@pytest.mark.parametrize(("name", "column"), [("known", "date"), ("quantiles", "promo")])
def test_a_row_to_be_forecast_without_its_known_number_gives_nan(xarxa, tmp_path, name, column):
    trained = train(xarxa, name, tmp_path)
    arrays = as_arrays(trained.cells)
    arrays[column][1, -1] = np.nan
    (numbers,) = export(xarxa, trained.model, tmp_path / "whole.onnx").run(None, arrays)
    assert np.isnan(numbers[1]).all()
    assert_same_answers(np.delete(numbers, 1, 0), np.delete(trained.expected, 1, 0))


IMAGES = signed(40, 2, 4, 6) * 30 + 100
STEPS = signed(40, 5, 3)
LABELS = np.arange(40 * 24) * 7 % 3
ARRAYS = {
    "classes": (IMAGES, LABELS[:40], "conv 4; relu; linear 3; softmax", []),
    "mirrored": (IMAGES, LABELS[:40], "conv 4; relu; flatten; mirror; linear 3", []),
    "picture-of-targets": (IMAGES, IMAGES * 3 + 7, "conv 2 pad=1", []),
    "pixels": (IMAGES, LABELS.reshape(40, 4, 6), "conv 3 pad=1", []),
    "autoencoder": (
        1 / (1 + np.exp(-signed(40, 2, 4, 6))),
        None,
        "input 2x4x6; conv 2 pad=1; sigmoid",
        ["--task", "reconstruct", "--loss", "bce", "--normalize", "none"],
    ),
    "flat-autoencoder": (IMAGES, None, "linear 5; linear outputs", ["--task", "reconstruct"]),
    "tokens": (
        LABELS[:200].reshape(40, 5),
        LABELS[1:201].reshape(40, 5),
        "input 5; embedding 4 tokens=3; gru 4; linear 3",
        [],
    ),
    "targets-at-each-step": (STEPS, STEPS[..., :2] * 9 + 50, "input 5x3; gru 4; linear 2", []),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_any_other_model_keeps_its_input_and_gives_the_numbers_of_predict(xarxa, tmp_path, name):
    x, y, net, options = ARRAYS[name]
    data, inputs, run = tmp_path / "data.npz", tmp_path / "x.npy", tmp_path / "run"
    np.savez(data, x=x, **({} if y is None else {"y": y}))
    x = x * np.float32(0.99) if y is None else x  # or an error would be the threshold itself
    np.save(inputs, x)
    net = f"input 2x4x6; {net}" if x is IMAGES else net
    xarxa("train", "--data", data, "--net", net, *options, "--epochs", 2, "--out", run)
    xarxa("predict", run, inputs, "--threads", 1, "--out", tmp_path / "y.npy")
    expected = np.load(tmp_path / "y.npy")
    numbers, *verdicts = export(xarxa, run, tmp_path / "whole.onnx").run(None, {"input": x})
    assert_same_answers(numbers.reshape(40, -1), expected.reshape(40, -1))
    if name == "pixels":
        np.testing.assert_array_equal(verdicts[0], expected.reshape(40, 3, 4, 6).argmax(axis=1))
    elif verdicts:
        key = "anomaly" if y is None else "class"
        assert verdicts[0].ravel().tolist() == [each[key] for each in answers(xarxa, run, inputs)]


def test_narrow_weights_leave_the_encoding_exact(xarxa, tmp_path):
    trained = train(xarxa, "large-target", tmp_path)
    narrow = tmp_path / "narrow.safetensors"
    xarxa("export", trained.model, "--out", narrow, "--precision", "bf16")
    xarxa("predict", narrow, *trained.files, "--out", tmp_path / "narrow.npy")
    session = export(xarxa, trained.model, tmp_path / "whole.onnx", "--precision", "bf16")
    (numbers,) = session.run(None, as_arrays(trained.cells))
    assert_same_answers(numbers, np.load(tmp_path / "narrow.npy"))


def test_a_complete_graph_names_its_outputs_and_is_not_taken_for_a_network(xarxa, tmp_path):
    trained, path = train(xarxa, "quantiles", tmp_path), tmp_path / "whole.onnx"
    metadata = export(xarxa, trained.model, path).get_modelmeta().custom_metadata_map
    saved = read_metadata(trained.model / "model.safetensors")
    assert json.loads(metadata["targets"]) == json.loads(saved["targets"])
    assert "preprocessing" not in metadata
    assert "exported with --complete" in xarxa.fails("predict", path, trained.files[0])
    out = tmp_path / "model.safetensors"
    assert "is for ONNX" in xarxa.fails(
        "export", trained.model, "--out", out, "--complete", status=2
    )
