"""Chinese Standard rules as Botzone's judge runs them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, namespace, rare, when
from ..core.claims import Claims, claims_on_discard, own_kongs
from ..core.tiles import DEALT, NO_TILE, SEATS, count_of, one, unpack
from ..core.turns import ALL_SEATS, Outcome, Rules, Table
from ..core.view import (
    DISCARDED,
    KONG_ADDED,
    View,
    face_up,
    has_drawn,
    is_answering,
    must_move,
    own_melds,
)
from . import shapes
from .actions import ACTION_CLAIMS, ACTION_KINDS, ACTION_TILES
from .fan import MINIMUM_FAN, Win, total_fan

OWN_WALL = 34  # each seat takes its own quarter of the wall, from the top down
DRAWS = OWN_WALL - DEALT
BASE_PAYMENT = 8
RIVER_CAPACITY = SEATS * (DRAWS + moves.MOST_MELDS)


class Context(NamedTuple):
    prevalent_wind: Array  # int32[] 0-3, East to North; a seat's own wind is its number


def is_last_tile(view: View) -> Array:
    """Whether the seat after the one in turn has nothing left to draw."""
    return lookup(view.draws, (view.turn + 1) & SEATS - 1) == DRAWS


def win_of(view: View) -> Win:
    """The seat's hand with its own draw or the tile on offer, and how that tile came."""
    drawn, (kinds, tiles) = has_drawn(view), own_melds(view)
    others_shown = count_of(face_up(view), view.tile) - (view.phase == DISCARDED)
    return Win(
        hand=view.hand - one(view.tile) * drawn,
        tile=view.tile,
        meld_kinds=kinds,
        meld_tiles=tiles,
        self_drawn=drawn,
        fourth_tile=others_shown == 3,
        kong=drawn & view.replacement | (view.phase == KONG_ADDED),
        last_tile=is_last_tile(view),
        seat_wind=view.seat,
        prevalent_wind=view.context.prevalent_wind,
    )


def _count_fan(view: View) -> Array:
    return total_fan(win_of(view))


def fan_on_offer(view: View) -> Array:
    """The fan that the seat would have by winning now, even if under eight; otherwise zero."""
    answering = is_answering(view)
    complete = shapes.may_be_complete(view.hand + one(view.tile) * answering)
    return rare(complete & (answering | has_drawn(view)), _count_fan, (view,), np.int32(0))


def legal_mask(view: View, fan: Array | None = None) -> Array:
    """The seat's legal actions, bool[235]; only Pass when it has nothing to decide.

    `fan` saves counting `fan_on_offer` again.
    """
    xp = namespace(view.hand)
    fan = fan_on_offer(view) if fan is None else fan
    drawn, claims = has_drawn(view), _claims(view)
    discards = must_move(view)
    kongs = drawn & _can_replace(view) & ~is_last_tile(view)
    concealed, added = own_kongs(view)
    takes = ACTION_CLAIMS.astype(np.int8) == view.tile.astype(np.int8)
    return xp.concatenate(
        [
            xp.stack([~discards, fan >= MINIMUM_FAN]),
            unpack(view.hand * discards) > 0,
            takes[ACTION_KINDS == moves.CHOW] & xp.tile(claims.chows, 21),
            takes[ACTION_KINDS == moves.PUNG] & claims.pung,
            takes[ACTION_KINDS == moves.EXPOSED_KONG] & claims.kong,
            unpack(concealed * kongs) > 0,
            unpack(added * kongs) > 0,
        ]
    )


def kong_without_replacement(view: View) -> Array:
    """The exposed kong, bool[235], that the judge accepts even from a seat with an empty wall.

    It draws the game at once. The mask leaves it out, but records may hold it.
    """
    possible = claims_on_discard(view, ~is_last_tile(view)).kong
    return (ACTION_KINDS == moves.EXPOSED_KONG) & (view.tile == ACTION_CLAIMS) & possible


def _can_replace(view: View) -> Array:
    return lookup(view.draws, view.seat) < DRAWS


def _claims(view: View) -> Claims:
    claims = claims_on_discard(view, ~is_last_tile(view))
    return claims._replace(kong=claims.kong & _can_replace(view))


def _claim_rank(view: View, fan: Array) -> Array:
    """Everyone answers at once."""
    claims = _claims(view)
    return (fan >= MINIMUM_FAN) | claims.pung | claims.any_chow


def _conceal(view: View) -> View:
    hidden = (view.melds.kind == moves.CONCEALED_KONG) & (view.seat != ALL_SEATS)[:, None]
    return view._replace(melds=view.melds._replace(tile=when(hidden, NO_TILE, view.melds.tile)))


def _dealt(wall: Array) -> Array:
    return wall.reshape(SEATS, OWN_WALL)[:, DRAWS:]


def _next_draw(table: Table) -> tuple[Array, Array]:
    left = DRAWS - lookup(table.draws, table.turn).astype(np.int32)
    return left > 0, lookup(table.wall, OWN_WALL * table.turn + left - 1)


def _payments(table: Table, outcome: Outcome) -> Array:
    pays_fan = (outcome.source == outcome.winner) | (outcome.source == ALL_SEATS)
    wins = outcome.winner == ALL_SEATS
    owed = (BASE_PAYMENT + outcome.fan * pays_fan) * ~wins
    return wins * owed.sum(dtype=np.int32) - owed


RULES = Rules(
    action_kinds=ACTION_KINDS,
    action_tile=lambda action, offer: lookup(ACTION_TILES, action),
    river_capacity=RIVER_CAPACITY,
    dealt=_dealt,
    next_draw=_next_draw,
    conceal=_conceal,
    fan=fan_on_offer,
    claim_rank=_claim_rank,
    legal_mask=legal_mask,
    payments=_payments,
    wins_on_offers=True,
    new_context=lambda lot, games: Context((lot % 4).astype(np.int32)),
)
