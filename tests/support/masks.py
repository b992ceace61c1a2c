"""Pictures whose brightness gives each pixel's class away, with their masks."""

import numpy as np
from PIL import Image

# It sees one pixel at a time, so it learns only from masks that lie exactly on their pictures.
POINTWISE = "conv 8 kernel=1; relu; conv outputs kernel=1"
SMALL_UNET = (
    "conv 4 pad=1 bias=no; batchnorm; relu name=full; maxpool 2; conv 6 pad=1; relu; "
    "convtranspose 4 kernel=2 stride=2; concat full; conv outputs pad=1"
)


def draw_classes(seed, size=(24, 32), classes=2, cell=4):
    cells = np.random.default_rng(seed).integers(0, classes, [-(-side // cell) for side in size])
    return np.kron(cells, np.ones((cell, cell), int))[: size[0], : size[1]].astype(np.uint8)


def paint(labels, classes=2):
    noise = np.random.default_rng(int(labels.sum())).integers(0, 10, labels.shape)
    return (labels.astype(int) * (240 // (classes - 1)) + noise).astype(np.uint8)


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


def write_pairs(folder, sizes=((24, 32),) * 6, classes=2, *, encode=None, cell=4, **names):
    """Returns the classes of each. `names` has the patterns `picture` and `mask`."""
    drawn = [draw_classes(i, size, classes, cell) for i, size in enumerate(sizes)]
    for i, labels in enumerate(drawn):
        save(paint(labels, classes), folder / names.get("picture", "images/{}.png").format(i))
        mask = encode(labels) if encode else labels
        save(mask, folder / names.get("mask", "masks/{}.png").format(i))
    return drawn


def write_arrays(path, count=12, size=(12, 16), classes=3):
    y = np.stack([draw_classes(i, size, classes, cell=2) for i in range(count)])
    np.savez(path, x=np.stack([paint(each, classes) for each in y]), y=y.astype(np.int64))
    return path


def count_classes(drawn, classes):
    return [int(sum((labels == i).sum() for labels in drawn)) for i in range(classes)]
