"""Makes models, and trains them through whole runs."""

import contextlib
import ctypes
import json
import os
from collections.abc import Iterator
from typing import Any

from . import _structs
from ._data import Source, is_path
from ._keywords import CREATE, RESUME, RESUME_IN_MEMORY, TRAIN, TRAIN_FURTHER
from ._library import Handle, c, encode, encode_path, take_json
from ._listener import Listener, Record
from ._messages import Notes
from ._native import Native, new_model
from ._options import Options, spell


def encode_net(net: Any) -> bytes | None:
    if net is None or is_path(net):
        return None if net is None else encode_path(net, "`net`")
    hint = "; xarxa.from_torch() takes a module" if hasattr(net, "state_dict") else ""
    raise TypeError(
        "`net` should be a description such as 'linear 64; relu; linear outputs', a path, or a "
        f"built-in network's name, not {type(net).__name__}{hint}"
    )


@contextlib.contextmanager
def _weights_in_a_file(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """`weights` may be a Model, and the library starts only from files."""
    weights = given.get("weights")
    if weights is None or is_path(weights):
        yield given
        return
    if not hasattr(weights, "_native"):
        raise TypeError(
            f"`weights` should be a path or a Model, not {type(weights).__name__}; how much each "
            "sample counts is `sample_weights`, and Model.load_state_dict() takes a dict"
        )
    import tempfile

    with tempfile.TemporaryDirectory(prefix="xarxa-") as folder:
        path = os.path.join(folder, "model.safetensors")
        weights.save(path)
        yield given | {"weights": path}


def _create(notes: Notes, net: bytes | None, data: Handle | None, options: Options) -> Handle:
    model = new_model(c.model_create_with, net, data, options.address("model"))
    notes.tell(c.model_notes(model))
    return model


def create(notes: Notes, net: Any, x: Any, y: Any, keywords: dict[str, Any]) -> Native:
    description = encode_net(net)
    with _weights_in_a_file(CREATE.check(keywords)) as given:
        if x is not None or y is not None:
            source = Source(x, y, given | {"val": 0})
            data = source.open_for_new(notes, description)
            return Native(_create(notes, description, data, source.options))
        for name in given.keys() - {"seed", "normalize", "weights", "freeze", "reset", "task"}:
            raise TypeError(f"`{name}` is about data, and Model() was given none")
        model = _create(notes, description, None, Options(given))
    if "task" in given:
        c.model_set_task(model, encode(spell("task", given["task"]), "`task`"))
    return Native(model)


def changeable_copy(notes: Notes, model: Native, given: dict[str, Any]) -> Handle:
    """Takes `freeze` out of `given`. Without it the layers stay as they are; False thaws them."""
    copy = model.copy()
    if "freeze" in given:
        freeze = given.pop("freeze")
        pattern = "" if freeze is False else spell("freeze", freeze)
        c.model_freeze(copy, encode(pattern, "`freeze`") or None)
        notes.tell(c.model_notes(copy))
    return copy


def _fold_options(options: Options, **members: Any) -> Any:
    """For a run that has its listener."""
    train, on_progress = options.address("train"), options.train.on_progress
    return ctypes.byref(_structs.FoldOptions(train=train, on_progress=on_progress, **members))


def _train_folds(
    listener: Listener, model: Handle, data: Handle, source: Source, net: bytes | None
) -> None:
    options, folds = source.options, Handle(c.folds_free)
    reading, creating = options.address("data"), options.address("model")
    members = {"path": source.path, "data": reading, "network": net, "model": creating}
    listener.follow(
        options.train,
        source.parts,
        lambda: folds.fill(c.train_folds, model, data, _fold_options(options, **members)),
    )
    if listener.facts is not None and folds.address:
        listener.facts["folds"] = take_json(c.folds_describe, folds)


def _train(listener: Listener, model: Handle, data: Handle, source: Source) -> None:
    options = source.options
    listener.follow(
        options.train, source.parts, lambda: c.train(model, data, options.address("train"))
    )


def _prepare(options: Options, with_facts: bool = True) -> None:
    options.train.gives_facts = with_facts
    c.check_train_options(options.address("train"))


def train_new(
    listener: Listener, net: Any, x: Any, y: Any, keywords: dict[str, Any], with_facts: bool = True
) -> Native:
    description = encode_net(net)
    with _weights_in_a_file(TRAIN.check(keywords)) as given:
        source = Source(x, y, given)
        _prepare(source.options, with_facts)
        data = source.open_for_new(listener.notes, description)
        model = _create(listener.notes, description, data, source.options)
        if "folds" in given:
            _train_folds(listener, model, data, source, description)
        else:
            _train(listener, model, data, source)
    return Native(model)


def train_further(
    listener: Listener, start: Native, x: Any, y: Any, keywords: dict[str, Any]
) -> Native:
    given = TRAIN_FURTHER.check(keywords)
    model = changeable_copy(listener.notes, start, given)
    source = Source(x, y, given, start)
    _prepare(source.options)
    _train(
        listener, model, source.open_for(listener.notes, c.model_open_training_data, start), source
    )
    return Native(model)


def resume(listener: Listener, folder: Any, x: Any, y: Any, keywords: dict[str, Any]) -> None:
    """Leaves the result in the folder."""
    path = encode_path(folder, "the run's folder")
    if x is None or is_path(x):
        source = Source("" if x is None else x, y, RESUME.check(keywords))
        if source.parts:
            raise TypeError("`val` is in memory, so give the training data in memory too")
        options, folds = source.options, Handle(c.folds_free)
        train = options.train
        train.data, train.validation = source.path or None, options.data.validation
        listener.follow(train, (), lambda: folds.fill(c.resume_folds, path, _fold_options(options)))
        return
    checkpoint = os.path.join(path, b"checkpoint.safetensors")
    start = Native(new_model(c.model_load_for, checkpoint, None, None, None))
    source = Source(x, y, RESUME_IN_MEMORY.check(keywords), start)
    data = source.open_for(listener.notes, c.model_open_training_data, start)
    options = source.options
    listener.follow(
        options.train, source.parts, lambda: c.resume(path, data, options.address("train"))
    )


def read_run(folder: str) -> tuple[Record | None, list[Record]]:
    """The facts and the history that a run's folder has. A killed run may have cut a line off."""
    facts, history = None, []
    with contextlib.suppress(OSError, ValueError), open(f"{folder}/run.json", "rb") as file:
        facts = json.load(file)
    with contextlib.suppress(OSError, ValueError), open(f"{folder}/metrics.jsonl", "rb") as file:
        for line in file:
            history.append(json.loads(line))
    return facts if isinstance(facts, dict) else None, history
