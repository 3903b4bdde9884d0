"""The action head: a query for each legal action, which meets no other action's."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.backend import Array
from ...hangzhou import features
from ...hangzhou.actions import ACTIONS
from ...hangzhou.requests import ACTION_TYPES
from ..kit import Maker, Module, as_float, xp
from .layers import Attention, Encoder, Read, SwiGLU, hiding
from .state import FIRST_TILE, REQUEST

if TYPE_CHECKING:
    from ...hangzhou.requests import Request
    from .config import TransformerConfig
    from .history import Recall

# The scalars that tell successors apart, such as improving copies over 136, differ by very little.
_SCALAR_GAIN = 8.0


class ActionHead(Module):
    def __init__(self, config: TransformerConfig, make: Maker) -> None:
        width, heads, source = config.width, config.heads, config.history_width
        self.kind = make.linear(ACTION_TYPES, width)
        self.target, self.used = make.linear(width, width), make.linear(width, width)
        self.state_norm = make.norm(width)
        self.state = Attention(width, width, width, heads, make)
        self.history = (
            Read(width, source, source, config.history_heads, make) if config.history else None
        )
        self.successor = Encoder(features.WIDTH, config.successor_hidden, width, make)
        self.successors_norm = make.norm(width)
        self.successors = Attention(width, width, width, heads, make)
        self.feed = SwiGLU(width, config.action_hidden, make)
        self.norm, self.score = make.norm(width), make.param((width,), spread=width**-0.5)

    def __call__(self, state: Array, request: Request, recall: Recall | None) -> Array:
        """Logits [batch, actions], zero for the illegal ones, from the normed state stream."""
        tiles, queries = state[:, FIRST_TILE:], request.queries
        x = as_float(state[:, REQUEST, None]) + self.kind(queries.type)  # [batch, slots, width]
        x = x + self.target(as_float(queries.target, tiles) @ tiles)
        x = x + self.used(as_float(queries.used, tiles) @ tiles)
        x = x + self.state(self.state_norm(x), [self.state.entry(state)], 0)
        if self.history is not None and recall is not None:
            x = recall.read(self.history, -1, x)

        gain = 1 + (_SCALAR_GAIN - 1) * as_float(xp.arange(features.WIDTH) < features.SCALARS)
        rows = self.successor(as_float(request.rows.coded) * (gain / features.ONE))
        own = hiding(queries.action[:, :, None] == request.rows.action[:, None])[:, None]
        x = x + self.successors(self.successors_norm(x), [self.successors.entry(rows)], own)
        scores = as_float(self.norm(self.feed(x))) @ self.score[...]
        return (scores[..., None] * (queries.action[..., None] == xp.arange(ACTIONS))).sum(1)
