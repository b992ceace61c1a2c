"""One batch of arrays as the xarxa_arrays of a trainer's step."""

import math
from typing import Any

import numpy as np

from . import _structs
from ._arrays import address_of, as_floats
from ._cells import Array
from ._native import Native


class Layout:
    """The batches that need no reader: those that are just as the model takes them."""

    def __init__(self, model: Native, output_shape: tuple[int, ...]) -> None:
        facts, shape = model.facts, model.input_shape
        self._input_shape, self._members = shape, dict[str, int]()
        if facts["tokens"]:
            self._members = {"steps": shape[0]}
        elif len(shape) == 2:
            self._members = {"steps": shape[0], "channels": shape[1]}
        else:
            self._members = dict(zip(("channels", "height", "width"), shape, strict=False))
        is_plain = len(output_shape) == 1 and "offsets" not in model.reader
        # Numbers may be the names of classes, and not their places.
        self._takes_labels = is_plain and facts["task"] == "classify" and not facts["names"]
        self._takes_targets = is_plain and facts["task"] == "regress"
        self._outputs = math.prod(output_shape)

    def view(self, x: Any, y: Any) -> tuple[_structs.Arrays, Array, Array] | None:
        """With the arrays that it points to."""
        if type(x) is not np.ndarray or type(y) is not np.ndarray or x.dtype.kind not in "biuf":
            return None
        if x.shape[1:] != self._input_shape or y.shape[:1] != x.shape[:1]:
            return None
        batch = _structs.Arrays(count=len(x), **self._members)
        if self._takes_labels and y.ndim == 1 and y.dtype.kind in "biu":
            targets = y.astype(np.int32)
            if y.itemsize > 2 and y.dtype != np.int32 and np.count_nonzero(targets != y):
                return None
            batch.labels = address_of(targets)
        elif (
            self._takes_targets
            and y.ndim < 3
            and y.size == len(x) * self._outputs
            and y.dtype.kind in "biuf"
        ):
            targets = as_floats(y)
            batch.targets, batch.outputs = address_of(targets), self._outputs
        else:
            return None
        x = as_floats(x)
        batch.floats = address_of(x)
        return batch, x, targets
