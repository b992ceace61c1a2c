"""How a model's tensors make up a module's state_dict. The model keeps this; it needs no PyTorch.

The record is JSON:
  tensors   for each of the module's: its `shape` and `type`; the `parts` that the model's tensors
            are of it; its `values` where those do not cover it; and of a counter, what a `step`
            adds. One that `is_constant` went into the network's own constants
  keys      the state_dict's, in order, each with its tensor's name: tied ones share that
"""

from __future__ import annotations

import base64
import json
import math
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .._cells import Array
from .._errors import InputError


def pack(values: Array) -> str:
    return base64.b64encode(zlib.compress(values.tobytes(), 1)).decode()


def _start(entry: dict[str, Any]) -> Array:
    if "values" not in entry:
        return np.zeros(entry["shape"], entry["type"])
    stored = zlib.decompress(base64.b64decode(entry["values"]))
    return np.frombuffer(stored, entry["type"]).reshape(entry["shape"]).copy()


def _part_of(whole: Array, part: dict[str, Any]) -> Array:
    offset, sizes, strides = part["offset"], part["sizes"], part["strides"]
    last = offset + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    if min([offset, *sizes, *strides]) < 0 or last >= whole.size:
        raise ValueError("a part lies outside its tensor")
    return as_strided(
        whole.reshape(-1)[offset:], sizes, [each * whole.itemsize for each in strides]
    )


def _assemble(entry: dict[str, Any], tensors: Mapping[str, Array], steps: int) -> Array:
    whole = _start(entry)
    for part in entry["parts"]:
        own = tensors[part["tensor"]]
        if own.size != math.prod(part["sizes"]) == whole.size:
            return own  # a last layer that was made anew, for other classes
        _part_of(whole, part)[...] = own.reshape(part["sizes"])
    if "step" in entry:
        whole += entry["step"] * steps
    return whole


def module_state(record: str, tensors: Mapping[str, Array], steps: int) -> dict[str, Array]:
    """The module's state_dict, from the tensors of a model that has taken so many steps."""
    try:
        known = json.loads(record)
        built = {name: _assemble(each, tensors, steps) for name, each in known["tensors"].items()}
        return {key: built[name] for key, name in known["keys"].items()}
    except (AttributeError, KeyError, TypeError, ValueError, zlib.error) as error:
        raise InputError(
            f"the model's record of its PyTorch module does not fit its tensors ({error}); "
            "make it again with from_torch()"
        ) from error


def model_tensors(
    record: str, state: Mapping[str, Array], given: Mapping[str, Array]
) -> dict[str, Array]:
    """The reverse, for entries that are to replace those of the model's present `state`."""
    known, tensors = json.loads(record), {}
    first_keys: dict[str, str] = {}
    for key, values in given.items():
        entry = known["tensors"][known["keys"][key]]
        first = first_keys.setdefault(known["keys"][key], key)
        if first != key and not np.array_equal(values, given[first]):
            raise InputError(f"'{key}' differs from '{first}', and the module ties them")
        held = state[key].astype(np.float32)
        for part in entry["parts"]:
            if held.shape != tuple(entry["shape"]):  # made anew
                tensors[part["tensor"]] = held = values
                continue
            tensors[part["tensor"]] = _part_of(values, part)
            if not entry.get("is_constant"):
                _part_of(held, part)[...] = tensors[part["tensor"]]
        is_counter = key.endswith("num_batches_tracked") or "step" in entry
        if not is_counter and not np.array_equal(held, values, equal_nan=True):
            raise InputError(
                f"'{key}' differs from the module's, and is no layer's own in the model; load the "
                "state_dict into the module, and call from_torch() again"
            )
    return tensors
