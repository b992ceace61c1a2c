"""Products of matrices: with weights a linear layer, and between samples the importer's work."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import torch

from .arithmetic import combine, compact, distinct, samples, shape_of, times
from .graph import Call, Graph, handles, resized
from .values import Formula, Node, Unsupported, Weight, moved


def linear(graph: Graph, x: Any, weight: Any, bias: Any = None) -> Node:
    x, outputs = samples(graph, x), weight.shape[0]
    return graph.layer(
        f"linear {outputs}", x, {"weight": weight, "bias": bias}, resized(x.shape, -1, outputs)
    )


def _as_matrix(graph: Graph, weights: Any) -> Any:
    if isinstance(weights, Formula):
        return weights
    if isinstance(weights, Weight) and weights.is_trained:
        stack = distinct(weights, len(weights.shape)).shape[:-2]
    else:
        stack = compact(weights.tensor if isinstance(weights, Weight) else weights).shape[:-2]
    if any(size > 1 for size in stack):
        raise Unsupported("its weights are a stack of matrices, and xarxa has only one")
    return moved(weights, lambda tensor: tensor[(0,) * len(stack)])


def matmul(graph: Graph, left: Any, right: Any, shape: Sequence[int]) -> Node:
    if isinstance(left, Node) and isinstance(right, Node):
        return graph.add("MatMul", [left, right], shape)
    if isinstance(right, Node):
        x, matrix = graph.swap(right, -1, -2), _as_matrix(graph, left)
        x = linear(graph, x, moved(matrix, torch.atleast_2d))
        return graph.reshape(graph.swap(x, -1, -2), shape)
    matrix = moved(_as_matrix(graph, right), lambda tensor: torch.atleast_2d(tensor.t()))
    return graph.reshape(linear(graph, left, matrix), shape)


@handles("linear")
def _linear(graph: Graph, call: Call) -> Any:
    has_rows = call.bias is None or shape_of(call.bias) == call.weight.shape[:1]
    if len(call.weight.shape) != 2 or not has_rows:
        return NotImplemented
    return linear(graph, call.x, call.weight, call.bias)


@handles("matmul mm bmm mv")
def _matmul(graph: Graph, call: Call) -> Node:
    return matmul(graph, call.x, list(call.arguments.values())[1], call.shape)


@handles("addmm baddbmm")
def _matmul_and_sum(graph: Graph, call: Call) -> Node:
    left, right = list(call.arguments.values())[1:3]
    is_plain = call.alpha == call.beta == 1 and shape_of(call.x) == call.shape[1:]
    if call.name == "addmm" and is_plain and not isinstance(right, Node):
        return linear(graph, left, moved(right, torch.t), call.x)
    product = times(graph, matmul(graph, left, right, call.shape), call.alpha)
    return combine(graph, "Add", product, times(graph, call.x, call.beta)) if call.beta else product


@handles("einsum")
def _einsum(graph: Graph, call: Call) -> Any:
    """Spelled out, it would hide attention from the importer."""
    terms = call.equation.replace(" ", "").replace("->", ",").split(",")
    is_product = len(terms) == 3 and "->" in call.equation and "." not in call.equation
    if not is_product or not all(isinstance(each, Node) for each in call.tensors):
        return NotImplemented
    sizes = [
        pair
        for term, x in zip(terms[:2], call.tensors, strict=True)
        for pair in zip(term, x.shape, strict=True)
    ]
    if len(set(sizes)) != len(dict(sizes)) or not set(terms[0]) ^ set(terms[1]) <= set(terms[2]):
        return NotImplemented
    letters = dict(zip(dict(sizes), string.ascii_letters, strict=False))
    left, right, result = ("".join(map(letters.__getitem__, term)) for term in terms)
    return graph.add("Einsum", call.tensors, call.shape, equation=f"{left},{right}->{result}")
