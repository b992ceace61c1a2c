"""Sums and products with samples, constants and weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .graph import ELEMENTWISE, Call, Graph, handles, resized
from .values import Formula, Node, Shape, Unsupported, Weight, is_learned

#: Stands for minus infinity before a softmax. It fits fp16, and the importer knows it for a mask.
HIDDEN = -3e4
#: Added to a deviation, so little changes a float of the usual size in its last digits only.
NEGLIGIBLE = 1e-6


def shape_of(value: Any) -> Shape:
    return tuple(getattr(value, "shape", ()))


def compact(values: torch.Tensor) -> torch.Tensor:
    """With a size of 1 along each axis that only repeats."""
    for axis in range(values.dim()):
        first = values.narrow(axis, 0, 1)
        values = first if values.stride(axis) == 0 or (values == first).all() else values
    return values


def samples(graph: Graph, value: Any, shape: Sequence[int] | None = None) -> Node:
    """Anything as samples: a constant or a weight is then the same for each of the batch."""
    if isinstance(value, Node):
        return value
    shape = shape_of(value) if shape is None else shape
    if isinstance(value, Formula):
        return value.compute(
            [samples(graph, each, shape) if is_learned(each) else each for each in value.operands]
        )
    return combine(graph, "Add", graph.filled(shape, 0), value)


def distinct(weight: Weight, rank: int) -> Weight:
    """With `rank` axes, and a size of 1 along each that only repeats."""
    weight = weight.moved(lambda tensor: tensor[(None,) * (rank - tensor.dim())])
    part = weight.part()
    if part is None:
        raise Unsupported(f"it takes unevenly spaced elements of the trained '{weight.name}'")
    index = tuple(slice(None if stride else 1) for stride in part.strides)
    return weight.moved(lambda tensor: tensor[index])


def _with_weight(graph: Graph, operator: str, x: Node, weight: Weight) -> Node:
    weight = distinct(weight, len(x.shape))
    axes = [axis for axis, size in enumerate(weight.shape) if size > 1]
    if operator == "Add" and len(x.shape) == 3 and len(axes) == 2:
        order = [3 - sum(axes), *axes]
        x = graph.layer("positions", graph.permute(x, order), {"weight": weight})
        return graph.permute(x, [order.index(axis) for axis in range(3)])
    line = "scale" if axes else "scale shared=yes"
    if operator == "Add":
        return graph.layer(line, x, {"weight": 1.0, "bias": weight}, axes=axes)
    return graph.layer(f"{line} bias=no", x, {"weight": weight}, axes=axes)


def _as_numbers(graph: Graph, value: Any) -> Any:
    if not isinstance(value, Node) or not value.is_integer:
        return value
    numbers = graph.cast(value, to_integers=False)
    graph.numbers = graph.numbers or numbers
    return numbers


def combine(graph: Graph, operator: str, left: Any, right: Any) -> Node:
    """Add, Sub, Mul or Div. At least one operand is samples."""
    shape = tuple(torch.broadcast_shapes(shape_of(left), shape_of(right)))
    left, right = (_as_numbers(graph, each) for each in (left, right))
    if isinstance(left, Node) and isinstance(right, Node):
        return graph.add(operator, [left, right], shape)
    x, other = (left, right) if isinstance(left, Node) else (right, left)
    if not is_learned(other):
        values = compact(graph.constant(other).float())
        if operator == "Add":
            values = values.masked_fill(values <= HIDDEN, HIDDEN) if values.dim() else values
        if tuple(torch.broadcast_shapes(x.shape, values.shape)) != shape:
            x = graph.expand(x, shape)
        operands = [x, values.numpy().copy()]
        return graph.add(operator, operands[:: 1 if other is right else -1], shape)
    if operator == "Div":
        raise Unsupported("xarxa has no quotient with trained weights")
    if isinstance(other, Formula):
        own = (1,) * (len(shape) - len(other.shape)) + other.shape
        other = samples(graph, other, resized(own, graph.batch_axis(shape), graph.batch))
        return combine(graph, operator, *((x, other) if x is left else (other, x)))
    x = graph.expand(x, shape)
    if operator != "Sub":
        return _with_weight(graph, operator, x, other)
    difference = _with_weight(graph, "Add", graph.apply("Neg", x), other)
    return graph.apply("Neg", difference) if other is right else difference


def times(graph: Graph, value: Any, factor: float | None) -> Any:
    if factor is None or factor == 1:
        return value
    if isinstance(value, Node):
        return graph.apply("Mul", value, factor)
    if not is_learned(value):
        return graph.constant(value) * factor
    return Formula(lambda each: graph.apply("Mul", each[0], factor), [value], value.shape)


@handles("add sub rsub", ELEMENTWISE)
def _sum(graph: Graph, call: Call) -> Node:
    left, right = (call.other, call.x) if call.name == "rsub" else (call.x, call.other)
    operator = "Add" if call.name == "add" else "Sub"
    if operator == "Add" and isinstance(right, float) and right <= NEGLIGIBLE:
        return _kept_from_zero(graph, left, right) or combine(graph, "Add", left, right)
    return combine(graph, operator, left, times(graph, right, call.alpha))


def _kept_from_zero(graph: Graph, root: Any, least: float) -> Node | None:
    """Norms are also written with their epsilon outside the root, where xarxa has it inside."""
    if not (isinstance(root, Node) and root.operator == "Sqrt" and 0 < least <= NEGLIGIBLE):
        return None
    graph.notes[f"the {least:g} that keeps a norm from 0 goes under its root, squared"] = None
    return graph.apply("Sqrt", graph.apply("Add", root.inputs[0], least**2))


@handles("mul", ELEMENTWISE)
def _product(graph: Graph, call: Call) -> Node:
    return combine(graph, "Mul", call.x, call.other)


def _inverse_count(graph: Graph, count: Node) -> Node | None:
    """Of a mask's ones, or 1 if it has none. It is the greatest share that a softmax gives them."""
    if count.operator == "ReduceSum":
        mask, (axis, *others) = count.inputs[0], count.attributes["axes"]
        if others or not mask.is_mask:
            return None
        spare = graph.apply("Add", graph.apply("Mul", count, 0), 50)
        scores = graph.concat([graph.apply("Mul", mask, 100), spare], axis)
        return graph.reduce("ReduceMax", graph.apply("Softmax", scores, axis=axis), [axis])
    added = count.inputs[1] if count.operator == "Add" else None
    is_guard = isinstance(added, np.ndarray) and bool((np.abs(added) <= NEGLIGIBLE).all())
    if count.operator == "Clip" and "max" not in count.attributes:
        is_guard = count.attributes["min"] <= 1
    if not is_guard and count.operator != "Reshape":
        return None
    inverse = _inverse_count(graph, count.inputs[0])
    return inverse and graph.reshape(inverse, count.shape)


