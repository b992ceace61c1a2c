"""What the library's statuses become where Python has no class of its own for them."""


class InputError(ValueError):
    """Data, a file or a description is malformed, or does not fit the model."""

    __module__ = "xarxa"


class DeviceError(RuntimeError):
    """A device, or a library that it needs, is missing or has failed."""

    __module__ = "xarxa"


class DivergedError(ArithmeticError):
    """The loss or the weights stopped being finite."""

    __module__ = "xarxa"


class XarxaWarning(UserWarning):
    """The result may not be what was meant."""

    __module__ = "xarxa"
