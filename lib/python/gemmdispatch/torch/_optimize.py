"""Swapping a model's layers for ours."""

import sys
from dataclasses import dataclass, field

import torch
from torch import nn

from ._layers import Layer, Linear
from ._library import PLAIN_TYPES

_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


@dataclass
class Report:
    """The names of the layers that are now ours, and of the others with the reason for each."""

    swapped: list[str] = field(default_factory=list)
    left_alone: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [f"{len(self.swapped)} layers swapped, {len(self.left_alone)} left alone"]
        return "\n".join(lines + [f"  {name}: {reason}" for name, reason in self.left_alone.items()])


def optimize(model: nn.Module, *, accumulate_f16: bool = False) -> Report:
    """Turns each `nn.Linear` and `transformers` `Conv1D` of the model into ours, in place.

    Only a layer's class changes, so its parameters, ties and hooks stay as they are.
    """
    replacements = _replacements()
    bypassed = _bypassed_layers(model)
    report = Report()
    for name, module in model.named_modules():
        if not any(isinstance(module, stock) for stock in replacements):
            continue
        if reason := bypassed.get(module) or _reason_to_leave(module, replacements):
            report.left_alone[name] = reason
            continue
        if not isinstance(module, Layer):
            module.__class__ = replacements[type(module)]
        if accumulate_f16:
            module.accumulate_f16 = True
        report.swapped.append(name)
    return report


def _replacements() -> dict[type[nn.Module], type[Layer]]:
    replacements: dict[type[nn.Module], type[Layer]] = {nn.Linear: Linear}
    if utilities := sys.modules.get("transformers.pytorch_utils"):
        from ._conv1d import Conv1D

        replacements[utilities.Conv1D] = Conv1D
    return replacements


def _bypassed_layers(model: nn.Module) -> dict[nn.Module, str]:
    return {
        child: f"{type(parent).__name__} reads its weight without calling it"
        for parent in model.modules()
        if isinstance(parent, nn.MultiheadAttention | nn.TransformerEncoderLayer)
        for child in parent.children()
    }


def _reason_to_leave(module: nn.Module, replacements: dict[type[nn.Module], type[Layer]]) -> str | None:
    if isinstance(module, Layer):
        return None
    if type(module) not in replacements:
        return f"{type(module).__name__} is a subclass, which may compute something else"
    if "forward" in vars(module):
        return "its forward has been replaced"
    weight = module.weight
    if type(weight) not in PLAIN_TYPES:
        return f"its weight is a {type(weight).__name__}"
    if weight.dtype not in _DTYPES:
        return f"its weight is {weight.dtype}"
    return None
