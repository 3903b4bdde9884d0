"""Hangzhou's `choices` layout: the race valuation, and what that valuation leaves out."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, namespace, settled
from ..core.choices import TILE_CLASS, Choices, select_options, tile_class, vector
from ..core.tiles import SEATS, at_least, count_of, size
from ..core.turns import ALL_SEATS, NOBODY
from ..core.view import (
    NO_DISCARD,
    View,
    around,
    discard_count,
    has_drawn,
    river_seats,
    river_tiles,
    unseen,
)
from . import measures, rules, shapes
from .notation import WILD
from .race import Valuation, valuation
from .successors import Position, Successor, copies_of, for_each_successor

FEATURES, CONTEXT = 53, 38
_RECENT = 12  # discards


class _Column(NamedTuple):
    """A feature's encoding: it is `offset + scale * x`, or the same of `sqrt(x)`."""

    bit_count: int  # of the unsigned integer x, or 32 for the bits of a float32 feature
    offset: float = 0
    scale: float = 1
    is_root: bool = False


_FLAG, _FLOAT = _Column(1), _Column(32)
# Most features are small integers, so the 48 rows store them as bit fields, in a quarter of the
# memory. Only the rows that stand for an action are decoded. The order is that of `_encode_row`.
_COLUMNS = [
    *[_FLAG] * 6,
    *[_FLOAT] * 5,
    *[_FLAG] * 3,
    *(_Column(4, -1), _Column(3, -4), _Column(3, -3)),
    *[_FLAG] * 3,
    *[_Column(7, -4.5, is_root=True)] * 3,
    *[_Column(7, is_root=True)] * 5,
    *(_Column(7, -5, is_root=True), _Column(5, -1, is_root=True)),
    *(_Column(6, -2, 1 / 4), _Column(8, -8, 1 / 16)),
    *(_FLOAT, _FLOAT, _FLAG),
    *(_Column(3, -1.5), _Column(3), _Column(3), _Column(4)),
    *(_Column(3), _Column(3, -0.5), _FLAG, _FLAG),
    *(_Column(4), _Column(3, is_root=True), _FLAG),
    *(_Column(2, scale=1 / 2), *[_FLAG] * 5),
    _Column(3),
]
_BIT_COUNTS, _OFFSETS, _SCALES, _IS_ROOT = (
    np.array(field, dtype)
    for field, dtype in zip(zip(*_COLUMNS), (np.int32, np.float32, np.float32, bool))
)


def _allocate_bit_fields() -> tuple[Array, Array]:
    """Each column's word index and shift [features], by first fit into int32 words."""
    used_bits, fields = [0] * FEATURES, []
    for bit_count in _BIT_COUNTS.tolist():
        word = next(index for index, used in enumerate(used_bits) if used + bit_count <= 32)
        fields.append((word, used_bits[word]))
        used_bits[word] += bit_count
    words, shifts = np.array(fields, np.int32).T
    return words, shifts


_WORDS, _SHIFTS = _allocate_bit_fields()
_WORD_COUNT = int(_WORDS.max()) + 1


def observe_choices(view: View) -> Choices:
    xp, fan = namespace(view.hand), settled(rules.fan_on_offer(view))
    blank = (np.float32(0), np.uint8(0), np.False_, np.zeros(_WORD_COUNT, np.int32))
    owners, (worth, near, discards, rows) = for_each_successor(view, _evaluate_row, blank)
    worth, near = xp.log(worth + np.float32(1e-4)), near.astype(np.float32)
    # Close calls stay close, and the rule's blunders stay out of reach.
    scores = -3 * xp.log1p(10 * xp.minimum(worth.max() - worth, 2))
    scores += (near - (near * discards).max()) * xp.where(discards, 0.06, 0.002)

    mask, context = rules.legal_mask(view, fan), _context(view, fan)
    return select_options(mask, owners, scores, rows, _decode_rows, context)


def _evaluate_row(successor: Successor, now: Position) -> tuple[Any, ...]:
    xp = namespace(successor.distance)
    race, near = valuation(successor, now, upgrades=True), measures.neighbours(successor.after)
    return (
        xp.asarray(race.priced, np.float32),
        near.astype(np.uint8),
        successor.kind == moves.DISCARD,
        _encode_row(successor, race, near),
    )


