"""The official dataset's text format, in both of its editions."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from ...core import moves
from ...core.record import Record, Unreadable
from ...core.transcript import parse_seat
from ..notation import parse_tile
from .transcript import McrTranscript

_DRAW = -1
_OWN_MOVES = {"PLAY": moves.DISCARD, "ANGANG": moves.CONCEALED_KONG, "BUGANG": moves.ADDED_KONG}
_CLAIMS = {"CHI": moves.CHOW, "PENG": moves.PUNG, "GANG": moves.EXPOSED_KONG, "HU": moves.WIN}
_VERBS = {"DRAW": _DRAW, **_OWN_MOVES, **_CLAIMS}
_OWN_KINDS = frozenset(_OWN_MOVES.values())

_Event = tuple[int, int, int]  # seat, kind, tile


def read(file: str, lines: Iterable[str]) -> Iterator[Record | Unreadable]:
    """Yields each game. After a fault, reading goes on at the next `Match` line."""
    game: McrTranscript | None = None
    fan, skipping, number = None, False, 0
    for number, line in enumerate(lines, 1):
        try:
            if game and (events := _events(line)):
                game.line = number
                _apply(game, events)
                continue
            word, *rest = line.lstrip("\ufeff").split() or [""]  # joined files keep their marks
            word = word.upper()
            if word == "MATCH":
                if game:
                    yield Unreadable(
                        file, game.name, number, "the game stops before its Score line"
                    )
                game, fan, skipping = McrTranscript(file, " ".join(rest)), None, False
            elif not word or skipping:
                continue
            elif game is None:
                raise ValueError(f"expected a Match line, not {line.strip()!r:.60}")
            elif word == "PLAYER" and len(rest) > 1 and rest[1].upper() == "DEAL":
                game.deal(parse_seat(rest[0]), [parse_tile(name) for name in rest[2:]])
            elif word == "WIND" and len(rest) == 1:
                game.set_wind(_integer(rest[0]))
            elif word == "HUANG" or (word == "FAN" and rest):
                fan = 0 if word == "HUANG" else _integer(rest[0])
            elif word == "SCORE":
                if fan is None:
                    raise ValueError("a Fan or Huang line must come before the Score line")
                game.line = number
                yield game.finish([_integer(score) for score in rest], fan)
                game = None
            else:
                raise ValueError(f"cannot read {line.strip()!r:.60}")
        except ValueError as error:
            yield Unreadable(file, game.name if game else "", number, str(error))
            game, skipping = None, True
    if game:
        yield Unreadable(file, game.name, number, "the file ends before the game's Score line")


def _integer(word: str) -> int:
    if not word.lstrip("+-").isdecimal():
        raise ValueError(f"{word!r:.40} is not a whole number")
    return int(word)


@lru_cache(maxsize=1 << 14)  # the corpus has few distinct move lines
def _events(line: str) -> tuple[_Event, ...]:
    """A line's move, then the claims that it outranked; empty if the line holds no move."""
    groups = [group.split() for group in line.upper().split("IGNORE")]
    if any(len(words) != 4 or words[0] != "PLAYER" or words[2] not in _VERBS for words in groups):
        return ()
    return tuple(
        (parse_seat(seat), _VERBS[verb], parse_tile(tile)) for _, seat, verb, tile in groups
    )


def _apply(game: McrTranscript, events: tuple[_Event, ...]) -> None:
    seat, kind, tile = events[0]
    if kind == _DRAW:
        game.draw(seat, tile)
    elif kind in _OWN_KINDS:
        game.move(seat, kind, tile)
    elif kind == moves.WIN:
        game.win(seat)
    else:
        game.claim(seat, kind, tile)
    for loser in events[1:]:
        game.outranked(*loser)
