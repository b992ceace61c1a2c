"""What predictions mean: classes, masks, forecasts with their dates, and the samples' names."""

import ctypes
import os
from typing import Any

import numpy as np

from ._cells import Array
from ._data import Source, is_path
from ._keywords import SEGMENT
from ._library import Handle, c, decode, take_json
from ._messages import Notes
from ._native import Native
from ._pictures import as_picture
from ._predict import borrow, open_inputs, predict_data, split_options


def refuse_raw(given: dict[str, Any], call: str) -> None:
    if given.get("raw") or given.get("layer"):
        raise TypeError(f"{call}() gives answers; `raw` and `layer` are for predict()")


def likeliest(model: Native, probabilities: Array) -> Array:
    """A step beyond its sequence's length gets None."""
    if model.facts["segmentation"]:
        probabilities = np.moveaxis(probabilities, 1, -1)
    elif not model.facts["output_steps"]:
        probabilities = probabilities.reshape(len(probabilities), model.facts["outputs"])
    is_lone = probabilities.shape[-1] == 1  # that of the second class
    places = (probabilities[..., 0] > 0.5).astype(int) if is_lone else probabilities.argmax(-1)
    classes = model.classes or []
    labels = np.array(classes, None if len(set(map(type, classes))) == 1 else object)[places]
    is_beyond = np.isnan(probabilities[..., 0])
    if is_beyond.any():
        labels = labels.astype(object)
        labels[is_beyond] = None
    return np.asarray(labels)


def segment(model: Native, source: Any, given: dict[str, Any]) -> Array:
    if is_path(source):
        with open(source, "rb") as file:
            source = file.read()
    picture = as_picture(source)
    with borrow(model, SEGMENT.check(given)) as predictor:
        classes = np.empty(picture.shape, np.int32)
        c.segment(predictor.handle, classes.ctypes.data, picture)
    return classes


def _sample_name(data: Handle, index: int) -> str:
    name = ctypes.create_string_buffer(c.data_sample_name(data, index, None, 0) + 1)
    c.data_sample_name(data, index, name, len(name))
    return os.fsdecode(name.value)


def sample_names(model: Native, x: Any, given: dict[str, Any]) -> list[str]:
    return [
        _sample_name(data, index)
        for data in open_inputs(model, x, split_options(given)[1])
        for index in range(c.data_training_count(data))
    ]


def _dates(data: Handle, windows: range, horizon: int) -> Array:
    times = [
        c.data_forecast_time(data, each, ahead + 1) for each in windows for ahead in range(horizon)
    ]
    return np.asarray(np.round(np.array(times) * 1e6).astype("datetime64[us]"))


def forecast(model: Native, x: Any, backtest: bool, given: dict[str, Any]) -> dict[str, Array]:
    if not model.window or model.facts["task"] == "reconstruct":
        raise ValueError("forecast() is for a model that was trained with `window`; use predict()")
    refuse_raw(given, "forecast")
    running, reading = split_options(given)
    opening = c.model_open_data if backtest else c.model_open_inputs
    data = Source(x, None, reading, model).open_for(Notes(), opening, model)
    values, series = predict_data(model, data, running), take_json(c.data_describe, data)["series"]
    windows, horizon, targets = range(len(values)), series["horizon"], series["targets"]
    each = horizon * len(targets)
    own = {
        "date": _dates(data, windows, horizon).repeat(len(targets)),
        "ahead": np.tile(np.arange(1, horizon + 1).repeat(len(targets)), len(windows)),
        "target": np.tile(targets, len(windows) * horizon),
    }
    if backtest:
        came = [
            c.data_forecast_actual(data, at, output) for at in windows for output in range(each)
        ]
        own["actual"] = np.array(came)
    for place, name in enumerate(series["quantiles"] or ["forecast"]):
        own[name] = values.reshape(len(windows), -1, each)[:, place].ravel()
    keys = {
        f"{name} (series)" if name in own else name: np.repeat(
            [decode(c.data_series_key(data, at, place)) for at in windows], each
        )
        for place, name in enumerate(series["series"] or [])
    }
    return keys | own
