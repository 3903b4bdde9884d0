"""The folded ResNet's forward pass in numpy."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.backend import Array
from ..core.tiles import CELLS, RANKS, SUITS

# [36, 9] each cell's neighbours; those off the board are a last cell that holds zeros.
_FRAME = np.pad(np.arange(CELLS).reshape(SUITS, RANKS), 1, mode="constant", constant_values=CELLS)
_NEIGHBOURS = np.stack(
    [_FRAME[i : i + SUITS, j : j + RANKS].ravel() for i in range(3) for j in range(3)], 1
)


class NumpyResNet:
    """Planes [batch, planes, 4, 9] to logits [batch, actions], before masking."""

    def __init__(
        self,
        arrays: dict[str, Array],
        config: dict[str, Any],
        scale: Array,
        cells: Array,
        kinds: Array,
    ) -> None:
        """`scale` is each plane's; `cells` and `kinds` are each action's."""
        if not config["folded"]:
            raise ValueError("these are training weights; run `mjjax export` on them first")
        self._arrays, self._config, self._scale, self._cells = arrays, config, scale, (cells, kinds)

    def __call__(self, planes: Array) -> Array:
        return np.stack([self._forward(each) for each in planes])

    def _forward(self, planes: Array) -> Array:
        x = np.zeros((CELLS + 1, len(planes)), np.float32)
        x[:CELLS] = planes.reshape(-1, CELLS).T * self._scale
        x = _relu(self._convolve("stem", x))
        for block in range(self._config["depth"]):
            inner = _relu(self._convolve("body/first", x, block))
            x = _relu(x + self._convolve("body/second", inner, block))
        x = x[:CELLS]
        if self._config["head"] == "dense":
            return self._head(x.reshape(-1))
        return self._head(x + x.mean(0))[self._cells]

    def _convolve(self, layer: str, x: Array, *block: int) -> Array:
        """[37, channels], with the cell of zeros."""
        kernel, bias = (self._arrays[f"{layer}/conv/{part}"][block] for part in ("kernel", "bias"))
        y = np.zeros((CELLS + 1, len(bias)), np.float32)
        patches = x.take(_NEIGHBOURS, 0).reshape(CELLS, -1)
        np.matmul(patches, kernel.reshape(-1, len(bias)), out=y[:CELLS])
        y[:CELLS] += bias
        return y

    def _head(self, x: Array) -> Array:
        x = _relu(x @ self._arrays["hidden/kernel"] + self._arrays["hidden/bias"])
        return x @ self._arrays["logits/kernel"] + self._arrays["logits/bias"]


def _relu(x: Array) -> Array:
    return np.maximum(x, 0, out=x)
