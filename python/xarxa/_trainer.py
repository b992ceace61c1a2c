"""Training a step at a time, for a loop of the caller's own."""

import ctypes
import numbers
import threading
from typing import Any

from ._arrays import as_targets, pad
from ._batches import Layout
from ._cells import Coded
from ._data import Source, is_path
from ._errors import DivergedError
from ._keywords import STEP, TRAINER
from ._library import Handle, c, encode, take_shape
from ._messages import Notes
from ._native import Native, new_model
from ._options import Options, spell
from ._tables import is_table
from ._training import changeable_copy


def _task_for(x: Any, y: Any) -> bytes:
    """A batch is too small to guess from, so only the type of its targets counts."""
    if y is None or is_path(x) or is_table(x):
        raise ValueError(
            "the model has not met any targets yet; give y beside an array, or give trainer() "
            "a `task`"
        )
    targets = as_targets(pad(y, "y")[0], "y")
    return b"classify" if isinstance(targets, Coded) or targets.dtype.kind in "biu" else b"regress"


class Trainer:
    """Holds the optimiser's state. Its model has every step's result whenever it is next used.

    Model.trainer() makes one. It ends when it is closed, or when anything else changes the model.
    """

    __module__ = "xarxa"

    def __init__(self, start: Native, keywords: dict[str, Any]) -> None:
        given = TRAINER.check(keywords)
        self._model = changeable_copy(Notes(), start, given)
        self._options = Options(given)
        self._lock = threading.RLock()
        self._ended = ""
        self._latest, self._is_ahead = start, False
        self.steps = 0  #: that it has taken
        self._awaits_task = start.facts["task_is_guess"] and "task" not in given
        self._open(encode(spell("task", given["task"]), "`task`") if "task" in given else None)

    def _open(self, task: bytes | None) -> None:
        self._handle = None  # the model may have no trainer while its task is set
        if self._awaits_task:  # a first step that was refused has settled nothing
            c.model_set_task(self._model, None)
        if task:
            c.model_set_task(self._model, task)
        handle = Handle(c.trainer_free, needs=(self._model, self._options))
        self._handle = handle.fill(c.trainer_create, self._model, self._options.address("train"))
        Notes().tell(c.notes())
        self._own = Native(self._model)  # for what steps do not change
        self._layout = Layout(self._own, take_shape(c.model_output_shape, self._model))

    def step(self, x: Any, y: Any = None, *, lr: float | None = None, **options: Any) -> float:
        """Takes one step on all these samples, and returns their mean loss before it.

        `lr` is the rate of this step alone. `options` are `lengths` and `sample_weights`.
        """
        if lr is not None and (not isinstance(lr, numbers.Real) or isinstance(lr, bool)):
            raise TypeError(f"`lr` should be a number, not {type(lr).__name__}")
        with self._lock:
            self._check_open()
            if self._awaits_task and self.steps == 0:
                self._open(_task_for(x, y))
            plain = None if options else self._layout.view(x, y)
            if plain is None:
                data = self._read(x, y, options)
                return self._step_data(data, 0, c.data_training_count(data), lr)
            take = c.trainer_step if lr is None else c.trainer_step_at
            return self._take(take, ctypes.byref(plain[0]), float(lr or 0))

    def _check_open(self) -> None:
        if self._ended:
            raise ValueError(
                f"this trainer has ended, since {self._ended}; make another with trainer()"
            )

    def _read(self, x: Any, y: Any, options: dict[str, Any]) -> Handle:
        source = Source(x, y, STEP.check(options), self._own)
        # The reader's remarks are about whole sets, and a batch would set them off for nothing.
        return source.open_for(None, c.model_open_data, self._own)

    def _step_data(self, data: Handle, first: int, count: int, lr: float | None = None) -> float:
        rate = None if lr is None else ctypes.byref(ctypes.c_double(float(lr)))
        return self._take(c.trainer_step_data, data, first, count, rate)

    def _step_through(
        self,
        x: Any,
        y: Any,
        options: dict[str, Any],
        spans: list[tuple[int, int]],
        lr: float | None,
    ) -> list[float]:
        """Reads the samples once, for a step on each span of them."""
        with self._lock:
            self._check_open()
            data = self._read(x, y, options)
            return [self._step_data(data, first, end - first, lr) for first, end in spans]

    def _take(self, call: Any, *arguments: Any) -> float:
        loss = ctypes.c_double()
        was_ahead, self._is_ahead = self._is_ahead, True
        try:
            call(self._handle, ctypes.byref(loss), *arguments)
        except ValueError:  # it was refused
            self._is_ahead = was_ahead
            raise
        except DivergedError:
            self._end("it diverged")
            raise
        self.steps += 1
        return loss.value

    def _end(self, reason: str) -> None:
        self._ended, self._handle, self._is_ahead = self._ended or reason, None, False

    def _result(self) -> Native:
        """The model so far. After a divergence it is the last that was asked for."""
        if self._is_ahead:
            with self._lock:
                try:
                    if self._is_ahead:
                        c.trainer_update_model(self._handle)
                        self._latest = Native(new_model(c.model_copy, self._model))
                        self._is_ahead = False
                except DivergedError:
                    self._end("it diverged")
                    raise
        return self._latest

    def _finish(self, reason: str) -> None:
        with self._lock:
            self._result()
            self._end(reason)

    def close(self) -> None:
        """Frees the optimiser's state. The model keeps the steps."""
        self._finish("it was closed")

    def __enter__(self) -> "Trainer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
