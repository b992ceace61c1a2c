"""Exported C in int8 stays near the floats, and does exactly as well as the command said."""

import re

import numpy as np
import pytest

from export.c_programs import (
    SANITIZERS,
    Exported,
    assert_compiles_everywhere,
    call,
    need,
    predict,
    random_problem,
    train,
)
from interop.exchange import signed
from support.masks import SMALL_UNET, write_arrays
from support.networks import SEEDS, random_network
from support.samples import write_clusters, write_many_categories, write_plane
from support.tasks import make_labelled, make_readings
from support.tensors import read_tensors, write_tensors

WITHOUT_INTEGERS = {"layernorm", "rmsnorm", "groupnorm", "softmax", "logsoftmax", "attention"}
WITHOUT_INTEGERS |= {"lstm", "gru", "embedding", "positions", "classtoken"}
BUILDS = [("gcc", SANITIZERS), ("clang", SANITIZERS), ("gcc", ["-O3", "-march=native"])]


def export(xarxa, folder, model, data="data.npz"):
    return Exported(xarxa, folder, model, "--precision", "int8", "--data", folder / data)


def without_floats(network):
    """Another layer takes the place of each that has no integer form, and keeps its name."""
    lines = []
    for kind, *words in map(str.split, network.split("; ")):
        kept = [word for word in words if word.startswith(("name=", "from="))]
        lines.append(["scale", *kept] if kind in WITHOUT_INTEGERS else [kind, *words])
    return "; ".join(map(" ".join, lines))


def has_steps_of_floats(seed):
    return any(
        kind in random_network(seed)[0] for kind in ("attention", "gru", "embedding", "classtoken")
    )


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if not has_steps_of_floats(seed)])
def test_a_random_network_is_near_its_floats_and_as_it_was_measured(xarxa, tmp_path, seed):
    network, shape, outputs = random_network(seed)
    x, y = random_problem(network, shape, outputs, seed, 64)
    options = ["--batch", 4, "--lr", 0.003]
    model = train(xarxa, tmp_path, without_floats(network), *options, x=x, y=y)
    floats = predict(xarxa, model, tmp_path, x)
    np.savez(tmp_path / "own.npz", x=x, y=floats)
    compiler, flags = BUILDS[seed % len(BUILDS)]
    exported = export(xarxa, tmp_path, model, "own.npz").compile(*flags, compiler=compiler)
    error = np.sqrt(np.mean((exported.run(x) - floats.astype("f8")) ** 2))
    # Against the model's own outputs the RMSE is all rounding, so one wrong level would show.
    assert error == pytest.approx(exported.facts["rmse"], rel=1e-3)
    # A dozen roundings of a 255th of the range each; a wrong kernel is off by the whole spread.
    assert error < 0.02 * np.ptp(floats)
    assert_compiles_everywhere(exported.source)


def noisy_pictures():
    random = np.random.default_rng(0)
    y = random.integers(4, size=600)
    x = 100 + 8 * signed(4, 3, 8, 8)[y] + random.normal(0, 30, (600, 3, 8, 8))
    x = x.clip(0, 255).astype(np.uint8)
    return {"x_train": x[200:], "y_train": y[200:], "x_test": x[:200], "y_test": y[:200]}


def noisy_features():
    x, labels = make_labelled(600)
    x, y = (x + signed(600, 4)).astype("f4"), labels.sum(axis=1)
    return {"x_train": x[200:], "y_train": y[200:], "x_test": x[:200], "y_test": y[:200]}


@pytest.mark.parametrize(
    ("make", "net"),
    [
        (noisy_pictures, "conv 8; batchnorm; relu; maxpool 2; flatten; linear outputs"),
        (noisy_pictures, None),
        (noisy_features, "linear 16; relu; linear outputs; softmax"),
        (noisy_features, None),
    ],
)
def test_the_printed_accuracies_are_the_c_files_and_evals(xarxa, tmp_path, make, net):
    arrays = make()
    model = train(xarxa, tmp_path, net, "--epochs", 5, "--batch", 16, "--lr", 0.01, **arrays)
    exported = export(xarxa, tmp_path, model)
    facts, words = exported.facts, ["--data", tmp_path / "data.npz"]
    answers = exported.compile("-O1").run(arrays["x_test"])
    np.testing.assert_allclose(answers.sum(axis=1), 1, atol=1e-5)
    assert facts["accuracy"] == np.mean(answers.argmax(axis=1) == arrays["y_test"])
    assert facts["fp32_accuracy"] == xarxa.json("eval", model, *words)["accuracy"]
    assert 0.3 < facts["accuracy"] < 1
    assert facts["accuracy"] == pytest.approx(facts["fp32_accuracy"], abs=0.02)
    assert (facts["calibrated"], facts["measured"], facts["rmse"]) == (400, 200, None)

    printed = xarxa("export", model, "--out", tmp_path / "a.c", "--precision", "int8", *words)
    line = f"accuracy  {facts['accuracy']:.2%} in int8, {facts['fp32_accuracy']:.2%} in FP32"
    assert line in printed.stdout


