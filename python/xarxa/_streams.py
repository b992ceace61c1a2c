"""One sequence whose steps come in turn: streams, and generated text."""

import ctypes
import numbers
import threading
from typing import Any

import numpy as np

from ._arrays import as_floats, as_numbers
from ._cells import Array
from ._errors import InputError
from ._keywords import GENERATE, STREAM
from ._library import Handle, c, decode
from ._messages import Notes
from ._native import Native
from ._options import Options


class Stream:
    """Predicts for one sequence as it arrives, with the weights that the model had at its start."""

    __module__ = "xarxa"

    def __init__(self, model: Native, keywords: dict[str, Any]) -> None:
        options = Options(STREAM.check(keywords))
        self._handle = Handle(c.stream_free, needs=(model.handle, options))
        self._handle.fill(c.stream_create, model.handle, options.address("predictor"))
        Notes().tell(c.notes())
        self._lock = threading.RLock()

    def feed(self, steps: Any) -> Array:
        """Takes one step or several, and gives a row for each: the answer if it ended there."""
        inputs = as_floats(as_numbers(steps, "the steps"))
        size = c.stream_input_size(self._handle)
        if inputs.ndim > 2 or (inputs.shape[-1:] != (size,) and (size > 1 or inputs.ndim == 2)):
            raise InputError(
                f"the steps should have the shape ({size},) or (steps, {size}), not {inputs.shape}"
            )
        outputs = np.empty((inputs.size // size, c.stream_output_size(self._handle)), np.float32)
        with self._lock:
            c.stream_feed(self._handle, outputs.ctypes.data, inputs.ctypes.data, len(outputs))
        return outputs

    def reset(self) -> None:
        """Forgets the steps so far, to begin another sequence."""
        with self._lock:
            c.stream_reset(self._handle)


def generate(model: Native, tokens: int, keywords: dict[str, Any]) -> str:
    if not isinstance(tokens, numbers.Integral) or int(tokens) < 0:
        raise ValueError(f"`tokens` needs a whole number from 0, not {tokens!r}")
    options = Options(GENERATE.check(keywords))
    generator = Handle(c.generator_free, needs=(model.handle, options))
    generator.fill(c.generator_create, model.handle, options.address("generator"))
    Notes().tell(c.notes())
    character, text = ctypes.c_char_p(), []
    for _ in range(tokens):
        c.generator_next(generator, ctypes.byref(character))
        text.append(decode(character.value))
    return "".join(text)
