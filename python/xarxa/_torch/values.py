"""What the tracer knows of a tensor. One that it knows nothing of is a constant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

Shape = tuple[int, ...]


class Unsupported(Exception):
    """Why an operation has no counterpart."""


@dataclass(frozen=True)
class Place:
    """Where in the module something happens."""

    path: str = ""
    kind: str = ""
    line: str = ""
    operation: str = ""

    def __str__(self) -> str:
        where = f"{self.path} ({self.kind})" if self.path else f"{self.kind}.forward"
        return ", ".join(part for part in (where, self.line, self.operation) if part)


@dataclass(frozen=True)
class Part:
    """Evenly spaced elements of the module's tensor `name`."""

    name: str
    offset: int
    sizes: Shape
    strides: Shape

    def of(self, tensor: torch.Tensor) -> torch.Tensor:
        """That part of a contiguous tensor with the shape of the module's."""
        return tensor.as_strided(self.sizes, self.strides, self.offset)

    def squeezed(self) -> Part:
        kept = [axis for axis, size in enumerate(self.sizes) if size > 1]
        sizes, strides = (tuple(each[i] for i in kept) for each in (self.sizes, self.strides))
        return Part(self.name, self.offset, sizes, strides)


@dataclass(eq=False)
class Weight:
    """One of the module's tensors, perhaps after operations that only move its elements."""

    name: str
    is_trained: bool
    tensor: torch.Tensor
    whole: torch.Tensor
    #: Gives each element's index in `whole`; None if this is that.
    trace: Callable[[], torch.Tensor] | None = None

    @property
    def shape(self) -> Shape:
        return tuple(self.tensor.shape)

    def indices(self) -> torch.Tensor:
        if self.trace:
            return self.trace()
        return torch.arange(self.whole.numel(), device=self.whole.device).view(self.whole.shape)

    def moved(
        self, move: Callable[[torch.Tensor], torch.Tensor], result: torch.Tensor | None = None
    ) -> Weight:
        """`result` is what `move` gives, if that is known."""
        tensor = move(self.tensor) if result is None else result
        return Weight(self.name, self.is_trained, tensor, self.whole, lambda: move(self.indices()))

    def part(self) -> Part | None:
        """None unless the elements are evenly spaced. A stride of 0 repeats them."""
        storages = (each.untyped_storage().data_ptr() for each in (self.tensor, self.whole))
        if len(set(storages)) == 1:
            return Part(
                self.name, int(self.tensor.storage_offset()), self.shape, self.tensor.stride()
            )
        indices = self.indices()
        steps = [indices.diff(dim=axis) for axis in range(indices.dim())]
        strides = tuple(int(step.flatten()[0]) if step.numel() else 0 for step in steps)
        if any(
            stride < 0 or (step != stride).any()
            for step, stride in zip(steps, strides, strict=True)
        ):
            return None
        return Part(self.name, int(indices.flatten()[0]), self.shape, strides)


@dataclass(eq=False)
class Formula:
    """An elementwise function of trained weights, which waits until it meets samples."""

    compute: Callable[[list[Any]], Node]
    operands: list[Any]
    shape: Shape


@dataclass(eq=False)
class Node:
    """A tensor of samples, with the ONNX operator that makes it."""

    operator: str
    inputs: list[Any]
    attributes: dict[str, Any]
    shape: Shape
    place: Place
    learns: bool = False  #: a trained weight precedes it
    is_integer: bool = False  #: the input's whole numbers, which nothing has computed with yet
    is_mask: bool = False  #: its values are 0 and 1
    problem: str = ""  #: why xarxa cannot compute it
    #: Of a Layer: for each of its tensors a Weight, a constant, or a number to fill it with.
    tensors: dict[str, Any] = field(default_factory=dict)
    learns_statistics: bool = False  #: of a batch norm that is training
    #: Of random numbers that are uniform over a range of 1: where that begins.
    uniform_from: float | None = None


def map_operands(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to a value, or to each in its lists and tuples."""
    if isinstance(value, (list, tuple)):
        return [map_operands(function, each) for each in value]
    return function(value)


def flat_operands(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple)):
        return [leaf for each in value for leaf in flat_operands(each)]
    return [value]


def is_learned(value: Any) -> bool:
    return isinstance(value, Formula) or (isinstance(value, Weight) and value.is_trained)


def moved(value: Any, move: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Moves the elements of anything but samples."""
    if isinstance(value, Weight):
        return value.moved(move)
    if not isinstance(value, Formula):
        return move(value)
    operands = [
        moved(each, lambda tensor: move(tensor.expand(value.shape).contiguous()))
        if isinstance(each, (Weight, Formula, torch.Tensor))
        else each
        for each in value.operands
    ]
    return Formula(value.compute, operands, tuple(move(torch.empty(value.shape)).shape))
