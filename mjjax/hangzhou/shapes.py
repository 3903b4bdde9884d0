"""Waiting hands with wilds: how far they are from ready, and what each draw would win.

Hands are packed with the suit axis first, [4, ...], and other arguments broadcast against [...].
"""

from __future__ import annotations

from functools import lru_cache, reduce
from operator import or_
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core import distance
from ..core.backend import Array, lookup, namespace, settled
from ..core.suits import HONOUR_MARK, MARKS, holdings, row
from ..core.tiles import HONOURS, KINDS, ONES, RANKS, at_least, digit_sum, packed, size, unfold
from .notation import WILD, WILD_TILE

if TYPE_CHECKING:
    from collections.abc import Sequence

NATURALS = packed(range(KINDS)) - WILD_TILE
NO_SEVEN_PAIRS = 13
_WILD_SHIFT = 3 * (WILD % RANKS)
_TOO_MANY = 15
_HALF = 13  # bits: four for the wilds needed, above nine for the ranks that save one


class Wins(NamedTuple):
    """What a waiting hand wins, before its chain, four whites and the must-baotou rule."""

    # [4, ...] a digit for each natural tile: 0 no win, 1 ordinary, 2 seven pairs, and one more for
    # each quad that the tile itself completes.
    level: Array
    fans: tuple[Array, Array, Array, Array]  # [...] for levels 1 to 4
    wild_fan: Array  # [...] on drawing a wild; zero if the hand is not ready
    baotou: Array  # [...]


class Readiness(NamedTuple):
    """Steps to being ready, and the packed kinds [4, ...] that save one. A wild always does."""

    ordinary: Array
    ordinary_tiles: Array
    pairs: Array  # NO_SEVEN_PAIRS after a meld
    pairs_tiles: Array


def by_suit(constant: Array, hand: Array) -> Array:
    """A packed constant [4], shaped to broadcast against a hand [4, ...]."""
    return constant.reshape((4,) + (1,) * (hand.ndim - 1))


def count_wilds(hand: Array) -> Array:
    return hand[HONOURS] >> _WILD_SHIFT & 7


def split_wilds(hand: Array) -> tuple[Array, Array]:
    """The natural tiles, and the number of wilds."""
    return hand & 7 * by_suit(NATURALS, hand), count_wilds(hand)


@lru_cache(maxsize=None)
def _wilds_needed() -> Array:
    """By row: the wilds that make all of a suit's tiles into sets, then into sets and a pair."""
    words = holdings()
    rows, held = np.arange(len(words), dtype=np.int32), digit_sum(words & ~HONOUR_MARK)
    halves = []
    for pairs in (0, 1):
        best = np.full(len(words), _TOO_MANY << RANKS, np.int32)
        for sets in range(5):
            entry = distance.suit_entry(rows, sets, pairs, wilds=True)
            uses_all = entry >> RANKS == 3 * sets + 2 * pairs - held
            best = np.where(uses_all, np.minimum(best, entry), best)
        halves.append(best)
    return halves[0] | halves[1] << _HALF


def get_suit_entries(marked: Array) -> Array:
    """The entries [...] of `_wilds_needed` for marked words [...] of natural tiles."""
    return settled(lookup(_wilds_needed(), row(settled(marked))))


