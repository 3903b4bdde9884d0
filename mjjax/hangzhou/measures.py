"""Quantities that describe a successor, for features and rule policies alike.

The symbols in the comments are those of docs/hangzhou.md.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.backend import Array, lookup, namespace, running_count, settled
from ..core.tiles import HONOURS, KINDS, ONES, at_least, size, unpack
from . import shapes
from .notation import WILD, WILD_TILE
from .rules import MOST_CHIS
from .successors import (
    BLOCK_SIZE,
    NextHands,
    Position,
    Successor,
    copies_of,
    get_useful_draws,
    look_ahead,
    max_over_discards,
    read_digits,
)

_NUMBERED = ONES * (np.arange(4) != HONOURS).astype(np.int32)
_NO_FAN = np.int32(1 << 30)  # above any fan


class Material(NamedTuple):
    pairs: Array  # P: natural ones, two to a quad
    quads: Array  # Q
    live_triplets: Array  # J: those whose last copy is unseen
    triplets: Array
    isolated: Array
    wilds: Array  # g
    quad_score: Array  # b3
    white_score: Array  # Z
    score: Array  # m


class Waits(NamedTuple):
    kinds: Array  # [34] h: completes a shape
    fan: Array  # [34] F: zero unless the win is legal
    copies: Array  # unseen tiles that win legally
    share: Array  # r: those over all unseen tiles
    expected_fan: Array  # of the next draw
    least_fan: Array  # among the wins that are still possible; zero if none is
    certain: Array  # whether every possible draw wins


class TwoDraws(NamedTuple):
    """After each draw and the best discard; zero where the hand would not be ready."""

    share: Array
    fan: Array
    baotou: Array


class Forecast(NamedTuple):
    """Expectations over two draws that nobody interrupts."""

    share: Array  # of wins on either draw
    fan: Array
    baotou: Array  # the share of first draws that can leave a baotou hand


def ratio(count: Array, total: Array) -> Array:
    """`count / total` as float32, taking a total of zero as one."""
    xp = namespace(count, total)
    return xp.asarray(count, np.float32) / xp.maximum(total, 1).astype(np.float32)


def log_coded(value: Array) -> Array:
    """Fan or a receipt, coded so that each doubling adds about an eighth."""
    xp = namespace(value)
    return xp.log2(1 + xp.asarray(value, np.float32)) / 8


def spread(words: Array, ranks: int) -> list[Array]:
    """Packed tiles moved up and down by one to `ranks` ranks, within the numbered suits."""
    shifts = range(3, 3 * ranks + 1, 3)
    raised = [(words & 7 * ONES >> shift) << shift for shift in shifts]
    return [moved & 7 * _NUMBERED for moved in raised + [words >> shift for shift in shifts]]


def neighbours(position: Position) -> Array:
    """The unseen tiles within two ranks of each kind held, added up."""
    held = 7 * at_least(position.hand, 1)
    return sum(size(near & held) for near in [position.unseen, *spread(position.unseen, 2)])


def claimable(position: Position) -> tuple[Array, Array]:
    """The packed kinds that the hand could chi, and those that it could peng."""
    naturals, _ = shapes.split_wilds(position.hand)
    up, two_up, down, two_down = spread(at_least(naturals, 1), 2)
    chis = (up & two_up | up & down | down & two_down) * (position.chis < MOST_CHIS)
    return chis, at_least(naturals, 2)


def speed(distance: Array, improving: Array) -> Array:
    """f: from 0 to 1, by distance and then by the unseen copies of improving tiles."""
    return ratio(136 * (8 - namespace(distance).clip(distance, 0, 8)) + improving, 9 * 136)


def is_false_ready(found: shapes.Readiness, own_tiles: Array) -> Array:
    """Whether the only natural tile that completes the ordinary shape would be a fifth copy."""
    waits = found.ordinary_tiles & shapes.NATURALS & ~at_least(own_tiles, 4)
    return (found.ordinary == 0) & (size(waits) == 0)


def structural_waits(successor: Successor) -> Array:
    """The packed kinds that would complete the hand."""
    found = successor.structural
    return at_least(found.level, 1) | WILD_TILE * (found.wild_fan > 0)


def material(successor: Successor) -> Material:
    xp = namespace(successor.distance)
    after, found = successor.after, successor.readiness
    naturals, wilds = shapes.split_wilds(after.hand)
    held, quads = at_least(naturals, 1), size(at_least(naturals, 4))
    triplets = at_least(naturals, 3) & naturals
    live, closed = size(triplets & after.unseen), after.melds == 0
    lone = held & ~at_least(naturals, 2)
    for near in spread(held, 2):
        lone = lone & ~near

    quad_score = ratio(xp.minimum(4 * quads + live, 12) * closed, 12)
    white_score = ratio(xp.minimum(wilds + after.piao, 4), 4)
    shared = white_score + ratio(size(structural_waits(successor)), KINDS)
    shared = shared + ratio(xp.minimum(after.chain, 4), 4)
    ordinary = speed(found.ordinary, copies_of(found.ordinary_tiles, after))
    pairs = speed(found.pairs, copies_of(found.pairs_tiles, after))
    score = xp.maximum((ordinary + shared) / 4, closed * (pairs + quad_score + shared) / 5)
    counts = size(at_least(naturals, 2)) + quads, quads, live, size(triplets), size(lone), wilds
    return Material(*counts, quad_score, white_score, score.astype(np.float32))


def get_draw_fan(wins: shapes.Wins, level: Array, tiles: Array) -> Array:
    """The fan [...] of drawing `tiles` [...], whose digits of `wins.level` are `level`."""
    fan = sum(worth * (level == rank) for rank, worth in enumerate(wins.fans, 1))
    return namespace(level).where(tiles == WILD, wins.wild_fan, fan).astype(np.int32)


def waits(successor: Successor) -> Waits:
    xp = namespace(successor.distance)
    wins, unseen, unseen_count = (
        successor.wins,
        successor.after.unseen,
        successor.after.unseen_count,
    )
    copies, total = map(settled, shapes.fan_total(wins, unseen))
    possible = wins.level & 7 * at_least(unseen, 1)
    least_fan = xp.where(shapes.count_wilds(unseen) * wins.wild_fan > 0, wins.wild_fan, _NO_FAN)
    for level, fan in enumerate(wins.fans, 1):
        has_level = sum(at_least(possible, level) - at_least(possible, level + 1) * (level < 4)) > 0
        least_fan = xp.minimum(least_fan, xp.where(has_level, fan, _NO_FAN))
    return Waits(
        kinds=unpack(structural_waits(successor)) > 0,
        fan=get_draw_fan(wins, unpack(wins.level), np.arange(KINDS)),
        copies=copies,
        share=ratio(copies, unseen_count),
        expected_fan=ratio(total, unseen_count),
        least_fan=least_fan * (copies > 0),
        certain=(copies > 0) & (copies == unseen_count),
    )


def draw_shares(position: Position) -> Array:
    """Each kind's share [34] of the unseen tiles."""
    return ratio(unpack(position.unseen), position.unseen_count)


