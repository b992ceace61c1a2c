"""A state_dict loads by name, our files load into PyTorch, and layers freeze and start anew."""

import csv

import numpy as np
import pytest
from PIL import Image

from interop.exchange import assert_close, predict, randomised, signed
from support.samples import write_clusters, write_plane
from support.tensors import read_metadata, read_tensors, write_tensors

NET = (
    "input 5; linear 8 name=body.0; batchnorm name=body.1; relu; linear 8 name=neck; relu; "
    "linear 7 name=fc"
)


@pytest.fixture
def weights(tmp_path):
    shapes = {"body.0.weight": (8, 5), "neck.weight": (8, 8), "fc.weight": (7, 8), "fc.bias": (7,)}
    vectors = ["body.0.bias", "neck.bias", "body.1.weight", "body.1.bias", "body.1.running_mean"]
    tensors = {name: signed(*shape) for name, shape in shapes.items()}
    tensors.update({name: signed(8) for name in vectors})
    tensors["body.1.running_var"] = 1 + signed(8) ** 2
    return write_tensors(tmp_path / "weights.safetensors", tensors)


def bare(path, net=NET):
    return ["--net", net, "--weights", path, "--normalize", "none"]


def fine_tuning(folder, weights, *words):
    data = write_clusters(folder / "data.npz")
    return ["train", "--data", data, *bare(weights), "--threads", 1, "--batch", 16, *words]


def changed(before, run):
    after = read_tensors(run / "model.safetensors")
    return {
        name.rsplit(".", 1)[0]
        for name, values in read_tensors(before).items()
        if not np.array_equal(values, after[name])
    }


@pytest.mark.parametrize(
    ("pattern", "trained"),
    [("body", {"neck", "fc"}), ("body.1,n*", {"body.0", "fc"}), ("*", {"fc"})],
)
def test_frozen_layers_keep_their_weights_and_statistics(
    xarxa, tmp_path, weights, pattern, trained
):
    words = ["--freeze", pattern, "--reset", "fc", "--weight-decay", 0.1, "--out", tmp_path / "r"]
    xarxa(*fine_tuning(tmp_path, weights, *words))
    assert changed(weights, tmp_path / "r") == trained
    assert read_tensors(tmp_path / "r/model.safetensors")["fc.weight"].shape == (3, 8)


def test_freezing_lasts_through_a_resume_but_not_into_a_new_run(xarxa, tmp_path, weights):
    words = fine_tuning(tmp_path, weights, "--freeze", "body", "--schedule", "constant")
    xarxa(*words, "--epochs", 3, "--out", tmp_path / "whole")
    xarxa(*words, "--epochs", 1, "--out", tmp_path / "parts")
    xarxa("train", "--resume", tmp_path / "parts", "--epochs", 3)
    assert changed(weights, tmp_path / "parts") == {"neck", "fc"}
    assert changed(tmp_path / "whole/model.safetensors", tmp_path / "parts") == set()
    xarxa(*words[:3], "--weights", tmp_path / "parts", "--out", tmp_path / "next")
    assert changed(weights, tmp_path / "next") == {"body.0", "body.1", "neck", "fc"}


def test_a_negative_variance_is_refused_unless_eps_covers_it(xarxa, tmp_path, weights):
    tensors, x = {name: each.copy() for name, each in read_tensors(weights).items()}, signed(2, 5)
    tensors["body.1.running_var"][3] = -1e-9
    assert np.isfinite(predict(xarxa, tmp_path, x, *bare(write_tensors(weights, tensors)))).all()
    tensors["body.1.running_var"][3] = -0.5
    message = xarxa.fails(*fine_tuning(tmp_path, write_tensors(weights, tensors)))
    assert "'body.1.running_var' holds a negative variance" in message


def test_frozen_layers_cost_no_backward_work(xarxa, tmp_path, weights):
    def backward_layers(*words):
        words = [*words, "--profile", "--epochs", 1, "--force", "--out", tmp_path / "r"]
        rows = xarxa.json(*fine_tuning(tmp_path, weights, *words))["profile"]
        return {row["layer"] for row in rows if row["pass"] == "backward"}

    assert {"body.0", "neck"} <= backward_layers()
    assert not {"body.0", "body.1", "neck"} & backward_layers("--freeze", "body,neck")


