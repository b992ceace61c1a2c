"""The nodes that a forward pass comes to, and the table of operations that add them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from .onnx import FLOAT, INT64
from .values import Formula, Node, Place, Shape, Unsupported, Weight, flat_operands, is_learned


class Call:
    """An operation's arguments by the names of its ATen schema; `x` is the first."""

    def __init__(self, name: str, arguments: dict[str, Any], result: Any) -> None:
        self.name, self.arguments, self.result = name, arguments, result
        self.types: dict[str, torch.dtype] = {}  #: of the arguments that are tensors
        self.x: Any = next(iter(arguments.values()))

    def __getattr__(self, name: str) -> Any:
        """None for one that this overload lacks."""
        return self.arguments.get(name)

    @property
    def shape(self) -> Shape:
        """Of the first result."""
        return tuple(flat_operands(self.result)[0].shape)


#: Gives a node for each result, or NotImplemented to have PyTorch spell the operation out.
Handler = Callable[["Graph", Call], Any]

HANDLERS: dict[str, Handler] = {}
MOVES: set[str] = set()  #: each result is one of the first argument's elements
ELEMENTWISE: set[str] = set()

_KEEP_VALUES = {"Reshape", "Expand", "Transpose", "Slice", "Gather", "Tile"}


def handles(names: str, group: set[str] | None = None) -> Callable[[Handler], Handler]:
    """Registers a handler for these ATen operators, and for their forms that work in place."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names.split(), handler))
        if group is not None:
            group.update(names.split())
        return handler

    return register


class Graph:
    def __init__(self, example: torch.Tensor, place: Place) -> None:
        self.place = place
        self.batch = len(example)
        self.input = Node("", [], {}, tuple(example.shape), place)
        self.input.is_integer = not example.is_floating_point()
        self.nodes = [self.input]
        self.numbers: Node | None = None if self.input.is_integer else self.input
        self.folded: set[str] = set()  #: the module's tensors that went into constants
        self.notes: dict[str, None] = {}
        self.comparisons: dict[Node, tuple[str, float]] = {}  #: of tokens: see masks.py

    def add(
        self, operator: str, inputs: list[Any], shape: Sequence[int], **attributes: Any
    ) -> Node:
        node = Node(operator, inputs, attributes, tuple(shape), self.place)
        node.learns = any(isinstance(each, Node) and each.learns for each in inputs)
        if operator in _KEEP_VALUES:
            node.is_integer, node.is_mask = inputs[0].is_integer, inputs[0].is_mask
        self.nodes.append(node)
        return node

    def apply(self, operator: str, x: Node, *constants: float, **attributes: Any) -> Node:
        """For an operator that keeps the shape."""
        return self.add(operator, [x, *map(float, constants)], x.shape, **attributes)

    def refuse(self, problem: str, operands: Any, shape: Sequence[int]) -> Node:
        """A result that xarxa cannot compute, which matters only if the output needs it."""
        sources = [each for each in flat_operands(operands) if isinstance(each, Node)]
        node = self.add("", sources or [self.input], shape)
        node.problem = problem
        return node

    def layer(
        self,
        line: str,
        x: Node,
        tensors: dict[str, Any],
        shape: Sequence[int] | None = None,
        **attributes: Any,
    ) -> Node:
        """A line of a description. Those of `tensors` that are None it must not have."""
        for value in tensors.values():
            if isinstance(value, (Node, Formula)):
                raise Unsupported(
                    "its weights are computed in forward(), and xarxa trains only tensors that a "
                    "layer takes as they are; remove any weight norm or other parametrization"
                )
        shape = x.shape if shape is None else shape
        node = self.add("Layer", [x], shape, line=line, sizes=tuple(shape), **attributes)
        node.tensors = {name: value for name, value in tensors.items() if value is not None}
        node.learns |= any(map(is_learned, tensors.values()))
        return node

    def constant(self, value: Any) -> torch.Tensor:
        if isinstance(value, Node):
            raise Unsupported(
                "it takes values that depend on the input, where xarxa needs constants"
            )
        if is_learned(value):
            raise Unsupported("it takes trained weights, where xarxa needs constants")
        if isinstance(value, Weight):
            self.folded.add(value.name)
            value = value.tensor
        return torch.as_tensor(value).detach().cpu()

    def token_count(self) -> int:
        """That all embeddings have rows for; 0 if there are none."""
        tables = [
            each.tensors["weight"]
            for each in self.nodes
            if each.attributes.get("line", "").startswith("embedding") and each.tensors
        ]
        return min((each.shape[0] for each in tables), default=0)

    def cast(self, x: Node, to_integers: bool) -> Node:
        node = self.apply("Cast", x, to=INT64 if to_integers else FLOAT)
        node.is_integer = to_integers
        return node

    def reshape(self, x: Node, shape: Sequence[int]) -> Node:
        return x if x.shape == tuple(shape) else self.add("Reshape", [x, np.array(shape)], shape)

    def expand(self, x: Node, shape: Sequence[int]) -> Node:
        return x if x.shape == tuple(shape) else self.add("Expand", [x, np.array(shape)], shape)

    def permute(self, x: Node, order: Sequence[int]) -> Node:
        order = [axis % len(x.shape) for axis in order]
        if order == sorted(order):
            return x
        return self.add("Transpose", [x], [x.shape[axis] for axis in order], perm=order)

    def swap(self, x: Node, first: int, second: int) -> Node:
        order = list(range(len(x.shape)))
        order[first], order[second] = order[second], order[first]
        return self.permute(x, order)

    def slice(self, x: Node, axis: int, start: int, count: int, step: int = 1) -> Node:
        if count == x.shape[axis]:
            return x
        bounds = {"starts": [start], "ends": [start + count * step], "steps": [step]}
        return self.add("Slice", [x], resized(x.shape, axis, count), axes=[axis], **bounds)

    def gather(self, x: Node, axis: int, indices: torch.Tensor) -> Node:
        axis %= len(x.shape)
        shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
        return self.add("Gather", [x, indices.numpy().copy()], shape, axis=axis)

    def concat(self, parts: list[Node], axis: int) -> Node:
        shape = resized(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        if len(parts) == 1:
            return parts[0]
        node = self.add("Concat", parts, shape, axis=axis)
        node.is_integer = parts[0].is_integer
        return node

    def reduce(self, operator: str, x: Node, axes: Sequence[int]) -> Node:
        """It keeps the axes."""
        axes = sorted(axis % len(x.shape) for axis in axes)
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return self.add(operator, [x], shape, axes=axes)

    def batch_axis(self, shape: Sequence[int]) -> int:
        """A guess, which the importer checks; the traced batch has a size that is rare."""
        if self.batch not in shape:
            raise Unsupported("it works on trained weights, or draws numbers, apart from the batch")
        return list(shape).index(self.batch)

    def filled(self, shape: Sequence[int], number: float) -> Node:
        """Samples that are all one number. Every layer has an input, so they follow from that."""
        if self.numbers is None:
            raise Unsupported("xarxa's first layer must be the one that reads the tokens")
        x, own = self.numbers, self.batch_axis(self.numbers.shape)
        for axis in range(len(x.shape)):
            x = x if axis == own else self.slice(x, axis, 0, 1)
        x = self.apply("Add", self.apply("Mul", x, 0), number)
        single = resized([1] * len(shape), self.batch_axis(shape), self.batch)
        return self.expand(self.reshape(x, single), shape)


def resized(shape: Sequence[int], axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def count_along(shape: Sequence[int], axes: Sequence[int]) -> int:
    return math.prod(shape[axis] for axis in axes)
