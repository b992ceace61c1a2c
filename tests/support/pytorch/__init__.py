"""A description as a torch.nn.Module, and a recipe as a PyTorch training loop.

Both are written from docs/descriptions.md and docs/commands.md, and ask xarxa nothing.
"""

from .network import Network
from .training import train

__all__ = ["Network", "train"]
