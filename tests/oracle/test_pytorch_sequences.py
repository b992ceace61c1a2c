"""Training on sequences of unequal length, with steps to ignore, arrives at PyTorch's weights.

PyTorch is given each sequence alone, so it has no padding and no mask that could be wrong.
"""

import os

import numpy as np
import pytest

from support.tensors import read_tensors, write_tensors

pytestmark = pytest.mark.oracle
torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

DEVICES = os.environ.get("XARXA_TEST_DEVICES", "cpu reference").replace(",", " ").split()
LENGTHS = [9, 2, 5, 7, 1, 9, 4, 8, 3, 6, 9, 5, 2, 7]
BATCH = 4
RECIPE = ("--optimizer=sgd", "--lr=0.2", "--momentum=0.5", "--schedule=constant", "--epochs=2")


def attend(steps):
    heads = steps.unflatten(1, (3, 2, -1)).permute(1, 2, 0, 3)
    return functional.scaled_dot_product_attention(*heads).transpose(0, 1).flatten(1)


# A description, the modules that it names, and what they do to one sequence.
NETWORKS = {
    "tagger": (
        "input 9x3; lstm 4 bidirectional=yes name=a; linear 12 bias=no name=b; attention 2",
        lambda: {"a": nn.LSTM(3, 4, bidirectional=True), "b": nn.Linear(8, 12, False)},
        lambda m, x: attend(m.b(m.a(x)[0])),
    ),
    "tokens": (
        "input 9; embedding 5 tokens=7 name=a; gru 2 bidirectional=yes name=b",
        lambda: {"a": nn.Embedding(7, 5), "b": nn.GRU(5, 2, bidirectional=True)},
        lambda m, x: m.b(m.a(x))[0],
    ),
    "strided": (
        "input 9x3; conv 4 kernel=3 stride=2 pad=1 name=a; tanh",
        lambda: {"a": nn.Conv1d(3, 4, 3, 2, 1)},
        lambda m, x: m.a(x.T).T.tanh(),
    ),
    "bordered": (
        "input 9x3; linear 4 name=a; pad 1x2; conv 4 kernel=2 name=b; crop 1x1; prelu name=c",
        lambda: {"a": nn.Linear(3, 4), "b": nn.Conv1d(4, 4, 2), "c": nn.PReLU(4)},
        lambda m, x: m.c(m.b(functional.pad(m.a(x).T, (1, 2))).T[1:-1]),
    ),
    "last": (
        "input 9x3; conv 5 kernel=3 pad=1 name=a; gru 4 name=b; pick last",
        lambda: {"a": nn.Conv1d(3, 5, 3, 1, 1), "b": nn.GRU(5, 4)},
        lambda m, x: m.b(m.a(x.T).T)[0][-1:],
    ),
    "mean": (
        "input 9x3; linear 12 bias=no name=a; attention 2; avgpool global",
        lambda: {"a": nn.Linear(3, 12, False)},
        lambda m, x: attend(m.a(x)).mean(0, keepdim=True),
    ),
}


def make_targets(places, has_numbers):
    """With several places, the second batch has none that counts."""
    y = torch.randn(14, places, 3) if has_numbers else torch.randint(0, 5, (14, places)) % 3
    if places > 1:
        y[torch.rand(14, places) < 0.25] = y[4:8] = torch.nan if has_numbers else -100
    return y


def counted(outputs, y):
    targets = torch.cat([each[: len(output)] for output, each in zip(outputs, y)])
    counts = ~targets.isnan().any(1) if y.is_floating_point() else targets >= 0
    return torch.cat(outputs)[counts], targets[counts]


def train(modules, results, y, is_weighted, smoothing):
    """Gives the last epoch's loss over all its places."""
    weights = None
    if is_weighted:
        sizes = counted(results(0, 14), y)[1].bincount().double()
        weights = sizes.sum() / (3 * sizes)
    stepper = torch.optim.SGD(modules.parameters(), 0.2, 0.5)
    for _ in range(2):
        total = shares = 0
        for first in range(0, 14, BATCH):
            outputs, targets = counted(results(first, first + BATCH), y[first:])
            if len(targets) == 0:
                loss = outputs.sum()
            elif y.is_floating_point():
                loss = functional.mse_loss(outputs, targets.double())
            else:
                loss = functional.cross_entropy(
                    outputs, targets, weights, label_smoothing=smoothing
                )
            stepper.zero_grad()
            loss.backward()
            stepper.step()
            share = weights[targets].sum().item() if is_weighted else len(targets)
            total, shares = total + loss.item() * share, shares + share
    return total / shares


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("network", "options"),
    [
        *((name, "") for name in NETWORKS),
        ("tagger", "--class-weights=balanced --micro-batch=3"),
        ("tokens", "--class-weights=balanced --label-smoothing=0.1"),
        ("tagger", "--loss=mse --micro-batch=1"),
        ("strided", "--loss=mse"),
    ],
)
def test_weights_agree(xarxa, tmp_path, device, network, options):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    description, make, body = NETWORKS[network]
    modules = nn.ModuleDict({**make(), "head": nn.Linear(4, 3)})
    start = {name: values.numpy().copy() for name, values in modules.state_dict().items()}
    x = torch.randint(0, 7, (14, 9)) if network == "tokens" else torch.randn(14, 9, 3)
    places = len(body(modules, x[0]))
    y = make_targets(places, "mse" in options)
    np.savez(tmp_path / "data.npz", x=x.numpy(), y=y.squeeze(1).numpy(), lengths=LENGTHS)
    result = xarxa.json(
        *("train", "--data", tmp_path / "data.npz", "--out", tmp_path / "run", "--val", 0),
        *("--net", f"{description}; linear 3 name=head", "--device", device, "--batch", BATCH),
        *("--weights", write_tensors(tmp_path / "start.safetensors", start)),
        *("--normalize", "none", "--no-shuffle", *RECIPE, *options.split()),
    )

    modules.double()
    alone = [each[:n].double() if x.dim() == 3 else each[:n] for each, n in zip(x, LENGTHS)]

    def results(first, end):
        return [modules.head(body(modules, each)) for each in alone[first:end]]

    loss = train(modules, results, y, "balanced" in options, 0.1 * ("smoothing" in options))
    assert result["train_loss"] == pytest.approx(loss, rel=2e-5)
    ours = read_tensors(tmp_path / "run/model.safetensors")
    for name, values in modules.state_dict().items():
        moved = np.linalg.norm(values.numpy() - start[name])
        assert moved > 1e-3, f"{name} has hardly moved, so this would test nothing"
        assert np.linalg.norm(ours[name] - values.numpy()) <= 1e-3 * moved, name
