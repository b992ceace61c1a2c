"""The default for pictures, on each data set's own test part, and a pretrained body beside PyTorch.

$XARXA_RELEASE names the command of release 0.1.0, whose default the CIFAR-10 sample is timed
against. ants-bees needs PyTorch, torchvision and huggingface_hub.
"""

from __future__ import annotations

import argparse
import dataclasses
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tables import print_table

if TYPE_CHECKING:
    from defaults import Bench

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
SECONDS, OF_RELEASE, OF_PYTORCH = 180, 1.5, 0.5


def train(bench: Bench, *words: object) -> tuple[list[float], float]:
    """Each seed's accuracy, and their mean seconds."""
    runs: list[Any] = [bench.train(*words, "--seed", seed) for seed in bench.seeds]
    return [run["val_accuracy"] for run in runs], statistics.mean(run["seconds"] for run in runs)


def judged(
    name: str, result: tuple[list[float], float], least: float, most: float, missed: list[str]
) -> list[str]:
    accuracies, seconds = result
    mean = statistics.mean(accuracies)
    if not (round(mean, 6) >= least and seconds <= most):
        missed.append(name)
    each = ", ".join(f"{accuracy:.2%}" for accuracy in accuracies)
    return [name, f"{mean:.2%}", each, f"{least:.1%}", f"{seconds:.1f}", f"{most:.1f}"]


def release_seconds(bench: Bench, data: Path) -> float:
    if "XARXA_RELEASE" not in os.environ:
        raise SystemExit("set XARXA_RELEASE to the command of release 0.1.0, or leave out cifar10")
    release = dataclasses.replace(bench, xarxa=Path(os.environ["XARXA_RELEASE"]))
    return float(release.train("--data", data)["seconds"])


def fine_tune(bench: Bench, missed: list[str]) -> list[str]:
    """PyTorch trains the last layer for five epochs. Its seconds leave out importing it."""
    from huggingface_hub import hf_hub_download

    from interop_finetune import RATE, with_pytorch

    data = bench.data / "ants-bees"
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    recipe = argparse.Namespace(data=data, freeze=True, epochs=5, lr=RATE, threads=bench.threads)
    start = time.monotonic()
    with_pytorch(recipe, weights, 0)
    most = OF_PYTORCH * (time.monotonic() - start)
    result = train(bench, "--data", data, "--weights", weights)
    return judged("ants-bees", result, 27 / 30, most, missed)


def rows(bench: Bench, missed: list[str]) -> Iterator[list[str]]:
    yield ["data", "accuracy", "by seed", "at least", "seconds", "at most"]
    if bench.wants("cifar10"):
        data = bench.data / "cifar10"
        most = OF_RELEASE * release_seconds(bench, data)
        yield judged("cifar10", train(bench, "--data", data), 0.84, most, missed)
    for name, data, least in ("mnist", bench.data / "mnist", 0.994), ("fashion", FASHION, 0.935):
        if bench.wants(name):
            yield judged(name, train(bench, "--data", data), least, SECONDS, missed)
    if bench.wants("ants-bees"):
        yield fine_tune(bench, missed)


def measure(bench: Bench) -> list[str]:
    missed: list[str] = []
    print_table("accuracy of the last epoch, on the part that is held out", rows(bench, missed))
    return missed