def test_a_new_head_may_be_for_another_task(xarxa, tmp_path):
    plane = np.load(write_plane(tmp_path / "plane.npz"))
    labels = (plane["y_train"] > 500) @ [1, 2]
    np.savez(tmp_path / "classes.npz", x_train=plane["x_train"], y_train=labels)
    net = "linear 16; tanh; linear outputs name=fc"
    xarxa("train", "--data", tmp_path / "classes.npz", "--net", net, "--out", tmp_path / "first")
    words = ["--weights", tmp_path / "first", "--reset", "fc", "--lr", 0.05, "--epochs", 40]
    result = xarxa.json("train", "--data", tmp_path / "plane.npz", *words, "--out", tmp_path / "r")
    assert result["val_rmse"] < 0.2 * plane["y_test"].std()
    assert read_metadata(tmp_path / "r/model.safetensors")["loss"] == "mse"


def test_size_refits_the_input_unless_a_weight_depends_on_it(xarxa, tmp_path):
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(6, 12, 12, 3))):
        folder = tmp_path / "photos" / str(index % 2)
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    train = ["train", "--data", tmp_path / "photos", "--val", 0, "--epochs", 1, "--force"]

    def input_of(*words):
        xarxa(*train, *words, "--threads", 1, "--out", tmp_path / "r")
        return read_metadata(tmp_path / "r/model.safetensors")["description"].splitlines()[0]

    def first_weights(net):
        input_of("--net", net, "--size", 8)
        return (tmp_path / "r/model.safetensors").rename(tmp_path / "first.safetensors")

    first = first_weights("conv 2; avgpool global; linear outputs")
    assert input_of("--weights", first) == "input 3x8x8"
    assert input_of("--weights", first, "--size", 10, "--freeze", 0) == "input 3x10x10"
    assert changed(first, tmp_path / "r") == {"2"}

    first = first_weights("conv 2; linear outputs")
    message = xarxa.fails(*train, "--weights", first, "--size", 10, "--out", tmp_path / "r")
    assert "'1.weight' is 2x72, but the network's is 2x128" in message
    assert input_of("--weights", first, "--size", 10, "--reset", 1) == "input 3x10x10"


@pytest.mark.parametrize(
    ("words", "part"),
    [
        (["--freeze", "body,nec"], "'nec' matches no layer that has weights; did you mean 'neck'?"),
        (["--reset", "2"], "--reset '2' matches no layer"),
        (["--freeze", "*"], "nothing to train"),
    ],
)
def test_a_pattern_that_cannot_be_meant_is_refused(xarxa, tmp_path, weights, words, part):
    assert part in xarxa.fails(*fine_tuning(tmp_path, weights, *words), status=2)


def test_every_missing_extra_and_misshapen_tensor_is_listed(xarxa, tmp_path, weights):
    tensors = read_tensors(weights)
    del tensors["neck.bias"]
    extras = {f"features.{i}.weight": signed(1) for i in range(300)}
    write_tensors(weights, {**tensors, **extras, "fc.weight": signed(8, 7)})
    message = xarxa.fails("export", *bare(weights), "--out", tmp_path / "m.safetensors")
    assert "'neck.bias' (8) is missing" in message
    assert "'fc.weight' is 8x7, but the network's is 7x8" in message
    assert all(f"'{name}' has no place" in message for name in extras)


def test_tied_weights_load_by_the_name_of_either_layer_or_of_both(xarxa, tmp_path):
    net = "input 3; embedding 4 tokens=6 name=wte; linear 6 bias=no tie=wte name=head"
    matrix, path, out = signed(6, 4), tmp_path / "w.safetensors", tmp_path / "m.safetensors"
    for names in ["wte"], ["head"], ["head", "wte"]:
        write_tensors(path, {f"module.{name}.weight": matrix for name in names})
        xarxa("export", *bare(path, net), "--out", out)
        assert np.array_equal(read_tensors(out)["wte.weight"], matrix)
        out.unlink()
    write_tensors(path, {"wte.weight": matrix, "head.weight": -matrix})
    message = xarxa.fails("export", *bare(path, net), "--out", out)
    assert "'head.weight' differs from 'wte.weight', but their layers are tied" in message
    np.savez(tmp_path / "a.npz", x=np.arange(30).reshape(10, 3) % 6, y=np.eye(10, 3, dtype=int) * 5)
    xarxa("train", *bare(path, net), "--data", tmp_path / "a.npz", "--steps=1", "--reset=wte")


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("kind", "prefix"),
    [("float32", "module."), ("float16", ""), ("bfloat16", "_orig_mod."), ("float64", "")],
)
def test_a_state_dict_of_any_float_type_loads(xarxa, tmp_path, kind, prefix):
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    from support.pytorch import Network

    torch.manual_seed(0)
    net = "input 2x5x5; conv 3; batchnorm; relu; flatten; linear 4"
    module, x = randomised(Network(net)).to(getattr(torch, kind)), signed(3, 2, 5, 5)
    save_file({prefix + name: value for name, value in module.state_dict().items()}, tmp_path / "w")
    content = (tmp_path / "w").read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")  # a space more leaves the data unaligned
    (tmp_path / "w").write_bytes(
        (end - 7).to_bytes(8, "little") + content[8:end] + b" " + content[end:]
    )
    expected = module.float()(torch.from_numpy(x)).detach().numpy()
    assert_close(predict(xarxa, tmp_path, x, *bare(tmp_path / "w", net)), expected)


