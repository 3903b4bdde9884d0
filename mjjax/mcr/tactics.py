"""Tactical features: where each legal action leaves the hand, route by route."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, each, lookup, namespace, rare, settled, when
from ..core.choices import list_actions
from ..core.tiles import (
    KINDS,
    SUITS,
    at_least,
    count_of,
    from_bitboard,
    size,
    unpack,
)
from ..core.view import View, own_melds, unseen
from . import routes
from .actions import ACTION_CLAIMS, ACTION_KINDS, ACTION_TILES
from .fan import Win, total_fan
from .routes import FAMILIES, FAMILY_ROUTES, OUT_OF_REACH, THREE_SET, Holding
from .rules import legal_mask

SLOTS = 14  # no position has more legal actions, a win aside
NO_ACTION = -1
HOLDINGS_AT_ONCE = 64
READY_CHUNK_SIZE = 32  # a ready hand has about two waits, which fill one chunk of fan counts
_THREE_SET_MEMBERS = [family for family in FAMILY_ROUTES if family.start < len(THREE_SET)]
_OTHER_MEMBERS = [
    slice(family.start - len(THREE_SET), family.stop - len(THREE_SET))
    for family in FAMILY_ROUTES[len(_THREE_SET_MEMBERS) :]
]


class Tactics(NamedTuple):
    """Features of each legal action but a win. A chow or pung is measured before its discard."""

    action: Array  # [slots] in ascending order, then NO_ACTION
    distance: Array  # int8[slots, families] the tiles lacking; 1 is ready, OUT_OF_REACH impossible
    improving: Array  # [slots, families, 4] packed, one each: the kinds that lower the distance
    copies: Array  # int8[slots, families] how many improving tiles are unseen
    winning_fan: Array  # int16[slots, 2, 34] each tile's fan, on a discard and self-drawn


class Knowledge(NamedTuple):
    """What a seat knows beyond its own tiles that bears on their worth."""

    unseen: Array  # [4] packed
    seat_wind: Array  # []
    prevalent_wind: Array  # []


def knowledge_of(view: View) -> Knowledge:
    return Knowledge(unseen(view), view.seat, view.context.prevalent_wind)


def holding_of(view: View) -> Holding:
    return Holding(view.hand, *own_melds(view))


def choices(mask: Array) -> Array:
    """The legal actions [slots] other than a win."""
    return list_actions(mask & (ACTION_KINDS != moves.WIN), SLOTS)


def after(holding: Holding, action: Array) -> Holding:
    """A seat's tiles once it has taken an action; NO_ACTION is a pass."""
    hand, kinds, tiles = holding
    kind, tile, claimed = (lookup(t, action) for t in (ACTION_KINDS, ACTION_TILES, ACTION_CLAIMS))
    changed, _ = moves.meld_slots(kinds, tiles, kind, tile)
    return Holding(
        hand - moves.spent(kind, tile, claimed), *when(changed, (kind, tile), (kinds, tiles))
    )


def waits_of(distance: Array, improving: Array) -> Array:
    """The packed kinds [4] that complete a hand, from its routes or families: [n] and [4, n]."""
    return namespace(distance).bitwise_or.reduce(improving * (distance == 1), 1)


def winning_fan(holding: Holding, waits: Array, known: Knowledge) -> Array:
    """The fan int16[2, 34] that each tile would give, on a discard and self-drawn."""

    def for_tile(tile: Array, is_wait: Array) -> Array:
        return rare(is_wait, _both_ways, (holding, known, tile), np.zeros(2, np.int16), chunk=64)

    return each(for_tile, namespace(waits).arange(KINDS, dtype=np.int32), unpack(waits) > 0).T


def _both_ways(holding: Holding, known: Knowledge, tile: Array) -> Array:
    xp = namespace(holding.hand)
    never = xp.zeros((), bool)
    fourth = count_of(known.unseen, tile) == 1  # counting drops this if the hand has a copy

    def fan(drawn: Array) -> Array:
        hand, kinds, tiles = holding
        winds = known.seat_wind, known.prevalent_wind
        return total_fan(Win(hand, tile, kinds, tiles, drawn, fourth, never, never, *winds))

    return each(fan, xp.asarray([False, True])).astype(np.int16)


def _measure(holding: Holding, known: Knowledge) -> tuple[Array, ...]:
    xp, summary = namespace(holding.hand), routes.summarize_holding(holding)
    three_set = routes.measure_three_set_routes(summary, routes.THREE_SET)
    others = routes.measure_other_routes(summary, routes.RESTRICTED)
    bitboards = xp.stack([three_set.core[0] | three_set.free, three_set.free_honours])
    first, bitboards = _reduce_families(three_set.distance, bitboards, _THREE_SET_MEMBERS)
    second, words = _reduce_families(
        others.distance, at_least(others.core, 1) | others.free, _OTHER_MEMBERS
    )
    nearest = xp.concatenate([first, second])
    improving = xp.concatenate([from_bitboard(*bitboards), words], 1)
    copies = size(7 * improving & known.unseen[:, None])
    return (
        nearest.astype(np.int8),
        improving.T,
        xp.minimum(copies, 127).astype(np.int8),
        waits_of(nearest, improving),
    )


def _reduce_families(
    distance: Array, improving: Array, members: list[slice]
) -> tuple[Array, Array]:
    """Each family's least distance, and the union there of `improving` [words, routes]."""
    xp, improving = namespace(distance), settled(improving)
    if xp is np:
        starts, sizes = zip(*((family.start, family.stop - family.start) for family in members))
        minima = np.minimum.reduceat(distance, starts)
        is_nearest = distance == np.repeat(minima, sizes)
        return minima, np.bitwise_or.reduceat(improving * is_nearest, starts, 1)

    def reduce_family(family: slice) -> tuple[Array, Array]:
        steps = distance[family]
        return steps.min(), xp.bitwise_or.reduce(improving[:, family] * (steps == steps.min()), 1)

    nearest, union = (xp.stack(part, -1) for part in zip(*map(reduce_family, members)))
    return nearest, union


def tactics(view: View, mask: Array | None = None) -> Tactics:
    """The features of a seat's choices. `mask` saves working out `legal_mask(view)` again."""
    actions = choices(legal_mask(view) if mask is None else mask)
    holding = holding_of(view)
    return measured(actions, each(lambda action: after(holding, action), actions), view)


def measured(actions: Array, holdings: Holding, view: View) -> Tactics:
    """The features of the holdings [slots] that some actions lead to."""
    known = knowledge_of(view)
    blank = (
        np.full(len(FAMILIES), OUT_OF_REACH, np.int8),
        np.zeros((len(FAMILIES), SUITS), np.int32),
        np.zeros(len(FAMILIES), np.int8),
        np.zeros(SUITS, np.int32),
    )

    def measure(action: Array, *fields: Array) -> tuple[Array, ...]:
        holding, no_fan = Holding(*fields), np.zeros((2, KINDS), np.int16)
        *found, waits = rare(
            action != NO_ACTION, _measure, (holding, known), blank, HOLDINGS_AT_ONCE
        )
        # Few holdings are ready, so they are gathered again, from the whole batch.
        fan = rare(waits.any(), winning_fan, (holding, waits, known), no_fan, READY_CHUNK_SIZE)
        return (*found, fan)

    return Tactics(actions, *each(measure, actions, *holdings))
