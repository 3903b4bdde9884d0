"""The 235 actions, numbered as kdens3 and the Botzone course code number them.

0 pass, 1 win, 2-35 discard, 36-98 chow, then 34 each of pung and exposed, concealed and added kong.
Chows go by suit, middle rank, and whether the claimed tile is the low, middle or high one.
"""

from __future__ import annotations

import numpy as np

from ..core import moves
from ..core.tiles import EAST, KINDS, NO_TILE, RANKS
from .notation import TILE_NAMES

_CLAIMED_KINDS = (moves.PUNG, moves.EXPOSED_KONG)
_OWN_KONGS = (moves.CONCEALED_KONG, moves.ADDED_KONG)
_MIDDLES = [tile for tile in range(EAST) if 0 < tile % RANKS < RANKS - 1]
_VERBS = ("pass", "win", "discard", "chow", "pung", "kong", "concealed kong", "added kong")

# Each action's kind, its tile (a chow's middle one), and the discard that it claims.
_ACTIONS = [
    (moves.PASS, NO_TILE, NO_TILE),
    (moves.WIN, NO_TILE, NO_TILE),
    *((moves.DISCARD, tile, NO_TILE) for tile in range(KINDS)),
    *((moves.CHOW, middle, middle + step) for middle in _MIDDLES for step in (-1, 0, 1)),
    *((kind, tile, tile) for kind in _CLAIMED_KINDS for tile in range(KINDS)),
    *((kind, tile, NO_TILE) for kind in _OWN_KONGS for tile in range(KINDS)),
]
_NUMBERS = {action: number for number, action in enumerate(_ACTIONS)}

ACTIONS = len(_ACTIONS)
ACTION_KINDS, ACTION_TILES, ACTION_CLAIMS = np.array(_ACTIONS, np.int32).T.copy()
PASS, WIN, FIRST_DISCARD = 0, 1, 2


def encode(kind: int, tile: int = NO_TILE, claimed: int = NO_TILE) -> int:
    """The action that makes a move; `claimed` is the discard that a chow, pung or kong takes."""
    if (kind, tile, claimed) not in _NUMBERS:
        raise ValueError(
            f"there is no {_VERBS[kind]} of {TILE_NAMES[tile]} on {TILE_NAMES[claimed]}"
        )
    return _NUMBERS[kind, tile, claimed]


def describe(action: int) -> str:
    """An action in words, such as "chow W5"."""
    kind, tile, _ = _ACTIONS[action]
    return _VERBS[kind] if tile == NO_TILE else f"{_VERBS[kind]} {TILE_NAMES[tile]}"
