"""The parts, put together."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ...core.backend import Array
from ...core.tiles import COPIES, SEATS
from ..kit import List, Maker, Module, as_float, run, xp
from .actions import ActionHead
from .history import HistoryEncoder
from .layers import Entry, Read
from .memory import MemoryReader
from .state import BOARD, FIRST_TILE, StateBlock, StateTokens

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...hangzhou.requests import Request
    from .config import TransformerConfig
    from .history import Recall


class Outputs(NamedTuple):
    logits: Array  # [batch, actions] before masking
    value: Array  # [batch] the game's net score, over 64 times the base
    counts: (
        Array  # [batch, 34, 4, 5] logits of each tile's copies in the next three hands, the wall
    )


class Transformer(Module):
    def __init__(self, config: TransformerConfig, make: Maker) -> None:
        self.config, width, source = config, config.width, config.history_width
        self.tokens = StateTokens(config, make)
        self.blocks = List([StateBlock(config, make) for _ in range(config.depth)])
        self.history = HistoryEncoder(config, make) if config.history else None
        # The recent events' reader, then one for each of `reads_after`.
        readers = (1 + len(config.reads_after)) * config.history
        self.reads = List(
            [Read(width, source, source, config.history_heads, make) for _ in range(readers)]
        )
        self.memory = MemoryReader(config, make) if config.memory else None
        self.norm, self.actions = make.norm(width), ActionHead(config, make)
        self.value = make.linear(width, 1, bias=True)
        self.counts = make.linear(width, SEATS * (COPIES + 1), bias=True)

    def encode(
        self,
        tokens: Array,
        positions: Array,
        visible: Array,
        past: Sequence[Entry] = (),
        recompute: bool = False,
    ) -> tuple[tuple[Entry, ...], tuple[Entry, ...]]:
        """The entries of more history tokens [n, width]: the encoder's own, and its readers'.

        `past` is the encoder's entries for m earlier tokens, and `visible` is [n, m + n].
        """
        assert self.history is not None and self.actions.history is not None  # noqa: PT018
        encoded, entries = self.history(tokens, positions, visible, past, recompute)
        readers = [*self.reads, self.actions.history]
        return entries, tuple(reader.attention.entry(encoded, positions) for reader in readers)

    def __call__(
        self, request: Request, recall: Recall | None = None, recompute: bool = False
    ) -> Outputs:
        """Every leaf of `request` leads with [batch]. `recall` is None if the history is off."""
        x = self.tokens(request)
        reading = x.shape[1] if self.config.tiles_read else FIRST_TILE
        for number, block in enumerate(self.blocks, 1):
            x = run(block, x, recompute=recompute)
            x = xp.concatenate(
                [self._read(number, x[:, :reading], request, recall), x[:, reading:]], 1
            )
        x = self.norm(x)
        counts = as_float(self.counts(x[:, FIRST_TILE:]))
        return Outputs(
            self.actions(x, request, recall),
            as_float(self.value(x[:, BOARD]))[:, 0],
            counts.reshape(*counts.shape[:2], SEATS, COPIES + 1),
        )

    def _read(self, block: int, x: Array, request: Request, recall: Recall | None) -> Array:
        """The reads that follow a block."""
        if block == self.config.recall_after and self.memory is not None:
            x = self.memory(x, request.memory)
        if recall is None:
            return x
        if block == self.config.recall_after:
            x = recall.read_recent(self.reads[0], 0, x)
        for number, after in enumerate(self.config.reads_after, 1):
            x = recall.read(self.reads[number], number, x) if after == block else x
        return x