@handles("div", ELEMENTWISE)
def _quotient(graph: Graph, call: Call) -> Node:
    if call.rounding_mode:
        raise Unsupported("xarxa does not round")
    x, divisor = call.x, call.other
    if not (isinstance(x, Node) and isinstance(divisor, Node)):
        return combine(graph, "Div", x, divisor)
    if divisor.operator == "Expand" and x.shape == call.shape:
        divisor = divisor.inputs[0]
    if inverse := _inverse_count(graph, divisor):
        return combine(graph, "Mul", x, inverse)
    if not x.attributes.get("line", "").endswith("bias=no") or "axes" not in x.attributes:
        return combine(graph, "Div", x, divisor)
    # In `weight * (x - mean) / deviation`, the norm is known only if the weight comes last.
    return combine(graph, "Mul", combine(graph, "Div", x.inputs[0], divisor), x.tensors["weight"])


@handles("addcmul")
def _sum_with_product(graph: Graph, call: Call) -> Any:
    if not any(isinstance(each, Node) for each in (call.tensor1, call.tensor2)):
        return NotImplemented
    product = combine(graph, "Mul", call.tensor1, call.tensor2)
    return combine(graph, "Add", call.x, times(graph, product, call.value))


@handles("pow", ELEMENTWISE)
def _power(graph: Graph, call: Call) -> Node:
    exponent = graph.constant(call.exponent)
    if exponent.numel() > 1:
        raise Unsupported("xarxa has only a single exponent")
    return graph.apply("Pow", call.x, float(exponent))


@handles("clamp clamp_min clamp_max hardtanh", ELEMENTWISE)
def _clamp(graph: Graph, call: Call) -> Node:
    given = (call.min_val, call.max_val) if call.name == "hardtanh" else (call.min, call.max)
    bounds = {
        key: graph.constant(each)
        for key, each in zip(("min", "max"), given, strict=True)
        if each is not None
    }
    if any(each.numel() > 1 for each in bounds.values()):
        raise Unsupported("xarxa has only single numbers as bounds")
    numbers = {key: float(each) for key, each in bounds.items()}
    root = None if "max" in numbers else _kept_from_zero(graph, call.x, numbers["min"])
    return root or graph.apply("Clip", call.x, **numbers)


@handles("maximum minimum", ELEMENTWISE)
def _extreme(graph: Graph, call: Call) -> Node:
    x, other = (call.x, call.other) if isinstance(call.x, Node) else (call.other, call.x)
    excess = graph.apply("Relu", combine(graph, "Sub", x, other))
    if call.name == "maximum":
        return combine(graph, "Add", excess, other)
    return combine(graph, "Sub", x, excess)
