"""The 142 actions.

0 pass or decline a win, 1 win, 2 peng, 3-5 chi with the discard as the low, middle or high tile,
then 34 each of discard and exposed, concealed and added kong.
"""

from __future__ import annotations

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup
from ..core.tiles import EAST, KINDS, NO_TILE, RANKS
from .notation import TILE_NAMES

PASS, WIN, PENG, FIRST_CHI, FIRST_DISCARD = 0, 1, 2, 3, 6
_BY_TILE = (moves.DISCARD, moves.EXPOSED_KONG, moves.CONCEALED_KONG, moves.ADDED_KONG)
_FIXED_NAMES = ("pass", "win", "peng", "chi low", "chi middle", "chi high")
_VERBS = ("discard", "kong", "concealed kong", "added kong")

ACTION_KINDS = np.array(
    [moves.PASS, moves.WIN, moves.PUNG, *[moves.CHOW] * 3, *np.repeat(_BY_TILE, KINDS)], np.int32
)
ACTIONS = len(ACTION_KINDS)
# The tile that an action names; for a peng or chi, its offset from the discard.
_TILES = np.array([NO_TILE, NO_TILE, 0, 1, 0, -1, *list(range(KINDS)) * len(_BY_TILE)], np.int32)


def action_tile(action: Array, offer: Array) -> Array:
    """The tile of the move that an action makes: the middle one of a chi."""
    return lookup(_TILES, action) + offer * ((action >= PENG) & (action < FIRST_DISCARD))


def encode(kind: int, tile: int = NO_TILE, claimed: int = NO_TILE) -> int:
    """The action that makes a move; `claimed` is the discard that a chi, peng or kong takes."""
    if kind in (moves.PASS, moves.WIN):
        return kind
    if kind == moves.CHOW and tile < EAST and 0 < tile % RANKS < 8 and abs(claimed - tile) <= 1:
        return FIRST_CHI + 1 + claimed - tile
    if kind != moves.CHOW and claimed in (tile, NO_TILE):
        return PENG if kind == moves.PUNG else FIRST_DISCARD + KINDS * _BY_TILE.index(kind) + tile
    raise ValueError(f"no meld of {TILE_NAMES[tile]} can take {TILE_NAMES[claimed]}")


def describe(action: int) -> str:
    """An action in words, such as "discard 5z"."""
    if action < FIRST_DISCARD:
        return _FIXED_NAMES[action]
    verb, tile = divmod(action - FIRST_DISCARD, KINDS)
    return f"{_VERBS[verb]} {TILE_NAMES[tile]}"
