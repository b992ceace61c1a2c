"""The models that people have, from both of PyTorch's exporters, give ONNX Runtime's numbers, and
train."""

import numpy as np
import pytest

from interop.exchange import assert_close, predict, randomised, run_onnx, signed
from support.tensors import read_metadata, read_tensors

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore")]
torch = pytest.importorskip("torch")
pytest.importorskip("onnxruntime")
architectures = pytest.importorskip("interop.architectures")
nn = torch.nn

# The newer exporter takes over a second for each.
BY_BOTH = {"shufflenet": 20, "convnext": 20, "vit": 23, "encoder": 20, "language": 20}
BY_BOTH |= {"lstm_states": 20, "gru_state": 20, "temporal": 20, "unet_nearest": 23, "pyramid": 20}
EXPORTS = [(name, False, opset) for name in architectures.ARCHITECTURES for opset in (14, 20)]
EXPORTS += [(name, True, opset) for name, opset in BY_BOTH.items()]

# What each must have come to, and not merely give the numbers of.
KINDS = {
    "shufflenet": {"shuffle", "slice"},
    "convnext": {"layernorm", "gelu", "scale"},
    "vit": {"classtoken", "positions", "attention", "pick"},
    "encoder": {"attention", "layernorm"},
    "causal_encoder": {"attention"},
    "language": {"embedding", "attention", "rmsnorm"},
    "unet_nearest": {"groupnorm", "upsample"},
}


def export(module, x, path, *, dynamo=False, opset=17, **options):
    inputs = (torch.from_numpy(x),)
    torch.onnx.export(
        module, inputs, str(path), dynamo=dynamo, opset_version=opset, verbose=False, **options
    )
    return path


def make(name):
    torch.manual_seed(0)
    module, shape = architectures.ARCHITECTURES[name]()
    for values in module.parameters():  # biases, norms and ViT's head begin as constants
        values.data += 0.1 * torch.randn_like(values)
    x = signed(4, *shape)
    return randomised(module), (np.abs(9 * x).astype(np.int64) % 11 if name == "language" else x)


def describe(xarxa, path, *words):
    xarxa("export", path, *words, "--out", path.with_suffix(".safetensors"))
    return read_metadata(path.with_suffix(".safetensors"))["description"]


def assert_takes_a_step(xarxa, folder, path, x, outputs):
    """Towards the negated outputs, which moves the first weights too."""
    np.savez(folder / "data.npz", x_train=x, y_train=-outputs)
    words = ["--val", 0, "--epochs", 1, "--optimizer", "sgd", "--lr", 0.01, "--threads", 1]
    xarxa("train", "--data", folder / "data.npz", "--weights", path, *words, "--out", folder / "r")
    before = read_tensors(path.with_suffix(".safetensors"))
    after = read_tensors(folder / "r/model.safetensors")
    moved = [name for name in before if not np.array_equal(before[name], after[name])]
    assert all(np.isfinite(values).all() for values in after.values())
    assert len(moved) > 0.7 * len(before)


@pytest.mark.parametrize(("name", "dynamo", "opset"), EXPORTS)
def test_a_model_gives_the_runtimes_numbers_and_trains(xarxa, tmp_path, name, dynamo, opset):
    module, x = make(name)
    is_free = opset == 14
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}} if is_free else {}
    path = export(module, x[: 1 + is_free], tmp_path / "m.onnx", dynamo=dynamo, opset=opset, **axes)
    expected = np.concatenate([run_onnx(path, each[None]) for each in x])
    assert np.ptp(expected, axis=0).max() > 1e-3 * np.abs(expected).max()
    assert_close(predict(xarxa, tmp_path, x, path), expected)
    kinds = {line.split()[0] for line in describe(xarxa, path).splitlines()}
    assert kinds >= KINDS.get(name, set())
    assert "rearrange" not in kinds or name == "pyramid"
    if opset > 14:
        assert_takes_a_step(xarxa, tmp_path, path, x, expected)


