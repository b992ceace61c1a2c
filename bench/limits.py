#!/usr/bin/env python3
"""Measures the command at its limits, in CPU time, and fails where a promise is not kept.

bench/limits.py refusals   input past each limit is refused within a second, in 1 GB of memory
bench/limits.py growth     ten times the samples, layers or columns cost no more than ten times

Words after either choose the rows that have one of them in their names.
"""

from __future__ import annotations

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
XARXA = Path(os.environ.get("XARXA", ROOT / "build" / "xarxa")).resolve()
sys.path.insert(0, str(ROOT / "tests"))
limits = importlib.import_module("support.limits")

# Ten times the data also falls out of the caches. What is quadratic gives a hundred.
MOST_GROWTH = 15
TRAIN = "train --epochs 1 --threads 1 --quiet --out run --force"


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    message: str


def measure(arguments: list[str], folder: Path, status: int) -> Cost:
    """A child's peak memory starts from its parent's, so the small `time` comes between."""
    line = ["time", "--format=%M", "--quiet", "--output=peak", str(XARXA), *arguments]
    cap = limits.cap_memory if status != 0 else None
    with subprocess.Popen(
        line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=cap
    ) as child:
        assert child.stderr
        message = child.stderr.read().decode()
        _, ending, usage = os.wait4(child.pid, 0)
    if os.WEXITSTATUS(ending) != status:
        sys.exit(f"{' '.join(arguments)}: {message}")
    return Cost(usage.ru_utime + usage.ru_stime, int((folder / "peak").read_text()) / 1e3, message)


def is_chosen(name: str, words: list[str]) -> bool:
    return not words or any(word in name for word in words)


