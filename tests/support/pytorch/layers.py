"""Each layer as a torch.nn.Module."""

import functools
import math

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


def _along_steps(module, pads=(0, 0)):
    """A 1-D module of PyTorch's takes its channels before the steps."""
    module.register_forward_pre_hook(lambda _, x: functional.pad(x[0].transpose(1, 2), tuple(pads)))
    module.register_forward_hook(lambda _, x, y: y.transpose(1, 2))
    return module


def _step_pads(text, kernel, stride, dilation=1):
    if text == "causal":
        return (kernel - 1) * dilation, 0
    if text == "same":
        before, _ = _pads(text, [stride], [kernel], [stride], [dilation])
        return before, (kernel - 1) * dilation - before
    return _pair(text)


def _conv(x, channels, kernel="3", stride="1", pad="0", dilation="1", groups="1", bias="yes"):
    if x.dim() == 3:
        window = int(kernel), int(stride), 0, int(dilation)
        conv = nn.Conv1d(x.shape[2], int(channels), *window, int(groups), bias == "yes")
        return _along_steps(conv, _step_pads(pad, int(kernel), int(stride), int(dilation)))
    kernel, stride, dilation = _pair(kernel), _pair(stride), _pair(dilation)
    top, left, bottom, right = _pads(pad, x.shape[2:], kernel, stride, dilation)
    conv = nn.Conv2d(
        x.shape[1], int(channels), kernel, stride, 0, dilation, int(groups), bias == "yes"
    )
    conv.register_forward_pre_hook(lambda _, x: functional.pad(x[0], (left, right, top, bottom)))
    return conv


def _convtranspose(
    x, channels, kernel="3", stride="1", pad="0", dilation="1", groups="1", bias="yes", outpad="0"
):
    """The pads are cut off afterwards, since PyTorch takes only even ones."""
    axes = x.dim() - 2
    kernel, stride, dilation, outpad = (_pair(s)[:axes] for s in (kernel, stride, dilation, outpad))
    if pad == "same":
        pads = _pads(pad, stride, kernel, stride, dilation)
        outpad = [max(s - (k - 1) * d - 1, 0) for k, s, d in zip(kernel, stride, dilation)]
    else:
        pads = _pads(pad, (), (), ()) if axes == 2 else _step_pads(pad, *kernel, *stride, *dilation)
    kind = nn.ConvTranspose2d if axes == 2 else nn.ConvTranspose1d
    window = kernel, stride, 0, tuple(outpad), int(groups), bias == "yes", dilation
    conv = kind(x.shape[3 - axes], int(channels), *window)
    cuts = [-pads[side + axis] for axis in reversed(range(axes)) for side in (0, axes)]
    conv.register_forward_hook(lambda _, x, y: functional.pad(y, cuts))
    return conv if axes == 2 else _along_steps(conv)


def _upsample(x, factor=None, size=None, mode="nearest", corners="no"):
    axes = x.dim() - 2
    how = {"size": _pair(size)[:axes]} if size else {"scale_factor": _pair(factor)[:axes]}
    if mode != "nearest":
        how |= {"mode": "bilinear" if axes == 2 else "linear", "align_corners": corners == "yes"}
    return nn.Upsample(**how) if axes == 2 else _along_steps(nn.Upsample(**how))


def _groupnorm(x, groups, eps="1e-5"):
    if x.dim() == 3:
        return _along_steps(nn.GroupNorm(int(groups), x.shape[2], float(eps)))
    return nn.GroupNorm(int(groups), x.shape[1], float(eps))


class Tied(nn.Module):
    """Its state_dict has only the bias."""

    def __init__(self, owner, bias):
        super().__init__()
        self.owners = [owner]
        self.bias = bias

    def forward(self, x):
        return functional.linear(x, self.owners[0].weight, self.bias)


def _linear(x, outputs, bias="yes", tie=None):
    has_steps = x.dim() == 3
    linear = nn.Linear(x.shape[2] if has_steps else x[0].numel(), int(outputs), bias == "yes")
    if tie:
        return Tied(tie, linear.bias)
    if not has_steps:
        linear.register_forward_pre_hook(lambda _, x: x[0].flatten(1))
    return linear


def _maxpool(x, kernel, stride=None, pad="0", ceil="no"):
    if x.dim() == 3:
        window = int(kernel), int(stride or kernel), int(pad)
        return _along_steps(nn.MaxPool1d(*window, ceil_mode=ceil == "yes"))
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
        return Function(lambda x: x.mean(1)) if x.dim() == 3 else nn.AdaptiveAvgPool2d(1)
    if x.dim() == 3:
        window = int(kernel), int(stride or kernel), int(pad)
        return _along_steps(nn.AvgPool1d(*window, ceil == "yes", countpad == "yes"))
    return nn.AvgPool2d(
        _pair(kernel), _pair(stride or kernel), _pair(pad), ceil == "yes", countpad == "yes"
    )


