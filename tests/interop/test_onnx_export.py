"""Exported graphs are valid, give xarxa's numbers in ONNX Runtime, and come back the same."""

import json

import numpy as np
import pytest

from interop.exchange import assert_close, predict, randomised, run_onnx, signed
from support.command import ROOT
from support.samples import write_clusters, write_plane
from support.tensors import read_metadata, read_tensors, write_tensors

pytestmark = pytest.mark.oracle
onnx = pytest.importorskip("onnx")
torch = pytest.importorskip("torch")
pytest.importorskip("onnxruntime")

BUILT_IN = {path.stem: path.read_text() for path in sorted((ROOT / "nets").glob("*.net"))}
SEQUENCE_NETWORKS = {
    **{name: BUILT_IN.pop(name) for name in ("gpt-small", "vit-small", "lstm", "gru", "unet")},
    "both_ways": "input 7x3; lstm 5 bidirectional=yes; gru 4 bidirectional=yes name=a; rmsnorm; "
    "positions steps=9; concat a; linear 3; softmax",
    "temporal": "input 23x3; conv 6 kernel=4 dilation=2 pad=causal; batchnorm; maxpool 3 stride=2 "
    "pad=1 ceil=yes; avgpool 3 stride=2 pad=1 ceil=yes name=steps; avgpool global; linear 6; "
    "mul steps; flatten; linear 6; linear 6 name=a; tanh; linear 6 tie=a",
    "forecast": "input 18; sequence steps=6; slice 1 3 name=past; pick last name=level; "
    "sub level from=past; transpose; linear 6; transpose; relevel level; sub past; flatten; "
    "slice 2 9",
    "wave": "input 5x3; convtranspose 6 kernel=4 stride=2 pad=1x2 outpad=1; groupnorm 3; "
    "upsample 2 mode=linear; upsample size=25; flatten; groupnorm 5",
    "decoder": "input 4x5x3; convtranspose 6 stride=2x3 pad=1 outpad=1x2 groups=2 dilation=2; "
    "batchnorm; upsample 2x1; groupnorm 2; upsample size=9x17 mode=bilinear corners=yes; "
    "upsample 2 mode=bilinear; upsample size=7x40; convtranspose 2 kernel=1 stride=2 pad=same",
    "moved_pixels": "input 3x7x6; conv 8 kernel=1; prelu; pad 1x0x2x1; shuffle 2; scale; "
    "conv 4 groups=2; crop 1x0x1x1; rearrange 6x4x4 axes=3x2x4x4 order=1x3x0x2; maxpool 2; "
    "prelu shared=yes; logsoftmax; scale shared=yes bias=no; linear 4",
    "moved_steps": "input 6x3; linear 6; pad 2x1; scale; shuffle 3; prelu; crop 1x2; logsoftmax; "
    "rearrange 4x3x3; conv 2; rearrange 2; scale; prelu; linear 4",
    "grey_rows": "input 1x5x3; sequence steps=5; conv 4; avgpool global",
    "pixels": "input 3x1x4; layernorm; rmsnorm; sequence; classtoken; avgpool global",
}
NETWORKS = {
    **BUILT_IN,
    "activations": "input 6; sigmoid beta=2; linear 9; gelu; linear 9 bias=no; silu; linear 9; "
    "batchnorm; relu6; linear 9; leakyrelu slope=0.2; dropout 0.3; linear 9 bias=no; "
    "sigmoid beta=0.5; tanh; gelu; linear 4; softmax",
    "newer_activations": "input 6; mish; linear 9; hardswish; linear 9; hardsigmoid; linear 9; "
    "gelu approximate=tanh; linear 9; elu; elu alpha=0.5; linear 9; selu; mish; linear 9; "
    "hardsigmoid slope=0.2; gelu approximate=tanh; linear 4",
    "windows": "input 4x13x10; conv 6 kernel=3x2 stride=2 pad=same groups=2; "
    "conv 5 dilation=2 pad=2x1x3x2; maxpool 3 stride=2 pad=1 ceil=yes; softmax",
    "rounded_averages": "input 2x12x9; avgpool 3 stride=2 pad=1 ceil=yes; avgpool 2 ceil=yes; "
    "avgpool 3 stride=2 pad=1 countpad=no ceil=yes; avgpool 3 stride=1 pad=1",
    "dropped_window": "input 2x5x6; avgpool 2 pad=1 ceil=yes name=a; "
    "maxpool 2 pad=1 ceil=yes from=input; concat a",
    "mirrored": "input 3x6x7; conv 4 kernel=2; tanh; flatten; mirror; linear 3",
    "mirrored_pool": "input 1x5x6; conv 4; tanh; avgpool global; mirror; conv 2 kernel=1",
    "joins": "input 3x6x6; conv 8 pad=1 name=a; avgpool global; conv 8 kernel=1; sigmoid; mul a; "
    "add a; concat input; linear 2",
}


