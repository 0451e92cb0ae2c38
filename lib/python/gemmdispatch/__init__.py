"""Matrix products that run the fastest known kernel for each shape.

`gemmdispatch.torch` has the layers for PyTorch.
"""

from . import _core
from ._core import Context, Error, UnsupportedError, Weights
from ._gemmdb import query, sweep, tune
from ._libraries import reload
from ._matmul import Plan, load_weights, matmul, pack

__version__ = _core.version

__all__ = [
    "Context",
    "Error",
    "Plan",
    "UnsupportedError",
    "Weights",
    "load_weights",
    "matmul",
    "pack",
    "query",
    "reload",
    "sweep",
    "tune",
]
