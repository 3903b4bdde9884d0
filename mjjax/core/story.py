"""A game that was played, as the events that a record tells."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import moves
from .tiles import NO_TILE
from .turns import PRIORITY
from .view import DRAWN, on_offer

DRAW = -1  # a kind of event, beside the kinds of move


class Event(NamedTuple):
    seat: int
    kind: int
    tile: int  # the middle one of a chow
    offer: int = NO_TILE  # the tile that a claim takes
    outranked: tuple["Event", ...] = ()  # the claims that this one beat


class Story(NamedTuple):
    wall: np.ndarray  # int8[136]
    dealer: int
    events: Sequence[Event]
    scores: Sequence[int]
    fan: int
    forfeit: tuple[int, str] | None  # the seat, and the judge's verdict


class TableStory(NamedTuple):
    number: int
    names: Sequence[str]  # by seat
    context: Mapping[str, Any]  # the fields that the table was started with
    games: Sequence[Story]


def narrate(decisions: Iterable[tuple[int, int, int, int, int]], finished: bool) -> list[Event]:
    """From each decision's seat, kind, tile, phase and tile in play.

    A round of claims that is still open counts only if the game `finished` with it.
    """
    events: list[Event] = []
    claims: list[Event] = []
    declined = False
    for seat, kind, tile, phase, in_play in decisions:
        if on_offer(phase):
            claims += [Event(seat, kind, tile, in_play)] * (kind != moves.PASS)
            continue
        events += _settled(claims)
        if phase == DRAWN and not declined:
            events.append(Event(seat, DRAW, in_play))
        claims, declined = [], kind == moves.PASS
        events += [Event(seat, kind, tile)] * (not declined)
    return events + _settled(claims) * finished


def _settled(claims: list[Event]) -> list[Event]:
    """The claim that succeeds: the best, and of equals the first asked."""
    ranked = sorted(claims, key=lambda claim: -PRIORITY[claim.kind])
    return [best._replace(outranked=tuple(ranked[1:])) for best in ranked[:1]]
