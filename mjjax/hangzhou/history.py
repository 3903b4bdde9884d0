"""A table's public record, kept only by environments made with `history=True`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.backend import Array, lookup, when
from ..core.tiles import NO_TILE, SEATS, SUITS

MOST_GAMES = 18
MOST_EVENTS = 98  # a start, 64 draws and 16 claims with a move after each, the claims, and an end
# Events are moves, by their kinds, and these. A pass is never one, so its kind marks padding.
NO_EVENT, START, DRAWN_OUT = 0, 8, 9
EVENT_KINDS = 10


class LoggedEvent(NamedTuple):
    """All int8. A draw is no event of its own, since the move after it tells of it."""

    kind: Array
    seat: Array  # the dealer, for START and DRAWN_OUT
    tile: Array  # the middle one of a chi; NO_TILE for a win
    after_draw: Array  # whether the seat had just drawn
    restricted: Array  # whether it was under another seat's catch-play cycle


class Settlement(NamedTuple):
    """What the end of a game shows to everyone. All int32."""

    winner: Array  # or NOBODY
    fan: Array
    patterns: Array  # [4] baotou, seven pairs, a chain, four whites
    chain: Array
    draws: Array
    changes: Array  # [4 seats]


class History(NamedTuple):
    events: LoggedEvent  # [games, events]
    settlements: Settlement  # [games, ...], zero until the game is over
    opening_hands: Array  # [games, 4 seats, 4] packed; a view has only its own seat's


def empty_history() -> History:
    blank, by_game = np.zeros((MOST_GAMES, MOST_EVENTS), np.int8), np.zeros(MOST_GAMES, np.int32)
    by_seat = np.zeros((MOST_GAMES, SEATS), np.int32)
    return History(
        LoggedEvent(blank, blank, blank + np.int8(NO_TILE), blank, blank),
        Settlement(by_game, by_game, by_seat, by_game, by_game, by_seat),
        np.zeros((MOST_GAMES, SEATS, SUITS), np.int32),
    )


def with_event(history: History, game: Array, event: LoggedEvent) -> History:
    """Adds an event to a game; one of kind NO_EVENT changes nothing."""
    length = (lookup(history.events.kind, game) != NO_EVENT).sum(dtype=np.int32)
    place = (np.arange(MOST_GAMES) == game)[:, None] & (np.arange(MOST_EVENTS) == length)
    return history._replace(events=when(place & (event.kind != NO_EVENT), event, history.events))


def at_game(game: Array, new: Array, by_game: Array) -> Array:
    """An array [games, ...] with one game's entry replaced."""
    here = (np.arange(MOST_GAMES) == game).reshape((-1,) + (1,) * (by_game.ndim - 1))
    return when(here, new, by_game)
