"""Embeddings, recurrent layers and attention."""

from __future__ import annotations

from typing import Any

import torch

from .arithmetic import HIDDEN, combine, samples
from .graph import Call, Graph, handles, resized
from .masks import choose, opposite
from .noise import dropout
from .values import Node, Unsupported, Weight, is_learned


def _look_up(graph: Graph, table: Any, indices: Any, padding: int = -1) -> Node:
    tokens, features = table.shape
    line = f"embedding {features} tokens={tokens}"
    if padding >= 0 and is_learned(table):
        line += f" padding={padding}"
    if not isinstance(indices, Node):
        raise Unsupported("its rows depend on the input, or are computed from trained weights")
    x = graph.layer(line, indices, {"weight": table}, (*indices.shape, features))
    if graph.numbers is None or graph.numbers is graph.input:
        graph.numbers = x
    return x


@handles("embedding")
def _embedding(graph: Graph, call: Call) -> Node:
    if call.scale_grad_by_freq:
        raise Unsupported("xarxa has it without scale_grad_by_freq")
    return _look_up(graph, call.x, call.indices, call.padding_idx)


@handles("one_hot")
def _one_hot(graph: Graph, call: Call) -> Node:
    if call.num_classes < 0:
        raise Unsupported("its size depends on the samples; give num_classes")
    x = _look_up(graph, torch.eye(call.num_classes), call.x)
    x.is_mask = True
    return x


@handles("embedding_bag")
def _embedding_bag(graph: Graph, call: Call) -> list[Node | None]:
    steps = call.indices.shape[0] // graph.batch
    starts = graph.constant(call.offsets).tolist()
    is_plain = call.per_sample_weights is None and not call.scale_grad_by_freq
    if starts != list(range(0, steps * graph.batch, steps or 1)) or not is_plain:
        raise Unsupported("xarxa has it with a row of tokens for each sample, all weighted alike")
    if call.padding_idx is not None:
        raise Unsupported("xarxa has it without padding_idx; use an Embedding and a mask")
    x = _look_up(graph, call.x, graph.reshape(call.indices, (graph.batch, steps)))
    x = graph.reduce(("ReduceSum", "ReduceMean", "ReduceMax")[call.mode], x, [1])
    return [graph.reshape(x, call.shape), None, None, None]


def _recurrent_tensors(parameters: list[Any], has_biases: bool, directions: int) -> dict[str, Any]:
    tensors = {}
    for ending in ("", "_reverse")[:directions]:
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
            is_given = has_biases or name.startswith("weight")
            tensors[f"{name}_l0{ending}"] = parameters.pop(0) if is_given else 0.0
    return tensors


def _last_states(graph: Graph, x: Node, units: int) -> list[Node]:
    """Each direction's, as [batch][1][units]."""
    return [
        graph.slice(graph.slice(x, 1, 0 if start else x.shape[1] - 1, 1), 2, start, units)
        for start in range(0, x.shape[2], units)
    ]


@handles("lstm gru")
def _recurrent(graph: Graph, call: Call) -> Any:
    if call.batch_sizes is not None:
        raise Unsupported(
            "xarxa takes no packed sequences; leave the packing out, and train with `lengths`"
        )
    first = call.hx if isinstance(call.hx, list) else [call.hx]
    if any(
        isinstance(each, Node) or is_learned(each) or graph.constant(each).any() for each in first
    ):
        raise Unsupported("its first state is not zeros, which xarxa starts from")
    units, directions = first[0].shape[2], 1 + call.bidirectional
    if first[-1].shape[2] != units:
        raise Unsupported("xarxa has it without proj_size")
    x = samples(graph, call.x)
    x = x if call.batch_first else graph.swap(x, 0, 1)
    line = f"{call.name} {units}" + " bidirectional=yes" * call.bidirectional
    parameters, states = list(call.params), []
    for index in range(call.num_layers):
        x = dropout(graph, x, call.dropout) if index > 0 and call.train else x
        tensors = _recurrent_tensors(parameters, call.has_biases, directions)
        x = graph.layer(line, x, tensors, resized(x.shape, 2, directions * units))
        states += _last_states(graph, x, units)
    last = graph.swap(graph.concat(states, 1), 0, 1)
    cells = graph.refuse("xarxa does not give the last cell state", x, last.shape)
    return [x if call.batch_first else graph.swap(x, 0, 1), last, cells][: len(call.result)]


