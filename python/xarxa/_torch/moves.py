"""The operations that only move elements. PyTorch spells most others out as these."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .arithmetic import samples
from .graph import MOVES, Call, Graph, handles, resized
from .masks import compare
from .values import Node, Unsupported, Weight, is_learned


@handles("clone alias lift_fresh view _unsafe_view _reshape_alias squeeze unsqueeze", MOVES)
def _reshape(graph: Graph, call: Call) -> Node:
    if call.dtype is not None:
        raise Unsupported("xarxa does not view numbers as another type")
    return graph.reshape(call.x, call.shape)


@handles("_to_copy", MOVES)
def _cast(graph: Graph, call: Call) -> Any:
    to_integers = not call.result.is_floating_point()
    if call.result.is_complex():
        raise Unsupported(f"xarxa has no samples of {call.result.dtype}")
    if call.result.dtype == torch.bool and not call.x.is_mask:
        return compare(graph, call.x, "ne", 0)
    if to_integers == call.x.is_integer or call.x.is_mask:
        return call.x
    cast = graph.cast(call.x, to_integers)
    graph.numbers = None if to_integers else graph.numbers or cast
    return cast


@handles("copy")
def _copy(graph: Graph, call: Call) -> Node:
    return graph.expand(samples(graph, call.src, call.shape), call.shape)


@handles("permute", MOVES)
def _permute(graph: Graph, call: Call) -> Node:
    return graph.permute(call.x, call.dims)


@handles("transpose t", MOVES)
def _transpose(graph: Graph, call: Call) -> Node:
    return graph.swap(call.x, *((0, -1) if call.name == "t" else (call.dim0, call.dim1)))


@handles("expand", MOVES)
def _expand(graph: Graph, call: Call) -> Node:
    return graph.expand(call.x, call.shape)


@handles("repeat", MOVES)
def _repeat(graph: Graph, call: Call) -> Node:
    x = graph.reshape(call.x, (1,) * (len(call.shape) - len(call.x.shape)) + call.x.shape)
    return graph.add("Tile", [x, np.array(call.repeats)], call.shape)


@handles("slice", MOVES)
def _slice(graph: Graph, call: Call) -> Node:
    taken = range(call.x.shape[call.dim])[call.start : call.end : call.step]
    return graph.slice(call.x, call.dim, taken.start, len(taken), taken.step)


def _select(graph: Graph, x: Node, axis: int, index: int) -> Node:
    shape = list(x.shape)
    size = shape.pop(axis)
    return graph.reshape(graph.slice(x, axis, index % size, 1), shape)


@handles("select", MOVES)
def _select_one(graph: Graph, call: Call) -> Node:
    return _select(graph, call.x, call.dim, call.index)


@handles("unbind", MOVES)
def _unbind(graph: Graph, call: Call) -> list[Node]:
    return [_select(graph, call.x, call.dim, index) for index in range(len(call.result))]


@handles("split split_with_sizes unsafe_split unsafe_split_with_sizes", MOVES)
def _split(graph: Graph, call: Call) -> list[Node]:
    sizes = [each.shape[call.dim] for each in call.result]
    return [graph.slice(call.x, call.dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


@handles("index_select", MOVES)
def _index_select(graph: Graph, call: Call) -> Node:
    indices = graph.constant(call.index).flatten()
    return graph.gather(call.x, call.dim, indices)


@handles("index", MOVES)
def _index(graph: Graph, call: Call) -> Node:
    given = [
        (axis, graph.constant(each)) for axis, each in enumerate(call.indices) if each is not None
    ]
    x = call.x
    if len(given) == 2 and given[1][0] == 1 and given[0][1].tolist() == list(range(graph.batch)):
        same = given[1][1].unique()  # as in x[torch.arange(n), last]
        given = [(1, same[0])] if same.numel() == 1 else given
    if len(given) != 1:
        raise Unsupported("xarxa picks by a list of indices along one axis only")
    axis, indices = given[0]
    if indices.dtype == torch.bool:
        x = graph.reshape(x, (*x.shape[:axis], indices.numel(), *x.shape[axis + indices.dim() :]))
        indices = indices.flatten().nonzero().flatten()
    return graph.gather(x, axis, indices)


@handles("flip roll", MOVES)
def _reorder(graph: Graph, call: Call) -> Any:
    if not call.dims:
        raise Unsupported("it would mix the samples of a batch")
    x = call.x
    for place, axis in enumerate(call.dims):
        size = x.shape[axis]
        if call.name == "roll":
            x = graph.gather(x, axis, torch.arange(size).roll(call.shifts[place]))
            continue
        # The importer takes evenly spaced indices for a slice, and no slice runs backwards.
        steps = torch.cat((torch.arange(size - 1, -1, -1), torch.tensor([0])))
        x = graph.slice(graph.gather(x, axis, steps), axis, 0, size) if size > 1 else x
    return x


@handles("repeat_interleave", MOVES)
def _repeat_each(graph: Graph, call: Call) -> Any:
    if call.dim is None or not isinstance(call.repeats, int):
        return NotImplemented
    indices = torch.arange(call.x.shape[call.dim]).repeat_interleave(call.repeats)
    return graph.gather(call.x, call.dim, indices)


@handles("im2col")
def _patches(graph: Graph, call: Call) -> Node:
    x = samples(graph, call.x)
    if len(x.shape) != 4:
        raise Unsupported("xarxa has it only for a batch of pictures")
    if any(call.padding):
        padded = [size + 2 * pad for size, pad in zip(x.shape[2:], call.padding, strict=True)]
        x = graph.add("Pad", [x], (*x.shape[:2], *padded), pads=[0, 0, *call.padding] * 2)
    for axis in 1, 0:
        gap = call.dilation[axis]
        span = (call.kernel_size[axis] - 1) * gap + 1
        windows = torch.arange(x.shape[2 + axis]).unfold(0, span, call.stride[axis])[:, ::gap]
        x = graph.gather(x, 2 + axis, windows)
    return graph.reshape(graph.permute(x, (0, 1, 3, 5, 2, 4)), call.shape)


@handles("unfold", MOVES)
def _unfold(graph: Graph, call: Call) -> Node:
    axis, rank = call.dimension % len(call.x.shape), len(call.shape)
    windows = torch.arange(call.x.shape[axis]).unfold(0, call.size, call.step)
    order = [*range(axis + 1), *range(axis + 2, rank), axis + 1]
    return graph.permute(graph.gather(call.x, axis, windows), order)


@handles("pixel_shuffle pixel_unshuffle", MOVES)
def _pixel_shuffle(graph: Graph, call: Call) -> Node:
    side = call.upscale_factor or call.downscale_factor
    if len(call.shape) != 4:
        raise Unsupported("xarxa has it only for a batch of pictures")
    if call.name == "pixel_shuffle":
        return graph.add("DepthToSpace", [call.x], call.shape, blocksize=side, mode="CRD")
    (batch, channels), (height, width) = call.x.shape[:2], call.shape[2:]
    x = graph.reshape(call.x, (batch, channels, height, side, width, side))
    return graph.reshape(graph.permute(x, (0, 1, 3, 5, 2, 4)), call.shape)


@handles("channel_shuffle", MOVES)
def _channel_shuffle(graph: Graph, call: Call) -> Node:
    batch, channels, *rest = call.shape
    x = graph.reshape(call.x, (batch, call.groups, channels // call.groups, *rest))
    return graph.reshape(graph.swap(x, 1, 2), call.shape)


def _with_tokens(graph: Graph, tokens: Weight, x: Node) -> Node:
    for step in reversed(range(tokens.shape[1])):
        token = tokens.moved(lambda tensor, step=step: tensor[0, step])  # type: ignore[misc]
        x = graph.layer("classtoken", x, {"weight": token}, resized(x.shape, 1, x.shape[1] + 1))
    return x


def _are_tokens(value: Any) -> bool:
    part = value.part() if isinstance(value, Weight) and is_learned(value) else None
    return part is not None and len(part.sizes) == 3 and part.strides[0] == 0


@handles("cat")
def _concat(graph: Graph, call: Call) -> Node:
    parts = [each for each in call.x if 0 not in each.shape]
    axis = call.dim % len(call.shape)
    count = 0
    while axis == 1 and count < len(parts) - 1 and _are_tokens(parts[count]):
        count += 1
    x = graph.concat([samples(graph, each) for each in parts[count:]], axis)
    for tokens in reversed(parts[:count]):
        x = _with_tokens(graph, tokens, x)
    return x


@handles("stack")
def _stack(graph: Graph, call: Call) -> Node:
    shape = resized(call.shape, call.dim, 1)
    return graph.concat([graph.reshape(samples(graph, each), shape) for each in call.x], call.dim)
