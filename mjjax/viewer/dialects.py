"""What the viewer must know of each game: its faces, its status line, its fan and its distances."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core import turns
from ..core.backend import Array
from ..core.tiles import pack, size, unpack
from ..core.turns import NOBODY, Outcome, Table
from ..core.view import View, unseen
from ..hangzhou import rules as hangzhou
from ..hangzhou.successors import Position, Successor, copies_of, for_each_successor
from ..mcr import rules as mcr
from ..mcr.fan import MINIMUM_FAN, fan_counts
from ..mcr.fan_list import FANS
from ..mcr.planning import options
from ..mcr.routes import FAMILIES
from ..mcr.tactics import measured
from . import faces
from .faces import WINDS


class Prospects(NamedTuple):
    """Where actions leave the hand. An action may have several rows, of which its best counts."""

    action: Array  # [rows]
    steps: Array  # [rows] to being ready
    improving: Array  # [rows, 4] packed, one each
    copies: Array  # [rows] of those, unseen
    route: Array  # [rows] a place in `Dialect.routes`


class Dialect(NamedTuple):
    faces: tuple[str, ...]
    status: Callable[[View], str]
    seat_note: Callable[[View, int], str]
    # (the table just before the win, and as it ended) to lines of (what, its worth).
    breakdown: Callable[[Table, Table, Outcome], list[tuple[str, str]]]
    prospects: Callable[[View], Prospects]
    routes: tuple[str, ...]


def _mcr_status(view: View) -> str:
    return f"MCR, {WINDS[view.context.prevalent_wind]} round"


def _mcr_seat_note(view: View, seat: int) -> str:
    return f"{WINDS[seat]}, {mcr.DRAWS - view.draws[seat]} to draw"


def _mcr_breakdown(before: Table, ended: Table, outcome: Outcome) -> list[tuple[str, str]]:
    counts = fan_counts(mcr.win_of(turns.view_of(mcr.RULES, before, outcome.winner))).tolist()
    earned = [(fan, count) for fan, count in zip(FANS, counts, strict=True) if count]
    return [
        (fan.name + f" x {count}" * (count > 1), str(fan.value * count)) for fan, count in earned
    ]


# These count only once the hand is ready, when its fan is known.
_SMALL_FANS = np.isin(FAMILIES, ["Any Shape", "All Simples"])


@jax.jit
def _mcr_prospects(view: View) -> Prospects:
    choices = options(view, mcr.legal_mask(view))
    found, rows = measured(choices.action, choices.holding, view), np.arange(len(choices.action))
    route = (128 * (found.distance + 16 * _SMALL_FANS).astype(jnp.int32) - found.copies).argmin(1)
    wins = found.winning_fan >= MINIMUM_FAN
    ready, on_a_discard = wins.any((1, 2)), wins[:, 0].any(1)
    improving = jnp.where(ready[:, None], pack(wins.any(1)), found.improving[rows, route])
    copies = size((7 * improving & unseen(view)).T)
    steps = jnp.maximum(found.distance[rows, route] - 1, 1) * ~ready
    route = jnp.where(ready, len(FAMILIES) + on_a_discard, route)
    return Prospects(found.action, steps, improving, copies, route)


def _hangzhou_status(view: View) -> str:
    context, live = view.context, hangzhou.live_wall(view)
    cycle = ", catch-play cycle" * bool(context.cycle_owner != NOBODY)
    return f"Hangzhou, game {context.game + 1} of {context.games}, {live} to draw{cycle}"


def _hangzhou_seat_note(view: View, seat: int) -> str:
    return f"{view.context.scores[seat]:+}" + ", dealer" * bool(view.context.dealer == seat)


def _hangzhou_breakdown(before: Table, ended: Table, outcome: Outcome) -> list[tuple[str, str]]:
    result = hangzhou.settlement(ended, outcome)
    baotou, pairs, _, whites = result.patterns.tolist()
    factors = {"Chain of kongs and piao": 1 << int(result.chain), "Four whites": 1 + whites}
    shape = int(outcome.fan) // int(np.prod(list(factors.values())))
    # Under one switch, a hand that is baotou only as sets does not double its seven pairs.
    waiting = hangzhou.waiting_hand(turns.view_of(hangzhou.RULES, before, outcome.winner))
    naturals, wilds = hangzhou.shapes.split_wilds(waiting)
    if pairs and ended.context.switches.baotou_per_shape:
        baotou = (unpack(naturals) % 2).sum() < wilds
    factors = {"Baotou": 1 + int(baotou), **factors}
    shape //= factors["Baotou"]
    name = {1: "Four sets and a pair", 2: "Seven pairs"}.get(shape, "Seven pairs, with quads")
    return [(name, str(shape)), *((what, f"x {by}") for what, by in factors.items() if by > 1)]


@jax.jit
def _hangzhou_prospects(view: View) -> Prospects:
    def row(successor: Successor, now: Position) -> tuple[Any, ...]:
        found, improving = successor.readiness, successor.improving
        route = (found.pairs < found.ordinary).astype(jnp.int32)
        return successor.distance, improving, copies_of(improving, successor.after), route

    zero = np.int32(0)
    actions, rows = for_each_successor(view, row, (zero, np.zeros(4, np.int32), zero, zero))
    return Prospects(actions, *rows)


DIALECTS = {
    "mcr": Dialect(
        faces.ids("msp", "red green white"),
        _mcr_status,
        _mcr_seat_note,
        _mcr_breakdown,
        _mcr_prospects,
        (*FAMILIES, "self-drawn only", ""),
    ),
    "hangzhou": Dialect(
        faces.ids("mps", "wild green red"),
        _hangzhou_status,
        _hangzhou_seat_note,
        _hangzhou_breakdown,
        _hangzhou_prospects,
        ("", "Seven pairs"),
    ),
}
