"""What a model gives besides predictions: evaluations, exported files and its report."""

import ctypes
import json
import math
from typing import Any

from . import _structs
from ._data import Source
from ._keywords import EVALUATE, EXPORT
from ._library import Handle, c, encode_path, take_json, take_text
from ._listener import Record
from ._messages import Notes
from ._native import Native
from ._options import Options

#: As many epochs as a chart can show.
_MOST_RECORDS = 1000


def evaluate(model: Native, x: Any, y: Any, importance: bool, keywords: Record) -> Record:
    source, notes = Source(x, y, EVALUATE.check(keywords), model), Notes()
    data, device = (
        source.open_for(notes, c.model_open_data, model),
        source.options.address("device"),
    )
    figures = Handle(c.evaluation_free).fill(c.evaluate, model.handle, data, device)
    notes.tell(c.notes())
    ranking = None
    if importance:
        options = _structs.ImportanceOptions(device=device, seed=source.options.data.seed)
        ranking = Handle(c.importance_free)
        ranking.fill(c.measure_importance, model.handle, data, ctypes.byref(options))
    return dict(take_json(c.evaluation_describe, figures, ranking, model.handle))


def export(model: Native, path: Any, data: Any, keywords: Record) -> Record | None:
    given, notes, place = EXPORT.check(keywords), Notes(), encode_path(path, "the file's path")
    if not place.endswith((b".onnx", b".safetensors", b".c")):
        raise ValueError(f"the file's name should end in .onnx, .safetensors or .c, not '{path}'")
    opened = None
    if data is None:
        for name in given.keys() - {"precision", "complete"}:
            raise TypeError(f"`{name}` is about `data`, and export() was given none")
        options = Options(given)
    else:
        x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        source = Source(x, y, given, model)
        if y is None and source.samples and model.facts["task"] != "reconstruct":
            raise TypeError("`data` needs targets, to measure the result by; give data=(x, y)")
        opened = source.open_for(notes, c.model_open_data, model)
        options = source.options
    report = _structs.ExportReport()
    options.export.data = opened and opened.address
    options.export.report = ctypes.addressof(report)
    c.model_export(model.handle, place, options.address("export"))
    notes.tell(c.notes())
    figures = {member[0]: getattr(report, member[0]) for member in report._fields_[1:]}
    figures = {name: None if math.isnan(value) else value for name, value in figures.items()}
    return figures if place.endswith(b".c") else None


def draw_report(facts: Record, history: list[Record]) -> str:
    stride = math.ceil(len(history) / _MOST_RECORDS) or 1
    metrics = history[:1] + history[:0:-stride][::-1]
    run = facts | {"name": facts.get("name") or "model", "metrics": metrics}
    return take_text(c.report_draw, json.dumps({"runs": [run]}).encode())


def frame(page: str) -> str:
    """A notebook's page must neither restyle the report nor be open to its scripts."""
    import html

    return (
        '<iframe title="xarxa report" sandbox="allow-scripts" style="width: 100%; height: 640px; '
        f'border: 0; resize: vertical" srcdoc="{html.escape(page)}"></iframe>'
    )
