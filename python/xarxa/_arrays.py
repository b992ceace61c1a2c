"""Anything that NumPy takes for an array, as the library's samples."""

import contextlib
import ctypes
import numbers
import sys
import weakref
from typing import Any

import numpy as np

from . import _structs
from ._cells import Array, Coded, Texts, categories_of, code, is_missing
from ._errors import InputError

_FLOAT = np.dtype(np.float32)
#: How the dtypes of NumPy, pandas and PyTorch begin.
_BOOLEANS = ("bool", "torch.bool")


def _is_row(given: Any) -> bool:
    return isinstance(given, list | tuple) or getattr(given, "ndim", 0) > 0


def _leave_pytorch(given: Any, name: str) -> Any:
    """NumPy takes no tensor that needs a gradient, is on a GPU, or is of bfloat16."""
    if (torch := sys.modules.get("torch")) is None:
        return given
    if isinstance(given, torch.utils.data.Dataset | torch.utils.data.DataLoader):
        raise TypeError(
            f"{name} should be a tensor of all the samples, with y beside it, not a "
            f"{type(given).__name__}; or give each batch to a step of model.trainer()"
        )
    if not isinstance(given, torch.Tensor):
        return given
    return given.detach().to("cpu", torch.float32 if given.dtype == torch.bfloat16 else None)


def as_array(given: Any, name: str) -> Array:
    if type(given) is np.ndarray:
        return given
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        wide = np.float64 if given.dtype.kind in "biuf" else object
        return np.asarray(np.ma.filled(given.astype(wide), np.nan))
    given, is_list = _leave_pytorch(given, name), type(given) in (list, tuple)
    if is_list and np.ma.MaskedArray in set(map(type, given)):
        given = [as_array(each, name) for each in given]  # NumPy would drop their masks
    try:
        array = np.asarray(given)
        if array.dtype.kind == "O" and is_list and any(map(_is_row, array.flat)):
            raise ValueError("they have several")  # as NumPy does itself from 1.24 on
    except ValueError as error:
        raise ValueError(f"{name} should be an array whose rows are of one size: {error}") from None
    except (RuntimeError, TypeError) as error:
        raise TypeError(f"{name} cannot be made an array: {error}") from None
    if array.ndim == 0 and array.dtype.kind in "OSU":
        hint = f"; give {name}.toarray()" if hasattr(given, "toarray") else ""
        raise TypeError(f"{name} should be an array, not {type(given).__name__}{hint}")
    # NumPy writes a NaN among words as the word "nan".
    return np.array(given, object) if array.dtype.kind in "SU" and is_list else array


def _unboxed(given: Any, name: str) -> Array:
    """Objects that are all numbers, or missing, become numbers."""
    array = as_array(given, name)
    if array.dtype.kind != "O":
        return array
    cells = array.ravel().tolist()
    if not all(isinstance(each, numbers.Number | np.bool_) or is_missing(each) for each in cells):
        return array
    plain = np.array([np.nan if is_missing(each) else each for each in cells]).reshape(array.shape)
    try:  # a Decimal, a Fraction and an integer beyond 64 bits are still objects
        return plain.astype(np.float64) if plain.dtype.kind == "O" else plain
    except OverflowError:
        raise InputError(f"{name} has a number beyond 1e308; remove it, or scale it") from None


def as_numbers(given: Any, name: str) -> Array:
    """In row-major order, aligned, and in this machine's byte order: a copy only where needed."""
    array = _unboxed(given, name)
    if array.dtype.kind not in "biuf":
        hint = "; words and dates go in a DataFrame, or a dict of columns" * (name[0] == "x")
        raise TypeError(f"{name} should hold real numbers, and its dtype is {array.dtype}{hint}")
    if array.ndim > _structs.MAX_RANK:
        raise InputError(f"{name} has {array.ndim} axes, and samples have at most 4")
    if array.dtype.itemsize > 8:
        return array.astype(np.float64, order="C")
    if array.dtype.isnative and array.flags.c_contiguous and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def as_floats(array: Array) -> Array:
    """Of real numbers. One that is too large becomes infinite, and the library names it."""
    flags = array.flags
    if array.dtype is _FLOAT and flags.c_contiguous and flags.aligned:
        return array
    with np.errstate(over="ignore"):
        return array.astype(_FLOAT, order="C")


def address_of(array: Any) -> int:
    """Of a contiguous one. The first way takes 0.3 µs, and the second 0.9."""
    try:
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    except (TypeError, ValueError):  # it is read-only, or empty
        return int(array.ctypes.data)


