"""The default for tables, beside LightGBM's defaults on the same rows. Needs NumPy and lightgbm."""

from __future__ import annotations

import csv
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import lightgbm
import numpy as np

from tables import print_table

if TYPE_CHECKING:
    from defaults import Bench

MEAN_RATIO, WORST_RATIO, SECONDS = 0.96, 1.06, 30


@dataclass
class Table:
    name: str
    target: str
    classifies: bool
    dropped: Sequence[str] = ()  # identifiers, and parts of the target


LARGE = [
    Table("adult-train", "class", True),
    Table("letter", "letter", True),
    Table("telco-churn", "Churn", True, ["customerID"]),
    Table("california-housing", "median_house_value", False),
    Table("bike-hour", "cnt", False, ["instant", "casual", "registered"]),
]

# The mean of these seeds in release 0.1.0, with a number of epochs that was picked for each. One
# penguin is 1.4% of a validation part, so their bound is the release's worst seed.
SMALL = [
    ("penguins", ["--target", "species"], "val_accuracy", 0.985),
    ("concrete", ["--target", "strength"], "val_rmse", 4.71),
    ("winequality-red", ["--target", "quality", "--task", "regress"], "val_rmse", 0.628),
]


def read(path: Path, dropped: Sequence[str]) -> tuple[list[str], Any]:
    with path.open(newline="") as file:
        names, *rows = csv.reader(file)
    kept = [index for index, name in enumerate(names) if name not in dropped]
    return [names[index] for index in kept], np.array(rows)[:, kept]


def write(path: Path, names: list[str], rows: Any) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([names, *rows.tolist()])
    return path


def hold_out(count: int, seed: int = 0) -> Any:
    """A mask of a fifth of the rows."""
    return np.random.default_rng(seed).permutation(count) < count // 5


def as_numbers(cells: Any) -> tuple[Any, bool]:
    """A column as LightGBM takes it, and whether it is of categories. A date is its day."""
    missing = np.isin(np.char.strip(cells), ["", "?", "NA"])
    for parse in (float, lambda cell: date.fromisoformat(cell).toordinal()):
        try:
            return np.array([np.nan if m else parse(c) for c, m in zip(cells, missing)]), False
        except ValueError:
            continue
    return np.where(missing, np.nan, np.unique(cells, return_inverse=True)[1]), True


def lightgbm_error(table: Table, names: list[str], rows: Any, held: Any) -> float:
    """Log loss or RMSE. Its defaults draw nothing at random, so it has no seeds."""
    columns = [as_numbers(cells) for cells in rows.T]
    y = columns.pop(names.index(table.target))[0]
    x = np.stack([numbers for numbers, _ in columns], axis=1)
    options: dict[str, Any] = {"objective": "regression", "verbose": -1, "num_threads": 1}
    if table.classifies:
        y = np.unique(y, return_inverse=True)[1]
        many = {"objective": "multiclass", "num_class": y.max() + 1}
        options.update(many if y.max() > 1 else {"objective": "binary"})
    categories = [index for index, (_, is_category) in enumerate(columns) if is_category]
    training = lightgbm.Dataset(x[~held], y[~held], categorical_feature=categories)
    predicted = np.asarray(lightgbm.train(options, training).predict(x[held]))
    if not table.classifies:
        return float(np.sqrt(np.mean((predicted - y[held]) ** 2)))
    shares = predicted if predicted.ndim > 1 else np.stack([1 - predicted, predicted], axis=1)
    return float(-np.mean(np.log(shares[np.arange(len(shares)), y[held]])))


def compare(bench: Bench, missed: list[str]) -> Iterator[list[str]]:
    yield ["table", "LightGBM", "xarxa", "ratio", "its range", "seconds"]
    ratios = []
    for table in (each for each in LARGE if bench.wants(each.name)):
        names, rows = read(bench.data / "tables" / f"{table.name}.csv", table.dropped)
        held = hold_out(len(rows))
        training = write(bench.scratch / "training.csv", names, rows[~held])
        test = write(bench.scratch / "held.csv", names, rows[held])
        peer = lightgbm_error(table, names, rows, held)
        errors, seconds = [], 0.0
        for seed in bench.seeds:
            run = bench.train("--data", training, "--target", table.target, "--seed", seed)
            result = bench.run("eval", run["out"], "--data", test)
            errors.append(result["loss" if table.classifies else "rmse"])
            seconds = max(seconds, run["seconds"])
        error = statistics.mean(errors)
        ratios.append(error / peer)
        if not (ratios[-1] <= WORST_RATIO and seconds < SECONDS):
            missed.append(table.name)
        spread = f"{min(errors) / peer:.3f} to {max(errors) / peer:.3f}"
        figures = f"{peer:.5g}", f"{error:.5g}", f"{ratios[-1]:.3f}", spread, f"{seconds:.1f}"
        yield [table.name, *figures]
    if len(ratios) == len(LARGE):
        mean = statistics.geometric_mean(ratios)
        if not mean <= MEAN_RATIO:
            missed.append("the geometric mean")
        yield ["geometric mean", "", "", f"**{mean:.3f}**", "", ""]


def validate(bench: Bench, missed: list[str]) -> Iterator[list[str]]:
    yield ["table", "figure", "mean", "range", "bound"]
    for name, words, key, bound in (each for each in SMALL if bench.wants(each[0])):
        path = bench.data / "tables" / f"{name}.csv"
        figures = [bench.train("--data", path, *words, "--seed", seed)[key] for seed in bench.seeds]
        mean = statistics.mean(figures)
        if not (mean >= bound if key == "val_accuracy" else mean <= bound):
            missed.append(name)
        yield [name, key, f"{mean:.3f}", f"{min(figures):.3f} to {max(figures):.3f}", str(bound)]


def measure(bench: Bench) -> list[str]:
    missed: list[str] = []
    print_table("log loss or RMSE on a fifth of the rows", compare(bench, missed))
    print_table("small tables, on their validation part", validate(bench, missed))
    return missed
