"""A private copy of the caller's module, which may be run and changed; and its tensors."""

from __future__ import annotations

import contextlib
import copy
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import nn

from .values import Unsupported, Weight

#: The traced batch has a size that no other axis has. xarxa's importer follows it by that size.
_BATCHES = (11, 13, 17, 19, 23, 29, 31, 37)


def named_tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    """One that is tied comes once, by its first name."""
    return {**dict(module.named_parameters()), **dict(module.named_buffers())}


def _check(module: nn.Module) -> None:
    owners: dict[int, str] = {}
    for name, tensor in named_tensors(module).items():
        if nn.parameter.is_lazy(tensor):
            raise Unsupported(f"'{name}' has no shape yet; run the module once")
        if tensor.is_meta or tensor.is_complex() or tensor.is_quantized or tensor.is_sparse:
            raise Unsupported(f"'{name}' is not a plain tensor of real numbers")
        if tensor.is_floating_point() and isinstance(tensor, nn.Parameter):
            if not tensor.isfinite().all():
                raise Unsupported(f"'{name}' holds a NaN or an infinity")
            first = owners.setdefault(tensor.data_ptr(), name) if tensor.numel() else name
            if first != name and tensor.requires_grad:
                raise Unsupported(
                    f"'{name}' and '{first}' are two parameters in the same memory; to tie them, "
                    "assign one parameter to the other"
                )


def private_copy(module: nn.Module) -> nn.Module:
    """In float32 on the CPU, and training. Parts in eval() stay so, unless the whole is."""
    _check(module)
    # Results that a forward pass has left in attributes would not be copied.
    kept = [value for each in module.modules() for value in vars(each).values()]
    results = {
        id(each): each.detach().clone() for each in kept if torch.is_tensor(each) and each.grad_fn
    }
    try:
        own = copy.deepcopy(module, results)
    except Exception as error:
        raise Unsupported(f"it cannot be copied with copy.deepcopy(): {error}") from error
    own.to("cpu", torch.float32)
    for tensor in named_tensors(own).values():
        tensor.data = tensor.data.clone(memory_format=torch.contiguous_format)
    if not own.training:
        own.train()
    return own


def weights_of(module: nn.Module) -> list[Weight]:
    return [
        Weight(name, isinstance(each, nn.Parameter) and each.requires_grad, each, each)
        for name, each in named_tensors(module).items()
    ]


def has_gradient_hooks(module: nn.Module) -> bool:
    parts = (*module.modules(), *module.parameters())
    kinds = ("_backward_hooks", "_backward_pre_hooks", "_post_accumulate_grad_hooks")
    return any(getattr(each, kind, None) for each in parts for kind in kinds)


def as_batch(example: Any, weights: list[Weight]) -> torch.Tensor:
    """The example's samples, over and over."""
    if isinstance(example, (tuple, list)) and example and torch.is_tensor(example[0]):
        if len(example) > 1:
            raise Unsupported(
                f"the example has {len(example)} tensors, and a model has one input; wrap the "
                "module in one that takes a single tensor"
            )
        example = example[0]
    try:
        x = (example if torch.is_tensor(example) else torch.tensor(example)).detach().cpu()
    except (RuntimeError, TypeError, ValueError) as error:
        raise TypeError(
            f"the example should be a tensor or an array, not {type(example).__name__}"
        ) from error
    if not 2 <= x.dim() <= 4 or x.numel() == 0 or x.is_complex() or x.dtype == torch.bool:
        raise Unsupported(
            f"the example is {x.dtype} of {tuple(x.shape)}, and should be a batch of numbers, "
            "with from one to three axes after the batch's"
        )
    if not x.isfinite().all():
        raise Unsupported("the example holds a NaN or an infinity")
    sizes = [*x.shape[1:], *(size for each in weights for size in each.shape if size)]
    count = min(_BATCHES, key=lambda prime: sum(size % prime == 0 for size in sizes))
    x = x[torch.arange(count) % len(x)].contiguous()
    return x.float() if x.is_floating_point() else x


def chosen_output(result: Any, key: int | str | None) -> torch.Tensor:
    """Some modules give several results only in training, so a lone tensor needs no key."""
    if isinstance(result, torch.Tensor):
        return result
    members: dict[Any, Any] = {}
    if isinstance(result, Mapping):
        members = dict(result)
    elif isinstance(result, (tuple, list)):
        members = dict(zip(getattr(result, "_fields", range(len(result))), result, strict=True))
    tensors = {name: each for name, each in members.items() if isinstance(each, torch.Tensor)}
    if not tensors:
        raise Unsupported(f"it returns a {type(result).__name__}, and no tensor")
    if key is None and len(tensors) == 1:
        return next(iter(tensors.values()))
    if isinstance(key, int) and -len(members) <= key < len(members):
        key = list(members)[key]
    if key not in tensors:
        choices = " or ".join(f"output={name!r}" for name in tensors)
        raise Unsupported(f"it returns several results, and a model has one; give {choices}")
    return tensors[key]


@contextlib.contextmanager
def plain_pytorch() -> Iterator[None]:
    """Without the compiler and autocast, and leaving the caller's random numbers as they were."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        # Any such mode also keeps transformers off their fast path, which training never takes.
        stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        stack.enter_context(torch.random.fork_rng(devices=[]))
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        torch.default_generator.manual_seed(0)
        yield
