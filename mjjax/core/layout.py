"""A named way to turn a view into a network's input."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .backend import Array
from .tiles import RANKS, SUITS

if TYPE_CHECKING:
    from collections.abc import Callable

    from .view import View


class Layout(NamedTuple):
    name: str
    observe: Callable[[View], Any]
    # For a layout of int8[planes, 4, 9], which a ResNet reads: brings each plane to about 0..1.
    scale: Array = None  # float32[planes]

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.scale), SUITS, RANKS


def plane_scale(*groups: tuple[int, float]) -> Array:
    """A layout's scale, from (planes, a typical large value) pairs."""
    return np.concatenate([np.full(planes, 1 / top, np.float32) for planes, top in groups])
