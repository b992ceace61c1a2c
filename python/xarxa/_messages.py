"""The library's messages in Python's spelling, and its notes as warnings and log records."""

import os
import re
import sys
import warnings

from ._errors import XarxaWarning
from ._keywords import keywords
from ._library import decode

_PACKAGE = os.path.dirname(__file__) + os.sep
_WARNING = "warning: "
#: A log record is seldom seen: an option that was given for nothing, and labels that are floats.
_MUST_BE_SEEN = (" has no effect: ", ", stored as floats, so they are quantities")


#: What the library sends its C callers, and the command's users, to.
_PYTHONS_OWN = {
    "'xarxa info'": "model.info()",
    "xarxa_predict()": "predict()",
    "xarxa_segment()": "segment()",
    "xarxa_stream_reset()": "reset()",
    "xarxa_train()": "train()",
    "own file; save it as CSV": "own file; load it with pandas.read_excel(), and give the table",
    "in Python, and write numpy.savez('data.npz', x_train=..., y_train=...) or a CSV file": (
        "with pandas.read_parquet() or its like, and give the table or the arrays"
    ),
}


def _respell_token(token: re.Match[str]) -> str:
    if token[0] in _PYTHONS_OWN:
        return _PYTHONS_OWN[token[0]]
    if token["row"]:
        return f"{token['table']}, row {int(token['row']) - 1} (from 0)"
    member, value = token["member"], token["value"]
    row = keywords().get(member)
    if member == "network":
        return "`net`"
    if row is None:
        return token[0]
    if value is None:
        is_set = row.is_flag and not token.string.startswith(" needs yes or no", token.end())
        return f"`{row.name}=True`" if is_set else f"`{row.name}`"
    is_bare = re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?|[A-Z]+", value)  # a number, or a placeholder
    return f"`{row.name}={value}`" if is_bare else f'`{row.name}="{value}"`'


def respell(message: str) -> str:
    """Words between quotes are the user's own, and stay."""
    tokens = [
        *map(re.escape, _PYTHONS_OWN),
        r"(?<!\w)'[^'\n]*'(?!\w)",
        r"`(?P<member>\w+)(?:=(?P<value>[^`]*))?`",
        r"(?P<table>\bthe (?:validation )?table):(?P<row>\d+)(?=:)",
    ]
    return re.sub("|".join(tokens), _respell_token, message)


def warn(message: str) -> None:
    """From the line that called into the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, XarxaWarning, stacklevel=level)


class Notes(list[str]):
    """Those of one call, each told once."""

    def tell(self, text: bytes | None) -> None:
        if not text:
            return
        import logging  # here, since it takes as long to import as the whole package

        for line in respell(decode(text)).splitlines():
            if line in self:
                continue
            self.append(line)
            if line.startswith(_WARNING) or any(words in line for words in _MUST_BE_SEEN):
                warn(line.removeprefix(_WARNING))
            else:
                logging.getLogger("xarxa").info("%s", line)
