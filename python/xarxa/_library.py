"""Loads libxarxa, turns its failures into exceptions, and owns its handles.

ctypes releases the GIL for every call.
"""

import _thread
import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, cast

from . import _structs
from ._errors import DeviceError, DivergedError, InputError
from ._signatures import SIGNATURES, TYPES

_EXCEPTIONS = {
    _structs.ERROR_USAGE: ValueError,
    _structs.ERROR_INPUT: InputError,
    _structs.ERROR_IO: OSError,
    _structs.ERROR_MEMORY: MemoryError,
    _structs.ERROR_DEVICE: DeviceError,
    _structs.ERROR_DIVERGED: DivergedError,
}


def _find_library() -> str:
    if os.environ.get("XARXA_LIBRARY"):
        return os.environ["XARXA_LIBRARY"]
    # An editable installation has two folders: the sources', and the built files'.
    for folder in sys.modules[__name__.rpartition(".")[0]].__path__:
        if os.path.exists(path := os.path.join(folder, "libxarxa.so")):
            return path
    raise ImportError(
        "xarxa's sources have no library beside them; install the package with pip, or set "
        "XARXA_LIBRARY to the path of a libxarxa.so that was built from them"
    )


def _check(status: int, *_: Any) -> int:
    if status in (_structs.OK, _structs.CANCELLED):
        return status
    message, number = decode(c.error_message()), c.error_number()
    from ._messages import respell  # which asks the library for its options

    if status == _structs.ERROR_IO and number:
        raise OSError(number, respell(message))  # which picks FileNotFoundError and its kin
    raise _EXCEPTIONS.get(status, RuntimeError)(respell(message))


def _bind(path: str) -> Any:
    functions = SimpleNamespace()
    try:
        library = ctypes.CDLL(path)
        for name, signature in SIGNATURES.items():
            result, *parameters = signature.split()
            function = library[f"xarxa_{name}"]
            function.restype = TYPES[result]
            function.argtypes = [TYPES[each] for each in parameters]
            if result == "status":
                function.errcheck = _check  # type: ignore[assignment]
            setattr(functions, name, function)
    except (OSError, AttributeError) as error:
        raise ImportError(f"cannot use xarxa's library ({error}); install xarxa again") from None
    return functions


c = _bind(_find_library())


#: What each handle needs to outlive it. The cycle collector finalises in any order, and so must not
#: see those as garbage yet.
_needs: dict[int, object] = {}


def _own(pointer: SimpleNamespace, free: Callable[..., None]) -> Iterator[None]:
    """Frees the object when it is itself dropped.

    Python drops a Ctrl-C that it raises in a finaliser, so that is sent again. A __del__ could get
    it before any `try`; a generator resumes inside one.
    """
    is_finalizing = sys.is_finalizing
    try:
        try:
            yield
        except GeneratorExit:
            if not is_finalizing():
                free(vars(pointer).pop("_as_parameter_"))  # a later use gets an exception
                _needs.pop(id(pointer), None)
    except KeyboardInterrupt:
        _thread.start_new_thread(_thread.interrupt_main, ())  # to arrive once this has ended


class Handle:
    """Owns an object of the library's, and frees it when nothing refers to it.

    Nothing frees it sooner, so no thread can pull it from under another's call.
    """

    __slots__ = ("_as_parameter_", "_owner")

    def __init__(self, free: Callable[..., None], needs: object = None) -> None:
        self._as_parameter_ = pointer = SimpleNamespace(_as_parameter_=ctypes.c_void_p())
        self._owner = _own(pointer, free)
        next(self._owner)
        _needs[id(pointer)] = needs

    def fill(self, create: Callable[..., int], *arguments: Any) -> "Handle":
        """`create` gives the new object through its first parameter."""
        create(ctypes.byref(self._as_parameter_._as_parameter_), *arguments)
        return self

    @property
    def address(self) -> int | None:
        return cast(int | None, self._as_parameter_._as_parameter_.value)

    def __reduce__(self) -> Any:
        raise TypeError("a stream or a trainer cannot be pickled or copied; its model can")


def encode(text: str, name: str) -> bytes:
    if "\0" in text:
        raise ValueError(f"{name} has a NUL character, which would cut it short; remove it")
    return text.encode("utf-8", "surrogateescape")


def decode(text: bytes | None) -> str:
    return (text or b"").decode("utf-8", "replace")


def encode_path(path: Any, name: str) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{name} should be a str or a path, not {type(path).__name__}")
    return encode(os.fsdecode(path), name)


def take_text(give: Callable[..., int], *arguments: Any) -> str:
    text = Handle(c.bytes_free).fill(give, *arguments)
    return decode(ctypes.string_at(text.address or 0))


def take_json(give: Callable[..., int], *arguments: Any) -> Any:
    return json.loads(take_text(give, *arguments))


def take_shape(give: Callable[..., int], *arguments: Any) -> tuple[int, ...]:
    sizes = (ctypes.c_int64 * _structs.MAX_RANK)()
    rank = give(*arguments, sizes)
    return tuple(sizes[:rank])
