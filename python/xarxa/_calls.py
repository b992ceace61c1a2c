"""The calls that make models."""

import os
from typing import Any

from . import _training
from ._keywords import LOAD
from ._library import c, encode, encode_path, take_json
from ._listener import Callback, Listener, Record
from ._messages import Notes, respell
from ._model import Model, Path
from ._native import Native, new_model
from ._options import Options, spell


def train(
    x: Any,
    y: Any = None,
    *,
    net: Path | None = None,
    callback: Callback | None = None,
    quiet: bool | None = None,
    **options: Any,
) -> Model:
    """Trains a new model, as `xarxa train` does.

    `x` is a path, an array, a DataFrame or a dict of columns. The targets are `y`, or the columns
    that `target` names. Without `net`, xarxa chooses a network and a recipe.

    `options` are the command's, with _ for -: epochs=5, lr=1e-3, weight_decay=0.1, device="auto".
    `val` may also be a table or (x, y), `sample_weights` an array, and `weights` a Model. Nothing
    is written unless `out` names a folder.

    `callback` gets each epoch's record, and stops the run by returning True. So does Ctrl-C, and
    the model so far is returned. quiet=True hides the progress bar, and False always shows it.
    """
    listener = Listener(callback, quiet)
    return Model._of(_training.train_new(listener, net, x, y, options), [])._take_run(listener)


def resume(
    folder: Path,
    x: Any = None,
    y: Any = None,
    *,
    callback: Callback | None = None,
    quiet: bool | None = None,
    **options: Any,
) -> Model:
    """Goes on from the checkpoint of a run that had `out`, as `xarxa train --resume` does.

    Data that was in memory is given again, with the same `val`, `seed` and options of reading.
    """
    listener = Listener(callback, quiet)
    _training.resume(listener, folder, x, y, options)
    return load(folder)._after(listener)


def load(source: Path | bytes, *, net: Path | None = None, **options: Any) -> Model:
    """Opens a model file, a run's folder or an ONNX file; or the bytes of such a file.

    Bare weights, such as PyTorch's, need `normalize` and usually `net`. For an ONNX graph, `size`
    settles a free input, `layer` picks one of several outputs, and `normalize` scales the inputs.
    """
    given, notes = LOAD.check(options), Notes()
    if isinstance(source, bytes | bytearray | memoryview):
        if given or net is not None:
            raise TypeError("load() takes options only with a path; write the bytes to a file")
        native = Native.from_bytes(bytes(source))
    elif net is not None or "normalize" in given:
        encode_path(source, "the model")
        for name in given.keys() - {"normalize"}:
            raise TypeError(f"`{name}` goes without `net` and `normalize`; load and save it first")
        return Model(net, weights=source, **given)
    else:
        layer = encode(spell("layer", given["layer"]), "`layer`") if "layer" in given else None
        path, reading = encode_path(source, "the model"), Options(given)
        native = Native(new_model(c.model_load_for, path, layer, None, reading.address("data")))
    notes.tell(c.model_notes(native.handle))
    model = Model._of(native, notes)
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        model.run, model.history = _training.read_run(os.fspath(source))
    return model


def devices() -> list[Record]:
    """What `xarxa devices` lists: the names that `device` takes, and which are available."""
    listed = take_json(c.devices_describe)["devices"]
    return [
        each | {"reason": respell(each["reason"])} if each.get("reason") else each
        for each in listed
    ]