def _encode_row(successor: Successor, race: Valuation, near: Array) -> Array:
    """A successor's `_COLUMNS` as int32[words]."""
    xp = namespace(successor.distance)
    after, kind, found = successor.after, successor.kind, successor.readiness
    waits, material = measures.waits(successor), measures.material(successor)
    chi_tiles, peng_tiles = measures.claimable(after)
    to_baotou, baotou_tiles = shapes.baotou_readiness(after.hand, after.melds)
    useful, steps = found.ordinary_tiles, successor.distance

    def count_copies(kinds: Array) -> Array:
        return copies_of(kinds, after)

    values = [
        *(kind == each for each in (moves.PASS, moves.WIN, moves.CHOW, moves.PUNG)),
        *(kind == moves.EXPOSED_KONG, moves.is_kong(kind)),
        *(3 * xp.log(race.value + 1e-2) / 2 + 2, 6 * xp.sqrt(race.value) - 3),
        *(3 * xp.sqrt(value) for value in (race.improved, race.upgraded, race.trade + 1e-3)),
        *(steps == each for each in range(3)),
        *(found.ordinary, xp.minimum(found.pairs, 5), xp.minimum(to_baotou, 5)),
        *(found.pairs <= steps, found.pairs == steps + 1, to_baotou <= steps + 1),
        *map(count_copies, (successor.improving, useful, baotou_tiles)),
        count_copies(found.pairs_tiles) * (found.pairs <= steps + 1),
        *(count_copies(useful & tiles) * (steps > 0) for tiles in (chi_tiles, peng_tiles)),
        *(count_copies(baotou_tiles & tiles) for tiles in (chi_tiles, peng_tiles)),
        *(count_copies(chi_tiles), count_copies(peng_tiles)),
        *(size(useful), near),
        *(4 * xp.sqrt(waits.share), 2 * xp.sqrt(waits.expected_fan), successor.wins.baotou),
        *(material.pairs, material.triplets, material.live_triplets, material.isolated),
        *(material.wilds, after.melds, after.melds == 0, after.chis >= rules.MOST_CHIS),
        *(after.chain, count_copies(after.pungs), successor.discard == WILD),
        *(count_of(after.unseen, successor.discard), *tile_class(successor.discard)),
        size(at_least(after.hand, 2)[-1:]),
    ]
    words = [np.int32(0)] * _WORD_COUNT
    for value, column, word, shift in zip(values, _COLUMNS, _WORDS, _SHIFTS):
        if column is _FLOAT:
            words[word] = xp.asarray(value, np.float32).view(np.int32)
        else:
            words[word] |= value.astype(np.int32) << shift
    return xp.stack(words)


def _decode_rows(rows: Array) -> Array:
    """The features float32[slots, features] of encoded `rows` [slots, words]."""
    # Masks and selects instead of gathers and concatenation, so that the kernel vectorises.
    xp = namespace(rows)
    word_masks = -(np.arange(_WORD_COUNT)[:, None] == _WORDS).astype(np.int32)  # [words, features]
    words: Array = sum(rows[:, word, None] & mask for word, mask in enumerate(word_masks))
    is_float = _BIT_COUNTS == _FLOAT.bit_count
    values = (words >> _SHIFTS & (1 << _BIT_COUNTS * ~is_float) - 1).astype(np.float32)
    values = xp.where(_IS_ROOT, xp.sqrt(values), values) * _SCALES + _OFFSETS
    return xp.where(is_float, words.view(np.float32), values)


def _context(view: View, fan: Array) -> Array:
    xp, context, seats = namespace(view.hand), view.context, around(view)
    own = (river_seats(view.river) == ALL_SEATS[:, None]) & (view.river != NO_DISCARD)
    tiles = river_tiles(view.river)
    # A seat that throws middle tiles, or wilds, is close to winning.
    recent = np.arange(len(tiles)) >= discard_count(view) - _RECENT
    middle = lookup(TILE_CLASS, tiles) >= 3
    melds = rules.meld_counts(view.melds.kind)[0]
    by_seat = [
        melds / 2,
        melds >= 3,
        view.melds.kind.max(1) >= moves.EXPOSED_KONG,
        (own & middle & recent).sum(1) / 2,
        (own & middle).sum(1) / 4,
        (own & (tiles == WILD)).any(1),
        ALL_SEATS == context.dealer,
    ]
    by_seat = lookup(xp.stack([part.astype(np.float32) for part in by_seat], 1), seats)
    live = rules.live_wall(view)
    return vector(
        [
            *(by_seat, (live - 40) / 16, live < 4 * SEATS, xp.log2(1.0 + fan)),
            *(count_of(unseen(view), WILD) / 2, context.cycle_owner != NOBODY),
            *(view.turn == seats[1:], has_drawn(view), xp.maximum(live - 52, 0) / 6),
        ]
    )
