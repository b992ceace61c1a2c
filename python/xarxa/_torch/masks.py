"""Masks: constant ones, and those that follow from the input's tokens, as `x == 0` does.

The second kind are samples of zeros and ones, which a frozen embedding gives.
"""

from __future__ import annotations

from typing import Any

import torch

from .arithmetic import HIDDEN, combine, samples
from .graph import Call, Graph, handles
from .values import Node, Unsupported, is_learned

_ONLY_TOKENS = "xarxa compares only an embedding's tokens, with a number"


def _marked(x: Node) -> Node:
    x.is_mask = True
    return x


def _ones(graph: Graph, mask: Any) -> Any:
    if not isinstance(mask, Node):
        return graph.constant(mask).float()
    if not mask.is_mask and not mask.problem:
        raise Unsupported("xarxa has only masks that are constant, or that follow from tokens")
    return mask


def opposite(graph: Graph, mask: Any) -> Any:
    ones = _ones(graph, mask)
    return _marked(combine(graph, "Sub", 1, ones)) if isinstance(ones, Node) else 1 - ones


def compare(graph: Graph, x: Any, test: str, other: Any) -> Node:
    if not isinstance(x, Node) or isinstance(other, Node) or not (x.is_mask or x.is_integer):
        raise Unsupported(_ONLY_TOKENS)
    number = graph.constant(other)
    if number.numel() > 1:
        raise Unsupported(_ONLY_TOKENS)
    if x.is_mask:
        at_zero, at_one = getattr(torch, test)(torch.arange(2), number.item()).tolist()
        return _marked(graph.apply("Add", graph.apply("Mul", x, at_one - at_zero), at_zero))
    table = graph.layer("embedding 1", x, {}, (*x.shape, 1))
    graph.comparisons[table] = test, number.item()
    return graph.reshape(_marked(table), x.shape)


def fill_tables(graph: Graph) -> None:
    """The module's own embeddings say how many tokens there are, and may come later."""
    count = graph.token_count()
    for table, (test, number) in graph.comparisons.items():
        table.tensors["weight"] = getattr(torch, test)(torch.arange(count), number)[:, None].float()
        table.attributes["line"] += f" tokens={count}"
        table.problem = "" if count else _ONLY_TOKENS


@handles("eq ne lt le gt ge")
def _comparison(graph: Graph, call: Call) -> Node:
    return compare(graph, call.x, call.name, call.other)


@handles("logical_not bitwise_not")
def _not(graph: Graph, call: Call) -> Any:
    if call.result.dtype != torch.bool:
        raise Unsupported("xarxa has it only for masks")
    return opposite(graph, call.x)


@handles("logical_and bitwise_and logical_or bitwise_or")
def _and_or(graph: Graph, call: Call) -> Any:
    if call.name.endswith("and"):
        return _marked(combine(graph, "Mul", _ones(graph, call.x), _ones(graph, call.other)))
    neither = combine(graph, "Mul", opposite(graph, call.x), opposite(graph, call.other))
    return opposite(graph, _marked(neither))


def choose(graph: Graph, mask: Any, filler: Any, x: Any) -> Node:
    """`filler` where the mask is true, and `x` elsewhere."""

    def product(left: Any, right: Any) -> Any:
        if isinstance(left, Node) or isinstance(right, Node):
            return combine(graph, "Mul", left, right)
        if is_learned(left):
            return combine(graph, "Mul", samples(graph, left), right)
        return left * right

    def bounded(value: Any) -> Any:
        """Minus infinity times 0 would be NaN."""
        is_constant = not isinstance(value, Node) and not is_learned(value)
        return graph.constant(value).float().clamp(min=HIDDEN) if is_constant else value

    filler, x = bounded(filler), bounded(x)
    if not isinstance(mask, Node):
        # The importer knows a causal mask as a sum, and such scores get no share either way.
        for hider, scores, hides in (filler, x, _ones), (x, filler, opposite):
            if isinstance(hider, torch.Tensor) and (hider <= -1e4).all():
                return combine(graph, "Add", samples(graph, scores), HIDDEN * hides(graph, mask))
    kept, filled = product(x, opposite(graph, mask)), product(filler, _ones(graph, mask))
    return combine(graph, "Add", kept, filled)


@handles("masked_fill")
def _masked_fill(graph: Graph, call: Call) -> Node:
    return choose(graph, call.mask, call.value, call.x)


@handles("where")
def _where(graph: Graph, call: Call) -> Any:
    if "self" not in call.arguments:
        return NotImplemented
    return choose(graph, call.condition, call.arguments["self"], call.other)
