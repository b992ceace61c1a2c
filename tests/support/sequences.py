"""A small network with each of the layers on sequences, and tokens of unequal lengths for it."""

import numpy as np

EVERY_LAYER = (
    "embedding 7 tokens=outputs std=0.5 name=e; positions; layernorm; linear 21;"
    "attention 7 dropout=0.3; add e; gru 3 bidirectional=yes; lstm 7; rmsnorm; linear 7 name=a;"
    "tanh; linear 7 tie=a; linear outputs tie=e"
)

# Layers that are used twice, frozen tensors in layers that train, and a padding token.
SHARED = (
    "embedding 6 tokens=7 padding=0 std=1 name=e; conv 6 pad=1 bias=no name=c; batchnorm name=n; "
    "tanh; conv 6 pad=1 bias=no reuse=c; batchnorm reuse=n; tanh; "
    "batchnorm frozen=weight,bias name=plain; layernorm frozen=weight name=shifted; "
    "gru 6 frozen=weight_ih_l0,bias_hh_l0 name=g; gru 6 reuse=g; linear 6 frozen=bias name=a; "
    "tanh; linear 6 reuse=a; linear 7"
)
FROZEN_IN_SHARED = {
    *("plain.weight", "plain.bias", "shifted.weight"),
    *("g.weight_ih_l0", "g.bias_hh_l0", "a.bias"),
}


def write_tokens(path):
    """For SHARED."""
    x = np.random.default_rng(0).integers(0, 7, (15, 5))
    np.savez(path, x=x, y=np.roll(x, 1, 1))
    return path


def write_ragged_tokens(path):
    """Among them are some that bf16 cannot count to, and some that fp16 cannot."""
    random = np.random.default_rng(0)
    x, lengths = random.integers(0, 2052, (15, 9)), random.integers(1, 10, 15)
    x[0, :3], lengths[:2] = (257, 2049, 2051), (9, 1)
    np.savez(path, x=x, y=np.roll(x, 1, 1), lengths=lengths)
    return path
