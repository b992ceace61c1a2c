"""Trains and runs neural networks, with xarxa's C library.

    model = xarxa.train("sales.csv", target="price")    # or a DataFrame, or a dict of columns
    model = xarxa.train(x, y, net="linear 64; relu; linear outputs", epochs=5)
    model.predict(x)

Keywords are the options of `xarxa train --help`, with _ for -. Notes go to the logger "xarxa".
"""

from ._calls import devices, load, resume, train
from ._errors import DeviceError, DivergedError, InputError, XarxaWarning
from ._library import c as _c
from ._model import Model
from ._pictures import Picture
from ._streams import Stream
from ._torch import from_torch
from ._trainer import Trainer

__version__: str = _c.version().decode()

__all__ = [
    "DeviceError",
    "DivergedError",
    "InputError",
    "Model",
    "Picture",
    "Stream",
    "Trainer",
    "XarxaWarning",
    "devices",
    "from_torch",
    "load",
    "resume",
    "train",
]
