"""Training with a class for each pixel, some of them ignored, arrives at PyTorch's weights."""

import os

import numpy as np
import pytest

from support.tensors import read_tensors, write_tensors

pytestmark = pytest.mark.oracle
torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

DEVICES = os.environ.get("XARXA_TEST_DEVICES", "cpu reference").replace(",", " ").split()
RECIPE = ("--optimizer=sgd", "--lr=0.2", "--schedule=constant", "--epochs=2", "--batch=4")


def binary(logits, y):
    return functional.binary_cross_entropy_with_logits(logits[:, 0][y >= 0], y[y >= 0].double())


def balanced(logits, y, all_y):
    counts = torch.bincount(all_y[all_y >= 0]).double()
    return functional.cross_entropy(logits, y, counts.sum() / counts / 3, label_smoothing=0.1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("outputs", "options", "loss"),
    [
        (3, [], lambda logits, y, _: functional.cross_entropy(logits, y)),
        (3, ["--class-weights=balanced", "--label-smoothing=0.1"], balanced),
        (1, [], lambda logits, y, _: binary(logits, y)),
    ],
    ids=["ce", "balanced", "bce"],
)
def test_weights_match(xarxa, tmp_path, device, outputs, options, loss):
    torch.manual_seed(0)
    x, y = torch.randn(10, 2, 5, 19), torch.randint(0, max(outputs, 2), (10, 5, 19))
    y[torch.rand(y.shape) < 0.25] = y[1] = -100
    np.savez(tmp_path / "a.npz", x=x.numpy(), y=y.numpy())
    model = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.Tanh(), nn.Conv2d(4, outputs, 1))
    write_tensors(tmp_path / "w.safetensors", {k: v.numpy() for k, v in model.state_dict().items()})
    start = [
        "--net",
        f"conv 4 pad=1; tanh; conv {outputs} kernel=1",
        "--weights",
        tmp_path / "w.safetensors",
        "--normalize=none",
    ]
    xarxa(
        "train",
        "--data",
        tmp_path / "a.npz",
        *start,
        *RECIPE,
        *options,
        "--no-shuffle",
        "--val=0",
        "--device",
        device,
        "--out",
        tmp_path / "run",
    )
    optimizer = torch.optim.SGD(model.double().parameters(), lr=0.2)
    for first in [0, 4, 8] * 2:
        optimizer.zero_grad()
        loss(model(x[first : first + 4].double()), y[first : first + 4], y).backward()
        optimizer.step()
    trained = read_tensors(tmp_path / "run/model.safetensors")
    for name, value in model.state_dict().items():
        np.testing.assert_allclose(
            trained[name], value, atol=1e-5
        )  # FP32's rounding over six steps
