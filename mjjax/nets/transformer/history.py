"""The history: one causal sequence for a seat's table, of public events and its own decisions."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ...core.backend import Array
from ...core.tiles import KINDS
from ...hangzhou.actions import ACTIONS
from ...hangzhou.memory import RECENT
from ...hangzhou.requests import EVENT_WIDTH, REQUEST_WIDTH, TILE_WIDTH
from ..kit import List, Maker, Module, as_float, run, xp
from .layers import Attention, Entry, Read, SwiGLU, hiding

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .config import TransformerConfig


class Recall(NamedTuple):
    """What a batch of decisions may see. All but `entries` are token numbers [batch]."""

    entries: Sequence[Entry]  # one for each reader, shared by the batch
    first: Array  # of the seat's table
    game_start: Array
    boundary: Array  # the decision's own token, which holds its action and so is not visible
    # A branch shares its table's tokens up to `fork`, and has its own from `resumes`.
    fork: Array = None
    resumes: Array = None

    @property
    def position(self) -> Array:
        return self.boundary - self.first - (0 if self.fork is None else self.resumes - self.fork)

    def read(self, reader: Read, number: int, x: Array) -> Array:
        """Lets `x` read everything before the boundary."""
        places = xp.arange(self.entries[number].keys.shape[-2])
        visible = (places >= self.first[:, None]) & (places < self.boundary[:, None])
        if self.fork is not None:
            visible &= (places < self.fork[:, None]) | (places >= self.resumes[:, None])
        return reader(x, self.entries[number], visible, self.position)

    def read_recent(self, reader: Read, number: int, x: Array) -> Array:
        """Lets `x` read the last tokens of the current game."""
        places = self.boundary[:, None] - RECENT + xp.arange(RECENT)
        if self.fork is not None:
            places -= (places < self.resumes[:, None]) * (self.resumes - self.fork)[:, None]
        visible = places >= self.game_start[:, None]
        window = Entry(*(part[:, places * visible].swapaxes(0, 1) for part in self.entries[number]))
        return reader(x, window, visible, self.position)


class HistoryBlock(Module):
    def __init__(self, config: TransformerConfig, make: Maker) -> None:
        width = config.history_width
        self.norm = make.norm(width)
        self.attention = Attention(width, width, width, config.history_heads, make)
        self.feed = SwiGLU(width, config.history_hidden, make)

    def __call__(
        self, x: Array, positions: Array, visible: Array, past: list[Entry]
    ) -> tuple[Array, Entry]:
        normed = self.norm(x)
        entry = self.attention.entry(normed, positions)
        return self.feed(
            x + self.attention(normed, [*past, entry], hiding(visible), positions)
        ), entry


class HistoryEncoder(Module):
    def __init__(self, config: TransformerConfig, make: Maker) -> None:
        width = config.history_width
        self.event = make.linear(EVENT_WIDTH, width, bias=True)
        self.decision = make.linear(KINDS * TILE_WIDTH + REQUEST_WIDTH + ACTIONS, width, bias=True)
        self.blocks = List([HistoryBlock(config, make) for _ in range(config.history_depth)])
        self.norm = make.norm(width)

    def event_tokens(self, features: Array) -> Array:
        return as_float(self.event(features))

    def decision_tokens(self, tiles: Array, asked: Array, action: Array) -> Array:
        """From observations [batch, ...] and the actions [batch] that were taken on them."""
        parts = [tiles.reshape(len(tiles), -1), asked, action[:, None] == xp.arange(ACTIONS)]
        return as_float(self.decision(xp.concatenate([as_float(part) for part in parts], 1)))

    def __call__(
        self,
        tokens: Array,
        positions: Array,
        visible: Array,
        past: Sequence[Entry],
        recompute: bool,
    ) -> tuple[Array, tuple[Entry, ...]]:
        """The encoded tokens, and each block's entry for them. See `Transformer.encode`."""
        entries = []
        for number, block in enumerate(self.blocks):
            earlier = list(past[number : number + 1])
            tokens, entry = run(block, tokens, positions, visible, earlier, recompute=recompute)
            entries.append(entry)
        return self.norm(tokens), tuple(entries)
