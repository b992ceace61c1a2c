"""A small network with each of the layers on sequences, and tokens of unequal lengths for it."""

import numpy as np

EVERY_LAYER = (
    "embedding 7 tokens=outputs std=0.5 name=e; positions; layernorm; linear 21;"
    "attention 7 dropout=0.3; add e; gru 3 bidirectional=yes; lstm 7; rmsnorm; linear 7 name=a;"
    "tanh; linear 7 tie=a; linear outputs tie=e"
)


def write_ragged_tokens(path):
    """Among them are some that bf16 cannot count to, and some that fp16 cannot."""
    random = np.random.default_rng(0)
    x, lengths = random.integers(0, 2052, (15, 9)), random.integers(1, 10, 15)
    x[0, :3], lengths[:2] = (257, 2049, 2051), (9, 1)
    np.savez(path, x=x, y=np.roll(x, 1, 1), lengths=lengths)
    return path