@pytest.mark.oracle
def test_a_pickle_is_refused_with_the_lines_that_convert_it(xarxa, tmp_path, weights, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    torch.save({name: torch.from_numpy(v) for name, v in read_tensors(weights).items()}, "model.pt")
    message = xarxa.fails("export", *bare(tmp_path / "model.pt"), "--out", "m.onnx")
    exec("\n".join(line.strip() for line in message.splitlines()[-2:]), {})
    x = signed(2, 5)
    actual = predict(xarxa, tmp_path, x, *bare(tmp_path / "model.safetensors"))
    np.testing.assert_array_equal(actual, predict(xarxa, tmp_path, x, *bare(weights)))


@pytest.fixture(scope="module")
def resnet_weights():
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except Exception as error:  # the client's errors have no common base
        pytest.skip(f"timm/resnet18.a1_in1k cannot be downloaded: {error}")


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("net", "maker"), [("mobilenetv2", "mobilenet_v2"), ("resnet50", "resnet50")]
)
def test_a_built_in_network_takes_torchvisions_weights(xarxa, tmp_path, net, maker):
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    from safetensors.torch import save_file

    torch.manual_seed(0)
    module, x = getattr(torchvision.models, maker)(), signed(2, 3, 224, 224)
    with torch.no_grad():
        # With statistics that suit its weights, the signal neither dies nor grows on the way.
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        module(torch.from_numpy(x))
        expected = module.eval()(torch.from_numpy(x)).numpy()
    save_file(module.state_dict(), tmp_path / "w.safetensors")
    actual = predict(xarxa, tmp_path, x, *bare(tmp_path / "w.safetensors", net))
    assert np.abs(expected[0] - expected[1]).max() > 0.02
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-3)


@pytest.mark.oracle
def test_timms_resnet18_gives_pytorchs_logits_and_goes_back(xarxa, tmp_path, resnet_weights):
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    from safetensors.torch import load_file

    xarxa("export", *bare(resnet_weights, "resnet18"), "--out", tmp_path / "m.safetensors")
    x = signed(2, 3, 224, 224)
    actual = predict(xarxa, tmp_path, x, *bare(resnet_weights, "resnet18"))
    for path in (resnet_weights, tmp_path / "m.safetensors"):
        module = torchvision.models.resnet18().eval()
        module.load_state_dict(load_file(path), strict=True)
        with torch.no_grad():
            np.testing.assert_allclose(actual, module(torch.from_numpy(x)), rtol=0, atol=1e-3)


@pytest.mark.oracle
def test_timms_resnet18_names_five_photos_as_pytorch_does(xarxa, test_data, resnet_weights):
    torch, torchvision = pytest.importorskip("torch"), pytest.importorskip("torchvision")
    from safetensors.torch import load_file

    module = torchvision.models.resnet18().eval()
    module.load_state_dict(load_file(resnet_weights))
    prepare = torchvision.models.ResNet18_Weights.IMAGENET1K_V1.transforms()
    photos, classes = sorted(test_data.glob("imagenet/*.JPEG")), test_data / "imagenet/classes.txt"
    words = ["--net", "resnet18", "--weights", resnet_weights, "--normalize", "imagenet"]
    output = xarxa("predict", *words, "--classes", classes, "--top", 3, "--threads", 1, *photos)
    rows, names = list(csv.DictReader(output.stdout.splitlines())), classes.read_text().splitlines()
    assert len(photos) == 5
    for photo in photos:
        with torch.no_grad():
            logits = module(prepare(torchvision.datasets.folder.pil_loader(photo))[None])[0]
        answers = [row["class"] for row in rows if row["input"] == str(photo)]
        assert answers == [names[index] for index in logits.topk(3).indices]
        assert photo.stem.replace("_", " ", 1) in answers
