"""The fans that depend only on a hand's tiles or sets, found before any is excluded.

Everything is packed, suit axis first, with an optional trailing axis of readings. Shifting a word
right by one digit lines each rank up with the next, so a run of sets is an AND of shifts.
"""

from __future__ import annotations

from functools import reduce
from itertools import permutations
from operator import and_, or_
from typing import TYPE_CHECKING

import numpy as np

from ..core.backend import Array, namespace
from ..core.tiles import HONOURS, at_least, digit_sum
from .notation import tile_set

if TYPE_CHECKING:
    from collections.abc import Sequence

WINDS, DRAGONS = 0o0001111, 0o1110000  # in the word of honours
TERMINALS = 0o100000001
_TERMINAL_CHOWS = 0o1000001
_FIVE = 0o10000

# Fans for using no tile outside a set.
ONLY = {
    name: tile_set(tiles)
    for name, tiles in {
        "All Green": "T23468 J2",
        "All Terminals": "W19 T19 B19",
        "All Honors": "F1234 J123",
        "All Terminals and Honors": "W19 T19 B19 F1234 J123",
        "Upper Tiles": "W789 T789 B789",
        "Middle Tiles": "W456 T456 B456",
        "Lower Tiles": "W123 T123 B123",
        "Upper Four": "W6789 T6789 B6789",
        "Lower Four": "W1234 T1234 B1234",
        "Reversible Tiles": "T245689 B1234589 J3",
        "All Simples": "W2345678 T2345678 B2345678",
        "No Honors": "W123456789 T123456789 B123456789",
    }.items()
}


def _run(words: Sequence[Array], step: int) -> Array:
    """The ranks at which the words hold a set each, every one `step` ranks above the last."""
    return reduce(and_, [word >> 3 * step * place for place, word in enumerate(words)])


def _pure(held: Array, length: int, step: int) -> Array:
    return _either(_run([held] * length, step)) != 0


def _mixed(held: Array, step: int) -> Array:
    orders = permutations([held[0], held[1], held[2]])
    return reduce(or_, [_run(order, step) for order in orders]) != 0


def _either(words: Array) -> Array:
    """The union of the numbered suits."""
    return words[0] | words[1] | words[2]


def _added(words: Array) -> Array:
    """The numbered suits added rank by rank."""
    return words[0] + words[1] + words[2]


def tile_fans(tiles: Array) -> dict[str, Array]:
    """The fans of all of a hand's tiles [4], melds included."""
    outside = tiles & ~(7 * np.stack(list(ONLY.values())))  # [fans, 4]
    suits, honours = _added((tiles != 0).astype(np.int32)), tiles[HONOURS]
    return {
        **dict(zip(ONLY, (outside == 0).all(1))),
        "Full Flush": (suits == 1) & (honours == 0),
        "Half Flush": (suits == 1) & (honours != 0),
        "One Voided Suit": suits == 2,
        "All Types": (suits == 3) & (honours & 7 * WINDS != 0) & (honours & 7 * DRAGONS != 0),
    }


def chow_fans(chows: Array, pair: Array) -> dict[str, Array]:
    """The fans of two to four chows."""
    xp = namespace(chows)
    held = at_least(chows, 1)
    ends = held & held >> 18 & 1  # suits with both 123 and 789
    fives = (pair == _FIVE).astype(np.int32)
    triples = {
        "Pure Triple Chow": _either(at_least(chows, 3)) != 0,
        "Pure Straight": _pure(held, 3, 3),
        "Pure Shifted Chows": _pure(held, 3, 1) | _pure(held, 3, 2),
        "Mixed Straight": _mixed(held, 3),
        "Mixed Triple Chow": held[0] & held[1] & held[2] != 0,
        "Mixed Shifted Chows": _mixed(held, 1),
    }
    # Links between two chows, less those that lie within a fan of three.
    links = {
        "Pure Double Chow": digit_sum(_added(chows - held)) - 2 * triples["Pure Triple Chow"],
        "Mixed Double Chow": digit_sum(_added(held) - _either(held))
        - 2 * triples["Mixed Triple Chow"],
        "Short Straight": digit_sum(_added(held & held >> 9)) - 2 * triples["Pure Straight"],
        "Two Terminal Chows": _added(ends) - triples["Pure Straight"],
    }
    # A chow joins the others only once: three links at most, or one beside a fan of three.
    allowed = xp.where(reduce(or_, triples.values()), 1, 3)
    for name, count in links.items():
        links[name] = xp.minimum(count, allowed)
        allowed = allowed - links[name]
    return {
        "Quadruple Chow": _either(at_least(chows, 4)) != 0,
        "Four Pure Shifted Chows": _pure(held, 4, 1) | _pure(held, 4, 2),
        "Pure Terminal Chows": _either((chows == 2 * _TERMINAL_CHOWS) & (pair == _FIVE)),
        "Three-Suited Terminal Chows": _added(ends | fives) == 3,
        **triples,
        **links,
    }


def pung_fans(pungs: Array, pair: Array) -> dict[str, Array]:
    """The fans of particular pungs, kongs included."""
    winds, dragons = digit_sum(pungs[HONOURS] & WINDS), digit_sum(pungs[HONOURS] & DRAGONS)
    by_rank = _added(pungs)
    return {
        "Big Four Winds": winds == 4,
        "Little Four Winds": (winds == 3) & (pair[HONOURS] & WINDS != 0),
        "Big Three Winds": winds == 3,
        "Big Three Dragons": dragons == 3,
        "Little Three Dragons": (dragons == 2) & (pair[HONOURS] & DRAGONS != 0),
        "Two Dragon Pungs": dragons == 2,
        "Dragon Pung": dragons == 1,
        "Four Pure Shifted Pungs": _pure(pungs, 4, 1),
        "Pure Shifted Pungs": _pure(pungs, 3, 1),
        "Mixed Shifted Pungs": _mixed(pungs, 1),
        "Triple Pung": at_least(by_rank, 3) != 0,
        "Double Pung": digit_sum(at_least(by_rank, 2) - at_least(by_rank, 3)),
    }


def uniform_fans(chows: Array, pungs: Array, pair: Array) -> dict[str, Array]:
    """The fans for which all four sets and the pair must be of one sort."""
    starts, alike = _either(at_least(chows, 1)), _either(pungs | pair)
    no_honours = pungs[HONOURS] | pair[HONOURS] == 0
    return {
        "Outside Hand": starts & ~_TERMINAL_CHOWS | alike & ~TERMINALS == 0,
        "All Fives": (starts & ~0o11100 | alike & ~_FIVE == 0) & no_honours,
        "All Even Pungs": (starts | alike & ~0o10101010 == 0) & no_honours,
        "All Pungs": starts == 0,
    }
