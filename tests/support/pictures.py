"""Small generated pictures, and a small network of the default's kind."""

import numpy as np

NETWORK = (
    "conv 8 kernel=2 bias=no init=whiten frozen=yes; gelu; conv 16 pad=1 bias=no init=identity;"
    "maxpool 2; batchnorm; gelu; conv 40 kernel=1; gelu; flatten; mirror; linear outputs"
)
MUON = ["--optimizer", "muon", "--muon-lr", 0.1, "--momentum", 0.6, "--augment", "flip,shift"]

GLYPHS = {
    "F": ["####", "#...", "###.", "#...", "#..."],
    "P": ["###.", "#..#", "###.", "#...", "#..."],
    "T": ["#####", "..#..", "..#..", "..#..", "..#.."],
    "<": ["...#", ".###", "####", ".###", "...#"],
    ">": ["#...", "###.", "####", "###.", "#..."],
}


def write_glyphs(path, names, count, *, turned="", side=12, channels=1):
    """A class for each name, anywhere on noise. Those that are `turned` face either way."""
    random = np.random.default_rng(0)
    x = random.integers(0, 40, (count, channels, side, side), np.uint8)
    y = np.arange(count) % len(names)
    for picture, label in zip(x, y):
        glyph = np.array([[cell == "#" for cell in row] for row in GLYPHS[names[label]]])
        if names[label] in turned and random.random() < 0.5:
            glyph = glyph[:, ::-1]
        top, left = (random.integers(side - size + 1) for size in glyph.shape)
        picture[:, top : top + len(glyph), left : left + len(glyph[0])][:, glyph] += 200
    np.savez(path, x_train=x, y_train=y)
    return path
