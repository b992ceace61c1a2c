"""Writes the data that a release's kept runs are trained on."""

import numpy as np


def write_arrays(folder, random):
    labels = np.arange(26) % 3
    x = (random.integers(0, 200, (26, 2, 6, 6)) + 25 * labels.reshape(-1, 1, 1, 1)).astype("u1")
    arrays = {"x_train": x[6:], "y_train": labels[6:], "x_test": x[:6], "y_test": labels[:6]}
    np.savez(folder / "images.npz", **arrays)


def write_lines(path, lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def write_sales(folder, random):
    rows = ["day,area,town,floor,note,price,kind"]
    for i in range(24):
        area = "" if i == 5 else f"{random.uniform(40, 120):.1f}"
        town, kind = random.choice(["Vic", "Reus", "Olot"]), ("flat", "flat", "àtic", "shop")[i % 4]
        price = 200 + 3 * i + random.normal()
        rows.append(f"2024-03-{i + 1:02},{area},{town},{i % 3},n{i},{price:.2f},{kind}")
    write_lines(folder / "sales.csv", rows)


def write_picture(path, pixels):
    """As PGM, or with three channels as PPM."""
    path.parent.mkdir(parents=True, exist_ok=True)
    header = f"P{3 + pixels.ndim} {pixels.shape[1]} {pixels.shape[0]} 255\n"
    path.write_bytes(header.encode() + pixels.astype("u1").tobytes())


def write_pictures(folder, random):
    for i in range(10):
        pixels = random.integers(0, 150, (5, 7, 3)) + 100 * (i % 2)
        write_picture(folder / "pictures" / ("dark", "light")[i % 2] / f"{i}.ppm", pixels)


def write_films(folder, random):
    rows = ["minutes,studio,votes,genres"]
    for i in range(24):
        genres = "|".join(name for bit, name in enumerate(["drama", "war", "noir"]) if i >> bit & 1)
        minutes = 90 + 5 * (i % 8) + random.integers(9)
        rows.append(f"{minutes},{'ABC'[i % 3]}co,{1 + i % 5},{genres or 'war'}")
    write_lines(folder / "films.csv", rows)


def write_shops(folder, random):
    """Two series. Their last rows have only what is known in advance."""
    rows = ["day,shop,offer,units"]
    for shop, level in ("north", 20), ("south", 30):
        for day in range(1, 31):
            offer = random.integers(2)
            units = f"{level + 5 * offer + day % 7 + random.normal():.1f}" if day <= 28 else ""
            rows.append(f"2024-04-{day:02},{shop},{offer},{units}")
    write_lines(folder / "shops.csv", rows)


def write_sequences(folder, random):
    x, lengths = random.normal(size=(24, 6, 2)).astype("f4"), 3 + np.arange(24) % 4
    np.savez(folder / "signals.npz", x=x, y=np.arange(24) % 2, lengths=lengths)
    tokens = random.integers(7, size=(24, 6))
    tags = np.where(random.random(tokens.shape) < 0.1, -100, tokens % 3)
    np.savez(folder / "tags.npz", x=tokens, y=tags, lengths=lengths)


def write_text(folder, random):
    words = random.choice(["la", "xarxa", "és", "al", "mar"], size=(12, 4))
    write_lines(folder / "verses.txt", [" ".join(line) for line in words])


def write_masks(folder, random):
    """Of two sizes, so that the larger are cropped and tiled."""
    for i in range(12):
        mask = random.integers(2, size=(4, 4 + 2 * (i % 2))).repeat(2, 0).repeat(2, 1)
        pixels = 150 * mask + random.integers(60, size=mask.shape)
        write_picture(folder / "cells" / "images" / f"{i}.pgm", pixels)
        write_picture(folder / "cells" / "masks" / f"{i}.pgm", 255 * mask)


def write_data(folder):
    random = np.random.default_rng(0)
    folder.mkdir(parents=True)
    writers = [write_arrays, write_sales, write_pictures, write_films, write_shops]
    for write in [*writers, write_sequences, write_text, write_masks]:
        write(folder, random)
