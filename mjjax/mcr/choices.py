"""MCR's `choices` layout: the planner's scores, the facts behind them, and a discard's danger."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, map_tree, namespace, scatter, settled
from ..core.choices import (
    SCORE_RESOLUTION,
    TILE_CLASS,
    Choices,
    build_choices,
    list_actions,
    vector,
)
from ..core.tiles import EAST, FIRST_DRAGON, HONOURS, KINDS, RANKS, SUITS, at_least, digit_sum, size
from ..core.view import View, around, discard_count, discarded, river_tiles, unseen
from . import tactics
from .actions import ACTION_KINDS, WIN
from .planning import Outlook, ScoredOptions, find_best_options, fitted_weights, plan
from .routes import FAMILIES, Holding, RouteProgress
from .rules import DRAWS, legal_mask
from .tactics import NO_ACTION

FEATURES, CONTEXT = 65, 23
_SHARPNESS = 1.5  # the planner's scores predict other bots, which vary more than it should
_ROUTE_FEATURES = 10


class _RouteSums(NamedTuple):
    """Sums over an option's routes, weighted by promise, and counts from its holding."""

    features: Array  # [families + _ROUTE_FEATURES]
    norm: Array  # [] the sum of the squares of the routes' shares
    counts: Array  # int8[3] open melds, kinds held at least twice, honours


_NO_ROUTES = _RouteSums(
    np.zeros(len(FAMILIES) + _ROUTE_FEATURES, np.float32), np.float32(0), np.zeros(3, np.int8)
)


def observe_choices(view: View) -> Choices:
    xp, mask = namespace(view.hand), legal_mask(view)
    actions = list_actions(mask)
    # Where a win is legal, nothing is planned and every slot has the same features.
    slots = xp.where(mask[WIN], NO_ACTION, actions)
    found = plan(fitted_weights(), view, slots[: tactics.SLOTS], _sum_routes, _NO_ROUTES)
    scores = found.scores * _SHARPNESS
    best = settled(find_best_options(slots, xp.round(scores * SCORE_RESOLUTION)))
    scores = xp.where(slots != NO_ACTION, lookup(scores, best), np.float32(-1e9) * (actions != WIN))
    found = map_tree(lambda field: lookup(field, best), found)

    threats, kinds = _threats(view), lookup(ACTION_KINDS, found.action)
    columns = [
        *_list_hand_features(found),
        *(
            (kinds == kind) & ~mask[WIN]
            for kind in (moves.PASS, moves.CHOW, moves.PUNG, moves.EXPOSED_KONG)
        ),
        kinds > moves.EXPOSED_KONG,
        *_list_discard_features(view, threats, found.discard),
    ]
    scale = np.array([6] * len(FAMILIES) + [2] * _ROUTE_FEATURES, np.float32)
    features = xp.concatenate(
        [
            scale * (found.details.features / found.worth[:, None]),
            xp.stack([xp.asarray(column, np.float32) for column in columns], 1),
        ],
        1,
    )
    return build_choices(actions, scores, features, _context(view, threats))


def _sum_routes(
    holding: Holding, progress: RouteProgress, promise: Array, outlook: Outlook
) -> _RouteSums:
    xp, (steps, core, free) = namespace(holding.hand), progress
    left, useful = outlook.known.unseen[:, None], at_least(core, 1) | free
    by_route = [
        *(steps - 4, steps == 1, steps == 2, steps == 3, size(core) - 2),
        *(xp.sqrt(size(7 * tiles & left).astype(np.float32)) - 4 for tiles in (useful, free)),
        size(7 * (useful & at_least(holding.hand, 2)[:, None]) & left) / 2,
        *(size(core & ~(7 * at_least(left, copies))) for copies in (2, 3)),
    ]
    by_route = settled(xp.stack([part.astype(np.float32) for part in by_route]))
    by_family = _sum_by_family(promise, outlook.family)
    total = by_family[-1]
    share = promise / xp.maximum(total, 1e-30)  # the squares of `promise` could underflow
    counts = [
        moves.is_open(holding.meld_kinds).sum(),
        size(at_least(holding.hand, 2)),
        digit_sum(holding.hand[HONOURS]),
    ]
    features = xp.concatenate([by_family[:-1], by_route @ promise]).astype(np.float32)
    return _RouteSums(features, share @ share, xp.stack(counts).astype(np.int8))


def _sum_by_family(promise: Array, family: Array) -> Array:
    """From [routes] to [families + 1]: each family's sum of `promise`, then the total."""
    xp = namespace(promise)
    if xp is np:
        return np.append(np.bincount(family, promise, len(FAMILIES)), promise.sum()).astype(
            np.float32
        )
    # Unrolled, this is one vectorised kernel; a reduction first writes a [families, routes] matrix.
    promise, bits = settled(promise), settled(1 << family.astype(np.int32) | 1 << len(FAMILIES))
    columns = 1 << np.arange(len(FAMILIES) + 1, dtype=np.int32)
    return settled(
        sum(xp.where(bits[route] & columns != 0, promise[route], 0) for route in range(len(family)))
    )


