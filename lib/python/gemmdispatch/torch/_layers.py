"""The layers, and their freezing."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn

from .._core import UnsupportedError
from .._matmul import Activation
from ._frozen import Frozen
from ._functional import check_activation, forward

Model = TypeVar("Model", bound=nn.Module)


class Layer(nn.Module):
    """A module whose forward is one product. Its state has defaults, so a stock layer can become one."""

    weight: Any
    bias: Any
    activation: Activation | None = None
    accumulate_f16: bool = False

    _transpose: ClassVar[bool]  # whether the weight is stored N x K
    _is_frozen = False
    _frozen_dtype: torch.dtype | None = None
    _frozen: Frozen | None = None  # None also where a frozen layer is on a device that packs nothing

    def forward(self, input: Tensor) -> Tensor:
        return forward(
            input, self.weight, self.bias, self.activation, self.accumulate_f16, self._transpose, self._frozen
        )

    def extra_repr(self) -> str:
        notes = {
            f"activation={self.activation}": self.activation is not None,
            "accumulate_f16=True": self.accumulate_f16,
            f"frozen={self._frozen_dtype or True}": self._is_frozen,
        }
        return ", ".join([super().extra_repr(), *(note for note, applies in notes.items() if applies)])

    def _pack(self) -> None:
        self._frozen = None
        if self._is_frozen and self.weight.is_cpu:
            self._frozen = Frozen(self.weight, self._transpose, self._frozen_dtype)

    # A frozen layer follows each change of its weight that PyTorch tells it of.

    def _repack(self) -> None:
        try:
            self._pack()
        except UnsupportedError:
            self._is_frozen = False

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        self._repack()
        return self

    def _load_from_state_dict(self, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(*arguments, **options)
        self._repack()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "weight":
            self._repack()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_frozen": None}  # type: ignore[no-untyped-call]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._repack()


class Linear(Layer, nn.Linear):
    """`torch.nn.Linear`, with the same state dict and an optional fused activation.

    `accumulate_f16` admits sums in f16 for f16 operands, which some GPUs run at twice the rate.
    """

    _transpose = True

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        activation: Activation | None = None,
        accumulate_f16: bool = False,
    ) -> None:
        check_activation(activation)
        super().__init__(in_features, out_features, bias, device, dtype)
        self.activation = activation
        self.accumulate_f16 = accumulate_f16


def freeze(model: Model, dtype: torch.dtype | None = None) -> Model:
    """Has each of our layers in the model compute from a packed copy of its weight, rounded to `dtype`.

    A frozen layer does not see changes made through `weight.data`: freeze it again. Only the CPU packs.
    """
    layers = [each for each in model.modules() if isinstance(each, Layer)]
    try:
        for layer in layers:
            layer._is_frozen, layer._frozen_dtype = True, dtype
            layer._pack()
    except Exception:
        thaw(model)
        raise
    return model


def thaw(model: Model) -> Model:
    """Drops the packed copies, so that the layers read their live weights again."""
    for layer in model.modules():
        if isinstance(layer, Layer):
            layer._is_frozen = False
            layer._pack()
    return model