def expected(shares: Array, values: Array) -> Array:
    """The mean of values by tile [34], given each one's share of the draws."""
    return (settled(shares * values.astype(np.float32))).sum()


def two_draws(successor: Successor) -> TwoDraws:
    """By tile [34]."""
    zeros, useful = np.zeros(BLOCK_SIZE, np.float32), unpack(get_useful_draws(successor)) > 0
    blocks = look_ahead(successor, _find_best_hands, (), TwoDraws(zeros, zeros, zeros > 0))
    indices = running_count(useful) - 1
    return TwoDraws(*(lookup(field.reshape(-1), indices) * useful for field in blocks))


def _find_best_hands(hands: NextHands) -> TwoDraws:
    copies, fan, baotou = map(max_over_discards, (hands.copies, hands.fan, hands.baotou))
    share, fan = (count.astype(np.float32) * hands.weight for count in (copies, fan))
    return TwoDraws(share, fan, baotou)


def sum_over_draws(hands: NextHands, values: list[Array]) -> Array:
    """A block's terms [len(values)] of the expectations of `values`, which are by draw [8]."""
    xp = namespace(hands.draws)
    terms = settled(xp.stack([hands.draw_shares * value.astype(np.float32) for value in values]))
    return terms.sum(1)


def forecast_two_draws(successor: Successor, now: Waits) -> Forecast:
    """The expectations of `two_draws`, without its arrays by tile."""
    blocks = look_ahead(successor, _sum_forecast, (successor.wins,), np.zeros(3, np.float32))
    share, fan, baotou = settled(sum(blocks))
    return Forecast(now.share + share, now.expected_fan + fan, baotou)


def _sum_forecast(hands: NextHands, wins: shapes.Wins) -> Array:
    best = _find_best_hands(hands)
    misses = get_draw_fan(wins, read_digits(wins.level, hands.draws), hands.draws) == 0
    return sum_over_draws(hands, [best.share * misses, best.fan * misses, best.baotou])


def within_two_draws(successor: Successor, now: Waits, later: TwoDraws) -> tuple[Array, Array]:
    """The share of wins, and the fan to expect, over two draws that nobody interrupts."""
    misses = draw_shares(successor.after) * (now.fan == 0)
    return now.share + expected(misses, later.share), now.expected_fan + expected(misses, later.fan)
