"""What is known of each live tensor, and which of them a change in place has made stale.

Nothing here keeps a tensor alive, so tracing takes the memory of a prediction.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils.weak import WeakIdKeyDictionary


def storage_of(tensor: torch.Tensor) -> Any:
    return StorageWeakRef(tensor.untyped_storage()) if tensor.layout == torch.strided else None


def _geometry(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset()


class Memory:
    def __init__(self) -> None:
        #: A tensor's value, and how often its storage had been written to when it got that.
        self._known = WeakIdKeyDictionary()
        self._writes: dict[Any, list[tuple[Any, ...]]] = {}

    def know(self, tensor: torch.Tensor, value: Any, is_write: bool = False) -> None:
        """None makes it a constant."""
        if is_write:
            self._writes.setdefault(storage_of(tensor), []).append(_geometry(tensor))
        self._known[tensor] = value, len(self._writes.get(storage_of(tensor), ()))

    def value(self, tensor: torch.Tensor) -> Any:
        value = self._known.get(tensor, (None, 0))[0]
        return tensor if value is None else value

    def is_stale(self, tensor: torch.Tensor) -> bool:
        writes = self._writes.get(storage_of(tensor), [])[self._known.get(tensor, (None, 0))[1] :]
        if not writes:
            return False
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        marks = torch.zeros(size, dtype=torch.bool)
        for geometry in writes:
            marks.as_strided(*geometry).fill_(True)
        return bool(marks.as_strided(*_geometry(tensor)).any())
