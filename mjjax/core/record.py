"""A recorded game, in the form that the referee replays, whatever file it came from."""

from typing import Any, NamedTuple

import numpy as np

# The columns of `Record.turns`. A row is one move that a seat made in its own turn.
SEAT, ACTION, DRAWS, TAKER, LINE, ANSWER_LINE, TIMED_OUT, ANSWERS = range(8)
UNHEARD = ANSWERS + 4
COLUMNS = UNHEARD + 4
MOST_TURNS = 160  # more than any legal game has


class Record(NamedTuple):
    """A game that could be read. Whether it is legal is for the referee to say.

    In `turns`, DRAWS counts all draws before the move. ANSWERS and the next three columns hold each
    seat's action on the tile that the move offered, TAKER the seat whose claim succeeded or NOBODY,
    and the LINE columns where the move and that claim stand in the file. TIMED_OUT marks a move
    that the server made, and the UNHEARD columns have a bit for each kind of claim that a seat let
    time out.
    """

    game: str
    file: str
    name: str
    wall: np.ndarray  # int8[136], padded with the unused tiles
    context: Any
    turns: np.ndarray  # int32[turns, COLUMNS]
    draws: int  # in the whole game
    last_line: int
    scores: tuple[int, ...]
    fan: int
    forfeit: tuple[int, str] | None  # the seat that the judge ruled out, and why
    players: tuple[str, ...] = ()  # by seat, if the record names them


class Unreadable(NamedTuple):
    """A game, or the rest of a file, that could not be read."""

    file: str
    name: str
    line: int
    cause: str
