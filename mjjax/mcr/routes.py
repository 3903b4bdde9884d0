"""Routes to eight fan, and how far a hand is along each.

Most routes are a *core* of fixed tiles plus any sets and a pair from a restricted stock. A family
such as Mixed Straight has a route for each way to lay out its core. Distance is the number of tiles
that the hand lacks, so a ready hand has distance one.
"""

from __future__ import annotations

from functools import reduce
from itertools import accumulate, chain, combinations, permutations
from operator import or_
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..core import distance
from ..core.backend import Array, concatenate_settled, least, map_tree, namespace, settled
from ..core.moves import NO_MELD, meld_sets, melded
from ..core.suits import MARKS, row
from ..core.tiles import (
    BITBOARD_BITS,
    COPIES,
    EAST,
    FIRST_DRAGON,
    FULL_BITBOARD,
    HONOURS,
    KINDS,
    ONES,
    RANKS,
    RUN,
    at_least,
    count_bits,
    digit_sum,
    find_set_bits,
    from_bitboard,
    pack_bits,
    packed,
    size,
    to_bitboard,
)
from .patterns import ONLY
from .shapes import HONOUR_TILES, KNITTED, ORPHANS

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

OUT_OF_REACH = 15
# A route with a core of three sets is one word: a bitboard of its core, and one of these above it.
_CHOWS, _ALL_CHOWS, _PUNGS, _KNITTED = range(4)
_VECTOR_WIDTH = 8
_EVERYTHING = packed(range(KINDS))
_NOTHING = packed(())
_SUITS = [packed(range(start, start + RANKS)) for start in range(0, EAST, RANKS)]
_DRAGONS = range(FIRST_DRAGON, KINDS)
_TYPES = np.stack([*_SUITS, packed(range(EAST, FIRST_DRAGON)), packed(_DRAGONS)])


class Holding(NamedTuple):
    """A seat's own tiles."""

    hand: Array  # [4] packed
    meld_kinds: Array  # [4]
    meld_tiles: Array  # [4]


class RouteProgress(NamedTuple):
    """A holding's place on every route."""

    distance: Array  # [routes] OUT_OF_REACH if the melds rule the route out
    core: Array  # [4, routes] packed: the tiles missing from the core
    free: Array  # [4, routes] packed, one each: the kinds that bring the other sets or pair closer


class Route(NamedTuple):
    """A core of pungs of honours and a stock, each packed [4], or stacked [4, routes]."""

    pungs: Array = _NOTHING
    stock: Array = _EVERYTHING  # the kinds that the other sets and the pair may use


class HoldingSummary(NamedTuple):
    """What the routes read from a `Holding`."""

    hand: Array  # [4] packed
    chows: Array  # [4] packed: the melded chows, by lowest tile
    pungs: Array  # [4] packed: the melded pungs and kongs
    exhausted: Array  # [4] packed, one each: the kinds whose four copies are all in the holding
    meld_count: Array  # []


class ThreeSetProgress(NamedTuple):
    """`RouteProgress` on routes with a core of three sets, as bitboards; each is [routes]."""

    distance: Array
    core: tuple[Array, ...]  # the kinds of which the core lacks at least 1, 2 and 3 copies
    free: Array
    free_honours: Array  # a packed word


def _cores(step: int, mixed: bool, ranks: int) -> list[Array]:
    """Every three of the lowest `ranks` ranks that are `step` apart, in three suits or in one."""
    orders = permutations(range(3)) if mixed else [(suit,) * 3 for suit in range(3)]
    cores = {
        tuple(sorted(RANKS * suit + low + step * place for place, suit in enumerate(order)))
        for order in orders
        for low in range(ranks - 2 * step)
    }
    return [packed(core) for core in sorted(cores)]


def _encode_routes(core_type: int, cores: Iterable[Array]) -> list[int]:
    return [int(to_bitboard(core)) | core_type << BITBOARD_BITS for core in cores]


def _chow_routes(step: int, mixed: bool, core_type: int = _CHOWS) -> list[int]:
    return _encode_routes(core_type, _cores(step, mixed, RANKS - 2))


def _pung_routes(step: int, mixed: bool) -> list[int]:
    return _encode_routes(_PUNGS, _cores(step, mixed, RANKS))


