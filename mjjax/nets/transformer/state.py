"""The state stream: a request token, a board token and 34 tile tokens."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...core.backend import Array
from ...core.tiles import EAST, KINDS, RANKS
from ...hangzhou.notation import WILD
from ...hangzhou.requests import ANCHORS, REQUEST_WIDTH, TILE_WIDTH
from ..kit import Maker, Module, as_float, xp
from .layers import Attention, SwiGLU

if TYPE_CHECKING:
    from ...hangzhou.requests import Request
    from .config import TransformerConfig

REQUEST, BOARD, FIRST_TILE = range(3)
# Classes 0 to 16 are rank offsets within a suit, with the same tile in the middle.
_SAME_RANK, _TO_WILD, _FROM_WILD, _UNRELATED, _NOT_TILES, RELATIONS = range(17, 23)


def _relation(asking: int, asked: int) -> int:
    numbered = asking < EAST and asked < EAST
    if min(asking, asked) < 0:
        return _NOT_TILES
    if asking == asked or (numbered and asking // RANKS == asked // RANKS):
        return asked - asking + RANKS - 1
    if WILD in (asking, asked):
        return _TO_WILD if asked == WILD else _FROM_WILD
    return _SAME_RANK if numbered and asking % RANKS == asked % RANKS else _UNRELATED


_TOKENS = range(-FIRST_TILE, KINDS)
RELATION_OF = np.array([[_relation(asking, asked) for asked in _TOKENS] for asking in _TOKENS])


class StateTokens(Module):
    def __init__(self, config: TransformerConfig, make: Maker) -> None:
        self.tile = make.linear(TILE_WIDTH, config.width, bias=True)
        self.board = make.linear(config.width, config.width)
        self.request = make.linear(REQUEST_WIDTH, config.width, bias=True)
        self.anchors = make.linear(ANCHORS, config.width)  # a row for each, blended by the input

    def __call__(self, request: Request) -> Array:
        """[batch, 36, width]."""
        tiles = self.tile(as_float(request.tiles))
        asked = self.request(request.asked) + self.anchors(request.anchors)
        return as_float(xp.concatenate([xp.stack([asked, self.board(tiles.mean(1))], 1), tiles], 1))


class StateBlock(Module):
    def __init__(self, config: TransformerConfig, make: Maker) -> None:
        width = config.width
        self.norm, self.attention = (
            make.norm(width),
            Attention(width, width, width, config.heads, make),
        )
        self.relations = make.param((config.heads, RELATIONS), spread=1.0)
        self.feed = SwiGLU(width, config.hidden, make)

    def __call__(self, x: Array) -> Array:
        normed, bias = self.norm(x), self.relations[...][:, RELATION_OF]
        return self.feed(x + self.attention(normed, [self.attention.entry(normed)], bias))
