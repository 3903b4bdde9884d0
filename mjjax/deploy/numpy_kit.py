"""What a numpy export has in place of `nets/kit.py`."""

from __future__ import annotations

from typing import Any

import numpy as np

Module, List, xp, dot_last_axis = object, list, np, np.matmul


class _Linear:
    kernel: Any = None
    bias: Any = 0

    def __call__(self, x: Any) -> Any:
        # One product, since numpy would loop over the leading axes.
        flat = x.reshape(-1, x.shape[-1]) @ self.kernel + self.bias
        return flat.reshape(*x.shape[:-1], -1)


class _Norm:
    scale: Any = None

    def __call__(self, x: Any) -> Any:
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * self.scale


class Maker:
    """Makes empty layers, which `load` fills."""

    def linear(self, inputs: int, outputs: int, bias: bool = False) -> _Linear:
        return _Linear()

    def norm(self, width: int) -> _Norm:
        return _Norm()

    def param(self, shape: tuple[int, ...], spread: float = 0.0) -> None:
        return None


def load(model: Any, arrays: dict[str, Any]) -> None:
    for name, array in arrays.items():
        *path, last = name.split("/")
        part = model
        for step in path:
            part = part[int(step)] if step.isdigit() else getattr(part, step)
        setattr(part, last, array)


def call(function: Any, *arguments: Any) -> Any:
    """Calls the model with numpy's arrays, and returns numpy's."""
    return function(*arguments)


def as_float(array: Any, like: Any = None) -> Any:
    return array.astype(np.float32, copy=False)


def silu(x: Any) -> Any:
    return x * (0.5 + 0.5 * np.tanh(0.5 * x))  # which cannot overflow


def softmax(x: Any) -> Any:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def scatter_rows(values: Any, indices: Any, width: int) -> Any:
    return (values[..., None] * (indices[..., None] == np.arange(width))).sum(1)


def run(block: Any, *arguments: Any, recompute: bool) -> Any:
    return block(*arguments)
