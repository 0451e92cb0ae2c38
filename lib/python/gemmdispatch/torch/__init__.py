"""Linear layers for inference in PyTorch, on its own CPU threads and on CUDA's current stream."""

from ._functional import linear
from ._layers import Linear, freeze, thaw
from ._optimize import Report, optimize

__all__ = ["Linear", "Report", "freeze", "linear", "optimize", "thaw"]
