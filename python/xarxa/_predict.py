"""Predictions. A model keeps its predictors, and each call has one to itself."""

import contextlib
import ctypes
import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._arrays import address_of, as_floats
from ._cells import Array
from ._data import Source, is_path
from ._errors import InputError
from ._keywords import PREDICT, PREDICTOR
from ._library import Handle, c, take_shape
from ._messages import Notes, warn
from ._native import Native
from ._options import Options
from ._pictures import as_picture, is_picture

_FLOAT = np.dtype(np.float32)
USUAL_BATCH = 64
#: The sets of options for which a model keeps predictors; each has room for a batch's activations.
_MOST_KEPT = 8
#: Of one call of the library, which Ctrl-C has to wait for.
_BLOCK_SECONDS = 0.1


class Predictor:
    def __init__(self, model: Native, given: dict[str, Any], steps: int) -> None:
        options = Options(given)
        options.predictor.steps = steps
        self.handle = Handle(c.predictor_free, needs=(model.handle, options))
        self.handle.fill(c.predictor_create, model.handle, options.address("predictor"))
        Notes().tell(c.notes())
        self.shape = take_shape(c.predictor_output_shape, self.handle)
        self.batch = options.predictor.batch if options.predictor.batch > 0 else USUAL_BATCH
        self.is_raw = bool(options.predictor.raw or options.predictor.layer)
        #: Floats cannot hold such inputs or targets until their offsets have been taken off.
        self.takes_floats = "offsets" not in model.reader
        self._offsets = None
        if address := c.predictor_centre_outputs(self.handle):
            count = self.shape[1] if len(self.shape) == 2 else math.prod(self.shape)
            self._offsets = np.array((ctypes.c_double * count).from_address(address))

    def finish(self, outputs: Array, data: Handle | None) -> Array:
        """An answer must be a number. A layer's own values are given as they are."""
        is_finite = np.isfinite(outputs)
        for sample in np.flatnonzero(~is_finite.reshape(len(outputs), -1).all(axis=1)).tolist():
            steps = c.predictor_result_steps(self.handle, data, sample) if data else 0
            if steps and is_finite[sample, :steps].all():
                continue
            fault = (
                f"the model's output for sample {sample} (from 0) is not finite; look for an "
                "input far beyond those of training"
            )
            if not self.is_raw:
                raise InputError(fault)
            warn(fault)
            break
        if self._offsets is None:
            return outputs
        return np.asarray(outputs.reshape(-1, len(self._offsets)) + self._offsets).reshape(
            outputs.shape
        )


def _key(given: dict[str, Any], steps: int = 0) -> Any:
    """With the types, since True equals 1."""
    return steps, *given.items(), *map(type, given.values())


@contextlib.contextmanager
def borrow(model: Native, given: dict[str, Any], steps: int = 0) -> Iterator[Predictor]:
    """One that has failed is not used again."""
    try:
        idle = model.idle.setdefault(_key(given, steps), [])
    except TypeError:  # a value that has no hash, and that Predictor will refuse
        idle = []
    try:
        predictor = idle.pop()
    except IndexError:
        predictor = Predictor(model, PREDICTOR.check(given), steps)
        for key in list(model.idle)[:-_MOST_KEPT]:
            model.idle.pop(key, None)
    yield predictor
    idle.append(predictor)


def predict_directly(model: Native, x: Array, given: dict[str, Any]) -> Array | None:
    """The short way, for a batch that is as the model takes it. None leaves it to the long way,
    which also makes the predictor, and explains every fault."""
    shape = x.shape
    if shape[1:] == model.input_shape:
        count = shape[0]
    elif shape == model.input_shape:
        count = 1
    else:
        return None
    try:
        idle = model.idle[_key(given) if given else (0,)]
        predictor = idle.pop()
    except (LookupError, TypeError):
        return None
    try:
        if count > predictor.batch or not predictor.takes_floats or x.dtype.kind not in "biuf":
            return None
        x = as_floats(x)
        outputs = np.empty((count, *predictor.shape), _FLOAT)
        c.predict(predictor.handle, address_of(outputs), address_of(x), count)
        return None if 0 in np.isfinite(outputs).tobytes() else outputs  # all() takes 2 µs
    except InputError:
        return None
    finally:
        idle.append(predictor)


