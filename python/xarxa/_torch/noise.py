"""Dropout, also of whole channels and of whole branches. xarxa draws its own numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .arithmetic import combine, samples
from .graph import Call, Graph, handles
from .values import Node, Unsupported

RANDOM = "xarxa draws random numbers only to drop values, channels or branches"


def dropout(graph: Graph, x: Node, probability: float) -> Node:
    if probability == 1:
        raise Unsupported("it drops all values")
    return graph.apply("Dropout", x, ratio=float(probability)) if probability else x


def _coins(graph: Graph, shape: Sequence[int], chance: float) -> Node:
    """Ones with that chance, and zeros. In prediction each is its mean."""
    if not 0 < chance <= 1:
        raise Unsupported(RANDOM)
    return dropout(graph, graph.filled(shape, chance), 1 - chance)


@handles("dropout feature_dropout alpha_dropout feature_alpha_dropout")
def _dropout(graph: Graph, call: Call) -> Any:
    if not call.train or not call.p:
        return NotImplemented
    if "alpha" in call.name:
        raise Unsupported("xarxa has only plain dropout")
    x = samples(graph, call.x)
    if call.name == "dropout":
        return dropout(graph, x, call.p)
    channels = x.shape[:2] + (1,) * (len(x.shape) - 2)
    return combine(graph, "Mul", x, dropout(graph, graph.filled(channels, 1), call.p))


@handles("bernoulli")
def _bernoulli(graph: Graph, call: Call) -> Node:
    chances = graph.constant(call.x if call.p is None else call.p).unique()
    if chances.numel() > 1:
        raise Unsupported(RANDOM)
    return _coins(graph, call.shape, call.p if isinstance(call.p, float) else float(chances))


@handles("rand rand_like")
def _uniform(graph: Graph, call: Call) -> Node:
    node = graph.refuse(RANDOM, [], call.shape)
    node.uniform_from = 0.0
    return node


def from_uniform(graph: Graph, call: Call) -> Node | None:
    """Knows coins that are tossed as `(chance + rand).floor()`, or as `rand < chance`."""
    start = call.x.uniform_from if isinstance(call.x, Node) else None
    if start is None:
        return None
    if call.name == "floor":
        return _coins(graph, call.shape, start)
    if not isinstance(call.other, (int, float)):
        return None
    if call.name in ("lt", "le", "gt", "ge"):
        below = call.other - start
        return _coins(graph, call.shape, below if call.name[0] == "l" else 1 - below)
    if call.name != "add":
        return None
    node = graph.refuse(RANDOM, [], call.shape)
    node.uniform_from = start + call.other * call.alpha
    return node
