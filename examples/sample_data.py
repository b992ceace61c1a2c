#!/usr/bin/env python3
"""Writes made-up data for one of docs/guides/ into the current folder. Needs NumPy and Pillow."""

from __future__ import annotations

import argparse
import csv
import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

random = np.random.default_rng(0)


def new_file(name: str) -> Path:
    path = Path(name)
    if path.exists():
        raise SystemExit(f"{name} exists already; remove it, or use another folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_rows(name: str, header: str, rows: list[list[Any]]) -> None:
    with new_file(name).open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header.split(","), *rows])


def table() -> None:
    """A price follows from the size, the town and the age, with noise of 10."""
    per_square_metre = {"Girona": 2.6, "Lleida": 1.4, "Reus": 1.8}
    rows: list[list[Any]] = []
    for number in range(1003):
        size, built = int(random.integers(40, 200)), int(random.integers(1950, 2024))
        town, door = random.choice(list(per_square_metre)), random.choice(["red", "green"])
        price = size * per_square_metre[town] + (built - 1950) / 2 + random.normal(0, 10)
        known_built = "" if number % 25 == 3 else built
        rows.append([f"H{number:04}", size, town, known_built, door, f"{price:.1f}"])
    write_rows("houses.csv", "id,size,town,built,door,price", rows[:800])
    write_rows("sold-later.csv", "id,size,town,built,door,price", rows[800:1000])
    write_rows("for-sale.csv", "id,size,town,built,door", [row[:-1] for row in rows[1000:]])


def forecast() -> None:
    """Two stores sell more at weekends and in promotions, with noise of 4."""
    rows: list[list[Any]] = []
    for store, level in (("north", 100), ("south", 140)):
        for number in range(403):
            day = datetime.date(2023, 1, 1) + datetime.timedelta(number)
            promo = int(random.random() < 0.2 or number == 401)
            sales = level + 30 * (day.weekday() >= 5) + 50 * promo + random.normal(0, 4)
            rows.append([day, store, promo, f"{sales:.1f}" if number < 400 else ""])
    write_rows("sales.csv", "date,store,promo,sales", rows)


def noisy(picture: Image.Image) -> Image.Image:
    pixels = np.asarray(picture)
    return Image.fromarray((pixels + random.normal(0, 12, pixels.shape)).clip(0, 255).astype("u1"))


def fruit(name: str) -> Image.Image:
    picture = Image.new("RGB", tuple(random.integers(90, 160, 2).tolist()), "#9a8")
    x, y = random.integers(5, 25, 2).tolist()
    colour, height = {"lemon": ("#ed3", 42), "plum": ("#527", 60)}[name]
    ImageDraw.Draw(picture).ellipse((x, y, x + 60, y + height), colour)
    return noisy(picture)


def photos() -> None:
    for name in ("lemon", "plum"):
        for number in range(20):
            fruit(name).save(new_file(f"photos/{name}/{number}.jpg"))
    fruit("plum").save(new_file("unknown.jpg"))


def cells(width: int, height: int) -> tuple[Image.Image, Image.Image]:
    """Round cells among scratches of the same brightness, and the mask of the cells."""
    picture, mask = Image.new("L", (width, height), 70), Image.new("L", (width, height), 0)
    for _ in range(width * height // 800):
        ImageDraw.Draw(picture).line(random.integers(0, (width, height) * 2).tolist(), 140, 2)
        x, y, size = random.integers((0, 0, 8), (width - 8, height - 8, 18)).tolist()
        ImageDraw.Draw(picture).ellipse((x, y, x + size, y + size), 140)
        ImageDraw.Draw(mask).ellipse((x, y, x + size, y + size), 255)
    return noisy(picture), mask


def segmentation() -> None:
    for part, count in (("train", 16), ("val", 4)):
        for number in range(count):
            picture, mask = cells(64, 64)
            picture.save(new_file(f"cells/{part}/images/{number}.png"))
            mask.save(new_file(f"cells/{part}/masks/{number}.png"))
    cells(160, 100)[0].save(new_file("slides/wide.png"))


def text() -> None:
    """Lines of a play, each drawn from the same small grammar."""
    grammar = [
        ["ROMEO:", "JULIET:", "NURSE:"],
        ["the moon", "my heart", "this night", "a letter"],
        ["is", "was", "seems"],
        ["bright.", "cold.", "lost!", "near?"],
    ]
    lines = (" ".join(random.choice(words) for words in grammar) + "\n" for _ in range(1500))
    new_file("plays.txt").write_text("".join(lines), encoding="utf-8")


def microcontroller() -> None:
    """32 readings of three axes, from a machine that is still, hums or knocks."""
    y = np.arange(900) % 3
    x = random.normal(0, 0.3, (len(y), 32, 3))
    for sample, kind in zip(x, y):
        if kind == 1:
            sample[:, 0] += np.sin(np.arange(32) + random.uniform(0, 7))
        if kind == 2:
            sample[random.integers(32)] += 2
    np.savez(
        new_file("vibration.npz"),
        x_train=x[:600].astype("f4"),
        y_train=y[:600],
        x_test=x[600:].astype("f4"),
        y_test=y[600:],
    )


if __name__ == "__main__":
    kinds = (table, forecast, photos, segmentation, text, microcontroller)
    writers = {write.__name__: write for write in kinds}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guide", choices=writers)
    writers[parser.parse_args().guide]()
