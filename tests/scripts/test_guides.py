"""The blocks of docs/guides/ run as they are written, and print what the guides show.

A block of `sh` or `python` is run, and one of `c` is saved under the name in its first line. One
without a language has lines that the block before it prints, but for their numbers, and `...`.
"""

import contextlib
import csv
import io
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cluster.cluster_jobs import SETTINGS
from export.c_programs import need
from support.command import ROOT
from support.tensors import write_tensors

GUIDES = ROOT / "docs/guides"


def outline(line):
    """What stays the same from one machine to another."""
    line = re.sub(r"\((avx\d+|neon|portable),", "(ISA,", line)
    line = re.sub(r"(?<=\d) (us|ms|s)\b", "", line)
    return re.sub(r"-?\d+(\.\d+)?(e[-+]\d+)?", "0", line).split()


class Reader:
    """Follows a guide in an empty folder, which has the checkout's examples/."""

    def __init__(self, xarxa, folder):
        self.programs = folder / "bin"
        self.programs.mkdir()
        self.add_program("xarxa", f'exec {shlex.quote(str(xarxa.path))} "$@"')
        self.add_program("python3", f'exec {shlex.quote(sys.executable)} "$@"')
        self.add_program("curl", "echo 'the tests download nothing'; exit 1")
        (folder / "examples").symlink_to(ROOT / "examples")
        self.variables = xarxa.environment(SETTINGS)
        self.variables["PATH"] = f"{self.programs}:{self.variables['PATH']}"
        self.names = {}
        self.printed = {}

    def add_program(self, name, script):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def run(self, language, code):
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, self.names)
            return printed.getvalue()
        result = subprocess.run(
            ["bash", "-euc", code],
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
            check=False,
        )
        assert result.returncode == 0, code + result.stdout
        return result.stdout

    def follow(self, guide):
        page = (GUIDES / f"{guide}.md").read_text(encoding="utf-8")
        last = ""
        for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page, re.S | re.M):
            if language in ("sh", "python"):
                last = self.printed[code] = self.run(language, code)
            elif language == "c":
                (self.programs.parent / code.split()[1]).write_text(code)
            elif language != "text":  # which is drawn at random
                printed = [outline(line) for line in last.splitlines()]
                for line in code.splitlines():
                    assert line == "..." or outline(line) in printed, f"{line}\nis not in\n{last}"

    def output(self, words):
        """Of the one block that has these words."""
        (printed,) = (printed for code, printed in self.printed.items() if words in code)
        return printed

    def figure(self, words, before):
        """The last number that follows `before` there."""
        return float(re.findall(rf"{before} +([\d.]+)", self.output(words))[-1])

    def rows(self, words):
        lines = self.output(words).splitlines()
        return list(csv.DictReader(line for line in lines if "," in line and " " not in line))


@pytest.fixture
def reader(xarxa, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Reader(xarxa, tmp_path)


def test_every_guide_has_a_test():
    assert [page.name for page in GUIDES.iterdir() if f"test_{page.stem}" not in globals()] == []


def test_table(reader):
    reader.follow("table")
    assert reader.figure("sold-later.csv", "RMSE") < 13  # the noise is 10
    assert reader.figure("--folds", "RMSE") < 13
    with open("for-sale.csv") as stream:
        houses = list(csv.DictReader(stream))
    for house, row in zip(houses, reader.rows("for-sale.csv"), strict=True):
        rate = {"Girona": 2.6, "Lleida": 1.4, "Reus": 1.8}[house["town"]]
        price = rate * int(house["size"]) + (int(house["built"]) - 1950) / 2
        assert (row["id"], float(row["price"])) == (house["id"], pytest.approx(price, abs=20))


def test_the_readmes_commands(reader):
    page = (ROOT / "README.md").read_text(encoding="utf-8")
    (commands,) = re.findall(r"^```sh\n(export .*?)^```", page, re.S | re.M)
    reader.run("sh", "python3 examples/sample_data.py table")
    shutil.move("houses.csv", "sales.csv")
    shutil.move("for-sale.csv", "new.csv")
    assert len(re.findall(r"^new\.csv:\d,\d+\.\d+$", reader.run("sh", commands), re.M)) == 3


def test_forecast(reader):
    reader.follow("forecast")
    rows = reader.rows("predict runs/sales")
    assert [row["date+1"] for row in rows] == ["2024-02-05"] * 2
    sales = [[float(row[f"sales+{day}"]) for day in (1, 2, 3)] for row in rows]
    np.testing.assert_allclose(sales, [[100, 150, 100], [140, 190, 140]], atol=12)  # noise of 4
    assert 65 < float(re.search(r"([\d.]+)% of the values", reader.output("--quantiles"))[1]) < 95


def test_photos(reader, tmp_path):
    """An untrained ResNet-18 stands in for the download: its features tell these colours apart."""
    import xarxa

    write_tensors(tmp_path / "untrained", xarxa.Model("resnet18").state_dict())
    reader.add_program("curl", 'cp untrained "$3"')
    reader.follow("photos")
    assert [row["class"] for row in reader.rows("unknown.jpg")] == ["plum", "lemon"]
    assert xarxa.load("fruit.onnx").classes == ["lemon", "plum"]


def test_segmentation(reader):
    reader.follow("segmentation")
    assert reader.figure("xarxa eval", "IoU") > 0.9
    mask = np.asarray(Image.open("predicted/wide.png"))
    assert mask.shape == (100, 160)
    areas = {int(row["class"]): int(row["pixels"]) for row in reader.rows("predicted/")}
    assert areas == {0: (mask == 0).sum(), 255: (mask == 255).sum()}
    assert np.asarray(Image.open("slides/wide.png"))[mask == 255].mean() > 130  # cells are 140


def test_text(reader, tmp_path):
    reader.follow("text")
    assert reader.figure("--resume", "val_loss") < 0.4
    known = set((tmp_path / "plays.txt").read_text().split())
    written = reader.output("generate").split()
    assert len(written) > 15
    assert np.mean([word in known for word in written]) > 0.8


@pytest.mark.oracle
def test_pytorch(reader):
    pytest.importorskip("torch")
    reader.follow("pytorch")
    assert reader.figure("in PyTorch", "PyTorch") > 0.75  # chance is a half
    expected = reader.names["logits"].softmax(1).numpy()
    np.testing.assert_allclose(reader.names["probabilities"], expected, atol=1e-5)


def test_microcontroller(reader):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    reader.follow("microcontroller")
    assert reader.figure("--precision int8", "accuracy") > 95
    for words in ("./classify", "run-cortex-m4"):
        assert np.loadtxt(io.StringIO(reader.output(words))).argmax(1).tolist() == [0, 1, 2]


def test_cluster(reader, xarxa):
    if not shutil.which("mpirun") or not (xarxa.path.parent / "xarxa-mpi.so").exists():
        pytest.skip("there is no mpirun, or xarxa was built without MPI")
    reader.follow("cluster")
    alone = reader.figure("--out runs/one", "train_loss")
    assert reader.figure("--out runs/two", "train_loss") == pytest.approx(alone, rel=0.01)
    assert reader.figure("--resume", "train_loss") < alone
