"""Exported C in floats compiles cleanly, stays in its buffers, and gives predict's numbers."""

import numpy as np
import pytest

from export.c_programs import (
    SANITIZERS,
    Exported,
    assert_compiles_everywhere,
    call,
    compile_c,
    need,
    predict,
    random_problem,
    shapes_of,
    train,
)
from interop.exchange import assert_close, signed
from support.command import ROOT
from support.masks import SMALL_UNET, write_arrays
from support.networks import SEEDS, random_network
from support.tasks import make_labelled, make_readings, write_stripes

# Optimisers find warnings of their own, and give each layer its own copy of a kernel.
BUILDS = [
    ("gcc", SANITIZERS),
    ("clang", SANITIZERS),
    ("gcc", SANITIZERS),
    ("gcc", ["-O3", "-march=native"]),
    ("clang++", ["-O2"]),
    ("clang", ["-O1", *SANITIZERS]),
    ("g++", ["-Os"]),
]

# Beyond this a compiler takes minutes over the weights. `bench/c_export.py check` does those.
MOST_PARAMETERS = 1_000_000


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_network_gives_the_numbers_of_predict(xarxa, tmp_path, seed):
    network, shape, outputs = random_network(seed)
    x, y = random_problem(network, shape, outputs, seed)
    model = train(xarxa, tmp_path, network, "--batch", 4, "--lr", 0.01, x=x, y=y)
    compiler, flags = BUILDS[seed % len(BUILDS)]
    exported = Exported(xarxa, tmp_path, model).compile(*flags, compiler=compiler)
    assert_close(exported.run(x), predict(xarxa, model, tmp_path, x))
    assert_compiles_everywhere(exported.source)


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "nets").glob("*.net")))
def test_a_built_in_network_gives_the_numbers_of_predict(xarxa, tmp_path, name):
    if xarxa.json("info", name)["parameters"] > MOST_PARAMETERS:
        pytest.skip("it is too large to compile quickly")
    shape, result = shapes_of(xarxa, name)
    x, _ = random_problem((ROOT / "nets" / f"{name}.net").read_text(), shape, 1, 0, 2)
    y = signed(2, *result)
    model = train(xarxa, tmp_path, ROOT / "nets" / f"{name}.net", "--loss", "mse", x=x, y=y)
    assert_close(Exported(xarxa, tmp_path, model).run(x), predict(xarxa, model, tmp_path, x))


def dense(outputs="outputs"):
    return f"linear 6; tanh; linear {outputs}"


FEATURES, LABELS = make_labelled()
CLASSES = LABELS.sum(axis=1)
TASKS = {
    "classes": (dense(), [], CLASSES),
    "classes-with-softmax": (dense() + "; softmax", [], CLASSES),
    "classes-by-mse": (dense(), ["--loss", "mse"], CLASSES),
    "one-output": (dense(1) + "; sigmoid", [], CLASSES % 2),
    "labels": (dense(), ["--task", "multilabel"], LABELS.astype(int)),
    "targets": (dense(), [], 1000 + FEATURES[:, :2] * [50, 0.5]),
    "default": (None, [], CLASSES),
    "no-layer-with-weights": ("linear 4; relu", ["--normalize", "none"], FEATURES),
}


@pytest.mark.parametrize("task", TASKS)
def test_the_answers_are_probabilities_or_in_the_targets_units(xarxa, tmp_path, task):
    net, options, y = TASKS[task]
    x = (FEATURES * [1, 10, 100, 0.1] + [0, 50, 0, -7]).astype("f4")
    model = train(xarxa, tmp_path, net, *options, x=x, y=y)
    assert_close(Exported(xarxa, tmp_path, model).run(x), predict(xarxa, model, tmp_path, x))


@pytest.mark.parametrize(("classes", "net"), [(3, SMALL_UNET), (2, "conv 1 pad=1")])
def test_a_segmentation_gives_each_pixels_probabilities(xarxa, tmp_path, classes, net):
    arrays = dict(np.load(write_arrays(tmp_path / "masks.npz", classes=classes)))
    model, x = train(xarxa, tmp_path, net, **arrays), arrays["x"][:3]
    assert_close(Exported(xarxa, tmp_path, model).run(x), predict(xarxa, model, tmp_path, x))


@pytest.mark.parametrize("kind", ["readings", "pictures"])
def test_an_autoencoder_gives_its_error_and_its_reconstruction(xarxa, tmp_path, kind):
    x, net = make_readings().astype("f4"), dense()
    if kind == "pictures":
        x, net = np.load(write_stripes(tmp_path / "a.npy")), "conv 4 pad=1; conv outputs pad=1"
    model = train(xarxa, tmp_path, net, "--task", "reconstruct", "--val", 0.2, x=x)
    exported = Exported(xarxa, tmp_path, model)
    errors = exported.run(x)
    assert_close(errors, predict(xarxa, model, tmp_path, x))
    assert "#define NET_THRESHOLD" in exported.header

    trained_on = x.reshape(len(x), x.shape[1], -1)
    differences = exported.run(x, "RECONSTRUCT").reshape(trained_on.shape) - trained_on
    scaled = differences / trained_on.std(axis=(0, 2), keepdims=True)
    # The model's deviations are those of four samples in five.
    np.testing.assert_allclose((scaled**2).mean(axis=(1, 2)), errors[:, 0], rtol=0.2)


