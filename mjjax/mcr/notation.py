"""Botzone's names for tiles: W characters, T bamboo, B dots, F winds, J dragons."""

from __future__ import annotations

from ..core.backend import Array
from ..core.tiles import packed

_LETTERS = (("W", 9), ("T", 9), ("B", 9), ("F", 4), ("J", 3))
TILE_NAMES = tuple(f"{letter}{rank + 1}" for letter, ranks in _LETTERS for rank in range(ranks))
TILES = {name: tile for tile, name in enumerate(TILE_NAMES)}


def parse_tile(name: str) -> int:
    if name.upper() not in TILES:
        raise ValueError(f"{name!r} is not a tile (W1-9, T1-9, B1-9, F1-4, J1-3)")
    return TILES[name.upper()]


def parse_tiles(text: str) -> list[int]:
    """Reads "W1 W2 W3 F1 F1", or the same as "W123 F11"."""
    return [parse_tile(word[0] + rank) for word in text.split() for rank in word[1:] or " "]


def tile_set(text: str) -> Array:
    """The named tiles, packed."""
    return packed(parse_tiles(text))