def test_layers_are_named_and_tied_as_in_the_module(xarxa, tmp_path):
    module, x = make("language")
    path = export(module, x, tmp_path / "m.onnx")
    assert "tie=tokens" in describe(xarxa, path)
    tensors = read_tensors(path.with_suffix(".safetensors"))
    for name in ("tokens.weight", "norm.bias", "qkv.weight", "qkv.bias", "gated.weight"):
        np.testing.assert_array_equal(tensors[name], module.state_dict()[name])


def test_a_chomp_becomes_causal_padding(xarxa, tmp_path):
    module, x = make("temporal_steps")
    description = describe(xarxa, export(module, x, tmp_path / "m.onnx"))
    assert description.startswith("input 16x3\n")
    assert "pad=8x0" in description
    assert "crop" not in description


class StepsFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn, self.fc = nn.LSTM(3, 5), nn.Linear(5, 4)

    def forward(self, x):
        return self.fc(self.rnn(x)[1][0].squeeze(0))


@pytest.mark.parametrize("free", [{}, {1: "n"}, {0: "t", 1: "n"}])
def test_a_graph_with_its_steps_first_takes_the_batch_first_and_says_so(xarxa, tmp_path, free):
    x, axes = signed(7, 2, 3), {"input_names": ["x"], "dynamic_axes": {"x": free}}
    path = export(StepsFirst().eval(), x, tmp_path / "m.onnx", **axes)
    assert_close(predict(xarxa, tmp_path, x.transpose(1, 0, 2), path), run_onnx(path, x))
    assert "steps before the batch" in xarxa("info", path).stderr


def test_a_free_size_is_the_inputs_or_the_options(xarxa, tmp_path):
    module, x = make("unet_transposed")
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n", 2: "h", 3: "w"}}}
    path = export(module, x, tmp_path / "m.onnx", **axes)
    for x in (signed(2, 3, 9, 14), signed(2, 3, 16, 7)):
        assert_close(predict(xarxa, tmp_path, x, path), run_onnx(path, x))
    pixels = np.random.default_rng(0).integers(256, size=(1, 130, 150, 3), dtype=np.uint8)
    (tmp_path / "a.ppm").write_bytes(b"P6 150 130 255\n" + pixels.tobytes())
    xarxa("predict", path, tmp_path / "a.ppm", "--raw", "--out", tmp_path / "y.npy")
    expected = run_onnx(path, pixels.transpose(0, 3, 1, 2).astype(np.float32))
    assert_close(np.load(tmp_path / "y.npy"), expected)
    assert describe(xarxa, path, "--size", 10).startswith("input 3x10x10\n")
    assert "3x224x224; --size" in xarxa("info", path).stderr
    assert_takes_a_step(xarxa, tmp_path, path, x, run_onnx(path, x))


def test_a_u_net_trains_on_masks(xarxa, tmp_path):
    module, _ = make("unet_nearest")
    x = signed(16, 3, 12, 12)
    np.savez(tmp_path / "data.npz", x_train=x, y_train=(x[:, 0] > 0).astype(np.int64))
    words = ["--weights", export(module, x[:1], tmp_path / "m.onnx"), "--val", 0, "--lr", 0.03]
    data = ["--data", tmp_path / "data.npz", "--threads", 1]
    xarxa("train", *data, *words, "--epochs", 60, "--out", tmp_path / "run")
    assert xarxa.json("eval", tmp_path / "run", *data)["iou"] > 0.8


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(3, 5), nn.Linear(5, 2)

    def forward(self, x):
        features = self.body(x).tanh()
        return self.head(features), features, features.cumsum(1)


def test_the_layer_option_chooses_among_the_outputs(xarxa, tmp_path):
    module, x = TwoHeads().eval(), signed(4, 3)
    path = export(module, x, tmp_path / "m.onnx", output_names=["scores", "features", "sums"])
    scores, features, _ = (each.detach().numpy() for each in module(torch.from_numpy(x)))
    assert_close(predict(xarxa, tmp_path, x, path), scores)
    assert_close(predict(xarxa, tmp_path, x, path, "--layer", "features"), features)
    assert "--layer chooses among 'scores', 'features', 'sums'" in xarxa("info", path).stderr
    assert describe(xarxa, path, "--layer", "features").splitlines()[-1].startswith("tanh")
    assert "CumSum" in xarxa.fails("predict", path, tmp_path / "x.npy", "--layer", "sums")
