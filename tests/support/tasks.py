"""Small tables and arrays with several labels a sample, or with none."""

import csv

import numpy as np

LABELS = ["big cat", "dog", "eel"]


def make_labelled(count=120):
    """Features, and whether each of the first three is above a bar."""
    x = np.random.default_rng(0).normal(size=(count, 4)).round(3)
    return x, x[:, :3] > [0, 0.5, -0.3]


def write_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([*([header] if header else []), *rows])
    return path


def write_tags(path, spell="|".join, names=LABELS, count=120):
    x, y = make_labelled(count)
    cells = [spell([name for name, has in zip(names, row) if has]) for row in y]
    return write_csv(path, [*"abcd", "tags"], [[*row, cell] for row, cell in zip(x, cells)])


def make_readings(count=300, seed=0):
    """Six sensors that follow two hidden values, each in units of its own."""
    random = np.random.default_rng(seed)
    hidden = random.normal(size=(count, 2))
    mixed = hidden @ [[1, 0, 1, 1, 2, -1], [0, 1, 1, -1, 1, 2]] + 0.02 * random.normal(
        size=(count, 6)
    )
    return mixed * [1, 10, 100, 0.1, 1, 1] + [0, 50, 0, 0, -7, 1000]


def write_readings(path, x):
    rows = [[*row, "up" if row[0] > 0 else "down"] for row in x]
    return write_csv(path, [*"abcdef", "way"], rows)


def write_stripes(path, count=24, shape=(3, 6, 8)):
    phases = np.random.default_rng(0).random((count, shape[0], 1, 1)) * 6
    x = 128 + 100 * np.sin(phases + np.arange(shape[2]) + np.zeros((shape[1], 1)))
    np.save(path, x.astype(np.uint8))
    return path


def task_recipes(folder):
    """Brief trainings that take each way into the loss, for a comparison between devices."""
    dense = ["--net", "linear 3; tanh; linear outputs"]
    pictures = ["--net", "conv 4 pad=1; tanh; conv outputs pad=1", "--augment", "flip,cutout"]
    recipes = {
        "labels": [write_tags(folder / "tags.csv"), "--task", "multilabel", *dense],
        "table": [
            write_readings(folder / "a.csv", make_readings(90)),
            "--task",
            "reconstruct",
            *dense,
        ],
        "pictures": [write_stripes(folder / "a.npy"), "--task", "reconstruct", *pictures],
    }
    common = ["--epochs", 2, "--batch", 8, "--optimizer", "sgd", "--threads", 1]
    return {name: ["--data", *options, *common] for name, options in recipes.items()}
