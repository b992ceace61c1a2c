"""The norms. One without a weight or a bias has fixed ones and zeros in their place."""

from __future__ import annotations

from typing import Any

import torch

from .arithmetic import samples
from .graph import Call, Graph, handles
from .values import Node, Unsupported, is_learned


def _affine(call: Call) -> dict[str, Any]:
    return {
        "weight": 1.0 if call.weight is None else call.weight,
        "bias": 0.0 if call.bias is None else call.bias,
    }


def _epsilon(given: float | None) -> str:
    return f"eps={max(torch.finfo(torch.float32).eps if given is None else given, 2e-30):.9g}"


@handles("batch_norm")
def _batch_norm(graph: Graph, call: Call) -> Node:
    if call.running_mean is None:
        raise Unsupported("xarxa predicts by running statistics; give track_running_stats=True")
    x, affine = samples(graph, call.x), _affine(call)
    statistics = {"running_mean": call.running_mean, "running_var": call.running_var}
    line = f"batchnorm {_epsilon(call.eps)} momentum={call.momentum:.9g}"
    if call.training or not any(map(is_learned, affine.values())):
        node = graph.layer(line, x, affine | statistics, axes=[1])
        node.learns_statistics = call.training
        return node
    x = graph.layer(line, x, {"weight": 1.0, "bias": 0.0} | statistics, axes=[1])
    return graph.layer("scale", x, affine, axes=[1])


@handles("layer_norm rms_norm")
def _row_norm(graph: Graph, call: Call) -> Node:
    x = samples(graph, call.x)
    axes = list(range(len(x.shape)))[-len(call.normalized_shape) :]
    line = f"{call.name.replace('_', '')} {_epsilon(call.eps)}"
    if call.name == "layer_norm" and call.bias is None:
        line += " bias=no"
    return graph.layer(line, x, _affine(call) | {"bias": call.bias}, axes=axes)


@handles("group_norm instance_norm")
def _group_norm(graph: Graph, call: Call) -> Node:
    if call.running_mean is not None:
        raise Unsupported("xarxa has it without running statistics")
    x = samples(graph, call.x)
    if x.shape[0] != graph.batch:
        raise Unsupported("its input's first axis is not the batch alone")
    line = f"groupnorm {call.num_groups or x.shape[1]} {_epsilon(call.eps)}"
    return graph.layer(line, x, _affine(call), axes=[1])
