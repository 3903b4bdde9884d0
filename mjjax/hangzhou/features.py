"""Successor rows: the report's 720 features of each hand that a legal action can lead to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, namespace
from ..core.tiles import KINDS, SEATS, at_least, size, unpack
from ..core.turns import ALL_SEATS
from ..core.view import View
from . import measures, rules, shapes
from .history import MOST_GAMES
from .measures import log_coded, ratio
from .notation import WILD
from .successors import Position, Successor, copies_of, for_each_successor

SCALARS = 71
TILE_FIELDS = 17
WIDTH = 2 * SCALARS + TILE_FIELDS * KINDS
ONE = np.float32(4096)


class SuccessorRows(NamedTuple):
    action: Array  # [rows] the legal action that owns each row, then NO_ACTION
    coded: Array  # int16[rows, 720] in fixed point, which halves the memory

    @property
    def features(self) -> Array:
        """float32[rows, 720], within ±8: 71 scalars, whether each applies, then 17 x 34."""
        return self.coded.astype(np.float32) / ONE


class _Shared(NamedTuple):
    """What all of a decision's rows have in common."""

    distances: tuple[Array, Array]  # before the turn: ordinary, seven pairs
    fan: Array  # on offer
    match: tuple[Array, ...]  # dealer, games left, score, lead


def successor_rows(view: View) -> SuccessorRows:
    """docs/hangzhou.md lists the features. Rows past the last are zero."""
    xp, context = namespace(view.hand), view.context
    score = lookup(context.scores, view.seat)
    best_rival = xp.where(view.seat == ALL_SEATS, context.scores.min(), context.scores).max()
    standing = (ratio(points, 256 * context.base) for points in (score, score - best_rival))
    games_left = ratio(context.games - 1 - context.game, MOST_GAMES)
    hand, melded, melds = rules.before_turn(view)
    before = shapes.readiness(hand, melds)
    shared = _Shared(
        distances=(before.ordinary + measures.is_false_ready(before, hand + melded), before.pairs),
        fan=rules.fan_on_offer(view),
        match=(view.seat == context.dealer, games_left, *standing),
    )
    return SuccessorRows(*for_each_successor(view, _row, np.zeros(WIDTH, np.int16), (shared,)))


def _row(successor: Successor, now: Position, shared: _Shared) -> Array:
    xp = namespace(successor.distance)
    after, kind = successor.after, successor.kind
    waits, later = measures.waits(successor), measures.two_draws(successor)
    goes_on = kind != moves.WIN
    near, can_win = goes_on & (successor.distance <= 1), goes_on & (waits.copies > 0)
    naturals, _ = shapes.split_wilds(after.hand)
    kong_tiles = (at_least(naturals, 3) & naturals) | after.pungs
    false_ready = measures.is_false_ready(successor.readiness, after.hand + after.melded)
    capped_fan = ratio(xp.minimum(waits.fan, 32), 32)
    meld_counts = (ratio(count, 4) for count in (after.melds, after.chis, after.kongs))

    # Each group is whether it applies, then its scalars.
    groups = [
        (True, *(kind == each for each in range(8)), ~goes_on, moves.is_kong(kind)),
        *_progress(successor, shared.distances, false_ready, goes_on),
        (goes_on, *_waits(successor, waits), false_ready, waits.certain),
        (shared.fan > 0, log_coded(shared.fan), log_coded(shared.fan * now.unit)),
        (can_win, *_payoffs(waits, after, 1), *_payoffs(waits, after, now.unit)),
        (goes_on, measures.expected(measures.draw_shares(after), capped_fan)),
        (goes_on, *_material(measures.material(successor))),
        (True, *meld_counts, after.melds == 0),
        (True, ratio(after.chain, 4), ratio(after.piao, 4), after.chain < now.chain),
        (True, after.piao > now.piao, successor.discard == WILD),
        (near, *_look_ahead(successor, waits, later)),
        (goes_on, ratio(copies_of(kong_tiles, after), after.unseen_count)),
        (True, ratio(after.unseen_count, 136), ratio(now.live, rules.DRAWS)),
        (goes_on, ratio(rules.own_draws(now.live, after.ahead), 16), ratio(after.ahead, SEATS - 1)),
        (True, *shared.match),
    ]
    applies = xp.stack([xp.asarray(group[0]) for group in groups for _ in group[1:]])
    scalars = xp.stack([xp.asarray(value, np.float32) for _, *values in groups for value in values])
    fields = _tile_fields(successor, now, waits, later, kong_tiles, false_ready)
    row = [xp.clip(scalars * applies, -7.99, 7.99), applies, *(field * goes_on for field in fields)]
    return xp.concatenate(
        [xp.round(part.astype(np.float32) * ONE).astype(np.int16) for part in row]
    )


