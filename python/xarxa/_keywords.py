"""The library's table of options as keywords, and which of them each call takes."""

import ctypes
import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from . import _structs
from ._library import c, decode


class Keyword(NamedTuple):
    name: str  #: the command's, with _ for -
    member: str  #: of xarxa.h, as messages have it
    section: str
    is_flag: bool
    is_resumable: bool


@functools.cache
def keywords() -> dict[str, Keyword]:
    """Under both of their names."""
    table = {}
    for index in range(c.option_count()):
        info = _structs.OptionInfo()
        c.option_describe(ctypes.byref(info), index)
        name, member = decode(info.command_name).replace("-", "_"), decode(info.name)
        row = Keyword(name, member, decode(info.section), info.is_flag, info.is_resumable)
        table[name] = table[member] = row
    return table


class Call:
    """Takes the options of some sections of the table, and those that are listed."""

    def __init__(self, name: str, sections: str, also: str = "", but: str = "") -> None:
        self.name, self._sections, self._also, self._but = name, sections, also, but

    @functools.cached_property
    def names(self) -> dict[str, None]:
        """An ordered set."""
        sections, but = self._sections.split(), self._but.split()
        rows = [
            each
            for each in keywords().values()
            if each.section in sections or (each.is_resumable and "resumable" in sections)
        ]
        return dict.fromkeys(
            [*(row.name for row in rows if row.name not in but), *self._also.split()]
        )

    def check(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Gives the options that are not None, under the command's names."""
        checked: dict[str, Any] = {}
        for word, value in given.items():
            name = keywords()[word].name if word in keywords() else word
            if name not in self.names:
                raise TypeError(f"{self.name}() has no option '{word}'{self.remedy(name)}")
            if value is not None and name in checked:
                raise TypeError(f"{self.name}() got {name} under both of its names; give one")
            if value is not None:  # it may be read more than once
                checked[name] = list(value) if isinstance(value, Iterator) else value
        return checked

    def remedy(self, name: str) -> str:
        import difflib

        if self is TRAIN_FURTHER and name in ("net", "weights", "normalize", "reset", "folds"):
            return "; it is for a new model, such as that of xarxa.train(x, y, weights=model)"
        if name == "resume":
            return "; call xarxa.resume(folder)"
        if self in (RESUME, RESUME_IN_MEMORY) and name in TRAIN.names:
            return (
                "; a run keeps its recipe, so start another with xarxa.train(..., weights=FOLDER)"
            )
        known = keywords()[name].name if name in keywords() else _OTHERS_WORDS.get(name, "")
        nearest = [known] if known in self.names else []
        if name not in keywords():
            members = {
                each.member: each.name for each in keywords().values() if each.name in self.names
            }
            own = ["net", "callback", "quiet"] if self is TRAIN else []
            close = difflib.get_close_matches(name, [*self.names, *members, *own], 1, 0.7)
            nearest += [members.get(word, word) for word in close]
        if nearest:
            return f"; did you mean '{nearest[0]}'?"
        return f"; it has {', '.join(sorted(self.names))}"


#: What PyTorch, Keras and scikit-learn call ours.
_OTHERS_WORDS = {
    "batch_size": "batch",
    "learning_rate_init": "lr",
    "max_iter": "epochs",
    "n_jobs": "threads",
    "random_state": "seed",
    "shuffle": "no_shuffle",
    "solver": "optimizer",
    "validation_data": "val",
    "validation_split": "val",
}

_RUN = "device run folder reading recipe cluster measuring energy"
_OF_STEPS = """batch micro_batch optimizer lr muon_lr betas momentum nesterov weight_decay decay
    clip loss label_smoothing seed freeze task"""

TRAIN = Call("train", f"{_RUN} folds", also="lengths")
TRAIN_FURTHER = Call("Model.train", _RUN, also="lengths", but="weights normalize reset")
RESUME = Call("resume", "resumable", also="val")
RESUME_IN_MEMORY = Call("resume", "resumable reading", also="val limit seed lengths")
CREATE = Call("Model", "reading", also="lengths seed normalize weights freeze reset loss augment")
LOAD = Call("load", "", also="normalize size layer")
EVALUATE = Call("evaluate", "device reading", also="lengths seed")
PREDICTOR = Call("predict", "device predicting", also="batch", but="keep")
PREDICT = Call("predict", "device predicting reading", also="batch lengths", but="keep")
EXPORT = Call("export", "exporting reading", also="precision lengths")
TRAINER = Call("trainer", "device", also=_OF_STEPS)
STEP = Call("step", "", also="lengths sample_weights target")
SEGMENT = Call("segment", "device", also="batch")
STREAM = Call("stream", "device", also="batch raw layer")
GENERATE = Call("generate", "device generating", also="seed")