def _batchnorm(x, eps="1e-5", momentum="0.1"):
    if x.dim() == 3:
        return _along_steps(nn.BatchNorm1d(x.shape[2], float(eps), float(momentum)))
    return (nn.BatchNorm1d if x.dim() == 2 else nn.BatchNorm2d)(
        x.shape[1], float(eps), float(momentum)
    )


def _hardsigmoid(x, slope=None):
    return Function(lambda x: functional.hardsigmoid(6 * float(slope) * x if slope else x))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


class Mirror(nn.Identity):
    """`Network` does its work."""


def _feature_axis(x):
    return 2 if x.dim() == 3 else 1


def _row_norm(kind, x, **options):
    axis = _feature_axis(x)
    norm = kind(x.shape[axis], **options)
    norm.register_forward_pre_hook(lambda _, x: x[0].movedim(axis, -1))
    norm.register_forward_hook(lambda _, x, y: y.movedim(-1, axis))
    return norm


def _embedding(x, features, tokens, padding=None):
    embedding = nn.Embedding(int(tokens), int(features), padding and int(padding))
    embedding.weight.data.mul_(0.1)  # tied, it would give huge logits, and chaotic steps
    embedding.register_forward_pre_hook(lambda _, x: x[0].long())
    return embedding


class _Ramps(nn.Module):
    """Staircases on each input, whose every seventh ramp is a mark instead."""

    def __init__(self, x, count, bins="32"):
        super().__init__()
        ramps, steps = torch.arange(int(count)), int(bins)
        start = (ramps % steps) * 4 / steps - 2
        tensors = {
            "input": (ramps // steps % x.shape[1]).float(),
            "start": start,
            "end": torch.where(ramps % 7 == 6, start - 0.5, (ramps % steps + 1) * 4 / steps - 2),
            "height": torch.rand(len(ramps)),
            "shift": -0.5 * torch.rand(len(ramps)),
        }
        for name, values in tensors.items():
            self.register_buffer(name, values)

    def forward(self, x):
        x = x[:, self.input.long()]
        risen = ((x - self.start) / (self.end - self.start)).clamp(0, 1)
        marked = ((self.end <= x) & (x <= self.start)).to(x.dtype)
        return self.shift + self.height * torch.where(self.end > self.start, risen, marked)


class _Positions(nn.Module):
    def __init__(self, x, steps=None):
        super().__init__()
        self.weight = nn.Parameter(0.3 * torch.randn(int(steps or x.shape[1]), x.shape[2]))

    def forward(self, x):
        return x + self.weight[: x.shape[1]]


class _ClassToken(nn.Module):
    def __init__(self, x):
        super().__init__()
        self.weight = nn.Parameter(0.3 * torch.randn(x.shape[2]))

    def forward(self, x):
        return torch.cat((self.weight.expand(len(x), 1, -1), x), 1)


def _attention(x, heads, causal="no", dropout="0"):
    assert float(dropout) == 0, "PyTorch draws other masks"

    def attend(x):
        parts = x.unflatten(2, (3, int(heads), -1)).permute(2, 0, 3, 1, 4)
        result = functional.scaled_dot_product_attention(*parts, is_causal=causal == "yes")
        return result.transpose(1, 2).flatten(2)

    return Function(attend)


def _recurrent(kind, x, units, bidirectional="no"):
    layer = kind(x.shape[2], int(units), batch_first=True, bidirectional=bidirectional == "yes")
    layer.register_forward_hook(lambda _, x, y: y[0])
    return layer


def _sequence(x, steps=None):
    if steps:
        return Function(lambda x: x.reshape(len(x), int(steps), -1))
    return Function(lambda x: x.flatten(2).transpose(1, 2))


def _slice(x, first, end):
    return Function(lambda x: x.narrow(_feature_axis(x), int(first), int(end) - int(first)))


class _Scale(nn.Module):
    def __init__(self, x, bias="yes", shared="no"):
        super().__init__()
        count = 1 if shared == "yes" else x.shape[_feature_axis(x)]
        self.weight = nn.Parameter(0.4 + 0.2 * torch.rand(count))
        self.bias = nn.Parameter(0.1 * torch.randn(count)) if bias == "yes" else None

    def forward(self, x):
        axis = _feature_axis(x)
        x = x.movedim(axis, -1) * self.weight
        return (x if self.bias is None else x + self.bias).movedim(-1, axis)


def _prelu(x, shared="no"):
    prelu = _row_norm(lambda count: nn.PReLU(1 if shared == "yes" else count), x)
    prelu.forward = lambda x: functional.prelu(x.movedim(-1, 1), prelu.weight).movedim(1, -1)
    prelu.weight.data.normal_(0, 0.3)
    return prelu


def _border(sign, x, sizes):
    top, left, bottom, right = (sign * size for size in _pads(sizes, None, None, None))
    sides = (0, 0, top, left) if x.dim() == 3 else (left, right, top, bottom)
    return Function(lambda x: functional.pad(x, sides))


def _shuffle(x, groups):
    axis = _feature_axis(x)
    return Function(
        lambda x: x.unflatten(axis, (int(groups), -1)).transpose(axis, axis + 1).reshape(x.shape)
    )


def _rearrange(x, shape, axes="-1", order="0"):
    shape, axes, order = ([int(each) for each in text.split("x")] for text in (shape, axes, order))

    def rearrange(x):
        x = x.movedim(_feature_axis(x), -1).reshape(len(x), *axes)
        x = x.permute(0, *(axis + 1 for axis in order))
        if len(shape) < 3:
            return x.reshape(len(x), *shape)
        return x.reshape(len(x), *shape[1:], shape[0]).movedim(-1, 1)

    return Function(rearrange)


# Each takes a batch of its input, and then the layer's words.
LAYERS = {
    "linear": _linear,
    "conv": _conv,
    "convtranspose": _convtranspose,
    "upsample": _upsample,
    "groupnorm": _groupnorm,
    "maxpool": _maxpool,
    "avgpool": _avgpool,
    "batchnorm": _batchnorm,
    "dropout": lambda x, probability: nn.Dropout(float(probability)),
    "relu": lambda x: nn.ReLU(),
    "relu6": lambda x: nn.ReLU6(),
    "leakyrelu": lambda x, slope="0.01": nn.LeakyReLU(float(slope)),
    "sigmoid": lambda x, beta="1": Function(lambda x: torch.sigmoid(float(beta) * x)),
    "tanh": lambda x: nn.Tanh(),
    "gelu": lambda x, approximate="none": nn.GELU(approximate),
    "elu": lambda x, alpha="1": nn.ELU(float(alpha)),
    "selu": lambda x: nn.SELU(),
    "hardswish": lambda x: nn.Hardswish(),
    "hardsigmoid": _hardsigmoid,
    "mish": lambda x: nn.Mish(),
    "silu": lambda x: nn.SiLU(),
    "softmax": lambda x: nn.Softmax(_feature_axis(x)),
    "flatten": lambda x: nn.Flatten(),
    "mirror": lambda x: Mirror(),
    "ramps": _Ramps,
    "embedding": _embedding,
    "positions": _Positions,
    "classtoken": _ClassToken,
    "sequence": _sequence,
    "transpose": lambda x: Function(lambda x: x.transpose(1, 2)),
    "slice": _slice,
    "scale": _Scale,
    "prelu": _prelu,
    "logsoftmax": lambda x: nn.LogSoftmax(_feature_axis(x)),
    "pad": functools.partial(_border, 1),
    "crop": functools.partial(_border, -1),
    "shuffle": _shuffle,
    "rearrange": _rearrange,
    "pick": lambda x, which: Function(lambda x: x[:, {"first": 0, "last": -1}[which]]),
    "layernorm": lambda x, eps="1e-5", bias="yes": _row_norm(
        nn.LayerNorm, x, eps=float(eps), bias=bias == "yes"
    ),
    "rmsnorm": lambda x, eps="1e-5": _row_norm(nn.RMSNorm, x, eps=float(eps)),
    "attention": _attention,
    "lstm": functools.partial(_recurrent, nn.LSTM),
    "gru": functools.partial(_recurrent, nn.GRU),
}


def _multiply(a, b):
    """A list scales each step of a sequence."""
    return a * b if {a.dim(), b.dim()} != {2, 3} else math.prod(_with_steps(x) for x in (a, b))


def _with_steps(x):
    return x if x.dim() == 3 else x[:, None]


JOINS = {
    "add": torch.add,
    "sub": lambda a, b: a - (_with_steps(b) if a.dim() == 3 else b),
    "relevel": lambda a, b: a + (_with_steps(b) if a.dim() == 3 else b),
    "mul": _multiply,
    "concat": lambda a, b: torch.cat((a, b), _feature_axis(a)),
}
