"""Observations: the report's tile tokens and request context, and planes for a ResNet.

docs/hangzhou.md lists their contents.
"""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, namespace, scatter, settled
from ..core.layout import Layout, plane_scale
from ..core.tiles import (
    CELLS,
    EAST,
    KINDS,
    ONES,
    RANKS,
    SEATS,
    SHIFTS,
    SUITS,
    at_least,
    digits,
    one,
    pack,
)
from ..core.turns import ALL_SEATS, NOBODY
from ..core.view import (
    FULL_SET,
    NO_DISCARD,
    View,
    around,
    has_drawn,
    is_answering,
    must_move,
    river_seats,
    river_tiles,
)
from . import measures, rules, shapes
from .actions import ACTION_KINDS, FIRST_CHI, FIRST_DISCARD, PENG
from .choices import observe_choices
from .history import MOST_GAMES
from .measures import ratio
from .notation import WILD
from .successors import NO_ACTION, Position, Successor, copies_of, for_each_successor
from .suit_layout import observe_suits

_TILES = np.arange(KINDS)
# Packed [14, 4]: the suit or honours, the rank or place among the honours, and the wild.
_IDENTITY = pack(
    np.concatenate(
        [np.eye(SUITS)[_TILES // RANKS].T, np.eye(RANKS)[_TILES % RANKS].T, [_TILES == WILD]]
    )
)
# An octal digit for each age in a seat's river, newest lowest: a discard's fading weight.
_AGE_WEIGHTS = sum(round(4 * 0.75**age) << 3 * age for age in range(9))
# By word of packed [4 seats, 4]: its seat, and its suit's first tile.
_WORD_SEATS = np.repeat(np.arange(SEATS, dtype=np.int32), SUITS)
_WORD_TILES = np.tile(RANKS * np.arange(SUITS, dtype=np.int32), SEATS)
_BYTE_BITS = np.arange(8, dtype=np.int32)
_BYTE_ONES = 0x01010101

# The cell that each action is about. Chis borrow cells, since no discard is legal beside them.
ACTION_CELLS = np.concatenate(
    [[KINDS, KINDS + 1, KINDS + 1, EAST, EAST + 1, EAST + 2], np.tile(_TILES, 4)]
).astype(np.int32)


class Observation(NamedTuple):
    tiles: Array  # int8[34, 101]
    request: Array  # float32[202]: 60 scalars, then the legal mask


class _Channel(NamedTuple):
    """A channel of the tile tokens, packed: `source + addend >> shift & mask`."""

    source: int  # an index into the own sources of `_channels`, or into each seat's
    addend: int = 0
    shift: int = 0
    mask: int = ONES


def _list_channels() -> tuple[Array, ...]:
    """The fields of `_Channel` [101], then the index of the relative seat, or -1 if it has none."""

    def list_copies(source: int) -> list[_Channel]:
        return [_Channel(source, (4 - copies) * ONES, 2) for copies in range(1, 5)]

    def list_flags(source: int, count: int) -> list[_Channel]:
        return [_Channel(source + flag // 3, shift=flag % 3) for flag in range(count)]

    identity = [_Channel(0, mask=0)] * len(_IDENTITY)
    own = [*list_copies(0), *list_flags(1, 3), *list_copies(2), *identity]
    by_seat = [
        *(*list_copies(0), *list_copies(1), *list_flags(2, 5), *list_flags(4, 3)),
        *(_Channel(5, mask=7 * ONES), *list_flags(6, 2)),
    ]
    seats = np.repeat(np.arange(-1, SEATS, dtype=np.int32), [len(own), *[len(by_seat)] * SEATS])
    return (*np.array(own + by_seat * SEATS, np.int32).T, seats)


_SOURCES, _ADDENDS, _CHANNEL_SHIFTS, _MASKS, _CHANNEL_SEATS = _list_channels()
_CONSTANT_CHANNELS = np.zeros((SUITS, len(_MASKS)), np.int32)
_CONSTANT_CHANNELS[:, _MASKS == 0] = _IDENTITY.T


class _River(NamedTuple):
    # [9 ranks, 4 seats * 4 suits] a count in bits 0-2, a flag for each of the seat's last four
    # discards in bits 3-6, and the sum of the fading weights from bit 7.
    codes: Array
    later: Array  # [capacity] a byte for each seat: its discards from this index on


def _count_byte_bits(words: Array) -> Array:
    """The number of set bits in each byte of int32 `words`, in that byte."""
    words = words - (words >> 1 & 0x55 * _BYTE_ONES)
    words = (words & 0x33 * _BYTE_ONES) + (words >> 2 & 0x33 * _BYTE_ONES)
    return words + (words >> 4) & 0x0F * _BYTE_ONES


def _scan_river(view: View) -> _River:
    xp, river = namespace(view.hand), view.river.astype(np.int32)
    shift = 8 * river_seats(river)
    counted = (river != NO_DISCARD).astype(np.int32) << shift
    # XLA's CPU `cumsum` is slow, so it runs over groups of eight discards, each a word with a byte
    # for each seat and a bit for each index.
    groups = (settled(counted).reshape(-1, 8) << _BYTE_BITS).sum(1, dtype=np.int32)
    totals = xp.cumsum(_count_byte_bits(groups), dtype=np.int32)
    groups, after_group = (
        settled(xp.broadcast_to(part[:, None], (len(part), 8))).reshape(-1)
        for part in (groups, totals[-1] - totals)
    )
    later_bits = np.tile((0xFE << _BYTE_BITS & 0xFF) * np.int32(_BYTE_ONES), len(totals))
    after = settled(after_group + _count_byte_bits(groups & later_bits))
    age = xp.minimum(after >> shift & 255, 8)
    codes = 1 | np.int32(8) << age & 0o170 | (np.int32(_AGE_WEIGHTS) >> 3 * age & 7) << 7
    suit = river_tiles(river) * 57 >> 9  # `// RANKS`, as a multiplication that vectorises
    index = ((river_tiles(river) - RANKS * suit) * SEATS + river_seats(river)) * SUITS + suit
    index = xp.where(river == NO_DISCARD, SEATS * CELLS, index)
    codes = scatter("add", SEATS * CELLS, settled(index), codes)
    return _River(codes.reshape(RANKS, -1), after + counted)


def _pack_ranks(by_rank: Array) -> Array:
    """Digits [9 ranks, 4 seats * 4 suits] to packed [4 seats, 4]."""
    return settled(sum(by_rank[rank] << 3 * rank for rank in range(RANKS))).reshape(SEATS, SUITS)


def _channels(view: View, mask: Array) -> Array:
    """The tile tokens' channels, packed [4, 101]."""
    xp, codes = namespace(view.hand), _scan_river(view).codes
    discards = _pack_ranks(codes & 7)
    kind, tile, made_at, _ = view.melds
    melds = settled(moves.meld_tiles(kind, tile))  # [seats, slots, 4]
    melded = melds.sum(1, dtype=np.int32)
    # Five flags, one for each kind of meld, in the three bits of two words' digits.
    kind_bits = (np.int32(1) << kind.astype(np.int32) >> moves.CHOW)[..., None]
    by_kind = [
        reduce(or_, (at_least(melds, 1) * bits).transpose(1, 0, 2))
        for bits in (kind_bits & 7, kind_bits >> 3)
    ]
    taken = lookup(view.river, (made_at - 1).reshape(-1))  # the discard behind each meld
    taken = settled(xp.where(moves.is_open(kind).reshape(-1), taken, NO_DISCARD).astype(np.int32))
    rank = river_tiles(taken) - _WORD_TILES[:, None]  # [4 seats * 4 suits, melds]
    is_lost = (river_seats(taken) == _WORD_SEATS[:, None]) & (rank >= 0) & (rank < RANKS)
    claimed = settled((is_lost << (3 * rank & 31)).sum(1, dtype=np.int32)).reshape(SEATS, SUITS)
    by_seat = [
        discards,
        melded,
        *by_kind,
        _pack_ranks(codes >> 3 & 7),
        _pack_ranks(xp.minimum(codes >> 7, 7)),
        at_least(claimed, 1) | at_least(view.context.forced, 1) << 1,
    ]
    in_play = one(view.tile) * (has_drawn(view) | is_answering(view).astype(np.int32) << 1)
    own = [
        view.hand,
        in_play | pack(mask[FIRST_DISCARD : FIRST_DISCARD + KINDS]) << 2,
        FULL_SET - view.hand - (discards - claimed + melded).sum(0, dtype=np.int32),  # unseen
    ]
    # One gather from a few sources, because XLA's CPU concatenation of many parts is slow.
    sources = xp.concatenate([settled(part.reshape(-1)) for part in own + by_seat])
    seat_rows = len(own) + SEATS * _SOURCES + (view.seat + _CHANNEL_SEATS & SEATS - 1)
    starts = settled(SUITS * xp.where(_CHANNEL_SEATS < 0, _SOURCES, seat_rows))
    words = settled(lookup(settled(sources), starts + np.arange(SUITS, dtype=np.int32)[:, None]))
    return settled(words + _ADDENDS >> _CHANNEL_SHIFTS & _MASKS | _CONSTANT_CHANNELS)


def _count_wilds_and_runs(view: View) -> tuple[Array, Array]:
    """By seat [4]: wild discards, and kongs plus wild discards since the last natural discard."""
    river = _scan_river(view)
    codes = river.codes[WILD % RANKS, WILD // RANKS :: SUITS]
    run: Array = sum(
        (codes >> 3 & (1 << length) - 1 == (1 << length) - 1) for length in range(1, 5)
    )
    kind, _, _, changed_at = view.melds
    later = lookup(river.later, changed_at) >> 8 * ALL_SEATS[:, None] & 255
    kongs = moves.is_kong(kind) & (later <= run[:, None])
    return codes & 7, run + kongs.sum(1, dtype=np.int32)


def horizon(game: Array, games: Array) -> list[Array]:
    """Six features of a game's place at its table."""
    left = games - 1 - game
    counts = [ratio(count, MOST_GAMES) for count in (games, game, left)]
    return [*counts, ratio(game, games - 1), ratio(1, left + 1), left == 0]


def request_vector(view: View, mask: Array, fan: Array | None = None) -> Array:
    """`fan` is `rules.fan_on_offer(view)`, if the caller has already computed it."""
    xp = namespace(view.hand)
    context, kinds = view.context, view.melds.kind
    melds, chis, kongs = rules.meld_counts(kinds)
    moving = must_move(view._replace(seat=ALL_SEATS))
    by_seat = [
        ratio(context.scores, 256 * context.base),
        context.dealer == ALL_SEATS,
        ratio(13 - 3 * melds + moving, 14),
        *(ratio(count, 4) for count in (melds, chis, kongs, *_count_wilds_and_runs(view))),
    ]
    by_seat = xp.stack([xp.asarray(part, np.float32) for part in by_seat], 1)
    by_seat = lookup(settled(by_seat), around(view))
    live, fan = rules.live_wall(view), rules.fan_on_offer(view) if fan is None else fan
    counters = (*rules.own_counters(context, view.seat), shapes.split_wilds(view.hand)[1])
    own = [
        ratio(live, rules.DRAWS),
        ratio(rules.own_draws(live, rules.draws_ahead(view)), 16),
        context.cycle_owner == NOBODY,
        *(context.cycle_owner == around(view)),
        rules.is_restricted(context, view.seat),
        *(ratio(count, 4) for count in counters),
        rules.is_baotou(view),
        fan > 0,
        measures.log_coded(fan),
        measures.log_coded(rules.receipt(fan, context, view.seat)),
        *(fan > 0, must_move(view) & (fan == 0)),
        (mask & (ACTION_KINDS == moves.EXPOSED_KONG)).any(),
        *(mask[PENG], mask[FIRST_CHI:FIRST_DISCARD].any()),
        *horizon(context.game, context.games),
        context.switches.must_baotou,
        ratio(context.streak, 4),
    ]
    own = xp.stack([xp.asarray(value, np.float32) for value in own])
    return xp.concatenate([by_seat.reshape(-1), own, mask.astype(np.float32)])


def tile_tokens(view: View, mask: Array) -> Array:
    channels = _channels(view, mask)
    tiles = (channels[:, None] >> SHIFTS[:, None] & 7).astype(np.int8)  # [4, 9, 101]
    return tiles.reshape(CELLS, -1)[:KINDS]


def observe(view: View) -> Observation:
    fan = settled(rules.fan_on_offer(view))  # otherwise XLA repeats it for each tile of the mask
    mask = rules.legal_mask(view, fan)
    return Observation(tile_tokens(view, mask), request_vector(view, mask, fan))


def _summary(successor: Successor, now: Position) -> Array:
    """A successor in ten small numbers; the first two put successors in a rough order."""
    xp = namespace(successor.distance)
    after, found = successor.after, successor.readiness
    waits = measures.waits(successor)
    share, fan, baotou_share = measures.forecast_two_draws(successor, waits)
    improving = copies_of(successor.improving, after)
    values = [
        8 - successor.distance,
        xp.where(successor.distance <= 1, 90 * xp.sqrt(fan), improving),
        improving,
        8 - found.pairs,
        100 * share,
        32 * xp.sqrt(waits.expected_fan),
        100 * baotou_share,
        successor.structural.baotou,
        shapes.split_wilds(after.hand)[1],
        measures.neighbours(after) // 2,
    ]
    return xp.clip(xp.stack([xp.asarray(v, np.float32) for v in values]) + 1e-3, 0, 127).astype(
        np.int8
    )


def observe_tactical(view: View) -> Array:
    """The tile tokens as planes, a few counts, and at each action's cell its best successor."""
    xp = namespace(view.hand)
    actions, summaries = for_each_successor(view, _summary, np.zeros(10, np.int8))
    rank = 128 * summaries[:, 0].astype(np.int32) + summaries[:, 1] + 1  # [rows]
    # A kong shares its cell with a discard, so it has planes of its own.
    place = lookup(ACTION_CELLS, actions) + CELLS * moves.is_kong(lookup(ACTION_KINDS, actions))
    coded = (rank << 6) + np.arange(len(rank), dtype=np.int32)
    best = scatter("max", 2 * CELLS, xp.where(actions == NO_ACTION, 2 * CELLS, place), coded)
    planes = settled(lookup(summaries, best & 63) * (best > 0)[:, None]).reshape(2, CELLS, -1)
    fan = settled(rules.fan_on_offer(view))
    levels = xp.stack(
        [
            rules.live_wall(view),
            xp.minimum(fan, 16),
            view.seat == view.context.dealer,
        ]
    )
    channels = _channels(view, rules.legal_mask(view, fan))
    # Each part is stored in its final shape, because a fused concatenation does not vectorise.
    parts = [
        settled(digits(settled(channels.T).reshape(-1))).reshape(-1, SUITS, RANKS),
        xp.broadcast_to(levels.astype(np.int8)[:, None, None], (len(levels), SUITS, RANKS)),
        planes.transpose(0, 2, 1).reshape(-1, SUITS, RANKS),
    ]
    return xp.concatenate([*map(settled, parts)])


_SEAT_CHANNELS = ((16, 1), (1, 4), (2, 1))
_SUMMARY = ((1, 1), (2, 12), (1, 4), (3, 16), (2, 1), (1, 16))
_SCALE = plane_scale((25, 1), *_SEAT_CHANNELS * SEATS, (1, 32), (1, 2), (1, 1), *_SUMMARY * 2)
LAYOUTS = {
    "default": Layout("default", observe),
    "tactical": Layout("tactical", observe_tactical, _SCALE),
    "choices": Layout("choices", observe_choices),
    "suits": Layout("suits", observe_suits),
}
