"""Every holding of one suit, numbered so that tables can be indexed by it.

A hand has at most 14 tiles, which leaves 405,350 of a suit's 5^9 count vectors. Sorting the five
low ranks by their size makes the holdings that go with any four high ranks a prefix of one list,
so a row number is two look-ups in small tables. Honours follow the numbered suits.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from .backend import Array, lookup
from .tiles import COPIES, RANKS, SHIFTS, digit_sum

MOST_TILES = 14
HONOUR_MARK = 1 << 3 * RANKS  # set on a word of honours, which form no chows
MARKS = np.array([0, 0, 0, HONOUR_MARK], np.int32)  # by suit
_LOW_BITS = 15


class _Numbering(NamedTuple):
    start: Array  # [high bits] the first row with these high ranks
    offset: Array  # [low bits] the place of these low ranks among all, smallest first
    words: Array  # [rows] the marked word of each row


class Groupings(NamedTuple):
    """Every way to make up to four sets and up to one pair in one suit, fifth copies included."""

    chows: Array  # [n, 9] counted at their lowest rank
    pungs: Array  # [n, 9]
    pair: Array  # [n, 9]
    tiles: Array  # [n, 9]
    mark: Array  # [n] HONOUR_MARK or zero


def as_word(counts: Array) -> Array:
    """Counts by rank [..., 9] to words [...], on the host."""
    return counts.astype(np.int32).dot(1 << SHIFTS).astype(np.int32)


def all_words(ranks: int, copies: int = COPIES) -> Array:
    """The words with at most `copies` of each of the lowest `ranks` ranks."""
    counts = np.indices((copies + 1,) * ranks, np.int32).reshape(ranks, -1)
    return (counts << SHIFTS[:ranks, None]).sum(0, dtype=np.int32)


@lru_cache(maxsize=None)
def _numbering() -> _Numbering:
    low = all_words(5)
    low = low[np.argsort(digit_sum(low), kind="stable")]
    high = np.concatenate([all_words(4), all_words(2) | HONOUR_MARK >> _LOW_BITS])
    room = MOST_TILES - digit_sum(high & 0o7777)
    lengths = np.searchsorted(digit_sum(low), room, side="right")
    start = np.zeros(high.max() + 1, np.int32)
    start[high] = np.cumsum(lengths) - lengths
    offset = np.zeros(1 << _LOW_BITS, np.int16)
    offset[low] = np.arange(len(low))
    words = np.concatenate([top << _LOW_BITS | low[:n] for top, n in zip(high, lengths)])
    return _Numbering(start, offset, words.astype(np.int32))


def holdings() -> Array:
    """The marked word of every row."""
    return _numbering().words


def row(marked: Array) -> Array:
    """The table rows [...] of marked words [...]: a packed hand's are `row(hand | MARKS)`."""
    start, offset, _ = _numbering()
    return lookup(start, marked >> _LOW_BITS) + lookup(offset, marked & (1 << _LOW_BITS) - 1)


@lru_cache(maxsize=None)
def groupings() -> Groupings:
    """Enumerates sets and pairs for the numbered suits, then for honours."""
    parts = []
    for mark, chow_kinds, ranks in ((0, RANKS - 2, RANKS), (HONOUR_MARK, 0, 7)):
        # Columns 0-8 are chows, 9-17 pungs, and the last stands for no set.
        kinds = [*range(chow_kinds), *range(RANKS, RANKS + ranks), 2 * RANKS]
        chosen = np.array(list(combinations_with_replacement(kinds, 4)))
        sets = np.eye(2 * RANKS + 1, dtype=np.int8)[chosen].sum(1, dtype=np.int8)
        pairs = np.eye(ranks + 1, RANKS, -1, dtype=np.int8)
        sets, pair = np.repeat(sets, len(pairs), 0), np.tile(pairs, (len(sets), 1))
        chows, pungs = sets[:, :RANKS], sets[:, RANKS:-1]
        tiles = sum(np.roll(chows, step, 1) for step in range(3)) + 3 * pungs + 2 * pair
        parts.append((chows, pungs, pair, tiles, np.full(len(sets), mark, np.int32)))
    return Groupings(*map(np.concatenate, zip(*parts)))