def find_wins(
    naturals: Sequence[Array],
    entries: Sequence[Array],
    wilds: Array,
    closed: Array,
    per_shape: Array,
) -> Wins:
    """`wins`, with `naturals`, their `entries` and the result's `level` as lists by suit.

    Separate arrays keep every operation elementwise, so that XLA fuses them into one kernel.
    """
    xp = namespace(wilds)
    as_sets = [entry & (1 << _HALF) - 1 for entry in entries]
    with_pair = [entry >> _HALF for entry in entries]
    all_sets = sum(entry >> RANKS for entry in as_sets)
    # By the suit that has the pair.
    needed = [all_sets - (a >> RANKS) + (b >> RANKS) for a, b in zip(as_sets, with_pair)]
    # Needs go up in threes, so a hand lacks exactly one tile or has wilds to spare.
    tight = [(count == wilds + 1).astype(np.int32) for count in needed]
    tight_count = sum(tight)
    any_tile = reduce(xp.minimum, needed, all_sets) < wilds
    ready = any_tile | (tight_count > 0)

    odd = [word & ONES for word in naturals]
    singles, quads = digit_sum(sum(odd)), digit_sum(sum(word >> 2 & ONES for word in naturals))
    pairs_ready, any_pairs = closed & (singles <= wilds + 1), closed & (singles < wilds)
    # Four wilds are a quad only if no natural tile needs one of them.
    wild_quad = (wilds == 4) & (singles == 1)
    level = []
    for suit, every in enumerate(NATURALS):
        bits = with_pair[suit] * tight[suit] | as_sets[suit] * (tight_count > tight[suit])
        waits = (unfold(bits) | every * any_tile) & every
        single_waits = odd[suit] * pairs_ready
        pair_waits = single_waits | every * any_pairs
        new_quads = (naturals[suit] >> 1 & single_waits) + single_waits * wild_quad
        level.append((waits | pair_waits) + pair_waits + new_quads)

    baotou = any_tile | any_pairs
    ordinary = 1 + baotou.astype(np.int32)
    pairs = 2 << quads + xp.where(per_shape, any_pairs, baotou)
    by_wild = xp.where(pairs_ready, pairs << ((wilds == 3) & (singles == 0)), ordinary * ready)
    return Wins(level, (ordinary, pairs, 2 * pairs, 4 * pairs), by_wild, baotou)


def wins(hand: Array, closed: Array, per_shape: Array) -> Wins:
    """`closed` means no melds."""
    naturals, wilds = split_wilds(hand)
    entries = get_suit_entries(naturals | by_suit(MARKS, naturals))
    found = find_wins(list(naturals), list(entries), wilds, closed, per_shape)
    return found._replace(level=settled(namespace(hand).stack(found.level)))


def fan_total(found: Wins, draws: Array) -> tuple[Array, Array]:
    """Over some packed tiles [4, ...]: how many of them win, and the sum of their fan."""
    wilds = count_wilds(draws)
    reaching = [
        size([7 * at_least(word, level) & tiles for word, tiles in zip(found.level, draws)])
        for level in range(1, 4)
    ]
    # Level 4 requires a hand with one single, so no other tile then has level 3 or more.
    reaching.append(reaching[2] * (reduce(or_, found.level) & 4 * ONES > 0))
    rises = [high - low for high, low in zip(found.fans, (0, *found.fans))]
    fan = wilds * found.wild_fan + sum(rise * count for rise, count in zip(rises, reaching))
    return reaching[0] + wilds * (found.wild_fan > 0), fan


def readiness(hand: Array, melds: Array) -> Readiness:
    xp = namespace(hand)
    naturals, wilds = split_wilds(hand)
    everything, wild = by_suit(NATURALS, hand), by_suit(WILD_TILE, hand)
    rows = row(settled(naturals | by_suit(MARKS, hand)))
    missing, useful = distance.nearest(rows, 4 - melds, 4, wilds=True)

    odd, closed = naturals & ONES, melds == 0
    singles, lacking = size(odd), 7 - size((naturals - odd) >> 1)
    pairs = 2 * lacking - xp.minimum(singles, lacking) - wilds - 1
    return Readiness(
        ordinary=missing - wilds - 1,
        ordinary_tiles=useful & everything | wild,
        pairs=xp.where(closed, pairs, NO_SEVEN_PAIRS),
        pairs_tiles=(xp.where(singles < lacking, everything, odd) | wild) * closed,
    )


def baotou_readiness(hand: Array, melds: Array) -> tuple[Array, Array]:
    """The steps to sets and a spare wild, and the packed natural kinds [4, ...] that save one."""
    naturals, wilds = split_wilds(hand)
    rows = row(settled(naturals | by_suit(MARKS, hand)))
    missing, useful = distance.nearest(rows, 4 - melds, 4, wilds=True, pairs=0)
    return missing - wilds + 1, useful & by_suit(NATURALS, hand)
