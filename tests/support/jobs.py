"""A small table with every kind of column, for the tests of weights, folds and importance."""

import csv
import io

import numpy as np

TINY = ("--net", "linear 8; tanh; linear outputs", "--threads", 1)
CLASSES = ("--target", "kind", "--ignore", "id,price,cost,w")
NUMBERS = ("--target", "price,cost", "--ignore", "id,kind,w")


def make_rows(count=90, classes=3):
    """`size` and `shop` decide the targets; `noise` and `day` say nothing."""
    random = np.random.default_rng(0)
    rows = []
    for i in range(count):
        size, noise, error = random.normal(size=3)
        shop = int(random.integers(3))
        price = 3 * size + 2 * shop + error / 2
        rows.append(
            {
                "id": f"{7 * i:05}",
                "size": "" if i % 17 == 5 else f"{size:.3f}",
                "shop": "" if i % 19 == 7 else ("north", "east", "west")[shop],
                "noise": f"{noise:.3f}",
                "day": f"2024-{random.integers(1, 13):02}-{random.integers(1, 29):02}",
                "price": f"{price:.3f}",
                "cost": f"{100 - 20 * size + 9 * error:.3f}",
                "kind": "abc"[min(int(price > 1) + int(price > 5), classes - 1)],
                "w": (1, 2, 1, 3, 0)[i % 5],
            }
        )
    return rows


def write_rows(path, rows, without=()):
    with open(path, "w", newline="") as stream:
        names = [name for name in rows[0] if name not in without]
        writer = csv.DictWriter(stream, names, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def repeated(rows):
    return [row for row in rows for _ in range(row["w"])]


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))
