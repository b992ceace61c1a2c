"""The progress bar, for a terminal or a notebook."""

import math
import os
import sys
import time
from typing import TextIO

from . import _structs

_REDRAW_SECONDS = 0.1
_WIDEST_BAR = 24
_NOTEBOOK_COLUMNS = 120


def _is_notebook() -> bool:
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    return hasattr(shell, "kernel")


def _is_terminal(stream: TextIO | None) -> bool:
    is_open = stream is not None and not getattr(stream, "closed", False)
    return is_open and getattr(stream, "isatty", bool)() and os.environ.get("TERM") != "dumb"


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _figures(progress: _structs.Progress) -> list[str]:
    forms = {"val_accuracy": ".2%", "val_f1": ".2%", "val_iou": ".4f", "val_rmse": "#.4g"}
    known = [name for name in forms if not math.isnan(getattr(progress, name))]
    return [
        f"{name} {getattr(progress, name):{forms.get(name, '#.4g')}}"
        for name in ["train_loss", *known[:1], "val_loss"]
        if not math.isnan(getattr(progress, name))
    ]


class Bar:
    """One line, which is drawn over, and stays when the run ends."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._due, self._drawn = stream, 0.0, 0

    def _columns(self) -> int:
        """A line that wraps cannot be drawn over."""
        try:
            return (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1
        except (AttributeError, OSError, ValueError):
            return _NOTEBOOK_COLUMNS

    def show(self, progress: _structs.Progress, title: str) -> None:
        is_over = progress.event == _structs.EVENT_FINISH
        if time.monotonic() < self._due and not is_over:
            return
        self._due = time.monotonic() + _REDRAW_SECONDS
        share = min(progress.step / max(progress.steps, 1), 1)
        words = _figures(progress)
        if is_over:
            words.append(f"in {_duration(progress.train_seconds)}")
        elif share > 0:
            words.insert(0, f"{_duration(progress.train_seconds * (1 / share - 1))} left")
        epoch = progress.epoch + (progress.position > 0 or progress.step == 0)
        before, after = f"{title}epoch {epoch}/{progress.epochs}", "  ".join(words)
        columns = self._columns()
        width = max(5, min(_WIDEST_BAR, columns - len(before) - len(after) - 4))
        line = f"{before} [{'#' * int(width * share):{width}}] {after}"[:columns]
        self._stream.write(f"\r{line:{min(self._drawn, columns)}}")
        self._stream.flush()
        self._drawn = len(line)
        if is_over:
            self.end()

    def end(self) -> None:
        if self._drawn:
            self._stream.write("\n")
        self._drawn = 0


def choose_bar(quiet: bool | None) -> Bar | None:
    """By default there is one where somebody is watching."""
    if quiet:
        return None
    if _is_notebook():
        return Bar(sys.stdout)  # which a notebook does not colour as an error
    return Bar(sys.stderr) if quiet is not None or _is_terminal(sys.stderr) else None