def refusals(words: list[str]) -> bool:
    print("| input | CPU time | peak memory | |\n|---|---|---|---|")
    kept = True
    for name, case in limits.cases().items():
        if not is_chosen(name, words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            cost = measure(limits.prepare(case, Path(folder)), Path(folder), case.status)
        fault = "" if case.limit in cost.message else cost.message.strip()
        fault = fault or ("TOO SLOW" if cost.seconds > 1 else "")
        print(f"| {name} | {cost.seconds:.2f} s | {cost.megabytes:.0f} MB | {fault} |", flush=True)
        kept &= not fault
    return kept


# ---- Each of these writes input of a size, and gives commands by name. ----


def uses(data: str, options: str) -> dict[str, str]:
    """Of the network in a.net."""
    return {
        "train": f"{TRAIN} --data {data} --net a.net {options}",
        "eval": f"eval run --data {data} --threads 1",
        "predict": f"predict run {data} --out p.csv --threads 1",
    }


def exports(data: str) -> dict[str, str]:
    return {
        "export as C": "export run --out a.c",
        "export in int8": f"export run --out a.c --precision int8 --data {data}",
        "export complete": "export run --out complete.onnx --complete",
    }


def arrays(folder: Path, samples: int) -> dict[str, str]:
    random = np.random.default_rng(0)
    x = random.integers(0, 256, (samples, 8, 8), np.uint8)
    np.savez(folder / "a.npz", x_train=x, y_train=np.arange(samples) % 10)
    (folder / "a.net").write_text("linear 16; relu; linear outputs")
    return uses("a.npz", "--class-weights balanced")


def pictures(folder: Path, count: int) -> dict[str, str]:
    """The classes grow with the pictures."""
    for i in range(count):
        path = folder / "set" / f"c{i // 20}" / f"{i}.pgm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"P5 4 4 255 " + i.to_bytes(16, "little"))
    return {"info": "info set"}


def table(folder: Path, rows: int, columns: int) -> dict[str, str]:
    """Numbers, categories and dates, of which --ignore names a tenth."""
    with (folder / "a.csv").open("w") as file:
        print("y", *(f"c{j}" for j in range(columns)), sep=",", file=file)
        lines = [
            ",".join(
                (f"{(i * j) % 97 / 8}", "abc"[(i + j) % 3], f"2024-01-{i % 28 + 1:02}")[j % 3]
                for j in range(columns)
            )
            for i in range(20)
        ]
        file.writelines(f"{i % 2},{lines[i % 20]}\n" for i in range(rows))
    (folder / "a.net").write_text("linear outputs")
    ignored = ",".join(f"c{j}" for j in range(0, columns, 10))
    return {
        "train": f"{TRAIN} --data a.csv --net a.net --ignore {ignored}",
        "predict": "predict run a.csv --out p.csv --threads 1",
        **exports("a.csv"),
        "train with folds": f"{TRAIN} --data a.csv --net a.net --ignore {ignored} --folds 2",
    }


def categories(folder: Path, count: int) -> dict[str, str]:
    """Exported C has to tell their names apart, which differ only in signs. It multiplies every
    one-hot input, so int8 is measured on a fixed number of rows."""
    words = ["a" + "".join(".:/!?"[int(d)] for d in np.base_repr(i, 5)) + "z" for i in range(count)]
    lines = [f"{i % 2},{words[i // 4]}\n" for i in range(4 * count)]
    (folder / "a.csv").write_text("y,word\n" + "".join(lines))
    (folder / "few.csv").write_text("y,word\n" + "".join(lines[:100]))
    (folder / "a.net").write_text("linear outputs")
    return uses("a.csv", f"--target y --batch {count // 100}") | exports("few.csv")


def folds(folder: Path, count: int) -> dict[str, str]:
    return {"train": table(folder, 1_000, 12)["train"] + f" --folds {count}"}


def series(folder: Path, count: int, rows: int, horizon: int) -> dict[str, str]:
    hours = np.datetime64("2000-01-01T00:00") + np.arange(rows).astype("m8[h]")
    lines = (
        f"{hour},s{shop},{(i * 7 + shop) % 24 + i % 5 / 8}\n"
        for i, hour in enumerate(hours)
        for shop in range(count)
    )
    (folder / "a.csv").write_text("date,shop,y\n" + "".join(lines))
    (folder / "a.net").write_text("linear 8; linear outputs")
    return uses("a.csv", f"--series shop --horizon {horizon} --quantiles 0.1,0.9") | {
        "backtest": "predict run a.csv --backtest --out p.csv --threads 1",
        **exports("a.csv"),
    }


def text(folder: Path, characters: int, alphabet: int) -> dict[str, str]:
    codes = 0x4E00 + np.random.default_rng(0).permutation(characters) % alphabet
    (folder / "a.txt").write_text("".join(map(chr, codes)), encoding="utf-8")
    (folder / "a.net").write_text(
        "embedding 8 tokens=outputs; positions; linear 24; attention 1 causal=yes; linear outputs"
    )
    return uses("a.txt", "--context 16") | {
        "generate": f"generate run --tokens {characters // 10} --top 5 --threads 1",
        "export as C": "export run --out a.c",
    }


def sequences(folder: Path, count: int, steps: int) -> dict[str, str]:
    """Of unequal lengths."""
    channels = [",".join(str(i * j % 13) for j in range(steps - i)) for i in range(7)]
    lines = (f"{channels[i % 7]}:{channels[i % 7]}:{'ab'[i % 2]}\n" for i in range(count))
    (folder / "a.ts").write_text("@classLabel true a b\n@data\n" + "".join(lines))
    (folder / "a.net").write_text("gru 4 bidirectional=yes; conv 4; avgpool global; linear outputs")
    return uses("a.ts", "") | {"export as C": "export run --out a.c"}


def masks(folder: Path, count: int, pixels: int) -> dict[str, str]:
    """The masks' names have an ending, which is to be found."""
    side = round(pixels**0.5)
    classes = (np.add.outer(np.arange(side) // 4, np.arange(side) // 8) % 3).astype(np.uint8)
    for name, levels in (("images/{}.pgm", 100 * classes), ("masks/{}_manual.pgm", classes)):
        (folder / "set" / name).parent.mkdir(parents=True)
        for i in range(count):
            contents = b"P5 %d %d 255 " % (side, side) + np.roll(levels, i).tobytes()
            (folder / "set" / name.format(i)).write_bytes(contents)
    (folder / "a.net").write_text("conv 4 pad=1; relu; conv outputs kernel=1")
    return uses("set", "--size 16") | {"predict masks": "predict run set --out p/ --threads 1"}


def layers(folder: Path, count: int) -> dict[str, str]:
    """Residual blocks, so narrow that planning is most of the work."""
    blocks = (f"linear 8; batchnorm; add b{i}; relu name=b{i + 1}\n" for i in range(count // 4 - 1))
    (folder / "a.net").write_text(f"linear 8 name=b0\n{''.join(blocks)}linear outputs\n")
    x = np.random.default_rng(0).normal(size=(20, 4))
    np.savez(folder / "a.npz", x_train=x, y_train=np.arange(20) % 2)
    return {
        "train": f"{TRAIN} --data a.npz --net a.net --lr 1e-9",
        "resume": "train --resume run --quiet",
        "info": "info run",
        "predict": "predict run a.npz --out p.csv --threads 1",
        "export": "export run --out a.onnx",
        "import": "predict a.onnx a.npz --out p.csv --threads 1",
        **exports("a.npz"),
    }


WORKLOADS: dict[str, tuple[Callable[[Path, int], dict[str, str]], int]] = {
    "samples": (arrays, 60_000),
    "pictures": (pictures, 5_000),
    "rows": (lambda folder, rows: table(folder, rows, 12), 50_000),
    "columns": (lambda folder, columns: table(folder, 40, columns), 9_999),
    "categories": (categories, 10_000),
    "layers": (layers, 400),
    "folds": (folds, 20),
    "rows of a series": (lambda folder, rows: series(folder, 1, rows, 2), 20_000),
    "series": (lambda folder, count: series(folder, count, 40, 2), 500),
    "steps of a horizon": (lambda folder, steps: series(folder, 1, 10_000, steps), 10),
    "characters": (lambda folder, count: text(folder, count, 30), 100_000),
    "letters of an alphabet": (lambda folder, count: text(folder, 10_000, count), 500),
    "sequences": (lambda folder, count: sequences(folder, count, 16), 5_000),
    "steps of a sequence": (lambda folder, steps: sequences(folder, 20, steps), 4_000),
    "masks": (lambda folder, count: masks(folder, count, 256), 500),
    "pixels of a mask": (lambda folder, pixels: masks(folder, 4, pixels), 250_000),
}


def costs(write: Callable[[Path, int], dict[str, str]], size: int) -> dict[str, Cost]:
    """The least of three runs of each command."""
    with tempfile.TemporaryDirectory() as folder:
        return {
            name: min(measure(command.split(), Path(folder), status=0) for _ in range(3))
            for name, command in write(Path(folder), size).items()
        }


def growth(words: list[str]) -> bool:
    print("| what grows | command | CPU time | peak memory | |\n|---|---|---|---|---|")
    kept = True
    for what, (write, size) in WORKLOADS.items():
        if not is_chosen(what, words):
            continue
        usual, large = costs(write, size), costs(write, 10 * size)
        for name, before in usual.items():
            after = large[name]
            ratios = after.seconds / before.seconds, after.megabytes / before.megabytes
            kept &= max(ratios) <= MOST_GROWTH
            print(
                f"| {size:,} to {10 * size:,} {what} | {name} "
                f"| {before.seconds:.3f} to {after.seconds:.3f} s: {ratios[0]:.1f}x "
                f"| {before.megabytes:.0f} to {after.megabytes:.0f} MB: {ratios[1]:.1f}x "
                f"| {'TOO STEEP' if max(ratios) > MOST_GROWTH else ''} |",
                flush=True,
            )
    return kept


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=("refusals", "growth"))
    parser.add_argument("words", nargs="*")
    asked = parser.parse_args()
    sys.exit(0 if {"refusals": refusals, "growth": growth}[asked.what](asked.words) else 1)
