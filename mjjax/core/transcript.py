"""Turns the events that a reader finds into a `Record`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from . import moves
from .record import (
    ANSWER_LINE,
    ANSWERS,
    COLUMNS,
    MOST_TURNS,
    SEAT,
    TAKER,
    TIMED_OUT,
    UNHEARD,
    Record,
    Unreadable,
)
from .tiles import COPIES, DEALT, KINDS, NO_TILE, SEATS
from .turns import NOBODY

_MOST_POINTS = 1 << 24  # rewards are float32
_Found = TypeVar("_Found")


class Transcript(ABC):
    """One game as it is read. An event that cannot follow the earlier ones raises `ValueError`."""

    game: str
    tile_names: Sequence[str]

    def __init__(self, file: str, name: str, line: int = 0) -> None:
        self.file, self.name = file, name
        self.line = line  # kept current by the reader
        self.context: Any = None  # set by the reader
        self.players: tuple[str, ...] = ()
        self.drawer = NOBODY  # the seat that has drawn and not yet moved
        self._wall = [NO_TILE] * (KINDS * COPIES)
        self._taken = [0] * SEATS
        self._copies = [0] * KINDS
        self._draws = 0
        self.offer = NO_TILE
        self._turns: list[list[int]] = []
        self._overdue = NOBODY

    @abstractmethod
    def encode(self, kind: int, tile: int, claimed: int) -> int:
        """The action that makes a move."""

    @abstractmethod
    def wall_place(self, seat: int, taken: int, draws: int) -> int:
        """Where a seat's next tile lies, once it has taken so many and the table made `draws`."""

    def deal(self, seat: int, tiles: Sequence[int]) -> None:
        if self._taken[seat] or len(tiles) != DEALT:
            raise ValueError(f"seat {seat} must be dealt {DEALT} tiles, once")
        for tile in tiles:
            self._take(seat, tile)

    def draw(self, seat: int, tile: int) -> None:
        if self.drawer != NOBODY:
            raise ValueError(f"seat {seat} draws before seat {self.drawer} has played")
        if not self._taken[seat]:
            raise ValueError(f"seat {seat} draws before its deal")
        self._take(seat, tile)
        self._draws += 1
        self.drawer, self.offer = seat, NO_TILE

    def move(self, seat: int, kind: int, tile: int = NO_TILE) -> None:
        """A discard, kong or win in the seat's own turn."""
        if self.drawer not in (seat, NOBODY):
            raise ValueError(f"seat {seat} plays after seat {self.drawer} has drawn")
        if len(self._turns) == MOST_TURNS:
            raise ValueError(f"the game has more than {MOST_TURNS} turns")
        action, line, overdue = self.encode(kind, tile, NO_TILE), self.line, self._overdue == seat
        self._turns.append(
            [seat, action, self._draws, NOBODY, line, line, overdue, *[0] * 2 * SEATS]
        )
        self._overdue = NOBODY
        self.drawer = NOBODY
        self.offer = tile if kind in (moves.DISCARD, moves.ADDED_KONG) else NO_TILE

    def claim(self, seat: int, kind: int, tile: int = NO_TILE) -> None:
        """The successful claim on the tile on offer; `tile` is a chow's middle one, if known."""
        turn = self._turns[-1] if self.offer != NO_TILE else None
        if turn is None or seat == turn[SEAT] or turn[TAKER] != NOBODY:
            raise ValueError(f"seat {seat} claims when nothing is on offer to it")
        turn[ANSWERS + seat] = self._answer(kind, tile)
        turn[TAKER], turn[ANSWER_LINE] = seat, self.line

    def outranked(self, seat: int, kind: int, tile: int = NO_TILE) -> None:
        """A claim that lost on priority. The judge never checks one, so nonsense is a pass."""
        if self._turns and self._turns[-1][TAKER] not in (seat, NOBODY):
            try:
                self._turns[-1][ANSWERS + seat] = self._answer(kind, tile)
            except ValueError:
                self._turns[-1][ANSWERS + seat] = moves.PASS

    def move_timed_out(self, seat: int) -> None:
        """The server moves for the seat; a log may say so before or after that move."""
        last = self._turns[-1] if self._turns else None
        if last and last[SEAT] == seat != self.drawer and last[TAKER] != seat:
            last[TIMED_OUT] = True
        else:
            self._overdue = seat

    def answer_timed_out(self, seat: int, kinds: Sequence[int]) -> None:
        """The seat did not say whether it wanted these kinds of claim on the latest discard."""
        if self._turns:
            self._turns[-1][UNHEARD + seat] |= sum(1 << kind for kind in kinds)

    def win(self, seat: int) -> None:
        """The winning tile is whichever is in play; records often name the wrong one."""
        if seat == self.drawer:
            self.move(seat, moves.WIN)
        else:
            self.claim(seat, moves.WIN)

    def comes_from(self, wall: Sequence[int]) -> bool:
        """Whether every tile so far lies where it does in this wall, and the wall is a full set."""
        agrees = all(ours in (NO_TILE, theirs) for ours, theirs in zip(self._wall, wall))
        return agrees and sorted(wall) == sorted(list(range(KINDS)) * COPIES)

    def finish(
        self, scores: Sequence[int], fan: int, forfeit: tuple[int, str] | None = None
    ) -> Record:
        if self.context is None or not all(self._taken):
            raise ValueError("the game lacks its wind or dealer, or a seat's deal")
        if len(scores) != SEATS:
            raise ValueError(f"there must be four scores, not {len(scores)}")
        if any(type(number) is not int or abs(number) > _MOST_POINTS for number in (*scores, fan)):
            raise ValueError(
                f"scores and fan must be whole numbers within {_MOST_POINTS:,} of zero"
            )
        unused = [tile for tile, used in enumerate(self._copies) for _ in range(COPIES - used)]
        return Record(
            game=self.game,
            file=self.file,
            name=self.name,
            wall=np.array([unused.pop() if t == NO_TILE else t for t in self._wall], np.int8),
            context=self.context,
            turns=np.array(self._turns, np.int32).reshape(-1, COLUMNS),
            draws=self._draws,
            last_line=self.line,
            scores=tuple(scores),
            fan=fan,
            forfeit=forfeit,
            players=self.players,
        )

    def _take(self, seat: int, tile: int) -> None:
        if self._copies[tile] == COPIES:
            raise ValueError(f"a fifth {self.tile_names[tile]} comes from the wall")
        self._copies[tile] += 1
        self._wall[self.wall_place(seat, self._taken[seat], self._draws)] = tile
        self._taken[seat] += 1

    def _answer(self, kind: int, tile: int) -> int:
        if kind == moves.WIN:
            return moves.WIN
        return self.encode(kind, self.offer if tile == NO_TILE else tile, self.offer)


def attempt(game: Transcript, read: Callable[[], _Found]) -> _Found | Unreadable:
    """Reads from decoded JSON, which may have any shape at all."""
    try:
        return read()
    except ValueError as error:
        cause = str(error)
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = f"a field is missing or malformed ({type(error).__name__}: {error!s:.80})"
    return Unreadable(game.file, game.name, game.line, cause)


def player_names(listed: Any) -> tuple[str, ...]:
    """From four names, or four objects that have one. Nothing relies on them, so they may lack."""
    entries = listed if isinstance(listed, list) else []
    names = [entry.get("name") if isinstance(entry, dict) else entry for entry in entries]
    named = tuple(name for name in names if isinstance(name, str) and name)
    return named if len(named) == len(names) == SEATS else ()


def parse_seat(seat: object) -> int:
    if str(seat) not in ("0", "1", "2", "3"):
        raise ValueError(f"{seat!r:.40} is not a seat (0 to 3)")
    return int(str(seat))
