"""Keeps one seat's view up to date from what it is told, with the engine's own moves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import turns
from .moves import CHOW, EXPOSED_KONG, PUNG, Move
from .tiles import COPIES, KINDS, NO_TILE, SEATS
from .turns import ALL_SEATS, Rules, Table
from .view import CLAIMED, DISCARDED, DRAWN

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .view import View


class Tracker(NamedTuple):
    """Its methods return a new one. The table holds no other seat's hand."""

    rules: Rules
    seat: int
    table: Table

    def draw(self, seat: int, tile: int = NO_TILE) -> Tracker:
        phase, turn = self.table.phase, self.table.turn
        if phase in (DRAWN, CLAIMED) or seat != (turn + (phase == DISCARDED)) % SEATS:
            raise ValueError(f"seat {seat} draws out of turn; an event must have been lost")
        table = self.table._replace(turn=np.int32(seat))
        return self._with(turns.take_draw(table, np.True_, np.int32(tile)))

    def move(self, seat: int, kind: int, tile: int = NO_TILE) -> Tracker:
        """`tile` is a chow's middle one, and NO_TILE for a kong whose face is hidden."""
        phase, turn, offer = self.table.phase, self.table.turn, self.table.tile
        if kind in (CHOW, PUNG, EXPOSED_KONG):
            in_turn = phase == DISCARDED and seat != turn and abs(tile - offer) <= (kind == CHOW)
        else:
            in_turn = phase in (DRAWN, CLAIMED) and seat == turn
        if not in_turn:
            raise ValueError(f"seat {seat} moves out of turn; an event must have been lost")
        move = Move(np.int32(seat), np.int32(kind), np.int32(tile))
        return self._with(turns.make_move(self.rules, self.table, move))

    def view(self) -> View:
        return turns.view_of(self.rules, self.table, np.int32(self.seat))

    def _with(self, table: Table) -> Tracker:
        hands = table.hands * np.equal(self.seat, ALL_SEATS)[:, None]
        if (hands & 0o444444444 & (hands << 1 | hands << 2)).any():  # a digit above four
            raise ValueError("that move needs a tile which the seat does not hold")
        return self._replace(table=table._replace(hands=hands))


def dealt(rules: Rules, seat: int, tiles: Sequence[int], context: Any) -> Tracker:
    """A seat that has just been dealt its thirteen tiles."""
    wall = np.full(KINDS * COPIES, NO_TILE)
    wall[rules.dealt(np.arange(len(wall)))[seat]] = tiles
    return Tracker(rules, seat, turns.deal(rules, wall, context))