def _run(predictor: Predictor, data: Handle) -> Array:
    """In blocks of whole batches, so that a sample's answer does not depend on where they end."""
    count = c.data_training_count(data)
    outputs = np.empty((count, *predictor.shape), _FLOAT)
    first, block = 0, predictor.batch
    while first < count:
        began, part = time.monotonic(), outputs[first : first + block]
        c.predict_data(predictor.handle, part.ctypes.data, data, first, len(part))
        first += len(part)
        block *= 4 if time.monotonic() - began < _BLOCK_SECONDS / 4 else 1
    return predictor.finish(outputs, data)


def split_options(given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the predictor, as they were spelled, and those of reading."""
    reading = {k: v for k, v in PREDICT.check(given).items() if k not in PREDICTOR.names}
    return {k: v for k, v in given.items() if k in PREDICTOR.names}, reading


def predict_data(model: Native, data: Handle, running: dict[str, Any]) -> Array:
    steps = c.data_steps(data)
    with borrow(model, running) as predictor:
        if len(predictor.shape) != 2 or steps in (0, model.input_shape[0]):
            return _run(predictor, data)
    with borrow(model, running, steps) as predictor:  # a result at each of the data's steps
        return _run(predictor, data)


def _predict_pictures(model: Native, pictures: Any, running: dict[str, Any]) -> Array:
    with borrow(model, running) as predictor:
        outputs = np.empty((len(pictures), *predictor.shape), _FLOAT)
        for row, picture in zip(outputs, pictures, strict=True):
            c.predict_picture(predictor.handle, row.ctypes.data, as_picture(picture))
        return predictor.finish(outputs, None)


def open_inputs(model: Native, x: Any, reading: dict[str, Any]) -> Iterator[Handle]:
    """Those of each path in a list, or else the only ones."""
    are_paths = isinstance(x, list | tuple) and len(x) > 0 and all(map(is_path, x))
    notes = Notes()
    for each in x if are_paths else [x]:
        source = Source(each, None, reading, model)
        data = source.open_for(notes, c.model_open_inputs, model)
        shape: tuple[int, ...] = source.samples.x.shape if source.samples else ()
        # The reader takes 2x3 values for one sample of 6, which here is more likely a slip.
        if (
            len(model.input_shape) == 1
            and len(shape) > 1
            and c.data_training_count(data) < shape[0]
        ):
            raise InputError(
                f"x has the shape {shape}, and the model takes (samples, {model.input_shape[0]}); "
                "if it is one sample, give x.reshape(1, -1)"
            )
        yield data


def predict(model: Native, x: Any, given: dict[str, Any]) -> Array:
    running, reading = split_options(given)
    several = x if isinstance(x, list | tuple) else [x]
    if several and is_picture(several[0]):
        if reading:
            raise TypeError(f"`{next(iter(reading))}` is not for pictures in memory; leave it out")
        return _predict_pictures(model, several, running)
    if isinstance(x, np.ndarray) and x.shape == (0, *model.input_shape):
        with borrow(model, running) as predictor:
            return np.empty((0, *predictor.shape), _FLOAT)
    try:
        parts = [predict_data(model, data, running) for data in open_inputs(model, x, reading)]
    except InputError as error:
        if len(model.input_shape) == 3 and getattr(x, "shape", ())[2:] in ((3,), (4,)):
            error.args = (f"{error}. For one picture of any size, give xarxa.Picture(x)",)
        raise
    if len({part.shape[1:] for part in parts}) > 1:
        raise InputError("the files' sequences have several lengths; predict on each by itself")
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
