"""A model of the library's that no longer changes.

Whatever would change one works on a copy, which then takes its place in the `Model`. So any thread
may predict while another trains or closes, a failure leaves the model as it was, and a fork finds
no lock taken.
"""

import ctypes
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._arrays import as_floats, as_numbers
from ._cells import Array
from ._errors import InputError
from ._library import Handle, c, decode, encode, take_json, take_shape


def new_model(create: Callable[..., int], *arguments: Any) -> Handle:
    return Handle(c.model_free).fill(create, *arguments)


def _as_given(names: list[str]) -> list[Any]:
    """A table's classes are words to the library, though the caller's were numbers or booleans."""
    if set(names) <= {"False", "True"}:
        return [name == "True" for name in names]
    try:
        numbers = [int(name) if name.lstrip("-").isdigit() else float(name) for name in names]
    except ValueError:
        return names
    return (
        numbers
        if list(map(str, numbers)) == names and np.isfinite(np.array(numbers, float)).all()
        else names
    )


def _fitting(
    tensors: Mapping[str, Any], shapes: dict[str, tuple[int, ...]], strict: bool
) -> dict[str, Array]:
    """Those of a caller's state_dict that have a place, as floats."""
    missing, extra = (
        [
            str(name)
            for name in names
            if name not in others and not str(name).endswith("num_batches_tracked")
        ]
        for names, others in ((shapes, tensors), (tensors, shapes))
    )
    if strict and (missing or extra):
        faults = [("lacks", missing), ("has, and the model does not,", extra)]
        listed = " and ".join(f"{verb} {', '.join(names)}" for verb, names in faults if names)
        raise InputError(f"the state_dict {listed}; give strict=False to take what fits")
    taken = {}
    for name, shape in shapes.items():
        if name not in tensors:
            continue
        taken[name] = values = as_floats(as_numbers(tensors[name], f"'{name}'"))
        if values.shape != shape:
            raise InputError(f"'{name}' should have the shape {shape}, not {values.shape}")
    return taken


class Native:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self.input_shape = take_shape(c.model_input_shape, handle)
        #: The predictors that no call is using, by their options.
        self.idle: dict[Any, list[Any]] = {}

    @classmethod
    def from_bytes(cls, contents: bytes) -> "Native":
        return cls(new_model(c.model_load_memory, contents, len(contents)))

    def to_bytes(self) -> bytes:
        size = ctypes.c_size_t()
        saved = Handle(c.bytes_free).fill(
            lambda place: int(c.model_save_memory(self.handle, place, ctypes.byref(size)))
        )
        return bytes((ctypes.c_char * size.value).from_address(saved.address or 0))

    def copy(self) -> Handle:
        return new_model(c.model_copy, self.handle)

    def describe(self, batch: int = 0, precision: bytes | None = None) -> dict[str, Any]:
        return dict(take_json(c.model_describe, self.handle, batch, precision))

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        return self.describe()

    @functools.cached_property
    def reader(self) -> dict[str, Any]:
        return self.facts["reader"] or {}

    @property
    def columns(self) -> list[dict[str, Any]]:
        """Those of its table, if it was made for one."""
        return list(self.reader.get("table", {}).get("columns", []))

    @property
    def window(self) -> int:
        return int(self.reader.get("table", {}).get("window", 0))

    @functools.cached_property
    def classes(self) -> list[Any] | None:
        count = c.model_class_count(self.handle)
        if self.facts["task"] == "multilabel":
            count = take_shape(c.model_output_shape, self.handle)[-1]
        if not count:
            return None
        names = self.facts["names"] or []
        return [*(_as_given(names) if names else []), *range(len(names), count)]

    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        return {
            decode(c.model_tensor_name(self.handle, index)): take_shape(
                c.model_tensor_shape, self.handle, index
            )
            for index in range(c.model_tensor_count(self.handle))
        }

    def tensors(self) -> dict[str, Array]:
        tensors = {
            name: np.empty(shape, np.float32) for name, shape in self.tensor_shapes().items()
        }
        for name, values in tensors.items():
            c.model_get_tensor(self.handle, name.encode(), values.ctypes.data, values.size)
        return tensors

    def with_tensors(self, tensors: Mapping[str, Array]) -> "Native":
        changed = self.copy()
        for name, given in tensors.items():
            values = np.ascontiguousarray(given, np.float32)
            c.model_set_tensor(changed, encode(name, "a name"), values.ctypes.data, values.size)
        return Native(changed)

    def state_dict(self) -> dict[str, Array]:
        """That of the PyTorch module that it was made from, if there is one."""
        if not (record := decode(c.model_module(self.handle))):
            return self.tensors()
        from ._torch.record import module_state

        return module_state(record, self.tensors(), self.facts["steps"])

    def with_state_dict(self, tensors: Mapping[str, Any], strict: bool) -> "Native":
        if not (record := decode(c.model_module(self.handle))):
            return self.with_tensors(_fitting(tensors, self.tensor_shapes(), strict))
        from ._torch.record import model_tensors

        state = self.state_dict()
        given = _fitting(tensors, {key: each.shape for key, each in state.items()}, strict)
        return self.with_tensors(model_tensors(record, state, given))
