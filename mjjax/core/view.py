"""One seat's knowledge of a game: its own hand and everything public.

Masks, observations, features and policies are functions of a view, so they cannot use hidden tiles.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .backend import Array, lookup, namespace, scatter
from .moves import CONCEALED_KONG, Melds, is_open, melded
from .tiles import COPIES, KINDS, NO_TILE, SEATS, one, pack, packed, unpack

# Phases. `turn` is about to draw (never seen between steps), has drawn, has made a chow or pung and
# must discard, has discarded, has added to a pung, or the game has ended.
DRAW_DUE, DRAWN, CLAIMED, DISCARDED, KONG_ADDED, OVER = range(6)

NO_DISCARD = 255
FULL_SET = COPIES * packed(range(KINDS))


class View(NamedTuple):
    seat: Array  # [] whose view it is
    hand: Array  # [4] packed concealed tiles, with a drawn tile and without one on offer
    phase: Array  # []
    turn: Array  # [] the seat that drew, claimed, discarded or added
    tile: Array  # [] the tile on offer or this seat's own draw, otherwise NO_TILE
    replacement: Array  # [] whether the latest draw followed a kong
    draws: Array  # [4] how many tiles each seat has drawn since the deal
    melds: Melds
    river: Array  # uint8[capacity] every discard in order, as 4 * tile + seat, then NO_DISCARD
    context: Any  # whatever else the game lets this seat know

    @property
    def counts(self) -> Array:
        """The concealed hand as int8[34]."""
        return unpack(self.hand)


def on_offer(phase: Array) -> Array:
    """Whether the other seats may claim the tile."""
    return (phase == DISCARDED) | (phase == KONG_ADDED)


def is_answering(view: View) -> Array:
    """Whether another seat's tile is on offer to this one."""
    return on_offer(view.phase) & (view.seat != view.turn)


def has_drawn(view: View) -> Array:
    return (view.phase == DRAWN) & (view.seat == view.turn)


def must_move(view: View) -> Array:
    """Whether it is this seat's turn, after a draw or a claim."""
    return ((view.phase == DRAWN) | (view.phase == CLAIMED)) & (view.seat == view.turn)


def around(view: View) -> Array:
    """The seats [4] in playing order, starting with this one."""
    return (view.seat + np.arange(SEATS, dtype=np.int32)) & SEATS - 1


def own_melds(view: View) -> tuple[Array, Array]:
    """The kinds [4] and tiles [4] of this seat's melds."""
    return lookup(view.melds.kind, view.seat), lookup(view.melds.tile, view.seat)


def discard_count(view: View) -> Array:
    return (view.river != NO_DISCARD).sum(dtype=np.int8)


def river_tiles(river: Array) -> Array:
    """Each discard's tile; 63, which is no tile, after the last."""
    return river >> 2


def river_seats(river: Array) -> Array:
    return river & SEATS - 1


def by_seat_and_tile(how: str, river: Array, values: Array) -> Array:
    """Combines a value for each discard [capacity], by "add" or "max", into [4 seats, 34]."""
    return scatter(how, KINDS * SEATS, river, values).reshape(KINDS, SEATS).T


def discarded(river: Array) -> Array:
    """Each seat's discards, packed [4 seats, 4], with those that were claimed."""
    return pack(by_seat_and_tile("add", river, np.ones(len(river), np.int8)))


def face_up(view: View) -> Array:
    """The packed tiles that everyone can see: unclaimed discards and open melds."""
    xp = namespace(view.hand)
    kind, tile, made_at, _ = (field.reshape(-1) for field in view.melds)
    claimed = river_tiles(lookup(view.river, made_at - 1)).astype(np.int32)
    return (
        discarded(view.river).sum(0, dtype=np.int32)
        - one(xp.where(is_open(kind), claimed, NO_TILE)).sum(0, dtype=np.int32)
        + melded(kind * is_open(kind), tile)
    )


def unseen(view: View) -> Array:
    """The packed tiles that may still be in a wall or in another seat's hand."""
    kind, tile = (field.reshape(-1) for field in view.melds[:2])
    return FULL_SET - view.hand - face_up(view) - melded(kind * (kind == CONCEALED_KONG), tile)
