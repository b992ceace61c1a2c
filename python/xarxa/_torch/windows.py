"""Convolutions, pools, padding and resizing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from .arithmetic import samples
from .graph import Call, Graph, handles
from .products import linear
from .values import Node, Unsupported


def _planar(graph: Graph, call: Call, axes: int) -> Node:
    if axes > 2:
        raise Unsupported("xarxa has rows and pictures, and no volumes")
    if len(call.x.shape) != axes + 2:
        raise Unsupported("its input has no batch; give the example a first axis for that")
    return samples(graph, call.x)


def _per_axis(sizes: Sequence[int] | int, axes: int) -> list[int]:
    return ([sizes] * axes if isinstance(sizes, int) else list(sizes) * axes)[:axes]


def _word(sizes: Sequence[int]) -> str:
    return str(sizes[0]) if len(set(sizes)) == 1 else "x".join(map(str, sizes))


@handles("conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d convolution")
def _convolution(graph: Graph, call: Call) -> Node:
    kernel = call.weight.shape[2:]
    axes = len(kernel)
    x = _planar(graph, call, axes)
    stride, dilation = _per_axis(call.stride, axes), _per_axis(call.dilation, axes)
    if isinstance(call.padding, str):
        totals = [
            (k - 1) * d * (call.padding == "same") for k, d in zip(kernel, dilation, strict=True)
        ]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    else:
        pads = _per_axis(call.padding, axes) * 2
    is_transposed = "transpose" in call.name or call.transposed
    words = [
        f"{'convtranspose' if is_transposed else 'conv'} {call.shape[1]}",
        # The importer finds the pad in this place, to take a crop into it.
        f"kernel={_word(kernel)} stride={_word(stride)} pad={_word(pads)}",
        f"dilation={_word(dilation)}" * (max(dilation) > 1),
        f"groups={call.groups}" * (call.groups > 1),
        f"outpad={_word(call.output_padding or [0])}" * any(call.output_padding or ()),
    ]
    line, tensors = " ".join(filter(None, words)), {"weight": call.weight, "bias": call.bias}
    if axes == 2:
        return graph.layer(line, x, tensors, call.shape)
    batch, channels, steps = call.shape
    x = graph.layer(line, graph.swap(x, 1, 2), tensors, (batch, steps, channels))
    return graph.swap(x, 1, 2)


def _spatial_axes(call: Call) -> int:
    return next(int(letter) for letter in call.name if letter.isdigit())


def _with_indices(graph: Graph, call: Call, x: Node) -> Any:
    if not isinstance(call.result, tuple):
        return x
    return x, graph.refuse("xarxa does not give the indices", call.x, call.shape)


@handles("max_pool1d max_pool2d max_pool1d_with_indices max_pool2d_with_indices")
@handles("avg_pool1d avg_pool2d")
def _pool(graph: Graph, call: Call) -> Any:
    axes = _spatial_axes(call)
    if call.divisor_override:
        raise Unsupported("xarxa has it without divisor_override")
    is_plain = len(call.shape) == axes + 2
    x = _planar(graph, call, axes) if is_plain else samples(graph, call.x)
    shape = call.shape if is_plain else (call.shape[0], 1, *call.shape[1:])
    window: dict[str, Any] = {
        "kernel_shape": _per_axis(call.kernel_size, axes),
        "strides": _per_axis(call.stride or call.kernel_size, axes),
        "pads": _per_axis(call.padding, axes) * 2,
        "dilations": _per_axis(call.dilation or 1, axes),
        "ceil_mode": call.ceil_mode,
    }
    if call.name.startswith("avg"):
        window["count_include_pad"] = call.count_include_pad
    x = graph.reshape(x, (*shape[:2], *x.shape[-axes:]))
    x = graph.add("AveragePool" if call.name.startswith("avg") else "MaxPool", [x], shape, **window)
    return _with_indices(graph, call, graph.reshape(x, call.shape))


def _adapt_axis(graph: Graph, x: Node, axis: int, count: int, averages: bool) -> Node:
    """Windows that differ in size, or overlap."""
    size = x.shape[axis]
    if averages:
        matrix = functional.adaptive_avg_pool1d(torch.eye(size), count).t()
        return graph.swap(linear(graph, graph.swap(x, axis, -1), matrix), axis, -1)
    spans = [(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
    parts = (graph.slice(x, axis, start, end - start) for start, end in spans)
    return graph.concat([graph.reduce("ReduceMax", part, [axis]) for part in parts], axis)


@handles("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_max_pool1d adaptive_max_pool2d")
def _adaptive_pool(graph: Graph, call: Call) -> Any:
    axes, averages = _spatial_axes(call), "avg" in call.name
    x, counts = samples(graph, call.x), call.shape[-axes:]
    kernel = [size // count for size, count in zip(x.shape[-axes:], counts, strict=True)]
    is_even = all(size % count == 0 for size, count in zip(x.shape[-axes:], counts, strict=True))
    if max(counts) == 1:
        x = graph.reduce("ReduceMean" if averages else "ReduceMax", x, range(-axes, 0))
    elif is_even and max(kernel) > 1 and len(x.shape) == axes + 2:
        operator = "AveragePool" if averages else "MaxPool"
        x = graph.add(operator, [x], call.shape, kernel_shape=kernel, strides=kernel)
    for axis in range(-axes, 0):
        if x.shape[axis] != counts[axis]:
            x = _adapt_axis(graph, x, axis, counts[axis], averages)
    return _with_indices(graph, call, x)


@handles("pad constant_pad_nd")
def _pad(graph: Graph, call: Call) -> Node:
    modes = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    x, mode = samples(graph, call.x), modes[call.mode or "constant"]
    sides = list(call.pad) + [0] * (2 * len(x.shape) - len(call.pad))
    pads = sides[0::2][::-1] + sides[1::2][::-1]
    padded = graph.add("Pad", [x], call.shape, pads=pads, mode=mode) if any(pads) else x
    if not call.value or not any(pads):
        return padded
    border = functional.pad(torch.zeros(x.shape), call.pad, value=max(call.value, -3e4))
    return graph.add("Add", [padded, border[:1].numpy()], call.shape)


@handles("upsample_nearest1d upsample_nearest2d _upsample_nearest_exact1d")
@handles("_upsample_nearest_exact2d upsample_linear1d upsample_bilinear2d upsample_bicubic2d")
def _resize(graph: Graph, call: Call) -> Node:
    x = _planar(graph, call, _spatial_axes(call))
    how: dict[str, Any] = {"coordinate_transformation_mode": "half_pixel"}
    if call.align_corners:
        how = {"coordinate_transformation_mode": "align_corners"}
    if "nearest" in call.name:
        places = "tf_half_pixel_for_nn" if "exact" in call.name else "asymmetric"
        how = {"coordinate_transformation_mode": places, "nearest_mode": "floor"}
    how["mode"] = next(mode for mode in ("nearest", "linear", "cubic") if mode in call.name)
    if call.scale_factors and not call.align_corners:
        how["scales"] = [1.0, 1.0, *map(float, call.scale_factors)]
    else:
        how["sizes"] = call.shape
    return graph.add("Resize", [x], call.shape, **how)
