"""Pictures in memory, of any size."""

import ctypes
import sys
from typing import Any

import numpy as np

from . import _structs
from ._arrays import as_numbers, pin
from ._errors import InputError
from ._library import c, encode

_CHANNELS = {"grey": 1, "grey16": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}


def _is_pillow(given: Any) -> bool:
    return "PIL.Image" in sys.modules and isinstance(given, sys.modules["PIL.Image"].Image)


def is_picture(given: Any) -> bool:
    return isinstance(given, Picture | bytes) or _is_pillow(given)


def _pixels_of(image: Any) -> Any:
    from PIL import ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode in ("I", "F"):
        raise InputError(
            f"a picture has 8 or 16 bits a channel, and this one's mode is {image.mode}"
        )
    if image.mode.startswith("I;16"):
        return np.asarray(image)
    if "transparency" in image.info or image.mode.endswith(("A", "a")):
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))


def stack_pillows(given: Any) -> Any:
    """NumPy alone would take a palette's places for greys, and greys of two sizes for sequences."""
    if not isinstance(given, list | tuple) or not given or not all(map(_is_pillow, given)):
        return given
    pixels = list(map(_pixels_of, given))
    for index, each in enumerate(pixels):
        if (each.shape, each.dtype) != (pixels[0].shape, pixels[0].dtype):
            raise InputError(
                f"picture {index} is {each.shape} of {each.dtype}, and picture 0 is "
                f"{pixels[0].shape} of {pixels[0].dtype}; resize() and convert() them alike, or "
                "give their folder"
            )
    return np.stack(pixels)


class Picture:
    """A picture that a model converts, resizes and crops as it did those of its training.

    `source` is a Pillow image, the bytes of a file, or an array of uint8 that is HxW, HxWx3 or
    HxWx4 (or HxW of uint16). For an array from OpenCV, give format="bgr" or "bgra".
    """

    __module__ = "xarxa"

    def __init__(self, source: Any, format: str | None = None) -> None:
        if isinstance(source, bytes):
            self._kept: object = source
            start = ctypes.cast(ctypes.c_char_p(source), ctypes.c_void_p)
            self._struct = _structs.Picture(file=start, file_size=len(source))
            return
        pixels = as_numbers(_pixels_of(source) if _is_pillow(source) else source, "the picture")
        channels = pixels.shape[2] if pixels.ndim == 3 else int(pixels.ndim == 2)
        is_deep = pixels.dtype == np.uint16
        usual = "grey16" if is_deep else {1: "grey", 3: "rgb"}.get(channels, "rgba")
        format = usual if format is None else format
        if format not in _CHANNELS:
            raise ValueError(f"`format` should be one of {', '.join(_CHANNELS)}, not {format!r}")
        if channels != _CHANNELS[format] or pixels.dtype != ("u2" if format == "grey16" else "u1"):
            raise InputError(
                f"the picture is {pixels.shape} of {pixels.dtype}; give uint8 that is HxW, HxWx3 "
                "or HxWx4, as its `format` has it, or HxW of uint16"
            )
        self._kept = pin(pixels)
        self._struct = _structs.Picture(
            pixels=pixels.ctypes.data,
            height=pixels.shape[0],
            width=pixels.shape[1],
            format=encode(format, "`format`"),
        )

    @property
    def _as_parameter_(self) -> Any:
        return ctypes.byref(self._struct)

    @property
    def shape(self) -> tuple[int, int]:
        """The height and the width, when it is upright."""
        width, height = ctypes.c_size_t(), ctypes.c_size_t()
        c.picture_size(self, ctypes.byref(width), ctypes.byref(height))
        return height.value, width.value


def as_picture(given: Any) -> Picture:
    return given if isinstance(given, Picture) else Picture(given)