def save_random_weights(description, path):
    from support.pytorch import Network

    torch.manual_seed(0)
    module = Network(description)
    tensors = {
        f"{name}.{suffix}": value.numpy()
        for name, layer, _ in module.steps
        for suffix, value in randomised(layer).state_dict().items()
    }
    write_tensors(path, tensors)
    return module


def assert_comes_back(xarxa, folder, x, expected):
    path = folder / "model.onnx"
    assert_close(predict(xarxa, folder, x, path), expected, 1e-6)
    xarxa("export", path, "--out", folder / "back.safetensors")
    back, original = (read_tensors(folder / f"{name}.safetensors") for name in ("back", "weights"))
    assert back.keys() == original.keys()
    for key, values in original.items():
        np.testing.assert_array_equal(back[key], values)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_survives_export_the_checker_the_runtime_and_import(xarxa, tmp_path, name):
    weights, path = tmp_path / "weights.safetensors", tmp_path / "model.onnx"
    module = save_random_weights(NETWORKS[name], weights)
    normalize = "imagenet" if module.input_shape[0] == 3 else "unit"
    words = ["--net", NETWORKS[name], "--weights", weights, "--normalize", normalize]
    xarxa("export", *words, "--out", path)
    onnx.checker.check_model(str(path), full_check=True)

    x = 128 + 100 * signed(2, *module.input_shape)
    expected = predict(xarxa, tmp_path, x, *words)
    assert_close(run_onnx(path, x), expected)
    assert_comes_back(xarxa, tmp_path, x, expected)


@pytest.mark.parametrize("name", SEQUENCE_NETWORKS)
def test_sequences_give_our_numbers_in_the_runtime_and_come_back(xarxa, tmp_path, name):
    weights, path = tmp_path / "weights.safetensors", tmp_path / "model.onnx"
    module = save_random_weights(SEQUENCE_NETWORKS[name], weights)
    x = 128 + 100 * signed(2, *module.input_shape)
    x = x.astype(np.int64) % module.tokens if module.tokens else x
    words = ["--net", SEQUENCE_NETWORKS[name], "--weights", weights]
    words += ["--normalize", "none" if module.tokens else "unit"]
    xarxa("export", *words, "--out", path)
    onnx.checker.check_model(str(path), full_check=True)
    expected = predict(xarxa, tmp_path, x, *words)
    assert_close(run_onnx(path, x), expected)
    assert_comes_back(xarxa, tmp_path, x, expected)


def test_a_list_joins_an_image_of_one_pixel(xarxa, tmp_path):
    net = (
        "conv 8 pad=1 name=a; avgpool global name=g; linear 8; sigmoid name=s; mul a; "
        "avgpool global; add s; linear 8; add g; concat g; linear outputs"
    )
    x = signed(8, 3, 6, 6)
    np.savez(tmp_path / "data.npz", x_train=x, y_train=np.arange(8) % 3)
    xarxa("train", "--data", tmp_path / "data.npz", "--net", net, "--out", tmp_path / "run")
    xarxa("export", tmp_path / "run", "--out", tmp_path / "m.onnx")
    expected = predict(xarxa, tmp_path, x, tmp_path / "run")
    assert_close(run_onnx(tmp_path / "m.onnx", x), expected)
    assert_close(predict(xarxa, tmp_path, x, tmp_path / "m.onnx"), expected, 1e-6)


