"""What is to be shown of a position. A seat's scene is made from its view alone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core import moves, turns
from ..core.game import Game
from ..core.tiles import DEALT, KINDS, NO_TILE, SEATS, unpack
from ..core.turns import Table
from ..core.view import CLAIMED, DRAWN, NO_DISCARD, OVER, View
from .dialects import DIALECTS

SEAT_NAMES = tuple(f"Seat {seat}" for seat in range(SEATS))
_LONGEST_NAME = 32


class Place(NamedTuple):
    """One seat's tiles. NO_TILE is one that is face down."""

    seat: int
    name: str
    note: str
    hand: list[int]
    drawn: list[int]  # one tile, or none
    melds: list[list[int]]
    river: list[int]
    claimed: set[int]  # places in the river
    latest: bool  # whether its last discard is the table's
    moving: bool


class Scene(NamedTuple):
    game: Game
    status: str
    places: list[Place]  # from the top down


def seat_scene(
    game: Game,
    view: View,
    names: Sequence[str] = SEAT_NAMES,
    shown: Mapping[int, np.ndarray] | None = None,
) -> Scene:
    """The viewer sits at the bottom. `shown` has other seats' packed hands, if they are open."""
    hands, dialect = {int(view.seat): view.hand, **(shown or {})}, DIALECTS[game.name]
    river = view.river[view.river != NO_DISCARD].tolist()
    taken = set((view.melds.made_at[moves.is_open(view.melds.kind)] - 1).tolist())

    def place(seat: int) -> Place:
        kinds, tiles = view.melds.kind[seat].tolist(), view.melds.tile[seat].tolist()
        melds = [_meld(kind, tile) for kind, tile in zip(kinds, tiles) if kind != moves.NO_MELD]
        moving = bool(seat == view.turn and view.phase in (DRAWN, CLAIMED))
        hand = [NO_TILE] * (DEALT - 3 * len(melds) + moving)
        if seat in hands:
            hand = np.repeat(np.arange(KINDS), unpack(hands[seat])).tolist()
        drawn = []
        if seat == view.turn and view.phase in (DRAWN, OVER) and len(hand) % 3 == 2:
            drawn = [hand.pop(hand.index(int(view.tile)))] if view.tile in hand else []
        own = [number for number, code in enumerate(river) if code % SEATS == seat]
        return Place(
            seat,
            plain(names[seat]),
            dialect.seat_note(view, seat),
            hand,
            drawn,
            melds,
            [river[number] // SEATS for number in own],
            {index for index, number in enumerate(own) if number in taken},
            own[-1:] == [len(river) - 1],
            moving,
        )

    seats = [(int(view.seat) + step) % SEATS for step in range(1, SEATS + 1)]
    return Scene(game, dialect.status(view), [place(seat) for seat in seats])


def open_scene(
    game: Game, rules: turns.Rules, table: Table, names: Sequence[str] = SEAT_NAMES
) -> Scene:
    """Every hand face up, with seat 0 at the top."""
    view = turns.view_of(rules, table, np.int32(SEATS - 1))
    view = view._replace(melds=table.melds, tile=table.tile)
    return seat_scene(game, view, names, dict(enumerate(table.hands)))


def distinct(names: Sequence[str]) -> list[str]:
    """Plain names; one that is shared gets its seat's number first."""
    shown = list(map(plain, names))
    return [plain(f"{s}: {n}") if shown.count(n) > 1 else n for s, n in enumerate(shown)]


def plain(name: str) -> str:
    """A name that fits its place, without the characters that could steer a terminal."""
    return "".join(filter(str.isprintable, name[: 4 * _LONGEST_NAME]))[:_LONGEST_NAME]


def _meld(kind: int, tile: int) -> list[int]:
    if kind == moves.CHOW:
        return [tile - 1, tile, tile + 1]
    if kind == moves.CONCEALED_KONG:
        return [NO_TILE, tile, tile, NO_TILE]
    return [tile] * (3 if kind == moves.PUNG else 4)
