"""Which melds a seat has the tiles for. Each game adds its own conditions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .backend import Array, lookup, namespace
from .moves import PUNG
from .tiles import HONOURS, RANKS, SEATS, at_least, one
from .view import DISCARDED, View, own_melds

_PARTNERS = np.array([0o11000, 0o01010, 0o00011], np.int32)  # among five ranks, for each chow


class Claims(NamedTuple):
    chows: Array  # [3] with the discard as the low, middle and high tile
    pung: Array  # []
    kong: Array  # []

    @property
    def any_chow(self) -> Array:
        return self.chows[0] | self.chows[1] | self.chows[2]


def claims_on_discard(view: View, allowed: Array) -> Claims:
    """What the seat can make with another's discard, if `allowed`. Only the next may chow."""
    xp = namespace(view.hand)
    allowed = allowed & (view.phase == DISCARDED) & (view.seat != view.turn)
    suit, rank = view.tile // RANKS, view.tile % RANKS
    # The five ranks around the discard, which sits in the middle digit.
    word = lookup(view.hand, suit)
    near = xp.where(rank < 2, word << (6 - 3 * rank & 31), word >> (3 * rank - 6 & 31)) & 0o77777
    follows = (view.seat == (view.turn + 1) & SEATS - 1) & (suit != HONOURS)
    copies = near >> 6 & 7
    return Claims(
        chows=(at_least(near, 1) & _PARTNERS == _PARTNERS) & allowed & follows,
        pung=allowed & (copies >= 2),
        kong=allowed & (copies == 3),
    )


def own_pungs(view: View) -> Array:
    """The seat's melded pungs, packed, one tile each."""
    kinds, tiles = own_melds(view)
    return (one(tiles) * (kinds == PUNG)[:, None]).sum(0, dtype=np.int32)


def own_kongs(view: View) -> tuple[Array, Array]:
    """The packed tiles with which the seat could make a concealed kong, and an added one."""
    return at_least(view.hand, 4), at_least(view.hand, 1) & own_pungs(view)