_WITH_ONE_SET = {
    # Mixed Shifted Chows is only six fan; All Chows is the usual way to the other two.
    "Mixed Shifted, All Chows": _chow_routes(1, mixed=True, core_type=_ALL_CHOWS),
    "Mixed Shifted Chows": _chow_routes(1, mixed=True),
    "Mixed Triple Chow": _chow_routes(0, mixed=True),
    "Mixed Straight": _chow_routes(3, mixed=True),
    "Pure Straight": _chow_routes(3, mixed=False),
    "Pure Shifted Chows": _chow_routes(1, mixed=False) + _chow_routes(2, mixed=False),
    "Mixed Shifted Pungs": _pung_routes(1, mixed=True),
    "Triple or Pure Shifted Pungs": _pung_routes(0, mixed=True) + _pung_routes(1, mixed=False),
    "Knitted Straight": _encode_routes(_KNITTED, KNITTED),
}
_WITH_MORE_SETS = {
    "Any Shape": [Route()],  # worth eight only through small fans
    "All Simples": [Route(stock=ONLY["All Simples"])],
    "Reversible Tiles": [Route(stock=ONLY["Reversible Tiles"])],
    "Upper or Lower Four": [Route(stock=ONLY["Upper Four"]), Route(stock=ONLY["Lower Four"])],
    "Half Flush": [Route(stock=suit + HONOUR_TILES) for suit in _SUITS],
    "Full Flush": [Route(stock=suit) for suit in _SUITS],
    "Middle Tiles": [Route(stock=ONLY["Middle Tiles"])],
    "Two Dragon Pungs": [Route(pungs=packed(two)) for two in combinations(_DRAGONS, 2)],
}
_SIZES = {
    **{name: len(routes) for name, routes in _WITH_ONE_SET.items()},
    **{name: len(routes) for name, routes in _WITH_MORE_SETS.items()},
    "All Types": 4,
    "All Types, Dragon Pair": 1,  # without a Dragon Pung it is harder to reach eight
    "All Pungs": 1,
    "Seven Pairs": 1,
    "Honors and Knitted Tiles": len(KNITTED),
    "Thirteen Orphans": 1,
}
FAMILIES = tuple(_SIZES)
FAMILY_OF = np.repeat(np.arange(len(FAMILIES), dtype=np.int32), list(_SIZES.values()))  # [routes]
FAMILY_ROUTES = [
    slice(end - n, end) for n, end in zip(_SIZES.values(), accumulate(_SIZES.values()))
]
# The routes with a core of three sets, and those with a smaller core or none.
THREE_SET = np.array(list(chain(*_WITH_ONE_SET.values())), np.int32)  # [routes]
RESTRICTED = Route(*(np.stack(field, -1) for field in zip(*chain(*_WITH_MORE_SETS.values()))))


def progress(
    holding: Holding, three_set: Array = THREE_SET, restricted: Route = RESTRICTED
) -> RouteProgress:
    """The distance and improving tiles along every route, in the order of `FAMILY_OF`.

    A caller may pass just some of the first two groups of routes.
    """
    xp, summary = namespace(holding.hand), summarize_holding(holding)
    route_count = len(three_set)
    if xp is not np:  # a short loop's scalar remainder would cost as much as its vectorised part
        three_set = settled(xp.pad(three_set, (0, -route_count % _VECTOR_WIDTH)))
    steps, core, free, free_honours = map_tree(
        lambda field: field[:route_count], measure_three_set_routes(summary, three_set)
    )
    first = steps, sum(map(from_bitboard, core)), from_bitboard(free, free_honours)
    others = measure_other_routes(summary, restricted)
    return RouteProgress(*(concatenate_settled(field) for field in zip(first, others)))


def summarize_holding(holding: Holding) -> HoldingSummary:
    hand, kinds, tiles = holding
    # The distances know nothing of copies in melds, so they may count on a fifth one.
    exhausted = at_least(hand + melded(kinds, tiles), COPIES)
    meld_count = (kinds != NO_MELD).sum(dtype=np.int32)
    return HoldingSummary(hand, *meld_sets(kinds, tiles), exhausted, meld_count)


def get_core_chows(three_set: Array) -> Array:
    """The chows in the cores of encoded routes [routes], as bitboards of their lowest tiles."""
    return (three_set & FULL_BITBOARD) * (three_set >> BITBOARD_BITS < _PUNGS)


