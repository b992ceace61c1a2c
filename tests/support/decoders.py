"""A small network with each of the layers that enlarge or move pictures, and pictures for it."""

import numpy as np

DECODER = (
    "conv 6 pad=1 name=skip; maxpool 2; groupnorm 2; tanh; convtranspose 4 kernel=2 stride=2;"
    "concat skip; upsample 2 mode=bilinear; convtranspose 6 pad=1 groups=2 bias=no; batchnorm;"
    "prelu; pad 1; shuffle 2; scale; crop 1; rearrange 6x12x4 axes=4x12x6 order=1x0x2; logsoftmax;"
    "tanh; upsample size=3x3; convtranspose 3 kernel=1 bias=no"
)


def write_pictures(path):
    random = np.random.default_rng(0)
    x, y = (random.normal(size=shape).astype("f4") for shape in [(15, 2, 6, 4), (15, 27)])
    np.savez(path, x=x, y=y)
    return path