def test_a_regression_has_its_error_in_the_targets_units(xarxa, tmp_path):
    arrays = dict(np.load(write_plane(tmp_path / "plane.npz")))
    model = train(
        xarxa, tmp_path, "linear 16; tanh; linear 2", "--epochs", 30, "--lr", 0.02, **arrays
    )
    exported = export(xarxa, tmp_path, model)
    error = np.sqrt(np.mean((exported.run(arrays["x_test"]) - arrays["y_test"]) ** 2))
    assert exported.facts["rmse"] == pytest.approx(error, rel=1e-4)
    assert exported.facts["rmse"] == pytest.approx(exported.facts["fp32_rmse"], rel=0.05)
    assert exported.facts["accuracy"] is None


def test_a_segmentation_is_measured_by_its_pixels(xarxa, tmp_path):
    arrays = dict(np.load(write_arrays(tmp_path / "masks.npz")))
    model = train(xarxa, tmp_path, SMALL_UNET, "--epochs", 8, "--batch", 4, "--lr", 0.02, **arrays)
    exported = export(xarxa, tmp_path, model)
    classes = exported.run(arrays["x"]).reshape(12, 3, 12, 16).argmax(axis=1)
    assert exported.facts["accuracy"] == pytest.approx(np.mean(classes == arrays["y"]), abs=1e-9)
    assert exported.facts["accuracy"] == pytest.approx(exported.facts["fp32_accuracy"], abs=0.02)


def test_an_autoencoders_errors_are_near_those_in_floats(xarxa, tmp_path):
    x = make_readings().astype("f4")
    net = "linear 8; tanh; linear outputs"
    model = train(xarxa, tmp_path, net, "--task", "reconstruct", "--epochs", 5, x=x)
    expected = predict(xarxa, model, tmp_path, x)
    np.testing.assert_allclose(export(xarxa, tmp_path, model).run(x), expected, rtol=0.1, atol=0.01)


@pytest.mark.parametrize("options", [[], ["--window", 6, "--target", "y", "--ignore", "shop,item"]])
def test_the_default_networks_of_tables_and_series_lose_little(xarxa, tmp_path, options):
    data = write_many_categories(tmp_path / "data.csv")
    xarxa(
        "train", "--data", data, *options, "--epochs", 10, "--threads", 1, "--out", tmp_path / "run"
    )
    exported = export(xarxa, tmp_path, tmp_path / "run", "data.csv")
    assert exported.facts["rmse"] == pytest.approx(exported.facts["fp32_rmse"], rel=0.03)
    assert_compiles_everywhere(exported.source)


def test_the_network_itself_uses_no_floats(xarxa, tmp_path):
    """Without an FPU each operation on floats is a call, so the linker would keep its routine."""
    need("arm-none-eabi-gcc")
    net = "conv 4; gelu name=a; conv 4 pad=1 groups=4; add a; avgpool 2; flatten; linear outputs"
    export(xarxa, tmp_path, train(xarxa, tmp_path, net, **noisy_pictures()))

    def float_routines(entry):
        flags = [
            "-mcpu=cortex-m0",
            "-Os",
            "-ffunction-sections",
            "-nostartfiles",
            f"-Wl,--gc-sections,-e{entry}",
        ]
        call("arm-none-eabi-gcc", *flags, tmp_path / "net.c", "-lm", "-o", tmp_path / "net.elf")
        names = call("arm-none-eabi-nm", tmp_path / "net.elf").split()
        return [name for name in names if name.startswith((b"__aeabi_f", b"__aeabi_d"))]

    assert float_routines("net_predict")
    assert not float_routines("net_predict_levels")


@pytest.mark.parametrize("last", ["flatten; logsoftmax", "logsoftmax", "softmax"])
def test_a_last_softmax_is_left_to_floats(xarxa, tmp_path, last):
    x = signed(16, 2, 4, 4)
    model = train(xarxa, tmp_path, f"input 2x4x4; conv 3; {last}", x=x, y=signed(16, 12))
    floats = predict(xarxa, model, tmp_path, x)
    np.savez(tmp_path / "own.npz", x=x, y=floats)
    exported = export(xarxa, tmp_path, model, "own.npz").compile()
    errors = exported.run(x) - floats.astype("f8")
    assert np.abs(errors).max() < 0.02 * np.ptp(floats)
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(exported.facts["rmse"], rel=1e-3)


