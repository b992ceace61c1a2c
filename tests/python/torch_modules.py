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


def distances_from_kinks(layer, x):
    """How far each value is from where the layer's gradient jumps; None if it has no such place."""
    if isinstance(layer, nn.ReLU):
        return x.clone()
    if isinstance(layer, nn.Hardswish | nn.Hardsigmoid):
        return x.abs() - 3
    if isinstance(layer, nn.MaxPool2d):
        window = {key: getattr(layer, key) for key in ("kernel_size", "stride", "padding")}
        first, second = (
            functional.unfold(x.flatten(0, 1)[:, None], **window).topk(2, 1)[0].unbind(1)
        )
        return torch.where(first > 0, first - second, torch.inf)  # the rest is a ReLU's zeros
    return None


def draw_away_from_kinks(peer, x):
    """Draws the batch `x` anew until no value is within six times FP32's error of a kink.

    Rounding would decide its side, and one ReLU that turns moves gradients by a hundredth, in
    PyTorch's own FP32 too. Only PyTorch is asked.
    """
    twins, found = (copy.deepcopy(peer).float(), copy.deepcopy(peer)), []

    def watch(layer, inputs):
        if (distances := distances_from_kinks(layer, inputs[0])) is not None:
            found.append(distances.double())

    for layer in (layer for twin in twins for layer in twin.modules()):
        layer.register_forward_pre_hook(watch)
    for _ in range(500):
        found.clear()
        with torch.no_grad():
            twins[0](x.normal_())
            twins[1](x.double())
        pairs = zip(found[: len(found) // 2], found[len(found) // 2 :], strict=True)
        if all(b.abs().min() > 6 * (a - b).nan_to_num(0, 0, 0).std() for a, b in pairs):
            return
    raise AssertionError("every batch has a value at a kink")


def three_steps(module, x, y, lr, optimizer="sgd", redraw=None):
    """Trains it here and loads it back. Gives its start, and PyTorch's own end, in double.

    `redraw` gets PyTorch's module and each batch before its step, and may change the batch.
    """
    start, peer = copy.deepcopy(module.state_dict()), copy.deepcopy(module).double()
    recipe = {"lr": lr, "weight_decay": 0.1} | ({"momentum": 0.9} if optimizer == "sgd" else {})
    kind = torch.optim.SGD if optimizer == "sgd" else torch.optim.AdamW
    stepper = kind(peer.parameters(), **recipe)
    peer = peer if peer.training else peer.train()
    loss = functional.mse_loss if y.is_floating_point() else functional.cross_entropy
    for batch in zip(x.chunk(3), y.chunk(3), strict=True):
        if redraw:
            redraw(peer, batch[0])
        inputs, targets = (each.double() if each.is_floating_point() else each for each in batch)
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
