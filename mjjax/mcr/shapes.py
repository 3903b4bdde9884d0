"""Winning shapes: a quick test for them, their readings as sets, and their waits."""

from __future__ import annotations

from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ..core.backend import Array, lookup, namespace
from ..core.suits import HONOUR_MARK, MARKS, as_word, groupings, holdings, row
from ..core.tiles import COPIES, ONES, RANKS, at_least, digit_sum, fold, unfold
from .notation import tile_set

MOST_READINGS = 4
ORPHANS = tile_set("W19 T19 B19 F1234 J123")
HONOUR_TILES = tile_set("F1234 J123")
_KNITS = (0o001001001, 0o010010010, 0o100100100)  # 147, 258, 369
KNITTED = np.array([(*order, 0) for order in permutations(_KNITS)], np.int32)  # [6, 4]

# The forms that a suit's holding can be a part of. They stand above its nine bits of waits.
_SETS, _PAIRS, _ORPHANS, _SCATTERED, _KNITTED_STRAIGHT = (1 << RANKS + bit for bit in range(5))


class Readings(NamedTuple):
    """The ways to split tiles into sets and pairs, the last repeated. All packed [4, readings]."""

    chows: Array  # by lowest tile
    pungs: Array
    pair: Array


@lru_cache(maxsize=None)
def _forms_and_waits() -> Array:
    """uint16[rows]."""
    groups, words = groupings(), holdings()
    tiles, honours = words & ~HONOUR_MARK, words >= HONOUR_MARK
    table = np.zeros(len(words), np.int32)

    def rows_with(change: Array, among: Array) -> Array:
        counts = groups.tiles + change
        fits = among & (counts.min(1) >= 0) & (counts.max(1) <= COPIES) & (counts.sum(1) <= 14)
        return row(as_word(counts[fits]) | groups.mark[fits])

    ranks = np.eye(RANKS, dtype=np.int8)
    table[rows_with(0, True)] |= _SETS
    for rank in range(RANKS):  # as in the judge, a wait on a fifth copy counts
        table[rows_with(-ranks[rank], True)] |= fold(1 << 3 * rank)
    for first in range(3):
        table[rows_with(ranks[first::3].sum(0), groups.mark == 0)] |= _KNITTED_STRAIGHT
        table[~honours & (tiles & ~_KNITS[first] == 0)] |= _SCATTERED
    table[honours & (table & _SETS > 0)] |= _KNITTED_STRAIGHT
    table[honours & (tiles & ~ONES == 0) & (digit_sum(tiles) >= 5)] |= _SCATTERED
    table[tiles & ONES == 0] |= _PAIRS
    table[at_least(tiles, 1) == np.where(honours, ORPHANS[3], ORPHANS[0])] |= _ORPHANS
    return table.astype(np.uint16)


@lru_cache(maxsize=None)
def _readings() -> tuple[Array, Array]:
    """Each row's place int16[rows] in a list of readings [places, 3, readings]; 0 has none."""
    groups = groupings()
    fits = groups.tiles.max(1) <= COPIES
    rows = row(as_word(groups.tiles[fits]) | groups.mark[fits])
    order = np.lexsort((groups.chows[fits].sum(1), rows))  # the judge prefers pungs on a tie
    parts = np.stack([as_word(part[fits]) for part in groups[:3]], 1)[order]
    complete, ways = np.unique(rows, return_counts=True)
    which = (np.cumsum(ways) - ways)[:, None] + np.minimum(
        np.arange(MOST_READINGS), ways[:, None] - 1
    )
    place = np.zeros(len(holdings()), np.int16)
    place[complete] = np.arange(len(complete))  # the empty holding comes first
    return place, np.ascontiguousarray(parts[which].transpose(0, 2, 1))


def _entries(hand: Array) -> Array:
    return lookup(_forms_and_waits(), row(hand | MARKS)).astype(np.int32)


def may_be_complete(hand: Array) -> Array:
    """True for every winning shape and very few other hands: all four suits fit some one form."""
    forms = _entries(hand)
    return forms[0] & forms[1] & forms[2] & forms[3] >= _SETS


def read(hand: Array) -> tuple[Array, Readings]:
    """Whether every suit splits into sets and at most one pair, and how."""
    place, readings = _readings()
    # Only one suit is long enough to be ambiguous, so the suits' readings need no combining.
    parts = lookup(readings, lookup(place, row(hand | MARKS)))  # [4, 3, readings]
    return (_entries(hand) & _SETS > 0).all(), Readings(parts[:, 0], parts[:, 1], parts[:, 2])


def waits(hand: Array) -> Array:
    """The packed tiles that turn a hand into sets and pairs, one pair at most in a suit."""
    xp = namespace(hand)
    entries = _entries(hand)
    broken = (entries & _SETS == 0).astype(np.int32)
    return xp.where(broken.sum() == broken, unfold(entries), 0)
