"""The defaults for series and for sequences to classify. Needs NumPy."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tables import print_table

if TYPE_CHECKING:
    from defaults import Bench


class Figure(NamedTuple):
    name: str
    value: float
    least: float = -np.inf
    most: float = np.inf


def ett(bench: Bench, seed: int) -> list[Figure]:
    """The usual split: twelve months, four and four, in units of the training rows' deviations."""
    window, horizon, borders = 336, 96, (0, 8640, 11520, 14400)
    header, *lines = (bench.data / "series" / "ETTh1.csv").read_text().splitlines()
    values = np.array([line.split(",")[1:] for line in lines], float)
    values /= values[: borders[1]].std(0)
    rows = [",".join([line.split(",")[0], *map(str, row)]) for line, row in zip(lines, values)]
    training, validation, test = (bench.scratch / f"ett-{part}.csv" for part in range(3))
    for path, first, end in zip((training, validation, test), borders, borders[1:]):
        path.write_text("\n".join([header, *rows[max(first - window, 0) : end]]) + "\n")
    run = bench.train(
        *("--data", training, "--val", validation, "--target", header.split(",", 1)[1]),
        *("--window", window, "--horizon", horizon, "--seed", seed),
    )
    result = bench.run("eval", run["out"], "--data", test)
    return [
        Figure("test MSE", result["rmse"] ** 2, most=0.38),
        Figure("that of the last value", result["baseline_rmse"] ** 2),
        Figure("that of the last season", result["season_rmse"] ** 2),
        Figure("seconds", run["seconds"]),
    ]


def write_promotions(path: Path) -> Path:
    """Daily sales of 100, and 50 more on days chosen at random, with noise of 2."""
    generator = np.random.default_rng(0)
    promo = (generator.random(900) < 0.5).astype(int)
    sales = 100 + 50 * promo + generator.normal(0, 2, len(promo))
    days = (date(2021, 1, 1) + timedelta(day) for day in range(len(promo)))
    rows = (f"{day},{flag},{amount:.1f}\n" for day, flag, amount in zip(days, promo, sales))
    path.write_text("date,promo,sales\n" + "".join(rows))
    return path


def promotions(bench: Bench, seed: int) -> list[Figure]:
    """On series/promo.csv if the data has one, and otherwise on one that is made here."""
    path = bench.data / "series" / "promo.csv"
    path = path if path.exists() else write_promotions(bench.scratch / "promo.csv")
    words = ("--data", path, "--target", "sales", "--known", "promo", "--seed", seed)
    band = bench.train(*words, "--quantiles", "0.1,0.5,0.9")
    return [
        Figure("RMSE", bench.train(*words)["val_rmse"], most=4),
        Figure("share within the 10% and 90% quantiles", band["val_coverage"], 0.7, 0.9),
    ]


def sunspots(bench: Bench, seed: int) -> list[Figure]:
    """The bound is the mean of these seeds in release 0.1.0, at 30 epochs."""
    path = bench.data / "tables" / "monthly-sunspots.csv"
    run = bench.train("--data", path, "--target", "Sunspots", "--window", 24, "--seed", seed)
    return [Figure("RMSE", run["val_rmse"], most=19.26)]


def classifier(name: str, least: float) -> Callable[[Bench, int], list[Figure]]:
    """The test part is found beside the file. The model is that of the last epoch."""

    def figures(bench: Bench, seed: int) -> list[Figure]:
        run = bench.train("--data", bench.data / "series" / f"{name}_TRAIN.ts", "--seed", seed)
        return [
            Figure("test accuracy", run["val_accuracy"], least),
            Figure("seconds", run["seconds"]),
        ]

    return figures


CASES = {
    "ETTh1": ett,
    "promo": promotions,
    "sunspots": sunspots,
    "OSULeaf": classifier("OSULeaf", 0.9),
    "JapaneseVowels": classifier("JapaneseVowels", 0.95),
}


def compare(bench: Bench, missed: list[str]) -> Iterator[list[str]]:
    yield ["data", "figure", "mean", "range"]
    for name in filter(bench.wants, CASES):
        for figures in zip(*(CASES[name](bench, seed) for seed in bench.seeds)):
            first, values = figures[0], [each.value for each in figures]
            mean = statistics.mean(values)
            if not first.least <= mean <= first.most:
                missed.append(f"{name}'s {first.name}")
            yield [name, first.name, f"{mean:.4g}", f"{min(values):.4g} to {max(values):.4g}"]


def measure(bench: Bench) -> list[str]:
    missed: list[str] = []
    print_table("series and sequences", compare(bench, missed))
    return missed
