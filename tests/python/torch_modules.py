"""PyTorch modules in the ways that people write them, and three steps on either side."""

import copy

import torch
from torch import nn
from torch.nn import functional

import xarxa

FEATURES, STEPS, PICTURES, TOKENS = (6,), (6, 8), (3, 8, 8), "tokens"


class Net(nn.Module):
    """`forward` takes the module and its input. Plain tensors become buffers."""

    def __init__(self, forward, **members):
        super().__init__()
        self.function = forward
        for name, member in members.items():
            is_buffer = type(member) is torch.Tensor
            (self.register_buffer if is_buffer else self.__setattr__)(name, member)

    def forward(self, x):
        return self.function(self, x)


def learned(*shape):
    return nn.Parameter(0.3 * torch.randn(shape))


def encoder(dropout=0.0, **options):
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout, "gelu", **options)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=options == {"batch_first": True})


def samples(shape, count=24):
    """Tokens are padded with 0, to lengths from 1 to 6."""
    if shape != TOKENS:
        return torch.randn(count, *shape)
    return torch.randint(1, 9, (count, 6)) * (torch.arange(6) <= torch.arange(count)[:, None] % 6)


def as_tensors(model):
    return {key: torch.from_numpy(values) for key, values in model.state_dict().items()}


def three_steps(module, x, y, lr, optimizer="sgd"):
    """Trains it here and loads it back. Gives its start, and PyTorch's own end, in double."""
    start, peer = copy.deepcopy(module.state_dict()), copy.deepcopy(module).double()
    recipe = {"lr": lr, "weight_decay": 0.1} | ({"momentum": 0.9} if optimizer == "sgd" else {})
    kind = torch.optim.SGD if optimizer == "sgd" else torch.optim.AdamW
    stepper = kind(peer.parameters(), **recipe)
    peer = peer if peer.training else peer.train()
    loss = functional.mse_loss if y.is_floating_point() else functional.cross_entropy
    wide = [each.double() if each.is_floating_point() else each for each in (x, y)]
    for inputs, targets in zip(*(each.chunk(3) for each in wide), strict=True):
        stepper.zero_grad()
        loss(peer(inputs), targets).backward()
        stepper.step()

    model = xarxa.from_torch(module, x[:1])
    order = {"batch": len(x) // 3, "epochs": 1, "no_shuffle": True, "val": 0, "threads": 1}
    model.train(x, y, optimizer=optimizer, schedule="constant", **order, **recipe)
    assert list(model.state_dict()) == list(start)
    module.load_state_dict(as_tensors(model), strict=True)
    return start, peer.state_dict()


def moved_otherwise(module, start, expected):
    """The tensors whose error is over a thousandth of the way that they moved, and over rounding.

    What PyTorch has left alone must have the same bits.
    """
    assert any(not torch.equal(expected[key], start[key].double()) for key in start)
    strays = []
    for key, values in module.state_dict().items():
        wanted = expected[key].double()
        moved, error = ((each.double() - wanted).norm() for each in (start[key], values))
        if not error <= (1e-3 * moved + 3e-7 * (wanted.norm() + 1) if moved else 0):
            strays.append(key)
    return strays
