"""Makes a model of a PyTorch module.

  follow.py   runs a copy of the module, and tracer.py gives each ATen operation to its handler
  links.py    names the layers, and finds those that are frozen, tied or used again
  onnx.py     writes the nodes for the library's importer, which finds their layouts and patterns
  verify.py   holds the result to the module's own
  record.py   gives the trained tensors back under the module's names

PyTorch is imported only by the call, since a model needs record.py without it.
"""

from typing import TYPE_CHECKING, Any

from .._errors import InputError

if TYPE_CHECKING:
    from .._model import Model


def from_torch(module: Any, example: Any, *, output: int | str | None = None) -> "Model":
    """Makes a model that computes and trains as `module` does, and leaves that as it was.

    `example` is a batch of inputs, as the module takes them. `output` is the position or the key
    of the result to keep, if it gives several. The model's state_dict() has the module's keys.

    An InputError lists what cannot be converted, with its places in the module.
    """
    import torch

    from .convert import Conversion
    from .module import plain_pytorch
    from .values import Unsupported

    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"the module should be a torch.nn.Module, not {type(module).__name__}")
    try:
        with plain_pytorch():
            return Conversion(module, example, output).run()
    except Unsupported as reason:
        space = "" if str(reason).startswith("\n") else " "
        message = f"{type(module).__name__} cannot be converted:{space}{reason}"
        raise InputError(message) from reason.__cause__
