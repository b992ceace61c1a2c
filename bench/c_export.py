#!/usr/bin/env python3
"""Measures exported C, for the tables of docs/c-export.md.

    bench/c_export.py speed [NET...]    beside ONNX Runtime on one thread; run nothing else
    bench/c_export.py int8 NET=DATA...  trains each for three epochs; accuracy and size, both ways
    bench/c_export.py check [NET...]    against `predict`, for networks too large for the tests

$CC is the compiler. Needs Python 3.9 and numpy, and for `speed` onnxruntime.
"""

import ctypes
import itertools
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tables import XARXA, figure, medians, print_table, run_json

COMPILER = [os.environ.get("CC", "gcc"), "-Wall", "-Wextra", "-pedantic", "-Werror"]
FAST = ["-O3", "-march=native"]
NETS = Path(__file__).resolve().parents[1] / "nets"
TIMED = ["mlp-medium", "ds-cnn", "gru", "mlp-tiny", "fashion-cnn", "vgg3-bn", "unet", "lstm"]
TIMED += ["vit-small", "gpt-small"]
LARGE = ["mlp-large", "mobilenetv2", "resnet18", "resnet50"]
xarxa = partial(run_json, XARXA)


def make_model(net: str, folder: Path) -> tuple[Path, Any, Any]:
    """After one step on noise; with a sample, and what `xarxa predict` makes of it."""
    facts, random = xarxa("info", net), np.random.default_rng(0)
    x: Any = random.standard_normal((2, *facts["input_shape"]), dtype=np.float32)
    if facts["tokens"]:
        x = random.integers(facts["tokens"], size=x.shape)
    y = random.standard_normal((2, *map(int, facts["layers"][-1]["output"].split("x"))))
    np.savez(folder / "data.npz", x=x, y=y.astype(np.float32))
    recipe = ["--val", 0, "--epochs", 1, "--loss", "mse", "--out", folder / "run", "--force"]
    description = net if " " in net else NETS / f"{net}.net"
    xarxa("train", "--data", folder / "data.npz", "--net", description, *recipe)
    xarxa("predict", folder / "run", folder / "data.npz", "--out", folder / "y.npy")
    return folder / "run", x[:1], np.load(folder / "y.npy")[0].ravel()


def compile_prediction(folder: Path, facts: Any, x: Any, outputs: Any) -> Callable[[], object]:
    """A call of net.c's function, which fills `outputs`."""
    library = Path(tempfile.mkdtemp(dir=folder), "net.so")  # a path is loaded only once
    line = [*COMPILER, *FAST, "-shared", "-fPIC", folder / "net.c", "-lm", "-o", library]
    subprocess.run(list(map(str, line)), check=True)
    arrays = outputs, x.astype(np.float32), np.empty(facts["workspace_bytes"], np.uint8)
    pointers = (array.ctypes.data_as(ctypes.c_void_p) for array in arrays)
    return partial(ctypes.CDLL(str(library)).net_predict, *pointers)


def open_session(path: Path, x: Any) -> Callable[[], object]:
    """With its arrays bound once, which is its fastest way."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_cpu_input("input", x)
    result = onnxruntime.OrtValue.ortvalue_from_numpy(session.run(None, {"input": x})[0])
    binding.bind_ortvalue_output("output", result)
    return partial(session.run_with_iobinding, binding)


def microseconds(call: Callable[[], object], seconds: float = 0.2) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        for _ in range(10):
            call()
        count += 10
    return 1e6 * elapsed / count


def error_of(actual: Any, expected: Any) -> float:
    error = float(np.abs(actual - expected).max() / np.abs(expected).max())
    if not error < 2e-5:
        sys.exit(f"exported C is off by {error:.1e} of the greatest output")
    return error


def speed_row(net: str, folder: Path) -> list[str]:
    model, x, expected = make_model(net, folder)
    xarxa("export", model, "--out", folder / "net.onnx")
    facts, outputs = xarxa("export", model, "--out", folder / "net.c"), np.empty_like(expected)
    calls = open_session(folder / "net.onnx", x), compile_prediction(folder, facts, x, outputs)
    theirs, ours = medians(5, *(partial(microseconds, call) for call in calls))
    error_of(outputs, expected)
    return [net, figure(theirs), figure(ours), f"**{theirs / ours:.2f}x**"]


def int8_row(choice: str, folder: Path) -> list[str]:
    net, data = choice.split("=")
    xarxa("train", "--data", data, "--net", net, "--epochs", 3, "--out", folder / "run", "--force")
    words = ["export", folder / "run", "--out", folder / "net.c"]
    floats, integers = xarxa(*words), xarxa(*words, "--precision", "int8", "--data", data)
    row = [net, Path(data).name, *(f"{integers[key]:.2%}" for key in ("fp32_accuracy", "accuracy"))]
    for key in "flash_bytes", "workspace_bytes":
        row.append(" → ".join(figure(facts[key] / 1000) for facts in (floats, integers)))
    return row


def check_row(net: str, folder: Path) -> list[str]:
    model, x, expected = make_model(net, folder)
    facts = xarxa("export", model, "--out", folder / "net.c")
    driver = Path(__file__).resolve().parents[1] / "tests" / "export" / "driver.c"
    sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    line = [*COMPILER, "-O1", *sanitizers, "-I", folder, driver, folder / "net.c", "-lm"]
    start = time.perf_counter()
    subprocess.run([*map(str, line), "-o", folder / "driver"], check=True)
    seconds, sample = time.perf_counter() - start, np.append(0, x).astype(np.float32).tobytes()
    printed = subprocess.run(folder / "driver", input=sample, stdout=subprocess.PIPE, check=True)
    error = error_of(np.frombuffer(printed.stdout, np.float32), expected)
    return [net, figure(facts["bytes"] / 1e6), str(math.ceil(seconds)), f"{error:.1e}"]


TABLES: dict[str, tuple[Callable[[str, Path], list[str]], list[str], list[str]]] = {
    "speed": (speed_row, TIMED, ["network", "ONNX Runtime, µs", "exported C, µs", "ratio"]),
    "int8": (int8_row, [], ["network", "data", "FP32", "int8", "weights, kB", "workspace, kB"]),
    "check": (check_row, LARGE, ["network", "C file, MB", "seconds to compile", "error"]),
}


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in TABLES:
        sys.exit(__doc__)
    make_row, defaults, header = TABLES[sys.argv[1]]
    with tempfile.TemporaryDirectory() as folder:
        rows = (make_row(each, Path(folder)) for each in sys.argv[2:] or defaults)
        print_table(sys.argv[1], itertools.chain([header], rows))


if __name__ == "__main__":
    main()
