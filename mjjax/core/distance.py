"""How many tiles a hand lacks to make sets and a pair, and which tiles bring it closer.

One table answers this for a single suit. An entry holds the distance above nine bits that mark
the improving ranks. A hand's answer is the best way to share the sets and the pair among suits.
A target may hold a fifth copy of a tile only in the table for games with `wilds`.

`measure_last_set` gives the same answers for at most one set, without the table.
"""

from __future__ import annotations

from functools import lru_cache, reduce
from typing import TYPE_CHECKING

import numpy as np

from .backend import Array, lookup, namespace, settled
from .suits import HONOUR_MARK, MOST_TILES, as_word, groupings, holdings, row
from .tiles import COPIES, FULL_BITBOARD, RANKS, RUN, digit_sum, fold, unfold

if TYPE_CHECKING:
    from collections.abc import Sequence

# Columns: 2 * sets + pairs, then one chow without and with a pair.
_COLUMNS = 12
_ONE_CHOW = 10
_BITS, _HALF = RANKS, 16
_CHOW_STARTS = FULL_BITBOARD >> 6
_ALL_HONOURS = 0o1111111


def _targets(wilds: bool) -> tuple[Array, Array]:
    """Which rows [rows, columns] hold all they can of a target, and the targets' sizes."""
    groups = groupings()
    chows, pungs, pairs = groups.chows.sum(1), groups.pungs.sum(1), groups.pair.sum(1)
    possible = (groups.tiles.max(1) <= COPIES) | wilds
    one_chow = possible & (chows == 1) & (pungs == 0)
    words = as_word(np.minimum(groups.tiles, COPIES)) | groups.mark
    is_target = np.zeros((len(holdings()), _COLUMNS), bool)
    is_target[row(words[possible]), (2 * (chows + pungs) + pairs)[possible]] = True
    is_target[row(words[one_chow]), _ONE_CHOW + pairs[one_chow]] = True
    sizes = [3 * sets + 2 * pair for sets in (0, 1, 2, 3, 4, 1) for pair in (0, 1)]
    return is_target, np.array(sizes, np.uint16)


@lru_cache(maxsize=None)
def _table(wilds: bool) -> Array:
    """int32[rows * columns / 2], built by sweeping holdings in order of size.

    A word's low half is the entry without a pair and its high half that with one, to save look-ups.
    """
    words = holdings()
    inside, target_sizes = _targets(wilds)
    held = digit_sum(words & ~HONOUR_MARK)
    levels = [np.flatnonzero(held == tiles) for tiles in range(MOST_TILES + 1)]
    # Each edge leads from rows to the same holdings less one tile of one rank.
    edges = []
    for tiles, level in enumerate(levels):
        for shift in range(0, 3 * RANKS, 3):
            larger = level[words[level] >> shift & 7 > 0]
            edges.append((tiles, fold(1 << shift), larger, row(words[larger] - (1 << shift))))
    for _, _, larger, smaller in reversed(edges):  # a part of a target is inside it
        inside[smaller] |= inside.take(larger, 0)
    useful = inside * held.astype(np.uint8)[:, None]  # the largest part inside some target
    for _, _, larger, smaller in edges:
        useful[larger] = np.maximum(useful.take(larger, 0), useful.take(smaller, 0))
    table = (target_sizes - useful) << _BITS
    for _, bit, larger, smaller in edges:
        gains = useful.take(larger, 0) > useful.take(smaller, 0)
        table[smaller] = table.take(smaller, 0) | gains * np.uint16(bit)
    return (table[:, ::2] | table[:, 1::2].astype(np.int32) << _HALF).ravel()


