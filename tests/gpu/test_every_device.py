"""Two whole steps of seeded random networks, on each device and in each precision."""

import functools

import numpy as np
import pytest
from gpu_runs import Target

from support.networks import LIST_SEEDS, SEEDS, SEQUENCE_SEEDS, random_network
from support.tensors import read_tensors

PRECISIONS = "fp32", "fp16", "bf16"


class Problem:
    def __init__(self, xarxa, folder, seed):
        self.network, shape, outputs = random_network(seed)
        self.folder, random = folder, np.random.default_rng(seed)
        x, y = (random.normal(size=(12, *size)).astype("f4") for size in (shape, [outputs]))
        if "embedding" in self.network:
            x = random.integers(11, size=x.shape)
        np.savez(folder / "data.npz", x_train=x, y_train=y)
        reference = Target(xarxa, "reference", {})
        self.start = self.train(reference, "--lr", 1e-20)
        self.expected = {name: self.change(reference, name) for name in PRECISIONS}

    def train(self, target, *options):
        words = ["--data", self.folder / "data.npz", "--net", self.network, "--val", 0]
        words += ["--epochs", 1, "--batch", 7, "--optimizer", "sgd", "--momentum", 0.9]
        words += ["--schedule", "constant", "--out", self.folder / "run", "--force"]
        assert target.json("train", *words, *options)["skipped_steps"] == 0
        tensors = sorted(read_tensors(self.folder / "run" / "model.safetensors").items())
        trained = [each.ravel() for name, each in tensors if ".running_" not in name]
        return np.concatenate(trained).astype("f8")

    def change(self, target, precision):
        return self.train(target, "--lr", 0.003, "--precision", precision) - self.start

    def error(self, change, precision):
        expected = self.expected[precision]
        return np.linalg.norm(change - expected) / np.linalg.norm(expected)

    def rounding(self, precision):
        """What the precision itself does to the steps: a rounding can turn a ReLU or a pool."""
        return self.error(self.expected[precision], "fp32")

    def check(self, target, precision):
        """A device may round in other places than `reference`, and so be as far off again."""
        error = self.error(self.change(target, precision), precision)
        assert error < 1e-4 + 2 * self.rounding(precision), self.network


@pytest.fixture(scope="module")
def problem(xarxa, tmp_path_factory):
    return functools.lru_cache(None)(
        lambda seed: Problem(xarxa, tmp_path_factory.mktemp("problem"), seed)
    )


def test_the_cpu_takes_the_steps_of_the_reference_and_16_bits_stay_near_fp32(xarxa, problem):
    for seed in SEEDS:
        for precision in PRECISIONS:
            problem(seed).check(Target(xarxa, "cpu", {}), precision)
    for precision, unit in ("fp16", 2**-11), ("bf16", 2**-8):
        usual = np.median([problem(seed).rounding(precision) for seed in SEEDS])
        assert unit / 2 < usual < 10 * unit  # of a few dozen roundings in a row


def test_blas_takes_the_steps_of_the_reference(xarxa, problem):
    blas = next(each for each in xarxa.json("devices")["devices"] if each["name"] == "blas")
    if not blas["available"]:
        pytest.skip(blas["reason"])
    for seed in [*SEEDS[:6], *SEQUENCE_SEEDS[:4], *LIST_SEEDS[:2]]:
        problem(seed).check(Target(xarxa, "blas", {}), "fp32")


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("device", "count"), [pytest.param("opencl", 1, marks=pytest.mark.slow), ("stand_in", 3)]
)
def test_a_gpu_takes_the_steps_of_the_reference(request, problem, device, count, precision):
    """Few, because each network is compiled for; and other ones for each precision."""
    own = slice(PRECISIONS.index(precision), None, len(PRECISIONS))
    for seed in [*SEEDS[own][:count], SEQUENCE_SEEDS[own][0]]:
        problem(seed).check(request.getfixturevalue(device), precision)