def _progress(
    successor: Successor, before: tuple[Array, Array], false_ready: Array, goes_on: Array
) -> list[tuple[Array, ...]]:
    xp = namespace(successor.distance)
    found, after = successor.readiness, successor.after
    ordinary = found.ordinary + false_ready
    routes = (
        (goes_on, ordinary, before[0], found.ordinary_tiles),
        (goes_on & (after.melds == 0), found.pairs, before[1], found.pairs_tiles),
        (goes_on, xp.minimum(ordinary, found.pairs), xp.minimum(*before), successor.improving),
    )
    return [
        (
            applies,
            ratio(steps, 8),
            ratio(steps - was, 2),
            ratio(copies_of(tiles, after), 136),
            ratio(size(tiles), KINDS),
        )
        for applies, steps, was, tiles in routes
    ]


def _waits(successor: Successor, waits: measures.Waits) -> tuple[Array, ...]:
    kinds, unseen = measures.structural_waits(successor), successor.after.unseen_count
    copies, legal_kinds = copies_of(kinds, successor.after), (waits.fan > 0).sum(dtype=np.int32)
    return (
        *(ratio(size(kinds), KINDS), ratio(copies, 136)),
        *(ratio(legal_kinds, KINDS), ratio(waits.copies, 136)),
        *(ratio(copies, unseen), successor.structural.baotou),
    )


def _payoffs(waits: measures.Waits, after: Position, unit: Array) -> tuple[Array, ...]:
    """The least, mean and greatest of the wins that are still possible."""
    mean = waits.expected_fan * ratio(after.unseen_count, waits.copies)
    most = (waits.fan * (unpack(after.unseen) > 0)).max()
    return tuple(log_coded(fan * unit) for fan in (waits.least_fan, mean, most))


def _material(found: measures.Material) -> tuple[Array, ...]:
    units = (7, 3, 4, 4, 13, 4)
    return (*(ratio(count, unit) for count, unit in zip(found, units)), *found[len(units) :])


def _look_ahead(
    successor: Successor, waits: measures.Waits, later: measures.TwoDraws
) -> tuple[Array, ...]:
    xp = namespace(successor.distance)
    shares = measures.draw_shares(successor.after)
    share, fan = measures.within_two_draws(successor, waits, later)
    ready = measures.expected(shares, later.share > 0)
    width = measures.expected(shares, later.share) / xp.maximum(ready, 1e-6)
    return (
        measures.expected(shares, later.baotou),
        ready,
        share,
        log_coded(fan * successor.after.unit),
        width,
    )


def _tile_fields(
    successor: Successor,
    now: Position,
    waits: measures.Waits,
    later: measures.TwoDraws,
    kong_tiles: Array,
    false_ready: Array,
) -> list[Array]:
    """Seventeen arrays [34]."""
    after, found = successor.after, successor.readiness
    distance = namespace(false_ready).minimum(found.ordinary + false_ready, found.pairs)
    counts = after.hand, after.unseen, after.melded, now.hand - after.hand
    return [
        *(ratio(unpack(tiles), 4) for tiles in counts),
        unpack(found.ordinary_tiles),
        unpack(found.pairs_tiles),
        waits.kinds,
        waits.fan > 0,
        log_coded(waits.fan),
        log_coded(waits.fan * now.unit),
        later.baotou,
        unpack(kong_tiles),
        ratio(distance - unpack(successor.improving), 8),
        later.share * ratio(after.unseen_count - 1, 136),
        log_coded(later.fan * now.unit),
        *map(unpack, measures.claimable(after)),
    ]