def measure_three_set_routes(summary: HoldingSummary, three_set: Array) -> ThreeSetProgress:
    """Progress on encoded routes [routes]: all of `THREE_SET` or some."""
    xp, (hand, chows, pungs, exhausted, meld_count) = namespace(summary.hand), summary
    held = [at_least(hand, copies) for copies in range(1, COPIES + 1)]
    once, twice, thrice, four_times = map(to_bitboard, held)
    core, core_type = three_set & FULL_BITBOARD, three_set >> BITBOARD_BITS
    is_chows, chow_only = core_type < _PUNGS, core_type == _ALL_CHOWS

    is_pungs = core_type == _PUNGS
    matched = core & (to_bitboard(at_least(chows, 1)) * is_chows | to_bitboard(pungs) * is_pungs)
    set_count = 1 - meld_count + count_bits(matched)  # outside the core and the melds
    low = core - matched
    middle, high = (low << 3) * is_chows, (low << 6) * is_chows
    # The kinds of which the unmelded core has at least 1, 2 and 3 copies.
    three = low & middle & high | low * is_pungs
    one, two = low | middle | high, low & middle | (low | middle) & high | three

    missing = (
        one & ~once | two & ~twice | three & ~thrice,
        two & ~once | three & ~twice,
        three & ~once,
    )
    remaining = (
        once & ~one | twice & ~two | thrice & ~three | four_times,
        twice & ~one | thrice & ~two | four_times & ~three,
        thrice & ~one | four_times & ~two,
    )
    honours = [words[HONOURS] for words in held[:3]]
    steps, *free = distance.measure_last_set(remaining, honours, set_count > 0, chow_only)
    is_ruled_out = (set_count < 0) | chow_only & _has_set_bit(pungs)
    steps, (usable, usable_honours) = _exclude_fifth_copies(
        xp.where(is_ruled_out, OUT_OF_REACH, steps + count_bits(*missing)),
        missing[:1],
        free,
        (to_bitboard(exhausted), exhausted[HONOURS]),
    )
    # A CPU kernel has one output, so two results share a word to be computed once.
    joined = settled(steps << BITBOARD_BITS | usable)
    steps = joined >> BITBOARD_BITS
    reachable = steps < OUT_OF_REACH
    return ThreeSetProgress(
        steps,
        tuple(word * reachable for word in missing),
        (joined & FULL_BITBOARD) * reachable,
        settled(usable_honours) * reachable,
    )


def measure_other_routes(summary: HoldingSummary, restricted: Route) -> RouteProgress:
    """Progress on the `restricted` routes, then on every route after them in `FAMILY_OF`."""
    hand, chows, pungs, _, meld_count = summary
    parts = [
        _measure_restricted_routes(summary, restricted),
        _all_types(hand, chows + pungs),
        _all_pungs(hand, chows, meld_count),
        _seven_pairs(hand, meld_count),
        _honours_and_knitted(hand, meld_count),
        _thirteen_orphans(hand, meld_count),
    ]
    fields = (concatenate_settled(field) for field in zip(*parts))
    return _correct_progress(RouteProgress(*fields), summary.exhausted)


def measure_restricted_distances(summary: HoldingSummary) -> Array:
    """The distances [routes] on `RESTRICTED` alone."""
    uncorrected = _measure_restricted_routes(summary, RESTRICTED)
    return _correct_progress(uncorrected, summary.exhausted).distance


def list_nearest(distances: Array, count: int) -> Array:
    """`least(distances, count)`, for distances [routes] of at most OUT_OF_REACH.

    Under JAX each index is a radix selection over the distances' four bit planes, without a sort.
    """
    xp = namespace(distances)
    if xp is np:
        return least(distances, count)
    bits = np.array([8, 4, 2, 1], np.int32)[:, None]
    # The padding has no clear bits, so it sorts after every route.
    clear_planes = pack_bits(distances & bits == 0)  # [4, words]
    ordinals = np.arange(count + -count % _VECTOR_WIDTH, dtype=np.int32)
    candidates = [FULL_BITBOARD] * clear_planes.shape[1]
    for plane in clear_planes:
        lower_count = count_bits(*(word & clear for word, clear in zip(candidates, plane)))
        is_lower = ordinals < lower_count
        ordinals = xp.where(is_lower, ordinals, ordinals - lower_count)
        candidates = [
            word & xp.where(is_lower, clear, ~clear) for word, clear in zip(candidates, plane)
        ]
    return settled(find_set_bits(candidates, ordinals))[:count]


def _correct_progress(uncorrected: RouteProgress, exhausted: Array) -> RouteProgress:
    steps, core, free = uncorrected
    steps, _ = _exclude_fifth_copies(steps, at_least(core, 1), free, exhausted)
    reachable = steps < OUT_OF_REACH
    return RouteProgress(steps, core * reachable, (free & ~exhausted[:, None]) * reachable)


