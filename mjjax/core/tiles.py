"""Tile kinds, and packed counts of them.

Tiles 0-26 are three suits of nine ranks, 27-30 the winds and 31-33 the dragons. A *packed* multiset
is int32[4]: a word a suit, honours last, with an octal digit a rank, lowest first. So 1-1-3 of a
suit is 0o102. Adding tiles is adding words, and a test on a whole suit is one bit operation.

A *bitboard* is a set of kinds from the three numbered suits in one word, with bit `3 * rank + suit`
for each. As in a packed word, a shift by three bits moves every tile by one rank.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .backend import Array, namespace

if TYPE_CHECKING:
    from collections.abc import Iterable

SEATS = 4
KINDS = 34
COPIES = 4
DEALT = 13
SUITS = 4  # honours count as the fourth
RANKS = 9
CELLS = SUITS * RANKS  # of the suit-by-rank board
HONOURS = 3  # the suit
EAST = 27
FIRST_DRAGON = 31
NO_TILE = -1

ONES = 0o111111111  # one tile of every rank
RUN = 0o111  # a chow of the three lowest ranks
BITBOARD_BITS = 3 * RANKS
FULL_BITBOARD = 7 * ONES
SHIFTS = 3 * np.arange(RANKS, dtype=np.int32)
_SHIFT_OF = np.tile(SHIFTS, SUITS)[:KINDS]
_SUIT_MASKS = -(np.arange(KINDS) // RANKS == np.arange(SUITS)[:, None]).astype(np.int32)


def packed(tiles: Iterable[int]) -> Array:
    """Packs a list of tiles, on the host."""
    words = [0] * SUITS
    for tile in tiles:
        words[tile // RANKS] += 1 << 3 * (int(tile) % RANKS)
    return np.array(words, np.int32)


def one(tile: Array) -> Array:
    """The packed form [..., 4] of single tiles [...]; empty for `NO_TILE`."""
    xp = namespace(tile)
    rank = xp.asarray(tile, np.int32)[..., None] - RANKS * np.arange(SUITS, dtype=np.int32)
    return xp.where((rank >= 0) & (rank < RANKS), np.int32(1) << (3 * rank & 31), np.int32(0))


def pack(counts: Array) -> Array:
    """Counts [..., 34] to packed [..., 4]."""
    placed = counts.astype(np.int32) << _SHIFT_OF
    suits = [placed[..., start : start + RANKS] for start in range(0, KINDS, RANKS)]
    return namespace(counts).stack([suit.sum(-1, dtype=np.int32) for suit in suits], -1)


def digits(words: Array) -> Array:
    """Words [...] to int8 counts [..., 9]."""
    return ((words[..., None] >> SHIFTS) & 7).astype(np.int8)


def unpack(words: Array) -> Array:
    """Packed [..., 4] to int8 counts [..., 34]."""
    # Masks, because XLA does not vectorise a kernel that cuts the board's last axis short.
    own_word = sum(words[..., suit, None] & _SUIT_MASKS[suit] for suit in range(SUITS))
    return (own_word >> _SHIFT_OF & 7).astype(np.int8)


def board(values: Array) -> Array:
    """Values by tile [..., 34] as a suit-by-rank board [..., 4, 9]; the last two cells are zero."""
    padding = [(0, 0)] * (values.ndim - 1) + [(0, SUITS * RANKS - KINDS)]
    padded = namespace(values).pad(values, padding, mode="constant")
    return padded.reshape((*values.shape[:-1], SUITS, RANKS))


def at_least(words: Array, copies: Array) -> Array:
    """A one in each digit that is at least `copies` (1 to 4); digits must not exceed four."""
    return ((words + (COPIES - copies) * ONES) >> 2) & ONES


def by_copy(words: Array) -> Array:
    """Packed [..., 4] to [..., 4 copies, 4], where a count of n fills the first n."""
    return at_least(words[..., None, :], np.arange(1, COPIES + 1, dtype=np.int32)[:, None])


def size(words: Array) -> Array:
    """The number of tiles in packed multisets, whose suit axis leads: [suits, ...] to [...]."""
    # Neighbouring digits add into six-bit fields, and those into twelve-bit ones.
    sixes = sum((word & 0o707070707) + (word >> 3 & 0o707070707) for word in words)
    twelves = (sixes & 0o7700770077) + (sixes >> 6 & 0o770077)
    return twelves + (twelves >> 12) + (twelves >> 24) & 0o7777


def digit_sum(words: Array) -> Array:
    """The number of tiles in each word."""
    return size([words])


def count_of(words: Array, tile: Array) -> Array:
    """How many of one tile a packed multiset holds."""
    return size(words & 7 * one(tile))


def without(words: Array, taken: Array, most: int) -> Array:
    """`words - taken`, stopping at zero; `taken` has at most `most` copies of a tile."""
    for copy in range(1, most + 1):
        words = words - (at_least(words, 1) & at_least(taken, copy))
    return words


def fold(ones: Array) -> Array:
    """Squeezes a word whose digits are zero or one into nine bits, for tables."""
    return (ones | ones >> 8 | ones >> 16) & 0x1FF


def unfold(bits: Array) -> Array:
    """The inverse of `fold`; higher bits are ignored."""
    bits = bits & 0x1FF
    return (bits | bits << 8 | bits << 16) & ONES


def to_bitboard(ones: Array) -> Array:
    """The numbered suits of packed tiles [4, ...], whose digits are 0 or 1, as bitboards [...]."""
    return ones[0] | ones[1] << 1 | ones[2] << 2


def from_bitboard(bitboard: Array, honours: Array = 0) -> Array:
    """Bitboards [n] and words of honours [n] as packed tiles [4, n]."""
    suit = np.arange(SUITS, dtype=np.int32)[:, None]
    return namespace(bitboard).where(suit == HONOURS, honours, bitboard >> suit & ONES)


def count_bits(*bitboards: Array) -> Array:
    """The total number of set bits in at most ten bitboards."""
    return size([word - (word >> 1 & 3 * ONES) - (word >> 2 & ONES) for word in bitboards])


def pack_bits(flags: Array) -> Array:
    """Flags [..., n] as words [..., ceil(n / BITBOARD_BITS)], lowest bit first."""
    padding = [(0, 0)] * (flags.ndim - 1) + [(0, -flags.shape[-1] % BITBOARD_BITS)]
    bits = namespace(flags).pad(flags, padding, mode="constant").astype(np.int32)
    bits = bits.reshape((*flags.shape[:-1], -1, BITBOARD_BITS))
    return (bits << np.arange(BITBOARD_BITS, dtype=np.int32)).sum(-1, dtype=np.int32)


def find_set_bits(words: Array, ordinals: Array) -> Array:
    """The indices [...] of the set bits at the zero-based `ordinals` [...]; -1 past the last.

    `words` [n, ...] form one bit string, `BITBOARD_BITS` bits from each.
    """
    xp = namespace(words[0], ordinals)
    word = index = remainder = preceding = np.int32(0)
    for number, candidate in enumerate(words):
        is_reached = ordinals >= preceding
        word = xp.where(is_reached, candidate, word)
        index = xp.where(is_reached, np.int32(number * BITBOARD_BITS), index)
        remainder = xp.where(is_reached, ordinals - preceding, remainder)
        preceding = preceding + count_bits(candidate)
    for width in np.array([16, 8, 4, 2, 1], np.int32):  # a binary search within the word
        low_count = count_bits(word & (1 << int(width)) - 1)
        is_higher = remainder >= low_count
        remainder = remainder - low_count * is_higher
        word, index = word >> width * is_higher, index + width * is_higher
    return xp.where(ordinals < preceding, index, np.int32(-1))