def _for_each_query(graph: Graph, x: Node, heads: int) -> Node:
    *rest, own, steps, width = x.shape
    x = graph.reshape(x, (*rest, own, 1, steps, width))
    x = graph.expand(x, (*rest, own, heads // own, steps, width))
    return graph.reshape(x, (*rest, heads, steps, width))


def _attend(graph: Graph, call: Call, parts: list[Node], scale: float, mask: Any) -> Node:
    """It is spelled out. The importer finds the layer again wherever that can serve."""
    queries, keys, values = parts
    shape = resized(call.shape, -1, keys.shape[-2])
    scores = graph.add("MatMul", [queries, graph.swap(keys, -1, -2)], shape)
    scores = graph.apply("Mul", scores, scale)
    scores = scores if mask is None else combine(graph, "Add", scores, mask)
    shares = dropout(graph, graph.apply("Softmax", scores, axis=-1), call.dropout_p)
    return graph.add("MatMul", [shares, values], resized(call.shape, -1, values.shape[-1]))


def _attend_to_some(graph: Graph, call: Call, parts: list[Node], scale: float, mask: Node) -> Node:
    """The layer takes no mask, so the keys get it as a further feature that all queries ask for."""
    shape = resized(parts[0].shape, -1, 1)
    hidden = graph.expand(graph.swap(mask, -1, -2), shape)
    zeros = graph.apply("Mul", hidden, 0)
    further = graph.apply("Add", zeros, 1 / scale), hidden, zeros
    wider = [graph.concat(list(pair), -1) for pair in zip(parts, further, strict=True)]
    return graph.slice(_attend(graph, call, wider, scale, None), -1, 0, call.shape[-1])


def _added_mask(graph: Graph, call: Call, shape: tuple[int, int]) -> Any:
    mask = torch.ones(shape, dtype=torch.bool).tril() if call.is_causal else call.attn_mask
    if isinstance(mask, Node):
        return (
            choose(graph, opposite(graph, mask), HIDDEN, 0)
            if call.types["attn_mask"] == torch.bool
            else mask
        )
    given = mask.tensor if isinstance(mask, Weight) else mask
    if isinstance(given, torch.Tensor) and given.dtype == torch.bool:
        return opposite(graph, mask) * HIDDEN
    return mask


@handles("scaled_dot_product_attention")
def _attention(graph: Graph, call: Call) -> Node:
    queries, keys, values = (samples(graph, each) for each in (call.x, call.key, call.value))
    if len(queries.shape) > 3 and keys.shape[-3] != queries.shape[-3]:
        keys, values = (_for_each_query(graph, each, queries.shape[-3]) for each in (keys, values))
    parts = [queries, keys, values]
    scale = queries.shape[-1] ** -0.5 if call.scale is None else call.scale
    mask = _added_mask(graph, call, (queries.shape[-2], keys.shape[-2]))
    if not isinstance(mask, Node) or mask.learns:
        return _attend(graph, call, parts, scale, mask)
    is_of_keys = mask.shape[-2:-1] == (1,) and queries.shape == keys.shape == values.shape
    result = (_attend_to_some if is_of_keys and scale else _attend)(graph, call, parts, scale, mask)
    # A query that may see no key gives zeros.
    best = graph.apply("Div", graph.reduce("ReduceMax", mask, [-1]), -HIDDEN / 3)
    return combine(
        graph, "Mul", result, graph.apply("Clip", graph.apply("Add", best, 2), min=0.0, max=1.0)
    )
