"""What a torch export has in place of `nets/kit.py`."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

List, xp, dot_last_axis = nn.ModuleList, torch, torch.matmul
silu, softmax = nn.functional.silu, partial(torch.softmax, dim=-1)


class Module(nn.Module):
    def __init_subclass__(cls) -> None:
        """Gives a part that was written for Flax torch's conventions, so that hooks work."""
        build = cls.__init__

        def initialise(self: nn.Module, *arguments: Any) -> None:
            nn.Module.__init__(self)
            build(self, *arguments)

        cls.__init__, cls.forward = initialise, cls.__call__  # type: ignore[method-assign]
        del cls.__call__


class Maker:
    def linear(self, inputs: int, outputs: int, bias: bool = False) -> nn.Linear:
        return nn.Linear(inputs, outputs, bias)

    def norm(self, width: int) -> nn.RMSNorm:
        return nn.RMSNorm(width, 1e-6)

    def param(self, shape: tuple[int, ...], spread: float = 0.0) -> nn.Parameter:
        return nn.Parameter(spread * torch.randn(shape))


def load(model: nn.Module, state: dict[str, Any]) -> None:
    model.eval().load_state_dict(state)


def call(function: Any, *arguments: Any) -> Any:
    """Calls the model with numpy's arrays, and returns numpy's."""
    with torch.inference_mode():
        return _converted(function(*_converted(arguments)))


def _converted(tree: Any) -> Any:
    if isinstance(tree, tuple):
        parts = map(_converted, tree)
        return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)
    if isinstance(tree, np.ndarray):
        return torch.as_tensor(tree if tree.flags.writeable else tree.copy())
    return tree.cpu().numpy() if torch.is_tensor(tree) else tree


def as_float(array: Any, like: Any = None) -> Any:
    return array.float() if like is None else array.to(like.dtype)


def scatter_rows(values: Any, indices: Any, width: int) -> Any:
    zeros = values.new_zeros(len(values), width)
    return zeros.scatter_add(1, indices.clamp(min=0).long(), values * (indices >= 0))


def run(block: Any, *arguments: Any, recompute: bool) -> Any:
    return block(*arguments)