def _exclude_fifth_copies(
    steps: Array, core: Sequence[Array], free: Sequence[Array], exhausted: Sequence[Array]
) -> tuple[Array, list[Array]]:
    """Corrects `steps` and `free` for the `exhausted` kinds. A sequence holds a mask's words."""
    xp = namespace(steps)
    usable = [word & ~excluded for word, excluded in zip(free, exhausted)]
    is_blocked = _has_set_bit([word & excluded for word, excluded in zip(core, exhausted)])
    steps = xp.minimum(steps + (_has_set_bit(free) & ~_has_set_bit(usable)), OUT_OF_REACH)
    return xp.where(is_blocked, OUT_OF_REACH, steps).astype(np.int32), usable


def _has_set_bit(words: Sequence[Array]) -> Array:
    return reduce(or_, words) != 0


def _coreless(steps: Array, possible: Array, free: Array) -> RouteProgress:
    """Progress on routes whose improving tiles [4, routes] are all of one sort."""
    xp = namespace(free)
    return RouteProgress(
        xp.where(possible, steps, OUT_OF_REACH).reshape(-1), xp.zeros_like(free), free
    )


def _measure_restricted_routes(summary: HoldingSummary, restricted: Route) -> RouteProgress:
    xp, stock = namespace(summary.hand), restricted.stock
    hand, chows, pungs = (tiles[:, None] for tiles in summary[:3])
    core = restricted.pungs & ~pungs
    set_count = 4 - summary.meld_count - digit_sum(core[HONOURS])
    misfits = (chows * RUN | pungs) & ~(7 * stock)
    remaining = hand & ~(7 * core) | at_least(hand, COPIES) & core
    missing = 3 * core - (hand - remaining)
    rows = row(settled(remaining & 7 * stock | MARKS[:, None]))
    steps, free = distance.nearest(rows, xp.maximum(set_count, 0), 4)
    is_ruled_out = (set_count < 0) | _has_set_bit(misfits)
    steps = xp.where(is_ruled_out, OUT_OF_REACH, steps + digit_sum(missing[HONOURS]))
    return RouteProgress(steps, missing, free & stock)


def _all_types(hand: Array, sets: Array) -> RouteProgress:
    """One route for each of the five types that may hold the pair; `sets` are the melded ones."""
    xp = namespace(hand)
    suit = np.array([0, 1, 2, 3, 3])
    stock = _TYPES.sum(1, dtype=np.int32)
    made = digit_sum(sets[suit] & 7 * stock)[:, None]  # [types, 1]
    has_pair = np.eye(len(stock), dtype=np.int32)  # [types, routes]
    rows = row(hand[suit] & 7 * stock | MARKS[suit])[:, None]
    for_set, for_pair = (distance.suit_entry(rows, 1 - pairs, pairs) for pairs in (0, 1))
    steps, free = distance.read_entry(xp.where(has_pair > 0, for_pair, for_set * (made == 0)))
    free = free & stock[:, None]
    free = xp.concatenate([free[:3], free[3:4] | free[4:]])
    return _coreless(steps.sum(0, dtype=np.int32), (made + has_pair <= 1).all(0), free)


def _all_pungs(hand: Array, chows: Array, melds: Array) -> RouteProgress:
    """The kinds held most often become the pungs and the pair."""
    xp = namespace(hand)
    places = 5 - melds
    held = [at_least(hand, copies) for copies in (1, 2, 3)]
    singles, pairs, triples = (size(tiles) for tiles in held)
    kept = xp.minimum(singles, places) + xp.minimum(pairs, places) + xp.minimum(triples, places - 1)
    free = (
        (_EVERYTHING - held[0]) * (singles < places)
        | (held[0] - held[1]) * (pairs < places)
        | (held[1] - held[2]) * (triples < places - 1)
    )
    return _coreless(3 * places - 1 - kept, ~_has_set_bit(chows), free[:, None])


def _seven_pairs(hand: Array, melds: Array) -> RouteProgress:
    xp = namespace(hand)
    odd = hand & ONES
    lacking = 7 - size((hand - odd) >> 1)
    return _coreless(2 * lacking - xp.minimum(size(odd), lacking), melds == 0, odd[:, None])


def _honours_and_knitted(hand: Array, melds: Array) -> RouteProgress:
    stock, held = (KNITTED | HONOUR_TILES).T, at_least(hand, 1)[:, None]
    return _coreless(14 - size(stock & held), melds == 0, stock & ~held)


def _thirteen_orphans(hand: Array, melds: Array) -> RouteProgress:
    held, paired = at_least(hand, 1) & ORPHANS, _has_set_bit(at_least(hand, 2) & ORPHANS)
    free = ORPHANS & ~(held * paired)
    return _coreless(14 - size(held) - paired, melds == 0, free[:, None])
