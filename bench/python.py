#!/usr/bin/env python3
"""Measures what the Python package costs, beside the command, the C calls and scikit-learn.

bench/python.py [import] [predict] [train] [sklearn] [--rounds N] [--build FOLDER]

It takes the checkout's package, with the library and the command of build/.
"""

from __future__ import annotations

import argparse
import compileall
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tables import XARXA, figure, medians, print_table, run_json

ROOT = Path(__file__).resolve().parent.parent
Rows = Iterator[list[str]]

TIMES_IMPORT = """
import time, numpy
began = time.perf_counter()
import xarxa
print(time.perf_counter() - began)
"""

#: Prints the seconds of one xarxa_predict(), given a model's file and a number of calls.
TIMES_PREDICTION = r"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "xarxa.h"
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}
int main(int count, char **words)
{
    xarxa_model *model;
    xarxa_predictor *predictor;
    if (count != 3 || xarxa_model_load(&model, words[1]) ||
        xarxa_predictor_create(&predictor, model, NULL))
        return 1;
    float *inputs = malloc(xarxa_model_input_size(model) * sizeof(float)), outputs[10];
    for (size_t i = 0; i < xarxa_model_input_size(model); i++)
        inputs[i] = 1;
    double began = 0;
    const int calls = atoi(words[2]);
    for (int i = -calls / 10; i < calls; i++) {
        began = i == 0 ? now() : began;
        if (xarxa_predict(predictor, outputs, inputs, 1))
            return 1;
    }
    printf("%g\n", (now() - began) / calls);
}
"""


def printed_number(*words: object) -> float:
    return float(subprocess.check_output(list(map(str, words))))


def seconds_of(call: Callable[[], object], calls: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - began) / calls


def samples(count: int, *shape: int, kind: type = np.float32) -> tuple[Any, Any]:
    """Ten classes, each a pattern under noise."""
    random = np.random.default_rng(0)
    y = np.arange(count) % 10
    x = random.random((10, *shape), np.float32)[y] + 3 * random.random((count, *shape), np.float32)
    return (x * 60 if kind is np.uint8 else x).astype(kind), y


def measure_import(build: Path, scratch: Path, rounds: int) -> Rows:
    compileall.compile_dir(ROOT / "python", quiet=1)  # as pip does
    (seconds,) = medians(3 * rounds, partial(printed_number, sys.executable, "-c", TIMES_IMPORT))
    yield ["after NumPy's, ms", "target"]
    yield [figure(1e3 * seconds), "under 30"]


def measure_predict(build: Path, scratch: Path, rounds: int) -> Rows:
    import xarxa

    calls, program, file = 20000, scratch / "predict", scratch / "model.safetensors"
    line = [os.environ.get("CC", "cc"), "-O2", "-xc", "-", f"-I{ROOT}/include", f"-L{build}"]
    line += ["-lxarxa", f"-Wl,-rpath,{build}", "-o", str(program)]
    subprocess.run(line, input=TIMES_PREDICTION, text=True, check=True)
    yield ["network", "C, µs", "float32, µs", "float64, µs", "added, µs", "target"]
    for net in ("input 8; linear 16; relu; linear 3", "input 784; linear 128; relu; linear 10"):
        model = xarxa.Model(net)
        model.save(file)
        rows = [np.ones((1, *model.input_shape), kind) for kind in (np.float32, np.float64)]
        model.predict(rows[0])
        ours = [partial(seconds_of, partial(model.predict, row), calls) for row in rows]
        times = [
            1e6 * each
            for each in medians(rounds, partial(printed_number, program, file, calls), *ours)
        ]
        added = " and ".join(figure(each - times[0]) for each in times[1:])
        yield [f"`{net}`", *map(figure, times), added, "under 10"]


def measure_train(build: Path, scratch: Path, rounds: int) -> Rows:
    """The whole time is of the call on arrays, and of the command on their .npz."""
    import xarxa

    yield [
        "network",
        "samples",
        "steps: command, s",
        "Python's speed",
        "whole: command, s",
        "Python's speed",
        "target",
    ]
    for net, (x, y), options in (
        ("linear 16; relu; linear outputs", samples(200, 8), {"batch": 16, "epochs": 10000}),
        ("mlp-tiny", samples(30000, 784, kind=np.uint8), {"batch": 16, "epochs": 20}),
        ("mlp-medium", samples(30000, 784), {"batch": 64, "epochs": 3}),
        ("fashion-cnn", samples(6000, 1, 28, 28, kind=np.uint8), {"batch": 64, "epochs": 3}),
    ):
        np.savez(scratch / "data.npz", x=x, y=y)
        line = [build / "xarxa", "train", "--data", scratch / "data.npz", "--net", net, "--force"]
        line += ["--out", scratch / "run", *(f"--{name}={each}" for name, each in options.items())]

        def in_python(x: Any = x, y: Any = y, net: str = net, options: Any = options) -> Any:
            return xarxa.train(x, y, net=net, quiet=True, **options).run

        ways: list[Callable[[], Any]] = [partial(run_json, *line), in_python]
        runs: list[list[tuple[float, float]]] = [[], []]
        for _ in range(rounds):
            for own, train in zip(runs, ways):
                began = time.perf_counter()
                own.append((train()["train_seconds"], time.perf_counter() - began))
        theirs, ours = np.median(runs, axis=1)
        cells = [cell for a, b in zip(theirs, ours) for cell in (f"{a:.2f}", f"{a / b:.1%}")]
        yield [f"`{net}`", f"{len(x):,} of {x.dtype}", *cells, "97%"]


def seconds_after_rest(call: Callable[[], object]) -> float:
    time.sleep(0.2)  # until the other side's threads have stopped spinning
    return seconds_of(call)


def measure_sklearn(build: Path, scratch: Path, rounds: int) -> Rows:
    """Both take every epoch, by Adam at a constant rate, on every CPU."""
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    from xarxa.sklearn import Classifier, Regressor

    warnings.filterwarnings("ignore", "Stochastic Optimizer: Maximum iterations")
    yield [
        "estimator",
        "data",
        "layers",
        "batch",
        "epochs",
        "scikit-learn, ms",
        "xarxa, ms",
        "ratio",
        "scores",
        "target",
    ]
    for (x, y), layers, batch, epochs in (
        (samples(1800, 64, kind=np.float64), (100,), 200, 50),
        (samples(20000, 20, kind=np.float64), (64, 64), 32, 5),
        (samples(10000, 784, kind=np.float64), (256, 128), 200, 5),
        (samples(10000, 784), (256, 128), 200, 5),
        (samples(10000, 784), (256, 128), 64, 5),
    ):
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        net = "".join(f"linear {width}; relu; " for width in layers) + "linear outputs"
        for peer, own in ((MLPClassifier, Classifier), (MLPRegressor, Regressor)):
            theirs = peer(
                hidden_layer_sizes=layers,
                batch_size=batch,
                max_iter=epochs,
                n_iter_no_change=epochs,
            )
            ours = own(
                net, batch=batch, epochs=epochs, optimizer="adam", lr=1e-3, schedule="constant"
            )
            fits = [partial(seconds_after_rest, partial(each.fit, x, y)) for each in (theirs, ours)]
            slow, fast = medians(rounds, *fits)
            setting = [
                own.__name__,
                f"{len(x):,}x{x.shape[1]} {x.dtype}",
                str(layers),
                str(batch),
                str(epochs),
            ]
            scores = f"{theirs.score(x, y):.3f}, {ours.score(x, y):.3f}"
            yield [
                *setting,
                figure(1e3 * slow),
                figure(1e3 * fast),
                f"{slow / fast:.1f}x",
                scores,
                "3x",
            ]


MEASURES = {
    "import": ("Importing xarxa", measure_import),
    "predict": ("Predicting one sample", measure_predict),
    "train": ("Training, beside the command", measure_train),
    "sklearn": ("Fitting, beside scikit-learn's perceptrons", measure_sklearn),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--build", type=Path, default=XARXA.parent)
    arguments = parser.parse_args()
    if set(arguments.parts) - set(MEASURES):
        parser.error(f"the parts are {', '.join(MEASURES)}")
    build = arguments.build.resolve()
    os.environ.update(XARXA_LIBRARY=str(build / "libxarxa.so"), PYTHONPATH=str(ROOT / "python"))
    sys.path.insert(0, str(ROOT / "python"))
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts or MEASURES:
            title, measure = MEASURES[part]
            print_table(title, measure(build, Path(scratch), arguments.rounds))


if __name__ == "__main__":
    main()