def test_the_graph_has_opset_17_a_dynamic_batch_and_the_classes(xarxa, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,kind\n" + "1,5,ant\n2,3,bee\n4,1,wasp\n" * 5)
    xarxa("train", "--data", tmp_path / "t.csv", "--target", "kind", "--out", tmp_path / "run")
    result = xarxa.json("export", tmp_path / "run", "--out", tmp_path / "m.onnx")
    assert result["bytes"] == (tmp_path / "m.onnx").stat().st_size
    model = onnx.load(tmp_path / "m.onnx")
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 17)]
    for port in (*model.graph.input, *model.graph.output):
        assert port.type.tensor_type.shape.dim[0].dim_param == "batch"
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["classes"]) == ["ant", "bee", "wasp"]
    answers = [
        xarxa("predict", tmp_path / name, tmp_path / "t.csv").stdout for name in ("run", "m.onnx")
    ]
    assert "wasp" in answers[0]
    assert answers[0] == answers[1]


def test_a_regression_comes_back_in_its_targets_units(xarxa, tmp_path):
    data = write_plane(tmp_path / "plane.npz")
    xarxa("train", "--data", data, "--net", "linear 2", "--out", tmp_path / "run")
    assert "standardised" in xarxa("export", tmp_path / "run", "--out", tmp_path / "m.onnx").stderr
    original, back = (xarxa.json("eval", tmp_path / n, "--data", data) for n in ("run", "m.onnx"))
    assert back["rmse"] == pytest.approx(original["rmse"], rel=1e-6)


@pytest.mark.parametrize(("precision", "kind"), [("fp16", "float16"), ("bf16", "bfloat16")])
def test_narrow_weights_are_rounded_as_pytorch_rounds(xarxa, tmp_path, precision, kind):
    from safetensors.torch import load_file

    data = write_clusters(tmp_path / "data.npz")
    net = "linear 64; batchnorm; relu; linear 3"
    xarxa("train", "--data", data, "--net", net, "--epochs", 1, "--out", tmp_path / "run")
    for name in ("m.safetensors", "m.onnx"):
        xarxa("export", tmp_path / "run", "--precision", precision, "--out", tmp_path / name)
    wide = load_file(tmp_path / "run/model.safetensors")
    for name, narrow in load_file(tmp_path / "m.safetensors").items():
        is_weight = name.endswith(("weight", "bias"))
        assert narrow.dtype == (getattr(torch, kind) if is_weight else wide[name].dtype)
        assert torch.equal(narrow, wide[name].to(narrow.dtype))

    x = np.load(data)["x_test"]
    expected = predict(xarxa, tmp_path, x, tmp_path / "m.safetensors")
    onnx.checker.check_model(str(tmp_path / "m.onnx"), full_check=True)
    assert_close(run_onnx(tmp_path / "m.onnx", x), expected)
    assert_close(predict(xarxa, tmp_path, x, tmp_path / "m.onnx"), expected, 1e-6)


def test_a_weight_too_large_for_fp16_is_refused_and_nothing_is_written(xarxa, tmp_path):
    weights = write_tensors(tmp_path / "w", {"0.weight": np.full((1, 1), 1e5, np.float32)})
    words = ["--net", "input 1; linear 1 bias=no", "--weights", weights, "--normalize", "none"]
    for name in ("m.onnx", "m.safetensors"):
        message = xarxa.fails("export", *words, "--precision", "fp16", "--out", tmp_path / name)
        assert "'0.weight'" in message
        assert not (tmp_path / name).exists()
    assert ".onnx" in xarxa.fails("export", *words, "--out", tmp_path / "m.pt", status=2)


def test_a_description_comes_back_with_its_layers_names(xarxa, tmp_path):
    net = (
        "input 3x8x8\nconv 4 kernel=3 pad=1 name=stem\nrelu name=act\nconv 4 kernel=1 bias=no\n"
        "add act\nmaxpool 2\nlinear 5 name=head.fc\n"
    )
    save_random_weights(net, tmp_path / "w")
    words = ["--net", net, "--weights", tmp_path / "w", "--normalize", "none"]
    xarxa("export", *words, "--out", tmp_path / "m.onnx")
    xarxa("export", tmp_path / "m.onnx", "--out", tmp_path / "m.safetensors")
    assert read_metadata(tmp_path / "m.safetensors")["description"] == net
