"""GPT-2's linear layer. Importing this imports transformers."""

from transformers import pytorch_utils

from ._layers import Layer


class Conv1D(Layer, pytorch_utils.Conv1D):
    """Its weight is stored K x N."""

    _transpose = False

    def extra_repr(self) -> str:
        return f"nf={self.nf}, nx={self.nx}{super().extra_repr()}"

    __repr__ = Layer.__repr__
