"""Names the layers after the module's tensors, and says which are frozen, tied or used again."""

from __future__ import annotations

import math
import re
from typing import Any

import torch

from .values import Node, Part, Place, Unsupported, Weight, is_learned

_LONGEST_NAME = 90  # the importer takes 100 bytes
_STATISTICS = ("running_mean", "running_var")


def _kind(node: Node) -> str:
    return str(node.attributes["line"].split()[0])


def _wanted_name(node: Node) -> str:
    """That which makes its tensors' names the module's own, where there is one."""
    weights = {role: each.name for role, each in node.tensors.items() if isinstance(each, Weight)}
    for role, name in weights.items():
        if name.endswith(f".{role}"):
            return name.removesuffix(f".{role}")
    first = next(iter(weights.values()), node.place.path)
    return re.sub(r"(^|[._])weight(_ih)?(?=_|$)", "", first).lstrip("_")


def _changes(node: Node, role: str) -> bool:
    value = node.tensors[role]
    is_statistic = role in _STATISTICS and node.learns_statistics
    return is_learned(value) or (is_statistic and isinstance(value, Weight))


def _whole_table(node: Node) -> None:
    """The rows beyond those in use decay in PyTorch too, and serve for longer sequences."""
    weight = node.tensors["weight"]
    part, (_, steps, width) = weight.part(), node.shape
    is_start = part and part.squeezed() == Part(weight.name, 0, (steps, width), (width, 1))
    if is_start and weight.whole.shape[-1] == width and weight.whole.numel() > steps * width:
        node.tensors["weight"] = Weight(weight.name, True, weight.whole, weight.whole)
        node.attributes["line"] += f" steps={weight.whole.numel() // width}"


class Links:
    """Takes the Layer nodes in their order."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}  #: by the model's names: a Weight, a tensor or a number
        self.parts: dict[str, Part] = {}  #: those of them that go back into the module's
        self.changing: dict[str, Place] = {}  #: the module's tensors that training changes
        self._names = {"input"}
        self._owners: dict[Any, Node] = {}
        self._tables: dict[Part, Node] = {}
        self._shared: set[Node] = set()
        self._reused: set[Node] = set()
        self._taken: dict[str, torch.Tensor] = {}

    def add(self, node: Node) -> None:
        if _kind(node) == "positions":
            _whole_table(node)
        parts = {role: self._part(node, role) for role in node.tensors if _changes(node, role)}
        fixed = {
            role: each.part()
            if isinstance(each, Weight)
            else id(each)
            if torch.is_tensor(each)
            else each
            for role, each in node.tensors.items()
            if role not in parts
        }
        words = []
        if "bias" not in node.tensors and _kind(node) in ("linear", "conv", "convtranspose"):
            words.append("bias=no")
        name = node.attributes["name"] = self._unique(_wanted_name(node))
        owner = self._owners.setdefault((_kind(node), *parts.items(), *fixed.items()), node)
        if parts and owner is not node and owner not in self._shared:
            self._reused.add(owner)
            words.append(f"reuse={owner.attributes['name']}")
        else:
            words += self._own_words(node, name, parts)
        node.attributes["links"] = " ".join(words)

    def _own_words(self, node: Node, name: str, parts: dict[str, Part]) -> list[str]:
        words, roles = [], list(node.tensors)
        if _kind(node) in ("linear", "embedding") and "weight" in parts:
            owner = self._tables.setdefault(parts["weight"], node)
            if owner is not node:
                words.append(self._tie(node, owner))
                roles.remove("weight")
        for role in roles:
            value = self.values[f"{name}.{role}"] = node.tensors[role]
            if role in parts:
                self._take(node, value, parts[role])
            part = value.part() if isinstance(value, Weight) else None
            if part and value.whole.is_floating_point():
                self.parts[f"{name}.{role}"] = part
        frozen = [role for role in roles if role not in parts and role not in _STATISTICS]
        if not parts and not node.learns_statistics:
            return [*words, "frozen=yes"]
        return words + [f"frozen={','.join(frozen)}"] * bool(frozen)

    def _tie(self, node: Node, owner: Node) -> str:
        tensor = node.tensors["weight"].name
        if _kind(node) != "linear" or owner in self._reused:
            raise self._used_twice(tensor)
        self._shared.update((node, owner))
        return f"tie={owner.attributes['name']}"

    def _unique(self, wanted: str) -> str:
        base = re.sub(r"[^\w.]", "_", wanted, flags=re.ASCII)[-_LONGEST_NAME:] or "layer"
        name, count = base, 1
        while name.lower() == "input" or name in self._names:
            count += 1
            name = f"{base}.use{count}"
        self._names.add(name)
        return name

    def _part(self, node: Node, role: str) -> Part:
        weight = node.tensors[role]
        part: Part | None = weight.part()
        if part is None:
            raise Unsupported(f"it takes unevenly spaced elements of the trained '{weight.name}'")
        return part.squeezed()

    def _take(self, node: Node, weight: Weight, part: Part) -> None:
        """An element that training changes must have one place in the model."""
        taken = self._taken.setdefault(
            weight.name, torch.zeros(weight.whole.shape, dtype=torch.bool)
        )
        before = int(taken.count_nonzero())
        part.of(taken).fill_(True)
        self.changing.setdefault(weight.name, node.place)
        if int(taken.count_nonzero()) - before != math.prod(part.sizes):
            raise self._used_twice(weight.name)

    def partly_used(self) -> list[str]:
        """The tensors that training changes, but of which the model lacks some elements."""
        return [name for name, taken in self._taken.items() if not taken.all()]

    def _used_twice(self, tensor: str) -> Unsupported:
        return Unsupported(
            f"it uses elements of '{tensor}' that {self.changing[tensor]} uses too; xarxa shares "
            "a whole layer's tensors, or an embedding's or a linear's matrix with a later linear"
        )
