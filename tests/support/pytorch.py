"""A description as a torch.nn.Module, and a recipe as a PyTorch training loop.

Both are written from docs/descriptions.md and docs/commands.md, and ask xarxa nothing.
"""

import math
import re

import torch
from torch import nn
from torch.nn import functional


def _pair(text):
    sizes = [int(size) for size in str(text).split("x")]
    return (sizes[0], sizes[-1])


def _pads(text, image, kernel, stride, dilation=(1, 1)):
    """Top, left, bottom and right."""
    if text != "same":
        return ([int(size) for size in text.split("x")] * 4)[:4]
    totals = [
        max((math.ceil(size / step) - 1) * step + (taps - 1) * gap + 1 - size, 0)
        for size, taps, step, gap in zip(image, kernel, stride, dilation)
    ]
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]


def _conv(x, channels, kernel="3", stride="1", pad="0", dilation="1", groups="1", bias="yes"):
    kernel, stride, dilation = _pair(kernel), _pair(stride), _pair(dilation)
    top, left, bottom, right = _pads(pad, x.shape[2:], kernel, stride, dilation)
    conv = nn.Conv2d(
        x.shape[1], int(channels), kernel, stride, 0, dilation, int(groups), bias == "yes"
    )
    conv.register_forward_pre_hook(lambda _, x: functional.pad(x[0], (left, right, top, bottom)))
    return conv


def _linear(x, outputs, bias="yes"):
    linear = nn.Linear(x[0].numel(), int(outputs), bias == "yes")
    linear.register_forward_pre_hook(lambda _, x: x[0].flatten(1))
    return linear


def _maxpool(x, kernel, stride=None, pad="0", ceil="no"):
    kernel, stride = _pair(kernel), _pair(stride or kernel)
    top, left, bottom, right = _pads(pad, x.shape[2:], kernel, stride)
    if (top, left) == (bottom, right):
        return nn.MaxPool2d(kernel, stride, (top, left), ceil_mode=ceil == "yes")
    assert ceil == "no", "PyTorch has no counterpart of uneven pads with ceil"
    return nn.Sequential(
        nn.ConstantPad2d((left, right, top, bottom), -math.inf), nn.MaxPool2d(kernel, stride)
    )


def _avgpool(x, kernel, stride=None, pad="0", ceil="no", countpad="yes"):
    if kernel == "global":
        return nn.AdaptiveAvgPool2d(1)
    return nn.AvgPool2d(
        _pair(kernel), _pair(stride or kernel), _pair(pad), ceil == "yes", countpad == "yes"
    )


def _batchnorm(x, eps="1e-5", momentum="0.1"):
    return (nn.BatchNorm1d if x.dim() == 2 else nn.BatchNorm2d)(
        x.shape[1], float(eps), float(momentum)
    )


def _hardsigmoid(x, slope=None):
    return _Function(lambda x: functional.hardsigmoid(6 * float(slope) * x if slope else x))


class _Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


# Each takes a batch of its input, and then the layer's words.
LAYERS = {
    "linear": _linear,
    "conv": _conv,
    "maxpool": _maxpool,
    "avgpool": _avgpool,
    "batchnorm": _batchnorm,
    "dropout": lambda x, probability: nn.Dropout(float(probability)),
    "relu": lambda x: nn.ReLU(),
    "relu6": lambda x: nn.ReLU6(),
    "leakyrelu": lambda x, slope="0.01": nn.LeakyReLU(float(slope)),
    "sigmoid": lambda x, beta="1": _Function(lambda x: torch.sigmoid(float(beta) * x)),
    "tanh": lambda x: nn.Tanh(),
    "gelu": lambda x, approximate="none": nn.GELU(approximate),
    "elu": lambda x, alpha="1": nn.ELU(float(alpha)),
    "selu": lambda x: nn.SELU(),
    "hardswish": lambda x: nn.Hardswish(),
    "hardsigmoid": _hardsigmoid,
    "mish": lambda x: nn.Mish(),
    "silu": lambda x: nn.SiLU(),
    "softmax": lambda x: nn.Softmax(1),
    "flatten": lambda x: nn.Flatten(),
}
JOINS = {"add": torch.add, "mul": torch.mul, "concat": lambda a, b: torch.cat((a, b), 1)}


class Network(nn.Module):
    """A description that has its `input`. Its state_dict has the names of xarxa's model file."""

    def __init__(self, description):
        super().__init__()
        statements = re.split("[;\n]", re.sub("#.*", "", description))
        (_, size), *layers = [words.split() for words in statements if words.strip()]
        self.input_shape = tuple(int(each) for each in size.split("x"))
        self.steps = []
        self.stateless = nn.ModuleList()
        values, previous = {"input": torch.zeros(2, *self.input_shape)}, "input"
        for position, (kind, *words) in enumerate(layers):
            arguments = [word for word in words if "=" not in word]
            options = dict(word.split("=") for word in words if "=" in word)
            options.pop("init", None)
            name, sources = options.pop("name", str(position)), [options.pop("from", previous)]
            if kind in JOINS:
                layer, sources = _Function(JOINS[kind]), sources + arguments
            else:
                layer = LAYERS[kind](values[sources[0]], *arguments, **options)
            values[name] = layer.eval()(*(values[source] for source in sources))
            self._register(name, layer)
            self.steps.append((name, layer, sources))
            previous = name
        self.output_size = values[previous][0].numel()
        self.train()

    def _register(self, name, layer):
        if not layer.state_dict():  # its name may also be a prefix of others', as in a ResNet
            self.stateless.append(layer)
            return
        *parents, last = name.split(".")
        holder = self
        for parent in parents:
            if not hasattr(holder, parent):
                holder.add_module(parent, nn.Module())
            holder = getattr(holder, parent)
        holder.add_module(last, layer)

    def forward(self, x):
        values = {"input": x}
        for name, layer, sources in self.steps:
            x = values[name] = layer(*(values[source] for source in sources))
        return x.flatten(1)


def _loss(outputs, targets, name, label_smoothing, last_layer):
    """A last softmax or sigmoid is applied here as written, where xarxa folds it into the loss."""
    if name == "ce":
        logits = outputs.log() if isinstance(last_layer, nn.Softmax) else outputs
        return functional.cross_entropy(logits, targets, label_smoothing=label_smoothing)
    if not targets.is_floating_point():
        single = outputs.shape[1] == 1
        targets = targets[:, None] if single else functional.one_hot(targets, outputs.shape[1])
    ends_in_sigmoid = isinstance(last_layer, _Function)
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
    momentum=0,
    nesterov=False,
    weight_decay=0,
    decay="all",
    clip=0,
    label_smoothing=0,
):
    """Trains in the data's order, by the options of `xarxa train`. Gives the last epoch's loss."""
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[optimizer]
    settings = {"momentum": momentum, "nesterov": nesterov}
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
            stepper.step()
            scheduler.step()
            total += value.item() * len(inputs)
            samples += len(inputs)
    return total / samples
