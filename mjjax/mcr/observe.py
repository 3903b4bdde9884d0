"""Observations: int8 planes on the suit-by-rank board. docs/mcr.md lists the planes."""

from __future__ import annotations

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, namespace, settled, when
from ..core.layout import Layout, plane_scale
from ..core.tiles import (
    CELLS,
    EAST,
    KINDS,
    RANKS,
    SEATS,
    SUITS,
    board,
    by_copy,
    digits,
    one,
    unpack,
)
from ..core.view import (
    KONG_ADDED,
    NO_DISCARD,
    View,
    around,
    by_seat_and_tile,
    discarded,
    has_drawn,
    river_seats,
    unseen,
)
from .actions import ACTION_KINDS, ACTION_TILES
from .choices import observe_choices
from .fan import MINIMUM_FAN
from .routes import FAMILIES
from .rules import DRAWS, RIVER_CAPACITY
from .suit_layout import observe_suits
from .tactics import NO_ACTION, tactics

_PLACES = np.arange(1, RIVER_CAPACITY + 1, dtype=np.int8)
_NEAR = 8  # a route this far away or further shows as zero

# The cell that each action is about. The two beyond the honours serve those that need no tile or
# that share one with a chow.
ACTION_CELLS = np.where(ACTION_TILES < 0, KINDS, ACTION_TILES).astype(np.int32)
ACTION_CELLS[(ACTION_KINDS == moves.PUNG) | (ACTION_KINDS == moves.EXPOSED_KONG)] = KINDS + 1


def _table_words(view: View) -> Array:
    """The 38 planes that the layouts share, packed [38, 4]."""
    xp = namespace(view.hand)
    winds = one(EAST + xp.stack([view.seat, view.context.prevalent_wind]))
    discards = lookup(discarded(view.river), around(view))
    melds = lookup(moves.melded(view.melds.kind, view.melds.tile), around(view))
    counted = by_copy(xp.concatenate([view.hand[None], discards, melds]))
    return xp.concatenate([winds, counted.reshape(-1, SUITS)])


def _after_own_discard(view: View) -> View:
    """The table as it was just after this seat's latest discard, unless the turn is its own."""
    own = (river_seats(view.river) == view.seat) & (view.river != NO_DISCARD)
    kept = when(view.seat == view.turn, RIVER_CAPACITY + 1, (own * _PLACES).max().astype(np.int32))
    kind = when(
        (view.melds.kind == moves.ADDED_KONG) & (view.melds.changed_at >= kept),
        moves.PUNG,
        view.melds.kind,
    )
    return view._replace(
        river=when(kept < _PLACES, NO_DISCARD, view.river),
        melds=view.melds._replace(kind=kind * (view.melds.made_at < kept)),
    )


def observe_kdens3(view: View) -> Array:
    """kdens3's 38 planes, which at a claim show neither the offer nor recent events."""
    return digits(_table_words(_after_own_discard(view)))


def _recency(view: View) -> Array:
    """By seat [4, 4, 9]: 100 less the discards since its last of each tile, or zero."""
    place = lookup(by_seat_and_tile("max", view.river, _PLACES), around(view))
    return board((place + (RIVER_CAPACITY - place.max(1).max())) * (place > 0))


def observe(view: View) -> Array:
    """The default layout: the table as it is now."""
    xp = namespace(view.hand)
    # The tile in play, on the plane of the seat that drew it or offers it.
    in_play = one(view.tile) * (around(view) == view.turn)[:, None]
    words = xp.concatenate([_table_words(view), in_play, by_copy(unseen(view))])
    concealed_kongs = (view.melds.kind == moves.CONCEALED_KONG).sum(1, dtype=np.int8)
    kong_tile = (view.phase == KONG_ADDED) | has_drawn(view) & view.replacement
    levels = xp.concatenate(
        [
            DRAWS - lookup(view.draws, around(view)),
            lookup(concealed_kongs, around(view)),
            kong_tile[None],
        ]
    ).astype(np.int8)
    filled = xp.broadcast_to(levels[:, None, None], (len(levels), SUITS, RANKS))
    return xp.concatenate([digits(settled(words)), _recency(view), filled])


def observe_tactical(view: View) -> Array:
    """The default layout, then at each choice's cell what that choice leaves along each route."""
    xp = namespace(view.hand)
    found = tactics(view)
    live = (found.winning_fan >= MINIMUM_FAN) * unpack(unseen(view))
    features = xp.concatenate(
        [
            xp.maximum(_NEAR - found.distance, 0),
            found.copies * (found.distance < _NEAR),
            live.sum(2, dtype=np.int8),
        ],
        1,
    ).astype(np.int8)  # [slots, planes]
    shown = (found.action != NO_ACTION) & ~moves.is_kong(lookup(ACTION_KINDS, found.action))
    here = shown[:, None] & (lookup(ACTION_CELLS, found.action)[:, None] == np.arange(CELLS))
    planes = settled(lookup(settled(features), here.argmax(0)) * here.any(0)[:, None]).T
    # Flat, each part is copied in one run and not rank by rank.
    flat = xp.concatenate([settled(part.reshape(-1)) for part in (observe(view), planes)])
    return flat.reshape(-1, SUITS, RANKS)


_DEFAULT_GROUPS = ((46, 1), (SEATS, RIVER_CAPACITY), (SEATS, DRAWS), (SEATS + 1, 1))
_TACTICAL_GROUPS = ((len(FAMILIES), 2), (len(FAMILIES), 16), (2, 2))
LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("default", observe, plane_scale(*_DEFAULT_GROUPS)),
        Layout("kdens3", observe_kdens3, plane_scale((38, 1))),
        Layout("tactical", observe_tactical, plane_scale(*_DEFAULT_GROUPS, *_TACTICAL_GROUPS)),
        Layout("choices", observe_choices),
        Layout("suits", observe_suits),
    )
}
