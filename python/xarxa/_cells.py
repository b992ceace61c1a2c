"""Words and other objects as the library's texts: each distinct one is encoded once."""

import datetime
import os
import sys
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ._library import encode

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


class Coded(NamedTuple):
    """Cells as places in a list of words. That of a missing cell is -1."""

    codes: Array
    words: list[str]


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(cell != cell)
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and (cell is pandas.NA or cell is pandas.NaT))


def _word(cell: Any, name: str) -> str:
    """As a CSV file would have it."""
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, bytes | os.PathLike):
        return os.fsdecode(cell)
    if isinstance(cell, datetime.timedelta):
        return repr(cell.total_seconds())
    own_str: object = type(cell).__str__
    is_opaque = own_str is object.__str__ and not isinstance(cell, int | float)
    if is_opaque or isinstance(cell, Sequence | Set | Mapping | np.ndarray | np.complexfloating):
        raise TypeError(
            f"{name} has a cell that is a {type(cell).__name__}, and not a number, a word or a "
            "date; leave it out, or join several labels into one str"
        )
    return str(cell)


def categories_of(column: Any, name: str) -> Coded | None:
    """Of a pandas Categorical, or a Series or an index of them."""
    if getattr(getattr(column, "dtype", None), "name", None) != "category":
        return None
    values = getattr(column, "array", column)
    return Coded(np.asarray(values.codes), [_word(each, name) for each in values.categories])


def code(cells: Array, name: str) -> Coded:
    """Cells that are written alike get one code."""
    places: dict[str, int] = {}
    codes = [
        places.setdefault(cell, len(places))
        if type(cell) is str
        else -1
        if is_missing(cell)
        else places.setdefault(_word(cell, name), len(places))
        for cell in cells.ravel().tolist()
    ]
    return Coded(np.array(codes, np.intp).reshape(cells.shape), list(places))


class Texts:
    """An array of pointers to C strings, with NULL for a missing cell."""

    def __init__(self, coded: Coded, name: str) -> None:
        encoded = [encode(word, f"a cell of {name}") + b"\0" for word in coded.words]
        self._bytes = np.frombuffer(b"".join(encoded) + b"\0", np.uint8)
        starts = np.cumsum([self._bytes.ctypes.data, *map(len, encoded)], dtype=np.uintp)
        starts[-1] = 0
        self._pointers = starts[coded.codes]
        self.address: int = self._pointers.ctypes.data
