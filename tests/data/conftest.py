"""Ways to see, through the command, the very numbers that a reader gives a network."""

import json
import struct

import numpy as np
import pytest


@pytest.fixture
def seen(xarxa, tmp_path):
    """The inputs, in C,H,W order, that a network of this input shape gets from these paths."""
    weights = tmp_path / "nothing.safetensors"
    weights.write_bytes(struct.pack("<Q", 8) + b"{}      ")

    def run(shape, *arguments, normalize="none", **options):
        network = f"input {'x'.join(map(str, shape))}; flatten"
        out = tmp_path / "seen.npy"
        model = ["--net", network, "--weights", weights, "--normalize", normalize]
        xarxa("predict", *model, *arguments, "--raw", "--out", out, "--threads", 1, **options)
        return np.load(out).reshape(-1, *shape)

    return run


@pytest.fixture
def train(xarxa, tmp_path):
    """Trains briefly into tmp_path/run, and gives the result with the notes under "notes".

    So brief a forecast loses to its baselines. That warning, which is not the reader's, is dropped.
    """

    def run(data, *arguments, net="flatten; linear outputs", epochs=1, threads=1, **options):
        recipe = ["--epochs", epochs, "--threads", threads, *(["--net", net] if net else [])]
        out = ["--out", tmp_path / "run", "--force", "--json"]
        result = xarxa("train", "--data", data, *recipe, *arguments, *out, **options)
        model = (tmp_path / "run" / "model.safetensors").read_bytes()
        facts, lines = json.loads(result.stdout), result.stderr.splitlines(keepends=True)
        facts["warnings"] = [each for each in facts["warnings"] if "forecasts worse" not in each]
        notes = "".join(line for line in lines if "forecasts worse" not in line)
        return {**facts, "notes": notes, "model": model}

    return run


@pytest.fixture
def write(tmp_path):
    def run(content, name="t.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return run


@pytest.fixture
def inputs(xarxa, tmp_path):
    """What the last model trained with `--normalize none` gets from a file."""

    def run(path, *options):
        out = tmp_path / "in.npy"
        xarxa("predict", tmp_path / "run", path, *options, "--layer", 0, "--out", out)
        return np.load(out)

    return run
