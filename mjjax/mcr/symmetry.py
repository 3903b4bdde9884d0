"""MCR's near-symmetries. All Green and Reversible Tiles name their tiles, and so break them."""

from functools import cache

import numpy as np

from ..core.symmetry import DRAGONS, Symmetries, renamings
from ..core.tiles import NO_TILE, unpack
from .actions import ACTION_CLAIMS, ACTION_KINDS, ACTION_TILES, encode
from .patterns import ONLY


def _rename_actions(tiles: np.ndarray) -> list[int]:
    image = np.append(tiles, NO_TILE)  # so that NO_TILE, as an index, stays itself
    return list(map(encode, ACTION_KINDS, image[ACTION_TILES], image[ACTION_CLAIMS]))


@cache
def symmetries() -> Symmetries:
    named = np.stack([ONLY["All Green"], ONLY["Reversible Tiles"]])
    return Symmetries(renamings(DRAGONS, _rename_actions), unpack(named) > 0)