def pad(given: Any, name: str) -> tuple[Any, Array | None]:
    """A list of sequences of several lengths becomes one array, and those lengths."""
    is_list = type(given) in (list, tuple) or (
        isinstance(given, np.ndarray) and given.dtype.kind == "O" and given.ndim == 1
    )
    if not is_list or not all(map(_is_row, given)):
        return given, None
    lengths = np.array([len(each) for each in given])
    if len(set(lengths.tolist())) < 2:
        return list(given), None
    rows = [as_numbers(each, f"{name}[{index}]") for index, each in enumerate(given)]
    for index, row in enumerate(rows):
        if row.shape[1:] != rows[0].shape[1:] or row.ndim > 2:
            raise InputError(
                f"{name}[{index}] is {row.shape} and {name}[0] is {rows[0].shape}; samples have "
                "one shape, or are sequences that differ only in their first axis"
            )
    kind = np.result_type(*{row.dtype for row in rows if row.size})
    padded = np.zeros((len(rows), lengths.max(), *rows[0].shape[1:]), kind)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    return padded, lengths


def as_targets(given: Any, name: str) -> Array | Coded:
    """Words are classes: in the order of their bytes, or of a Categorical's categories."""
    coded = given if isinstance(given, Coded) else categories_of(given, name)
    if coded:
        return coded
    array = _unboxed(given, name)
    if array.dtype.kind not in "OSUT":
        return as_numbers(array, name)
    codes, words = code(array, name)
    order = sorted(range(len(words)), key=words.__getitem__)
    return Coded(np.append(np.argsort(order), -1)[codes], [words[each] for each in order])


def name_booleans(y: Any) -> Coded | None:
    """As classes they need their names, or they would come back as 0 and 1."""
    is_typed = getattr(y, "ndim", 0) == 1 and str(getattr(y, "dtype", "")).startswith(_BOOLEANS)
    is_listed = type(y) is list and y and all(isinstance(each, bool | np.bool_) for each in y)
    if not is_typed and not is_listed:
        return None
    return Coded(np.nan_to_num(as_numbers(y, "y") * 1.0, nan=-1).astype(int), ["False", "True"])


def _describe(array: Array) -> _structs.Array:
    sizes = (ctypes.c_int64 * _structs.MAX_RANK)(*array.shape)
    return _structs.Array(array.ctypes.data, array.dtype.str[1:].encode(), array.ndim, sizes)


def pin(array: Array) -> object:
    """While the result lives, the array's memory can be neither resized nor unmapped."""
    owner: Any = array
    while isinstance(owner, np.ndarray) and owner.base is not None:
        owner = owner.base
    if isinstance(owner, np.ndarray):
        return array, weakref.ref(owner)  # which resize() heeds, even with refcheck=False
    with contextlib.suppress(TypeError):
        return array, memoryview(owner)
    return array


class Samples:
    """A xarxa_samples, with all that it points to."""

    def __init__(self, x: Any, y: Any, lengths: Any, weights: Any, suffix: str = "") -> None:
        self.name = f"x{suffix}"
        self._struct = _structs.Samples()
        self._kept: list[object] = []
        x, own_lengths = pad(x, self.name)
        if own_lengths is not None and lengths is not None:
            raise TypeError(f"{self.name} has sequences of their own lengths; leave `lengths` out")
        self.x = self._lend("x", as_numbers(x, self.name))
        lengths = lengths if own_lengths is None else own_lengths
        for member, given in (("lengths", lengths), ("sample_weights", weights)):
            if given is not None:
                self._lend(member, as_numbers(given, f"`{member}`"))
        if y is not None:
            self._add_targets(y, f"y{suffix}", lengths)
        self.address = ctypes.addressof(self._struct)

    def _lend(self, member: str, array: Array) -> Array:
        self._kept.append(pin(array))
        setattr(self._struct, member, _describe(array))
        return array

    def _add_targets(self, y: Any, name: str, lengths: Any) -> None:
        y, own_lengths = pad(y, name)
        if own_lengths is not None and not np.array_equal(own_lengths, lengths):
            raise InputError(
                f"the rows of {name} differ in length, and not as the sequences of {self.name} "
                "do; give a target for each step, or as many for each sample"
            )
        targets = as_targets(y, name)
        if isinstance(targets, Coded):
            names = Texts(Coded(np.arange(len(targets.words)), targets.words), name)
            self._kept.append(names)
            self._struct.classes, self._struct.class_count = names.address, len(targets.words)
            targets = np.where(targets.codes < 0, _structs.IGNORE, targets.codes.astype(np.int32))
        self._lend("y", np.ascontiguousarray(targets) if targets.ndim else targets)

    def checksum(self) -> bytes:
        """Of an `x` that the library reads where it lies. Rows that change places change it too."""
        if self.x.dtype not in (np.float32, np.uint8):
            return b""
        lanes = 1021  # a prime, so that rows seldom start in the same one
        words = self.x.reshape(-1).view(f"u{self.x.itemsize}")
        whole = len(words) - len(words) % lanes
        sums = words[:whole].reshape(-1, lanes).sum(axis=0, dtype=words.dtype)
        return bytes(sums.tobytes() + words[whole:].tobytes())