def test_a_result_is_not_clipped_before_it_is_resized(xarxa, tmp_path):
    """Clipping the one peak would cost the least squared error."""
    x = signed(400, 1, 16, 16)
    x[0, 0, 0, 0] = 20
    net = "input 1x16x16; upsample 2 mode=bilinear"
    weights = write_tensors(tmp_path / "w.safetensors", {})
    np.savez(tmp_path / "data.npz", x=x, y=np.zeros((400, 32, 32), int))
    words = ["--net", net, "--weights", weights, "--normalize", "none", "--precision", "int8"]
    exported = Exported(xarxa, tmp_path, *words, "--data", tmp_path / "data.npz").compile()
    levels = exported.run(x[:1], "LEVELS")
    step = float(re.search(r"NET_OUTPUT_STEP (\S+)f", exported.header)[1])
    assert levels.max() * step == pytest.approx(20, abs=step)


def test_a_bias_after_a_dead_layer_keeps_its_digits(xarxa, tmp_path):
    net, x = "linear 4 name=dead; relu; linear 3 name=last", signed(16, 2)
    model = train(xarxa, tmp_path, net, x=x, y=signed(16, 3))
    weights = read_tensors(model / "model.safetensors")
    weights["dead.bias"], weights["last.weight"] = np.full(4, -99, "f4"), 99 * signed(3, 4)
    bare = ["--net", f"input 2; {net}", "--normalize", "none", "--weights"]
    bare.append(write_tensors(tmp_path / "w.safetensors", weights))
    np.savez(tmp_path / "data.npz", x=x, y=np.arange(16) % 3)
    words = ["--precision", "int8", "--data", tmp_path / "data.npz"]
    powers = np.exp(weights["last.bias"])
    answers = Exported(xarxa, tmp_path, *bare, *words).compile().run(x[:1])
    np.testing.assert_allclose(answers[0], powers / powers.sum(), atol=1e-3)


def test_a_great_loss_is_warned_of(xarxa, tmp_path):
    """The classes differ by far less than a step of the first layer's range."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=400)
    wide = random.normal(size=400)
    x = np.stack([wide, wide + 0.002 * y], axis=1).astype("f4")
    net = "scale frozen=yes; linear 1 bias=no name=difference; linear 2 name=last"
    weights = read_tensors(train(xarxa, tmp_path, net, x=x, y=y) / "model.safetensors")
    weights["difference.weight"] = np.array([[-1000, 1000]], "f4")
    weights["last.weight"], weights["last.bias"] = (
        np.array([[-1], [1]], "f4"),
        np.array([1, -1], "f4"),
    )
    bare = [
        "--net",
        f"input 2; {net}",
        "--weights",
        write_tensors(tmp_path / "w.safetensors", weights),
    ]
    words = ["--normalize", "none", "--precision", "int8", "--data", tmp_path / "data.npz"]
    result = xarxa("export", *bare, *words, "--out", tmp_path / "net.c")
    assert "100.00% in FP32" in result.stdout
    assert "warning: int8 loses" in result.stderr


def test_each_layer_without_an_integer_form_is_named(xarxa, tmp_path):
    net = "linear 4; gru 4 name=memory; layernorm name=norm; pick last; linear outputs"
    model = train(xarxa, tmp_path, f"input 5x3; {net}", x=signed(8, 5, 3), y=np.arange(8) % 2)
    words = ["--out", tmp_path / "net.c", "--precision", "int8", "--data", tmp_path / "data.npz"]
    message = xarxa.fails("export", model, *words)
    assert "cannot quantise layer 'memory' (gru), layer 'norm' (layernorm):" in message
    assert not list(tmp_path.glob("net.*"))


def test_data_that_does_not_fit_is_refused(xarxa, tmp_path):
    model = train(xarxa, tmp_path, "linear outputs", **noisy_features())
    words = ["--precision", "int8", "--data", write_clusters(tmp_path / "other.npz")]
    assert "other.npz" in xarxa.fails("export", model, "--out", tmp_path / "net.c", *words)


def test_the_same_command_writes_the_same_file_on_any_threads(xarxa, tmp_path):
    model = train(xarxa, tmp_path, "conv 4; relu; flatten; linear outputs", **noisy_pictures())
    words = ["--out", tmp_path / "net.c", "--precision", "int8", "--data", tmp_path / "data.npz"]
    written = []
    for threads in 1, 2:
        said = xarxa("export", model, *words, env={"OMP_NUM_THREADS": threads}).stdout
        written.append((said, (tmp_path / "net.c").read_text()))
    assert written[0] == written[1]
