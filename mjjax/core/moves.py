"""Kinds of move, and the melds that moves leave on the table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .backend import Array, lookup, namespace
from .tiles import one

# In every game, the first two are also the numbers of their actions.
PASS, WIN, DISCARD, CHOW, PUNG, EXPOSED_KONG, CONCEALED_KONG, ADDED_KONG = range(8)
NO_MELD = PASS
MOST_MELDS = 4

# By kind: the multiplier that turns the packed lowest tile into the whole meld.
_MELD_SHAPES = np.array([0, 0, 0, 0o111, 3, 4, 4, 4], np.int32)


class Move(NamedTuple):
    seat: Array  # []
    kind: Array  # []
    tile: Array  # [] the middle one of a chow


class Melds(NamedTuple):
    """Every seat's melds, in the order made. All int8[4 seats, 4 slots]."""

    kind: Array  # the move that last changed it, or NO_MELD
    tile: Array  # the middle one of a chow; NO_TILE if there is none or it is hidden
    made_at: Array  # the number of discards so far when it was made
    changed_at: Array  # the same for its last change, which differs for an added kong


def is_open(kind: Array) -> Array:
    """Whether a meld was made with another seat's discard."""
    return (kind >= CHOW) & (kind != CONCEALED_KONG)


def is_kong(kind: Array) -> Array:
    return kind >= EXPOSED_KONG


def meld_tiles(kind: Array, tile: Array) -> Array:
    """The packed tiles [..., 4] of melds [...]."""
    return one(tile - (kind == CHOW)) * lookup(_MELD_SHAPES, kind)[..., None]


def melded(kind: Array, tile: Array) -> Array:
    """The packed tiles [..., 4] of all the melds in the last axis of [..., slots]."""
    return meld_tiles(kind, tile).sum(-2, dtype=np.int32)


def meld_sets(kind: Array, tile: Array) -> tuple[Array, Array]:
    """One seat's melds [slots] as packed chows, by lowest tile, and packed pungs and kongs."""
    chows = one(tile - 1) * (kind == CHOW)[:, None]
    pungs = one(tile) * (kind >= PUNG)[:, None]
    return chows.sum(0, dtype=np.int32), pungs.sum(0, dtype=np.int32)


def spent(kind: Array, tile: Array, claimed: Array) -> Array:
    """The packed tiles that a move takes from the hand; `claimed` is the discard on offer."""
    single = (kind == DISCARD) | (kind == ADDED_KONG)
    claims = (kind >= CHOW) & (kind <= EXPOSED_KONG)
    return namespace(kind).where(single, one(tile), meld_tiles(kind, tile) - claims * one(claimed))


def meld_slots(kinds: Array, tiles: Array, kind: Array, tile: Array) -> tuple[Array, Array]:
    """Which of a seat's melds [slots] a move changes, and which of those it makes anew."""
    made = (kinds != NO_MELD).sum(dtype=np.int32)
    new = (kind >= CHOW) & (kind != ADDED_KONG) & (np.arange(MOST_MELDS, dtype=np.int32) == made)
    return new | (kind == ADDED_KONG) & (kinds == PUNG) & (tiles == tile), new
