"""Keywords' values, written as the command would get them, in the library's structs."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _structs
from ._library import Handle, c, encode

#: Their lists may be empty.
_NAMING_NOTHING_BY_DEFAULT = (
    "ignore",
    "categorical",
    "numeric",
    "known",
    "series",
    "freeze",
    "reset",
)


def spell(name: str, value: Any, in_list: bool = False) -> str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return repr(float(value))
    if isinstance(value, np.ndarray) and not in_list:
        return spell(name, value.tolist())
    if isinstance(value, Iterable) and not in_list and not isinstance(value, Mapping | bytes):
        return ",".join(spell(name, each, in_list=True) for each in value)
    raise TypeError(
        f"`{name}` should be a number, a str, a bool, a path or a list of those, "
        f"not {'a list with a ' * in_list}{type(value).__name__}"
    )


class Options:
    """One of each struct. The addresses, and the views of them, last as long as this."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.handle = Handle(c.options_free).fill(c.options_create)
        for name, value in given.items():
            text = spell(name, value) or ("none" if name == "augment" else "")
            if text or name not in _NAMING_NOTHING_BY_DEFAULT:
                c.options_set(self.handle, name.encode(), encode(text, f"`{name}`"))

    def address(self, struct: str) -> int:
        return int(getattr(c, f"options_{struct}")(self.handle))

    @property
    def data(self) -> _structs.DataOptions:
        return _structs.DataOptions.from_address(self.address("data"))

    @property
    def train(self) -> _structs.TrainOptions:
        return _structs.TrainOptions.from_address(self.address("train"))

    @property
    def predictor(self) -> _structs.PredictorOptions:
        return _structs.PredictorOptions.from_address(self.address("predictor"))

    @property
    def export(self) -> _structs.ExportOptions:
        return _structs.ExportOptions.from_address(self.address("export"))
