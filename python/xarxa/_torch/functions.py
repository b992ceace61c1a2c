"""Activations, softmaxes and reductions."""

from __future__ import annotations

from typing import Any

from .arithmetic import combine
from .graph import ELEMENTWISE, Call, Graph, count_along, handles
from .values import Node, Unsupported

_PLAIN = {
    "relu": "Relu",
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "silu": "Swish",
    "mish": "Mish",
    "selu": "Selu",
    "hardswish": "HardSwish",
    "erf": "Erf",
    "neg": "Neg",
    "sqrt": "Sqrt",
    "reciprocal": "Reciprocal",
}


@handles(" ".join(_PLAIN), ELEMENTWISE)
def _plain(graph: Graph, call: Call) -> Node:
    return graph.apply(_PLAIN[call.name], call.x)


@handles("rsqrt", ELEMENTWISE)
def _inverse_root(graph: Graph, call: Call) -> Node:
    return graph.apply("Reciprocal", graph.apply("Sqrt", call.x))


@handles("hardsigmoid", ELEMENTWISE)
def _hardsigmoid(graph: Graph, call: Call) -> Node:
    return graph.apply("HardSigmoid", call.x, alpha=1 / 6)


@handles("gelu", ELEMENTWISE)
def _gelu(graph: Graph, call: Call) -> Node:
    return graph.apply("Gelu", call.x, approximate=call.approximate)


@handles("leaky_relu", ELEMENTWISE)
def _leaky_relu(graph: Graph, call: Call) -> Node:
    return graph.apply("LeakyRelu", call.x, alpha=float(call.negative_slope))


@handles("elu celu", ELEMENTWISE)
def _elu(graph: Graph, call: Call) -> Node:
    if call.name == "celu":
        unit = graph.apply("Elu", graph.apply("Div", call.x, call.alpha))
        return graph.apply("Mul", unit, call.alpha)
    if call.scale != 1 or call.input_scale != 1:
        raise Unsupported("xarxa has it without a scale")
    return graph.apply("Elu", call.x, alpha=float(call.alpha))


@handles("softplus", ELEMENTWISE)
def _softplus(graph: Graph, call: Call) -> Node:
    if call.beta != 1:
        raise Unsupported("xarxa has it only as a part of Mish")
    return graph.apply("Softplus", call.x)


@handles("abs", ELEMENTWISE)
def _magnitude(graph: Graph, call: Call) -> Node:
    sides = (graph.apply("Relu", each) for each in (call.x, graph.apply("Neg", call.x)))
    return combine(graph, "Add", *sides)


@handles("glu")
def _glu(graph: Graph, call: Call) -> Node:
    half = call.shape[call.dim]
    x, gate = (graph.slice(_given(call), call.dim, start, half) for start in (0, half))
    return combine(graph, "Mul", x, graph.apply("Sigmoid", gate))


@handles("prelu")
def _prelu(graph: Graph, call: Call) -> Node:
    is_shared = call.weight.shape in ((), (1,))
    line, axes = ("prelu shared=yes", []) if is_shared else ("prelu", [1])
    return graph.layer(line, _given(call), {"weight": call.weight}, axes=axes)


def _given(call: Call) -> Node:
    if not isinstance(call.x, Node):
        raise Unsupported("it works on trained weights, apart from the batch")
    return call.x


@handles("softmax _softmax _safe_softmax log_softmax _log_softmax")
def _softmax(graph: Graph, call: Call) -> Node:
    operator = "LogSoftmax" if "log" in call.name else "Softmax"
    return graph.apply(operator, _given(call), axis=call.dim)


@handles("log")
def _logarithm(graph: Graph, call: Call) -> Node:
    shares = _given(call)
    if shares.operator != "Softmax":
        raise Unsupported("xarxa has it only of a softmax")
    return graph.apply("LogSoftmax", shares.inputs[0], **shares.attributes)


def _axes(call: Call) -> list[int]:
    axes = [call.dim] if isinstance(call.dim, int) else call.dim
    return list(axes or range(len(call.x.shape)))


@handles("mean sum amax amin max min")
def _reduction(graph: Graph, call: Call) -> Any:
    if call.other is not None:
        return NotImplemented
    operator = "Reduce" + call.name[-4:].lstrip("a").title()
    x = graph.reshape(graph.reduce(operator, _given(call), _axes(call)), call.shape)
    if not isinstance(call.result, tuple):
        return x
    return x, graph.refuse("xarxa does not give the indices", call.x, call.shape)


@handles("var std var_mean std_mean")
def _variance(graph: Graph, call: Call) -> Any:
    x, axes = _given(call), _axes(call)
    mean = graph.reduce("ReduceMean", x, axes)
    squares = graph.apply("Pow", combine(graph, "Sub", x, mean), 2)
    spread = graph.reshape(graph.reduce("ReduceMean", squares, axes), call.shape)
    given = call.correction if call.unbiased is None else call.unbiased
    count, correction = count_along(x.shape, axes), 1 if given is None else given
    if correction:
        spread = graph.apply("Mul", spread, count / (count - correction))
    if call.name.startswith("std"):
        spread = graph.apply("Sqrt", spread)
    return (spread, graph.reshape(mean, call.shape)) if "mean" in call.name else spread


@handles("linalg_vector_norm norm")
def _length(graph: Graph, call: Call) -> Node:
    if {call.ord, call.p} - {None, 2}:
        raise Unsupported("xarxa has only the Euclidean norm")
    x, axes = _given(call), _axes(call)
    mean = graph.reshape(graph.reduce("ReduceMean", graph.apply("Pow", x, 2), axes), call.shape)
    return graph.apply("Sqrt", graph.apply("Mul", mean, count_along(x.shape, axes)))
