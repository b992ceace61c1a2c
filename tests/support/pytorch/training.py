"""The losses, schedules and optimisers, and the loop."""

import math

import torch
from torch import nn
from torch.nn import functional

from .layers import Function, Tied


def _loss(outputs, targets, name, label_smoothing, last_layer):
    """A last softmax or sigmoid is applied here as written, where xarxa folds it into the loss."""
    if outputs.dim() == 3:
        outputs, targets = outputs.flatten(0, 1), targets.flatten(0, 1)
    if name == "ce":
        logits = outputs.log() if isinstance(last_layer, nn.Softmax) else outputs
        return functional.cross_entropy(logits, targets, label_smoothing=label_smoothing)
    if not targets.is_floating_point():
        single = outputs.shape[1] == 1
        targets = targets[:, None] if single else functional.one_hot(targets, outputs.shape[1])
    ends_in_sigmoid = isinstance(last_layer, Function)
    function = {
        "mse": functional.mse_loss,
        "mae": functional.l1_loss,
        "huber": functional.huber_loss,
        "bce": functional.binary_cross_entropy
        if ends_in_sigmoid
        else functional.binary_cross_entropy_with_logits,
    }[name]
    return function(outputs, targets.to(outputs.dtype))


def _scheduler(optimizer, name, steps, warmup, final_share):
    """PyTorch's own schedulers, after any warm-up."""
    schedulers = torch.optim.lr_scheduler
    warm = warmup if warmup is not None else steps // 20 if name == "cosine" else 0
    if name == "step":
        falls = [math.ceil(steps * share) - warm for share in (0.5, 0.75)]
        rest = schedulers.MultiStepLR(optimizer, falls)
    elif name == "linear":
        rest = schedulers.LinearLR(optimizer, 1, final_share, steps - warm)
    elif name == "cosine":
        least = final_share * optimizer.defaults["lr"]
        rest = schedulers.CosineAnnealingLR(optimizer, steps - warm, least)
    else:
        rest = schedulers.LambdaLR(optimizer, lambda _: 1)
    if warm == 0:
        return rest
    rise = schedulers.LambdaLR(optimizer, lambda step: (step + 1) / warm)
    return schedulers.SequentialLR(optimizer, [rise, rest], [warm])


def _is_normalized(network, name):
    readers = [(each, layer) for each, layer, sources in network.steps if name in sources]
    if len(readers) != 1:
        return False
    if isinstance(readers[0][1], (nn.MaxPool1d, nn.MaxPool2d)):
        return _is_normalized(network, readers[0][0])
    return isinstance(readers[0][1], (nn.BatchNorm1d, nn.BatchNorm2d))


class _Muon:
    """For the hidden matrices. torch.optim.Muon takes no filters, and works in bf16."""

    def __init__(self, network, momentum, share, weight_decay):
        kinds = nn.Linear, nn.Conv1d, nn.Conv2d, Tied
        layers = [(name, layer) for name, layer, _ in network.steps if isinstance(layer, kinds)]
        shared = [layer.owners[0] for _, layer in layers if isinstance(layer, Tied)]
        self.holds = {
            layer.weight: _is_normalized(network, name)
            for name, layer in layers[:-1]
            if not isinstance(layer, Tied) and layer not in shared
            if getattr(layer, "groups", 1) == 1 and layer.weight.requires_grad
        }
        self.velocities = {weight: torch.zeros_like(weight) for weight in self.holds}
        self.momentum, self.share, self.weight_decay = momentum, share, weight_decay

    @torch.no_grad()
    def step(self, rate):
        for weight, holds in self.holds.items():
            velocity = self.velocities[weight].mul_(self.momentum).add_(weight.grad)
            x = (weight.grad + self.momentum * velocity).flatten(1)
            x = x / x.norm()
            for _ in range(3):
                a = x @ x.T
                x = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
            weight *= len(weight) ** 0.5 / weight.norm() if holds else 1 - rate * self.weight_decay
            weight -= rate * self.share * x.view_as(weight)
            weight.grad = None  # so that AdamW passes over it


def train(
    network,
    x,
    y,
    *,
    batch,
    optimizer,
    lr,
    epochs=None,
    steps=None,
    loss="ce",
    schedule="cosine",
    warmup=None,
    final_lr=0,
    betas="0.9,0.999",
    momentum=None,
    muon_lr=0.02,
    nesterov=False,
    weight_decay=0,
    decay="all",
    clip=0,
    label_smoothing=0,
):
    """Trains in the data's order, by the options of `xarxa train`. Gives the last epoch's loss."""
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}.get(optimizer, torch.optim.AdamW)
    settings = {"momentum": momentum or 0, "nesterov": nesterov}
    muon = _Muon(network, 0.95 if momentum is None else momentum, muon_lr / lr, weight_decay)
    if optimizer != "sgd":
        settings = {"betas": tuple(map(float, betas.split(",")))}
    groups = [
        {"params": [each], "weight_decay": weight_decay if decay == "all" or each.dim() > 1 else 0}
        for each in network.parameters()
    ]
    stepper = kind(groups, lr, **settings)
    batches = list(zip(x.split(batch), y.split(batch)))
    steps = steps or epochs * len(batches)
    scheduler = _scheduler(stepper, schedule, steps, warmup, final_lr / lr)
    for done in range(0, steps, len(batches)):
        total, samples = 0.0, 0
        for inputs, targets in batches[: steps - done]:
            value = _loss(network(inputs), targets, loss, label_smoothing, network.steps[-1][1])
            stepper.zero_grad()
            value.backward()
            if clip:
                nn.utils.clip_grad_norm_(network.parameters(), clip)
            if optimizer == "muon":
                muon.step(stepper.param_groups[0]["lr"])
            stepper.step()
            scheduler.step()
            total += value.item() * len(inputs)
            samples += len(inputs)
    return total / samples
