"""The race valuation: each successor's expected fan, when others may win first.

It follows the description of the rule policy in qhykwsw/hangzhou-mahjong-ai, constants included.
Only self-draws win, so there is no defence.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, namespace, settled
from ..core.tiles import SEATS
from . import measures, shapes
from .rules import DRAWS, own_draws
from .successors import (
    NextHands,
    Position,
    Successor,
    copies_of,
    look_ahead,
    max_over_discards,
    read_digits,
)

SURVIVAL = 0.85  # the chance that nobody wins between two of the seat's draws
SAVING = 0.467  # in fan: the payment that winning avoids
_CERTAIN_KONG, _CERTAIN_PIAO = 2e4, 1e4  # above any expected fan


class Valuation(NamedTuple):
    """All in fan."""

    priced: Array  # the move that leads to the successor
    value: Array  # its hand, just before a draw
    improved: Array  # the ready hand that one draw leads to, on average
    upgraded: Array  # the same, counting baotou hands only
    trade: Array  # the chance of a better wait


def _series(ratio: Array, terms: Array) -> Array:
    """1 + ratio + ... with so many terms, or none."""
    xp = namespace(ratio, terms)
    terms = xp.maximum(terms, 0)
    if xp is np:
        return (1 - ratio ** terms.astype(np.float32)) / (1 - ratio)
    # Exponentiation by squaring, because XLA's CPU `pow` is a scalar library call.
    power, square = np.float32(1), ratio
    for bit in range((DRAWS // SEATS).bit_length()):
        power, square = power * xp.where(terms >> bit & 1, square, 1), square * square
    return (1 - power) / (1 - ratio)


def _ready_value(share: Array, gain: Array, draws: Array) -> Array:
    """Of a hand that collects `gain` a draw, and stops on a `share` of them."""
    hazard = namespace(draws).clip(0.35 - 0.018 * draws, 0.10, 0.30)
    return gain * _series((1 - share) * (1 - hazard), draws)


def _sum_block(
    hands: NextHands, draws: Array, wins: shapes.Wins, upgrades: Array, kept: Array
) -> Array:
    """A block's terms [6] of the expectations over the next draw, as `valuation` unpacks them."""
    xp = namespace(hands.draws)
    share, fan = (count.astype(np.float32) * hands.weight for count in (hands.copies, hands.fan))
    values = _ready_value(share, fan + SAVING * share, draws)
    values = settled(xp.where(hands.baotou, values, -values))  # the sign bit stores `baotou`
    best, best_baotou = max_over_discards(abs(values)), xp.maximum(max_over_discards(values), 0)

    fan_now = measures.get_draw_fan(wins, read_digits(wins.level, hands.draws), hands.draws)
    winning = settled(xp.where(fan_now > 0, fan_now.astype(np.float32) + SAVING, 0))
    offered = xp.maximum(winning, SURVIVAL * best_baotou * upgrades)
    # A ready hand may still trade its wait for a better one.
    trades = (offered == 0) & (best > kept * 1.05)
    upgrade_terms = [(offered > 0) & (winning == 0), offered - winning]
    return measures.sum_over_draws(
        hands, [best, best_baotou, *upgrade_terms, trades, trades * (best - kept)]
    )


def valuation(successor: Successor, now: Position, upgrades: bool) -> Valuation:
    """With `upgrades`, a ready hand also counts on turning down a win to reach baotou."""
    xp = namespace(successor.distance)
    after, kind, steps = successor.after, successor.kind, successor.distance
    draws, waits = xp.maximum(-(-now.live // SEATS), 1), measures.waits(successor)
    winning = waits.expected_fan + SAVING * waits.share
    kept = settled(_ready_value(waits.share, winning, draws - 1))
    extra = (draws - 1, successor.wins, upgrades & ~successor.wins.baotou, kept)
    blocks = look_ahead(successor, _sum_block, extra, np.zeros(6, np.float32))
    improved, upgraded, upgrade_share, upgrade_gain, trade_share, trade_gain = settled(sum(blocks))
    stops = waits.share + upgrade_share
    ready = _ready_value(stops, winning + upgrade_gain, draws)

    advance = settled(measures.ratio(copies_of(successor.improving, after), after.unseen_count))
    discount = SURVIVAL * _series((1 - advance) * SURVIVAL, draws - steps)
    reward = xp.where(steps == 1, improved, advance * 0.22 * 0.45 ** (steps - 2.0))
    value = settled(xp.where(steps == 0, ready, discount * reward))

    persistence = _series(SURVIVAL * (1 - stops - trade_share), draws - 1)
    trade = settled(trade_gain * persistence * (steps == 0))

    replacement = winning + (1 - waits.share) * SURVIVAL * value / 2.0**after.chain
    priced = xp.select(
        [kind == moves.WIN, kind == moves.PASS, moves.is_kong(kind), kind == moves.DISCARD],
        [
            now.fan + SAVING,
            value * SURVIVAL ** (after.ahead / 3),
            xp.where(steps == 0, replacement, value),
            SURVIVAL * (value + trade),
        ],
        SURVIVAL * value,
    )
    # A doubling that only another's win can spoil comes before taking a win.
    doubles = (now.fan > 0) & successor.wins.baotou & (after.chain > now.chain)
    priced += doubles * xp.where(moves.is_kong(kind), _CERTAIN_KONG, _CERTAIN_PIAO)
    # A win is never turned down for a draw that will not come.
    priced *= (now.fan == 0) | (kind == moves.WIN) | (own_draws(now.live, after.ahead) > 0)
    return Valuation(priced, value, improved, upgraded, trade)
