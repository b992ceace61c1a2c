"""Exports models as C, and compiles and runs that."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
LANGUAGES = {
    "gcc": ["-std=c99"],
    "clang": ["-std=c99"],
    "g++": ["-std=c++11", "-x", "c++"],
    "clang++": ["-std=c++17", "-x", "c++"],
}


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def call(*words, **options):
    """The standard output of a program that must succeed."""
    result = subprocess.run(list(map(str, words)), capture_output=True, check=False, **options)
    assert result.returncode == 0, result.stderr[:4000].decode(errors="replace")
    return result.stdout


def compile_c(*words, compiler="gcc"):
    """Any warning fails."""
    need(compiler)
    call(compiler, *LANGUAGES[compiler], *WARNINGS, *words)


def assert_compiles_everywhere(source):
    for compiler in filter(shutil.which, LANGUAGES):
        compile_c("-fsyntax-only", source, compiler=compiler)


class Exported:
    """A model as net.c and net.h in a folder. `facts` are what the command said."""

    def __init__(self, xarxa, folder, *words):
        self.folder, self.source = folder, folder / "net.c"
        self.facts = xarxa.json("export", *words, "--out", self.source)
        self.header = (folder / "net.h").read_text()
        self.sizes = {k: int(v) for k, v in re.findall(r"NET_(\w+) = (\d+)", self.header)}
        self.flags, self.compiler = None, None

    def compile(self, *flags, compiler="gcc"):
        self.flags, self.compiler = flags, compiler
        compile_c(*flags, "-c", self.source, "-o", self.folder / "net.o", compiler=compiler)
        return self

    def run(self, x, function="PREDICT", numbers=0):
        """A row of outputs for each of `x`. driver.c has the functions, and what `numbers` are."""
        if not self.compiler:
            self.compile(*SANITIZERS)
        program, driver = self.folder / "driver", Path(__file__).with_name("driver.c")
        words = [f"-D{function}", "-I", self.folder, driver, "-x", "none", self.folder / "net.o"]
        compile_c(*self.flags, *words, "-lm", "-o", program, compiler=self.compiler)
        rows = np.column_stack([np.broadcast_to(numbers, len(x)), np.reshape(x, (len(x), -1))])
        output = call(program, input=rows.astype(np.float32).tobytes())
        return np.frombuffer(output, np.float32).reshape(len(x), -1)


def predict(xarxa, model, folder, x, **more_arrays):
    """What xarxa_predict() gives, with a row for each sample."""
    np.savez(folder / "x.npz", x=x, **more_arrays)
    xarxa("predict", model, folder / "x.npz", "--threads", 1, "--out", folder / "y.npy")
    return np.load(folder / "y.npy").reshape(len(x), -1)


def train(xarxa, folder, net, *options, **arrays):
    """A brief run, after which batch norms are no longer the identity."""
    np.savez(folder / "data.npz", **arrays)
    words = ["--data", folder / "data.npz", "--val", 0, "--epochs", 1, "--threads", 1]
    xarxa("train", *words, *(["--net", net] if net else []), *options, "--out", folder / "run")
    return folder / "run"


def random_problem(network, shape, outputs, seed, count=12):
    random = np.random.default_rng(seed)
    x = random.normal(3, 2, size=(count, *shape)).astype("f4")
    if "embedding" in network:
        x = random.integers(11, size=x.shape)
    return x, random.normal(size=(count, outputs)).astype("f4")


def shapes_of(xarxa, net):
    """Of a sample, and of its result."""
    facts = xarxa.json("info", net)
    return [
        [*map(int, text.split("x"))] for text in (facts["input"], facts["layers"][-1]["output"])
    ]
