"""The words of Botzone's bot protocol.

An *announcement* is a move in full, as a transcript has it: `DRAW p t`, `PLAY p t`, `PENG p x`,
`CHI p m x`, `GANG p t`, `ANGANG p t` or `BUGANG p t`. A request is what one seat is told of it.
"""

from __future__ import annotations

from ..core import moves
from ..core.tiles import NO_TILE
from .notation import TILE_NAMES

KEEP_RUNNING = ">>>BOTZONE_REQUEST_KEEP_RUNNING<<<"
# By kind of move.
ANNOUNCED = ("PASS", "HU", "PLAY", "CHI", "PENG", "GANG", "ANGANG", "BUGANG")


def announcement(seat: int, kind: int, tile: int, discard: int = NO_TILE) -> str:
    """`discard` is the one that follows a chow or pung."""
    named = [discard] if kind == moves.PUNG else [tile, discard]
    return " ".join([ANNOUNCED[kind], str(seat), *_names(named)])


def request(announced: str, seat: int) -> str:
    verb, actor, *tiles = announced.split()
    if verb == "DRAW" and int(actor) == seat:
        return "2 " + tiles[0]
    verb = verb.replace("ANGANG", "GANG")
    return " ".join(["3", actor, verb, *([] if verb in ("DRAW", "GANG") else tiles)])


def response(kind: int, tile: int, discard: int = NO_TILE) -> str:
    """The answer that makes a move."""
    unnamed = kind in (moves.PASS, moves.WIN, moves.PUNG, moves.EXPOSED_KONG)
    verb = ANNOUNCED[kind].replace("ANGANG", "GANG")
    return " ".join([verb, *_names([discard] if unnamed else [tile, discard])])


def _names(tiles: list[int]) -> list[str]:
    return [TILE_NAMES[tile] for tile in tiles if tile != NO_TILE]
