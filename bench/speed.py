#!/usr/bin/env python3
"""Times xarxa beside PyTorch, OpenVINO and ONNX Runtime, for the tables of docs/performance.md.

Needs Python 3.9, GNU time, numpy, torch, onnxruntime and openvino. Install the last with
`pip install --no-deps`, which leaves out its telemetry. Run nothing else meanwhile.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tables import XARXA, figure, medians, print_table, run_json
from workloads import INFERENCE, OTHER_WORKLOADS, WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
# Without these glibc gives PyTorch's large tensors back to the system after every step.
KEEP_PAGES = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_TOP_PAD_": "268435456",
}
RUNTIMES = ["OpenVINO", "ONNX Runtime"]


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.peer = subprocess.Popen(
            [sys.executable, HERE / "peer.py"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | KEEP_PAGES,
        )
        self.threads: int = self.xarxa("devices")["devices"][0]["threads"]

    def command(self, *words: object) -> list[str]:
        return [str(word) for word in (self.options.xarxa, *words)]

    def xarxa(self, *words: object, binary: object = None) -> Any:
        return run_json(binary or self.options.xarxa, *words)

    def ask_peer(self, **request: object) -> float:
        assert self.peer.stdin and self.peer.stdout
        print(json.dumps({"seconds": self.options.seconds} | request), file=self.peer.stdin)
        self.peer.stdin.flush()
        speed = float(self.peer.stdout.readline())
        time.sleep(0.2)  # until its threads have stopped spinning
        return speed

    def best_peer(self, requests: list[dict[str, object]]) -> Callable[[], float]:
        """Each setting gets three tries, so that a slow spell does not cost the peer its best."""
        brief = self.options.seconds / 4
        best = max(3 * requests, key=lambda request: self.ask_peer(**request, seconds=brief))
        return lambda: self.ask_peer(**best)

    def chosen(self, workloads: list[Workload]) -> list[Workload]:
        only = tuple(self.options.only or [""])
        return [each for each in workloads if (each.label or each.net).startswith(only)]

    def generate(self, work: Workload, count: int) -> Path:
        facts, random = self.xarxa("info", work.net), np.random.default_rng(0)
        x: Any = random.standard_normal((count, *facts["input_shape"]), dtype=np.float32)
        if x.ndim == 4:  # pictures are bytes; these are small ones, as they are not normalised
            x = random.integers(1, 4, x.shape, dtype=np.uint8)
        result = [int(size) for size in facts["layers"][-1]["output"].split("x")]
        *steps, outputs = result[1:] + result[:1] if len(result) == 3 else result
        if facts["layers"][0]["kind"] == "embedding":
            x = random.integers(outputs, size=x.shape, dtype=np.int32)
        places = count * math.prod(steps)
        y: Any = outputs - 1 - np.arange(places) % min(outputs, max(2, places // 4))
        y = y.reshape(count, *steps)
        if work.loss != "ce":
            y = random.random((count, facts["outputs"]), dtype=np.float32)
        np.savez(self.folder / "data.npz", x_train=x, y_train=y)
        return self.folder / "data.npz"

    def train_words(self, work: Workload, data: Path) -> list[object]:
        return [
            *("train", "--data", data, "--net", work.net, "--batch", work.batch),
            *("--loss", work.loss, "--optimizer", work.optimizer, "--lr", 1e-5),
            *("--normalize", "none", "--val", 0, "--out", self.folder / "run", "--force"),
        ]

    def trainer(self, work: Workload, walls: list[float]) -> Callable[..., float]:
        """A real `train` of about the given seconds, on up to 48 million shuffled values.

        Its first epoch, in which the system hands out the pages, is left out, as the peer's first
        steps are.
        """
        guess = self.xarxa("bench", "--net", work.net, "--batch", work.batch, "--seconds", 0.1)
        wanted = guess["samples_per_second"] * self.options.seconds
        most = (48 << 20) / self.xarxa("info", work.net)["input_size"]
        count = max(2, int(min(wanted / 2, most) // work.batch)) * work.batch
        if work.net == "perceptron":  # it is trained on the full batch
            count = work.batch
        if work.net == "digits-mlp":
            data, count = self.options.data / "optdigits" / "optdigits-orig.tra", 1934
        else:
            data = self.generate(work, count)
        epochs = max(2, math.ceil(wanted / count))
        words = [*self.train_words(work, data), "--epochs", 1 + epochs]

        def measure(*more: object, binary: object = None) -> float:
            start = time.perf_counter()
            result = self.xarxa(*words, *more, binary=binary)
            walls.append((time.perf_counter() - start) / result["train_seconds"])
            with (self.folder / "run/metrics.jsonl").open() as metrics:
                first = json.loads(metrics.readline())["train_seconds"]
            return float(epochs * count / (result["train_seconds"] - first))

        return measure

    def compare_training(self, workloads: list[Workload]) -> Iterator[list[str]]:
        peak = self.xarxa("bench", "--net", "mlp-tiny", "--seconds", 0.01, "--profile")["peak"]
        yield [
            *("network", "batch", "optimiser", "PyTorch", "xarxa", "ratio", "target"),
            *("GFLOP/s", f"of {peak['gflops']:.0f} peak", "process / steps"),
        ]
        for work in self.chosen(workloads):
            if work.net == "digits-mlp" and not self.options.data:
                print("digits-mlp is left out: --data is not given", file=sys.stderr)
                continue
            facts = self.xarxa("info", work.net)
            has_conv = any(layer["kind"] == "conv" for layer in facts["layers"])
            peer = self.best_peer(
                [
                    work._asdict() | {"target": 0, "threads": threads, "channels_last": layout}
                    for layout in sorted({False, has_conv})
                    for threads in sorted({1, self.threads})
                ]
            )
            walls: list[float] = []
            theirs, ours = medians(self.options.rounds, peer, self.trainer(work, walls))
            gflops = ours * facts["training"]["flops"] / 1e9
            yield [
                *(work.label or work.net, str(work.batch), work.optimizer),
                *(figure(theirs), figure(ours), f"**{ours / theirs:.2f}x**"),
                work.target_text(),
                *(f"{gflops:.0f}", f"{gflops / peak['gflops']:.0%}"),
                f"{statistics.median(walls):.2f}",
            ]

    def training(self) -> Iterator[list[str]]:
        return self.compare_training(WORKLOADS)

    def others(self) -> Iterator[list[str]]:
        return self.compare_training(OTHER_WORKLOADS)

    def scaling(self) -> Iterator[list[str]]:
        yield ["network", "batch", "1 thread", "2 threads", "ratio", "8 threads / 2"]
        for work in self.chosen([each for each in WORKLOADS[1:] if each.optimizer == "sgd"]):
            train = self.trainer(work, [])
            one, two, eight = medians(
                self.options.rounds,
                *(lambda n=n, train=train: train("--threads", n) for n in (1, 2, 8)),
            )
            ratios = f"**{two / one:.2f}x**", f"{eight / two:.2f}x"
            yield [work.net, str(work.batch), figure(one), figure(two), *ratios]

    def saved_model(self, net: str) -> Path:
        work = Workload(net, 2)
        self.xarxa(*self.train_words(work, self.generate(work, 2)), "--epochs", 1)
        return self.folder / "run"

    def inference(self) -> Iterator[list[str]]:
        yield ["network", "batch", *RUNTIMES, "xarxa", "ratio to the faster", "target"]
        for index, work in enumerate(self.chosen(INFERENCE)):
            onnx = self.folder / f"{index}.onnx"  # the peer knows a model by its path
            self.xarxa("export", self.saved_model(work.net), "--out", onnx)
            request = {"onnx": str(onnx), "batch": work.batch}
            settings = [request | {"threads": n} for n in sorted({1, self.threads})]
            peers = [
                self.best_peer([each | {"runtime": name} for each in settings]) for name in RUNTIMES
            ]
            *theirs, ours = medians(self.options.rounds, *peers, self.predictor(work))
            yield [
                *(work.label or work.net, str(work.batch), *map(figure, theirs), figure(ours)),
                *(f"**{ours / max(theirs):.2f}x**", work.target_text()),
            ]

    def predictor(self, work: Workload) -> Callable[..., float]:
        words = "bench", "--inference", "--net", work.net, "--batch", work.batch
        return lambda binary=None: float(
            self.xarxa(*words, "--seconds", self.options.seconds, binary=binary)[
                "samples_per_second"
            ]
        )

    def baseline(self) -> Iterator[list[str]]:
        """Every row of training and inference, beside another build of xarxa."""
        yield ["network", "batch", "work", "baseline", "xarxa", "ratio"]
        trained = [each for each in WORKLOADS if each.net != "digits-mlp" or self.options.data]
        for named in self.chosen(trained + OTHER_WORKLOADS + INFERENCE):
            work, known = named, [self.options.baseline, "info", named.net]
            if subprocess.run(known, capture_output=True, check=False).returncode != 0:
                work = named._replace(net=str(HERE.parent / "nets" / f"{named.net}.net"))
            if subprocess.run([*known[:2], work.net], capture_output=True, check=False).returncode:
                continue  # it has a layer that the baseline lacks
            measure = self.predictor(work) if work.optimizer == "none" else self.trainer(work, [])
            old, new = medians(
                self.options.rounds, partial(measure, binary=self.options.baseline), measure
            )
            what = "predict" if work.optimizer == "none" else work.optimizer
            figures = figure(old), figure(new), f"**{new / old:.2f}x**"
            yield [named.label or named.net, str(work.batch), what, *figures]

    def rounding(self) -> Iterator[list[str]]:
        """One convolution against `reference`. Dilation makes it direct, with as many terms."""
        yield ["convolution", "direct", "Winograd"]
        for channels, kernel in (32, 3), (256, 3), (32, 5):
            shape = (4, channels, 16, 16)
            np.save(self.folder / "x.npy", np.random.default_rng(0).standard_normal(shape, "f4"))
            errors = []
            for dilation in 2, 1:
                net = f"input {channels}x16x16; conv 32 kernel={kernel} dilation={dilation}"
                model, results = self.saved_model(net), []
                for device in "cpu", "reference":
                    words = "--raw", "--device", device, "--out", self.folder / "y.npy"
                    self.xarxa("predict", model, self.folder / "x.npy", *words)
                    results.append(np.load(self.folder / "y.npy").astype(float))
                errors.append(f"{np.std(results[0] - results[1]) / np.std(results[1]):.1e}")
            yield [f"{kernel}x{kernel}, {channels} channels in", *errors]

    def footprint(self) -> Iterator[list[str]]:
        yield ["what", "measured"]
        np.save(self.folder / "one.npy", np.zeros((1, 1, 28, 28), np.float32))
        command = self.command("predict", self.saved_model("mlp-medium"), self.folder / "one.npy")
        times = []
        for _ in range(21):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
        yield [
            "`predict` with mlp-medium, start to exit",
            f"{1e3 * statistics.median(times):.1f} ms",
        ]

        work = Workload("vgg3-dropout", 64, optimizer="adamw")
        data = self.generate(work, 640)
        # GNU time, because a child of this process would start with this process's peak.
        words = self.command(*self.train_words(work, data), "--epochs", 1, "--quiet")
        timed = subprocess.run(["time", "-f", "%M", *words], check=True, capture_output=True)
        beyond = (1024 * int(timed.stderr.split()[-1]) - data.stat().st_size) / 1e6
        yield ["training vgg3-dropout at batch 64, peak beyond the data", f"{beyond:.0f} MB"]
        yield ["the command's size", f"{Path(self.options.xarxa).stat().st_size / 1e6:.1f} MB"]


def main() -> None:
    tables = ["training", "others", "scaling", "inference", "rounding", "footprint"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--xarxa", default=XARXA)
    parser.add_argument("--baseline", metavar="XARXA", help="time this build, not the peers")
    parser.add_argument("--data", type=Path, help="the folder that holds optdigits/")
    parser.add_argument("--only", nargs="+", metavar="NET", help="just the rows that begin so")
    parser.add_argument("--rounds", type=int, default=5, help="of each side, for the median")
    parser.add_argument("--seconds", type=float, default=1, help="of one round")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"unknown table {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        with bench.peer:
            for table in ["baseline"] if options.baseline else options.tables or tables:
                print_table(table, getattr(bench, table)())


if __name__ == "__main__":
    main()
