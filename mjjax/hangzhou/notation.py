"""Tile names: m characters, p dots, s bamboo, z the winds, then white, green and red."""

from __future__ import annotations

import re

from ..core.tiles import one

TILE_NAMES = tuple(
    f"{rank + 1}{s}" for s, ranks in zip("mpsz", (9, 9, 9, 7)) for rank in range(ranks)
)
TILES = {name: tile for tile, name in enumerate(TILE_NAMES)}
WILD = TILES["5z"]
WILD_TILE = one(WILD)  # packed

PLATFORM_NAMES = [f"{rank + 1}{suit}" for suit in "wbt" for rank in range(9)] + list(
    "东南西北白发中"
)
_PLATFORM_TILES = {name: tile for tile, name in enumerate(PLATFORM_NAMES)}


def parse_tiles(text: str) -> list[int]:
    """Reads "123m55z", with or without spaces."""
    text = "".join(text.lower().split())
    names = [rank + suit for ranks, suit in re.findall(r"([0-9]+)([a-z])", text) for rank in ranks]
    if not re.fullmatch(r"([0-9]+[a-z])*", text) or not set(names) <= set(TILES):
        raise ValueError(f"{text!r:.60} is not a list of tiles such as 123m456p789s1z")
    return [TILES[name] for name in names]


def parse_platform_tile(name: str) -> int:
    tile = _PLATFORM_TILES.get(name.strip().lower())
    if tile is None:
        raise ValueError(
            f"{name!r:.40} is not a tile (1w-9w, 1b-9b, 1t-9t or an honour's character)"
        )
    return tile