def _entries(rows: Array, sets: Array, chow_only: Array, wilds: bool) -> Array:
    column = namespace(rows, sets, chow_only).where(chow_only & (sets == 1), _ONE_CHOW // 2, sets)
    return lookup(_table(wilds), rows * (_COLUMNS // 2) + column)


def _half(entries: Array, pairs: Array) -> Array:
    return entries >> _HALF * pairs & (1 << _HALF) - 1


def suit_entry(
    rows: Array, sets: Array, pairs: Array, chow_only: Array = False, wilds: bool = False
) -> Array:
    """The entry for making `sets` sets and `pairs` pairs in each of the table rows.

    `chow_only` refuses a pung where exactly one set is asked for.
    """
    return _half(_entries(rows, sets, chow_only, wilds), pairs)


def read_entry(entry: Array) -> tuple[Array, Array]:
    """An entry's distance, and its improving ranks as a word."""
    return entry >> _BITS, unfold(entry)


def _closer(first: Array, second: Array) -> Array:
    """The nearer of two joined entries; on a tie, the improving tiles of both."""
    xp = namespace(first)
    tied = (first ^ second) >> 2 * _BITS == 0
    return xp.where(tied, first | second, xp.minimum(first, second))


def _join(first: Array, second: Array) -> Array:
    """Two suits' entries as one: the distances add and the improving ranks stand side by side."""
    return (first << _BITS) + (second >> _BITS << 2 * _BITS) + (second & (1 << _BITS) - 1)


def nearest(
    rows: Array,
    sets: Array,
    most: int,
    chow_only: Array = False,
    wilds: bool = False,
    pairs: int = 1,
) -> tuple[Array, Array]:
    """The distance [...] to `sets` sets and a pair or none, and the improving tiles [4, ...].

    `rows` [4, ...] are the table rows of the four suits. `sets` may be traced; `most` bounds it.
    """
    xp = namespace(rows)
    rows, sets = settled(rows), settled(sets)
    shares = [(m, p) for m in range(most + 1) for p in range(pairs + 1)]

    def entries(suit: int) -> dict[tuple[int, int], Array]:
        # The last suit is given the sets that nobody asked for, so the total is always `most`.
        owed = [xp.maximum(m - (most - sets), 0) if suit == 3 else m for m in range(most + 1)]
        words = [_entries(rows[suit], count, chow_only, wilds) for count in owed]
        return {(m, p): _half(words[m], p) for m, p in shares}

    def merge(first: int, second: int) -> dict[tuple[int, int], Array]:
        ours, theirs = entries(first), entries(second)
        return {
            (m, p): reduce(
                _closer,
                [_join(ours[i, j], theirs[m - i, p - j]) for i, j in shares if i <= m and j <= p],
            )
            for m, p in shares
        }

    left, right = merge(0, 1), merge(2, 3)
    splits = [(left[m, p], right[most - m, pairs - p]) for m, p in shares]
    # Each half, charged with the other half's distance as well.
    low = reduce(_closer, [a + (b >> 2 * _BITS << 2 * _BITS) for a, b in splits])
    high = reduce(_closer, [b + (a >> 2 * _BITS << 2 * _BITS) for a, b in splits])
    low, high = settled(low), settled(high)
    return low >> 2 * _BITS, unfold(xp.stack([low >> _BITS, low, high >> _BITS, high]))


def measure_last_set(
    suited: Sequence[Array], honours: Sequence[Array], needs_set: Array, chow_only: Array
) -> tuple[Array, Array, Array]:
    """`nearest` for a pair and at most one set, in bit operations: unlike gathers, they vectorise.

    `suited` and `honours` are the bitboards and the words of the kinds held at least 1, 2 and 3
    times. `chow_only` excludes pungs and all honours. Returns the distance, then the improving
    kinds as a bitboard and a word of honours. All shapes broadcast to the result's.
    """
    xp = namespace(suited[0])
    unrestricted = _to_mask(~chow_only)
    once, twice, thrice = suited
    honours = [word & unrestricted for word in honours]
    all_honours = _ALL_HONOURS & unrestricted

    # Every candidate set is one bit: a chow at its lowest tile, a suited pung or a pung of honours.
    # These masks mark the sets that leave at least one or two tiles towards a pair.
    chow_leaves, suited_leaves, honour_leaves = [], [], []
    for copies in (0, 1):
        numbered, honour = suited[copies], honours[copies]
        has_spare_copy = _to_mask(suited[copies + 1] | honour != 0)
        chow_leaves.append(has_spare_copy | _to_mask(numbered != 0) & ~_find_covering(numbered, 0))
        suited_leaves.append(_has_other_bit(numbered) | _to_mask(honour != 0))
        honour_leaves.append(_has_other_bit(honour) | _to_mask(numbered != 0))
    low, middle, high = once, once >> 3, once >> 6
    chow_overlaps = (low | middle | high, low & middle | (low | middle) & high, low & middle & high)
    candidates = [
        _rank_sets(_CHOW_STARTS, chow_overlaps, chow_leaves),
        _rank_sets(FULL_BITBOARD & unrestricted, suited, suited_leaves),
        _rank_sets(all_honours, honours, honour_leaves),
    ]
    chows, pungs, honour_pungs = (levels[0] for levels in candidates)
    distance = 5
    for level in list(zip(*candidates))[1:]:
        is_reached = level[0] | level[1] | level[2] != 0
        distance = xp.where(is_reached, distance - 1, distance).astype(np.int32)
        chows, pungs, honour_pungs = (
            xp.where(is_reached, new, old) for new, old in zip(level, (chows, pungs, honour_pungs))
        )

    # Any kind improves the pair if a best set leaves no tile; a single does if it leaves no pair.
    needs_any = _to_mask(
        chows & ~chow_leaves[0] | pungs & ~suited_leaves[0] | honour_pungs & ~honour_leaves[0] != 0
    )
    unpaired_chows = chows & ~chow_leaves[1]
    after_chow = _to_mask(unpaired_chows != 0)
    after_pung = _to_mask(pungs & ~suited_leaves[1] | honour_pungs & ~honour_leaves[1] != 0)
    used_up = _find_covering(unpaired_chows, 6) & ~twice
    improving = (
        (chows | chows << 3 | chows << 6) & ~once
        | (pungs | needs_any & FULL_BITBOARD) & ~thrice
        | once & (after_chow & ~used_up | after_pung & ~twice)
    )
    improving_honours = (honour_pungs | needs_any & all_honours) & ~honours[2] | (
        honours[0] & ~honours[1] & (after_chow | after_pung)
    )

    lacks_pair, is_empty = _to_mask(twice | honours[1] == 0), _to_mask(once | honours[0] == 0)
    return (
        xp.where(needs_set, distance, -lacks_pair - is_empty),
        xp.where(needs_set, improving, once & lacks_pair | is_empty & FULL_BITBOARD),
        xp.where(needs_set, improving_honours, honours[0] & lacks_pair | is_empty & all_honours),
    )


def _to_mask(flag: Array) -> Array:
    """An int32 with all bits set where `flag` is true, and zero elsewhere."""
    return -flag.astype(np.int32)


def _has_other_bit(word: Array) -> Array:
    """A mask of the bit positions for which `word` has a set bit at some other position."""
    return _to_mask(word != 0) & ~word | _to_mask(word & word - 1 != 0)


def _find_covering(bitboard: Array, shift: int) -> Array:
    """The runs of three ranks that contain all of `bitboard`; none if it is empty.

    A `shift` of 0 marks each run at its lowest rank, and one of 6 at its highest.
    """
    lowest = bitboard & -bitboard
    lowest &= _to_mask(bitboard & ~(lowest * RUN) == 0)
    within_two = lowest & ~(bitboard >> 6)
    alone = within_two & ~(bitboard >> 3)
    if shift:
        return lowest << 6 | within_two << 3 | alone
    return lowest | within_two >> 3 | alone >> 6


def _rank_sets(valid: Array, overlaps: Sequence[Array], leaves: Sequence[Array]) -> list[Array]:
    """For n from 0 to 5, the `valid` sets that use at least n held tiles together with a pair.

    `overlaps` marks the sets that use at least 1, 2 and 3, and `leaves` the pair's 1 and 2.
    """
    (one, two, three), (single, pair) = overlaps, leaves
    levels = [
        one | single,
        two | one & single | pair,
        three | two & single | one & pair,
        three & single | two & pair,
        three & pair,
    ]
    return [valid, *(level & valid for level in levels)]
