"""Runs a forward pass under the tracer, or under autograd, and knows which submodule is running."""

from __future__ import annotations

import contextlib
import pickle
import random
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode

from .masks import fill_tables
from .module import chosen_output
from .tracer import Tracer
from .values import Node, Place, Unsupported, flat_operands

_ESCAPES = {"tolist", "numpy", "__array__", "__dlpack__"}


class _Escapes(TorchFunctionMode):
    """These reach no dispatch mode."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name in _ESCAPES:
            self.tracer.enter(name)
            self.tracer.note_escape(args[0])
        return func(*args, **(kwargs or {}))


@contextlib.contextmanager
def _following(
    module: nn.Module, places: list[Place], see: Callable[[Any], None] = lambda _: None
) -> Iterator[None]:
    """Keeps the submodules that are running in `places`. `see` gets what enters or leaves one."""

    def enter(place: Place, _: nn.Module, arguments: Any) -> None:
        see(arguments)
        places.append(place)

    def leave(_: nn.Module, __: Any, result: Any) -> None:
        see(result)
        places.pop()

    with contextlib.ExitStack() as stack:
        for path, each in module.named_modules():
            entering = partial(enter, Place(path, type(each).__name__))
            with contextlib.suppress(RuntimeError):  # a scripted module takes no hooks
                stack.enter_context(each.register_forward_pre_hook(entering, prepend=True))
                stack.enter_context(each.register_forward_hook(leave))
        yield


def _generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


def trace(tracer: Tracer, module: nn.Module, x: torch.Tensor, key: int | str | None) -> Node:
    """Gives the result of a forward pass."""
    x = x.clone()
    tracer.memory.know(x, tracer.graph.input)
    generators = _generators()
    with _following(module, tracer.places), _Escapes(tracer):
        try:
            result = tracer.run(lambda: module(x))
        except Unsupported:
            raise
        except Exception as error:
            raise Unsupported(
                f"{tracer.places[-1]} fails on a batch of {tuple(x.shape)} that is made of the "
                f"example; the first axis must be the batch, of any size. {error}"
            ) from error
    if generators != _generators():
        note = "forward() draws from Python's or NumPy's generator, and the model keeps one draw"
        tracer.graph.notes[note] = None
    tracer.graph.place = tracer.places[0]
    output = tracer.value_of(chosen_output(result, key))
    if not isinstance(output, Node):
        raise Unsupported("its result does not follow from its input by PyTorch's operations")
    fill_tables(tracer.graph)
    return output


class Gradients(TorchFunctionMode):
    """What autograd makes of a forward pass, which the tracer cannot see."""

    def __init__(self, module: nn.Module, x: torch.Tensor, key: int | str | None) -> None:
        super().__init__()
        self.has_hooks = False  #: that the pass has put on tensors
        self._places = [Place(kind=type(module).__name__)]
        self._makers: dict[Any, Place] = {}
        with torch.enable_grad(), _following(module, self._places, self._note_makers), self:
            result = chosen_output(module(x.clone()), key)
        steps = _steps_back(result, set())
        ends = {id(each.variable) for each in steps if hasattr(each, "variable")}
        #: The parameters that get a gradient. An optimiser leaves the others as they are.
        self.reached = {name for name, each in module.named_parameters() if id(each) in ends}
        self.problems = [
            (
                self._makers.get(each, self._places[0]),
                f"{type(each).__name__.removesuffix('Backward')} has a backward() of its own, "
                "which xarxa cannot run; use PyTorch's operations, and checkpoint() with "
                "use_reentrant=False",
            )
            for each in steps
            if isinstance(each, BackwardCFunction) and "BackwardHook" not in type(each).__name__
        ]

    def _note_makers(self, values: Any) -> None:
        for tensor in filter(torch.is_tensor, flat_operands(values)):
            self._makers |= dict.fromkeys(_steps_back(tensor, self._makers), self._places[-1])

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self.has_hooks |= func is torch.Tensor.register_hook
        return func(*args, **(kwargs or {}))


def _steps_back(tensor: torch.Tensor, known: Container[Any]) -> list[Any]:
    """The nodes of autograd's graph that lead to a tensor, as far back as those that are known."""
    found: dict[Any, None] = {}
    waiting: list[Any] = [tensor.grad_fn]
    while waiting:
        step = waiting.pop()
        if step is not None and step not in found and step not in known:
            found[step] = None
            waiting += [each for each, _ in step.next_functions]
    return list(found)