def _list_hand_features(found: ScoredOptions) -> list[Array]:
    """Nine columns [slots] about the hands that the options lead to; zero for an absent option."""
    xp, sums = namespace(found.worth), found.details
    route_share, (open_melds, pairs, honours) = found.promise / found.worth, sums.counts.T
    columns = [
        1 - route_share,
        sums.norm * route_share * route_share,
        xp.log(xp.maximum(found.worth, 1e-6)) + 2,
        *xp.sqrt(found.readiness.winning_copies.T.astype(np.float32)),
        xp.log1p(found.readiness.mean_fan / 8),
        *(open_melds, pairs - 1.5, honours / 2),
    ]
    return [column * (found.action != NO_ACTION) for column in columns]


def _threats(view: View) -> Array:
    """A rough chance [3] that each opponent is ready."""
    melds = (view.melds.kind != moves.NO_MELD).sum(1)
    lateness = (view.draws.astype(np.float32) + 2.5 * melds - 14) / 3
    return lookup(1 / (1 + namespace(view.hand).exp(-lateness)), around(view)[1:])


def _list_discard_features(view: View, threats: Array, tiles: Array) -> list[Array]:
    """18 columns [slots]: how likely others are to want `tiles` [slots]; zero for NO_TILE."""
    xp, others = namespace(view.hand), around(view)[1:]
    suit, shift = tiles // RANKS, 3 * (tiles % RANKS)
    is_suited = tiles < EAST

    def select_word(words: Array) -> Array:
        """From packed tiles [..., 4], the word [..., slots] of each tile's suit."""
        return sum(words[..., index, None] * (suit == index) for index in range(SUITS))

    def count_at(word: Array, offset: int) -> Array:
        """The copies of the rank `offset` above each tile's."""
        return (word >> 3 * offset if offset >= 0 else word << -3 * offset) >> shift & 7

    def count_nearby(word: Array) -> Array:
        """The copies within two ranks, weighted by 1, 2/3 and 1/3."""
        weighted = sum((3 - abs(offset)) * count_at(word, offset) for offset in range(-2, 3))
        return (weighted * is_suited).astype(np.float32) / 3

    thrown = select_word(settled(lookup(at_least(discarded(view.river), 1), others)))  # [3, slots]
    melded = settled(lookup(moves.melded(view.melds.kind, view.melds.tile), others))  # [3, 4]
    in_suit, total = digit_sum(select_word(melded)), size(melded.T)[:, None]
    other_suits = sum(
        count_at(melded[:, index, None], 0) * (suit != index) for index in range(HONOURS)
    )
    by_opponent = [
        xp.ones_like(thrown),
        count_at(thrown, 0),
        (count_at(thrown, -3) + count_at(thrown, 3)) * is_suited,
        count_nearby(thrown),
        digit_sum(thrown) / 3,
        (in_suit == total) * total / 3,  # as in a flush
        (in_suit == 0) * total / 3,  # as in a hand of all three suits
        xp.minimum(other_suits * is_suited, 2),
    ]
    numbers = np.arange(1, len(view.river) + 1, dtype=np.int8)
    latest = scatter("max", KINDS, river_tiles(view.river), numbers)  # [34]
    last_seen = lookup(latest, tiles)
    age = (discard_count(view) - last_seen).astype(np.float32)
    left, tile_class = select_word(unseen(view)), lookup(TILE_CLASS, tiles)
    columns = [
        *(sum(2 * threats[seat] * part[seat] for seat in range(3)) for part in by_opponent),
        (last_seen > 0) * xp.exp(-age / 6) * 2,
        count_at(left, 0) / 2,
        count_nearby(left) / 4,
        count_nearby(thrown[0]),
        tiles >= FIRST_DRAGON,
        *(tile_class == index for index in range(5)),
    ]
    return [column * (tiles >= 0) for column in columns]


def _context(view: View, threats: Array) -> Array:
    seats, kinds = around(view), view.melds.kind
    counts = ((kinds == moves.CHOW).sum(1), (kinds >= moves.PUNG).sum(1))
    late = view.draws.sum(dtype=np.int32) / (2 * DRAWS)
    return vector(
        [
            *(2 * threats, *(lookup(count, seats) / 2 for count in counts)),
            *(view.turn == seats, lookup(view.draws, seats) / 8 - 1),
            *(late > 1.5, late < 0.4, late - 0.6, view.seat == view.context.prevalent_wind),
        ]
    )
