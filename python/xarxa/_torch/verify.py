"""Holds a converted model to the module's own results."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable

import torch
from torch import nn

from .graph import Graph
from .values import Unsupported, Weight

Forward = Callable[[nn.Module, torch.Tensor], torch.Tensor]

#: Fewer than were traced, which shows a result that depends on the batch's size.
SAMPLES = 3


def other_samples(x: torch.Tensor, graph: Graph) -> torch.Tensor:
    """As many as `x`, and like them. An example of zeros would show little."""
    count = graph.token_count()
    if not count:
        spread = float(x.float().std()) / 2 or 1
        if x.is_floating_point():
            return x + torch.randn_like(x) * spread
        end = min(int(x.max()) + 2, torch.iinfo(x.dtype).max)
        return torch.randint(int(x.min()), end, x.shape, dtype=x.dtype)
    end = count if x.is_floating_point() else min(count, torch.iinfo(x.dtype).max)
    tokens = torch.randint(end, x.shape).to(x.dtype)
    for _, padding in graph.comparisons.values():
        if 0 <= padding < end - 1 and x.shape[-1] > 1:
            tokens[tokens == padding] = padding + 1
            tokens[1::2, ..., x.shape[-1] // 2 :] = padding
    return tokens


@torch.no_grad()
def disturb(module: nn.Module, weights: Iterable[Weight], run: Callable[[], object]) -> None:
    """Makes every layer count. New modules have zeros, ones, and statistics that fit no data."""
    tensors = {id(each.whole): each.whole for each in weights}
    for tensor in tensors.values():
        if isinstance(tensor, nn.Parameter) and tensor.numel() > 0:
            size = float(tensor.square().mean().sqrt())
            usual = (tensor.numel() / len(tensor)) ** -0.5 if tensor.dim() > 1 else 0.5
            tensor.add_(torch.randn_like(tensor) * (size / 4 if size > 1e-3 else usual / 2))
    norms = [
        each
        for each in module.eval().modules()
        if isinstance(each, nn.modules.batchnorm._BatchNorm) and id(each.running_var) in tensors
    ]
    for norm in norms:
        norm.train().momentum = 1
    if norms:
        run()
    for variance in (each.running_var for each in norms if each.running_var is not None):
        variance += variance.mean() / 4


def _rounding(module: nn.Module, forward: Forward, x: torch.Tensor, result: torch.Tensor) -> float:
    """How far PyTorch's own float32 is off."""
    try:
        exact = forward(copy.deepcopy(module).double(), x.double() if x.is_floating_point() else x)
    except RuntimeError:  # it makes tensors of its own in float32
        return 0
    return float((exact - result).abs().max())


@torch.no_grad()
def compare(module: nn.Module, forward: Forward, x: torch.Tensor, got: torch.Tensor) -> None:
    """The error may be a thousandth of what sets the samples' results apart, or rounding."""
    expected = forward(module.eval(), x)
    if not expected.isfinite().all():
        raise Unsupported("in eval() its result for inputs like the example is not finite")
    error = float("inf")
    if got.numel() == expected.numel():
        error = float((got.flatten() - expected.flatten()).abs().max())
    size, spread = float(expected.abs().max()), float((expected - expected[:1]).abs().max())
    if error <= 1e-3 * spread + 1e-5 * size:
        return
    if not torch.equal(expected, forward(module, x)):
        raise Unsupported(
            "its result is random even in eval(), and xarxa's predictions are not; give "
            "functional dropouts training=self.training"
        )
    if not error <= 30 * _rounding(module, forward, x, expected):
        raise Unsupported(
            f"the model's results would differ from the module's, by {error:.3g} in {size:.3g}. "
            "Does forward() do other things in eval() than in train(), or depend on the batch's "
            "size, or on earlier calls? If not, this is a fault in xarxa"
        )