def test_it_has_no_writable_data_and_needs_only_math_and_string(xarxa, tmp_path):
    need("nm")
    network = "gru 4; layernorm; mish; linear 12; attention 2 causal=yes; logsoftmax; pick last"
    x, y = random_problem(network, (5, 3), 4, 0)
    exported = Exported(xarxa, tmp_path, train(xarxa, tmp_path, network, x=x, y=y))
    exported.compile("-fPIC", "-fno-stack-protector")
    symbols = [line.split()[-2:] for line in call("nm", tmp_path / "net.o").decode().splitlines()]
    assert {kind for kind, _ in symbols} == set("TtrU")
    assert all(name.startswith("net_") for kind, name in symbols if kind == "T")
    allowed = {"memcpy", "memset", "sqrtf", "logf", "_GLOBAL_OFFSET_TABLE_"}
    assert {name for kind, name in symbols if kind == "U"} <= allowed
    text = exported.source.read_text() + exported.header
    included = {line.split()[1] for line in text.splitlines() if line.startswith("#include")}
    assert included == {'"net.h"', "<math.h>", "<string.h>"}
    assert "convolve" not in text


def test_the_stated_flash_is_that_of_the_constants(xarxa, tmp_path):
    need("nm")
    model = train(xarxa, tmp_path, dense(), x=FEATURES, y=CLASSES)
    exported = Exported(xarxa, tmp_path, model).compile()
    rows = [line.split() for line in call("nm", "-S", tmp_path / "net.o").decode().splitlines()]
    constants = sum(int(row[1], 16) for row in rows if row[-2] in "rR" and len(row) == 4)
    assert exported.facts["flash_bytes"] == constants
    assert exported.facts["workspace_bytes"] == exported.sizes["WORKSPACE_BYTES"]
    printed = xarxa("export", model, "--out", tmp_path / "again.c").stdout
    assert f"flash     {constants} bytes" in printed
    assert f"RAM       {exported.sizes['WORKSPACE_BYTES']} bytes" in printed


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("Digits", "Digits"),
        ("my model-2", "my_model_2"),
        ("3d", "model_3d"),
        ("añil", "a_il"),
        ("价格", "model"),
        ("_x__y_", "model_x_y"),
        ("multiply", "multiply"),
    ],
)
def test_the_files_name_is_the_prefix(xarxa, tmp_path, name, prefix):
    model = train(xarxa, tmp_path, "linear 5 name=int; linear outputs", x=FEATURES, y=CLASSES)
    xarxa("export", model, "--out", tmp_path / f"{name}.c")
    header = (tmp_path / f"{name}.h").read_text()
    assert f"void {prefix}_predict(" in header
    assert f"{prefix.upper()}_INPUTS = 4" in header
    compile_c("-fsyntax-only", tmp_path / f"{name}.c")


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (".c", [], "could not include a header of that name"),
        ('a"b.c', [], "could not include a header of that name"),
        ("math.c", [], "could not include a header of that name"),
        ("a.c", ["--precision", "fp16"], "plain C has no fp16; give --precision int8"),
        ("a.onnx", ["--precision", "int8"], "--precision int8 is for C"),
        ("a.c", ["--precision", "int8"], "--precision int8 needs --data"),
        ("a.c", ["--layer", "1"], "leave it out to export the whole network"),
    ],
)
def test_what_cannot_be_written_is_refused(xarxa, tmp_path, name, options, expected):
    model = train(xarxa, tmp_path, dense(), x=FEATURES, y=CLASSES)
    (tmp_path / "out").mkdir()
    assert expected in xarxa.fails(
        "export", model, "--out", tmp_path / "out" / name, *options, status=2
    )
    assert not list((tmp_path / "out").iterdir())


def test_a_failed_export_leaves_both_files_as_they_were(xarxa, tmp_path):
    model = train(xarxa, tmp_path, dense(), x=FEATURES, y=CLASSES)
    source, header = tmp_path / "own.c", tmp_path / "own.h"
    source.write_text("int own;")
    header.write_text("extern int own;")
    assert "xarxa did not write" in xarxa.fails("export", model, "--out", source, status=2)
    assert (source.read_text(), header.read_text()) == ("int own;", "extern int own;")

    header.unlink()
    header.mkdir()
    assert "own.h: cannot write" in xarxa.fails("export", model, "--out", source)
    assert source.read_text() == "int own;"
    assert sorted(tmp_path.glob("*own*")) == [source, header]
