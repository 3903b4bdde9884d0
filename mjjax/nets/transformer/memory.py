"""The memory: a token for each opponent's habits and for each game that is over."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...core.backend import Array
from ...hangzhou.requests import PROFILE_WIDTH, SUMMARY_WIDTH
from ..kit import Maker, Module, xp
from .layers import Encoder, Read

if TYPE_CHECKING:
    from ...hangzhou.requests import Memory
    from .config import TransformerConfig


class MemoryReader(Module):
    def __init__(self, config: TransformerConfig, make: Maker) -> None:
        width = config.width
        self.profile = Encoder(PROFILE_WIDTH, width, width, make)
        self.summary = Encoder(SUMMARY_WIDTH, width, width, make)
        self.norm = make.norm(width)
        self.read = Read(width, width, config.history_width, config.history_heads, make)

    def __call__(self, x: Array, memory: Memory) -> Array:
        tokens = xp.concatenate([self.profile(memory.profiles), self.summary(memory.summaries)], 1)
        return self.read(x, self.read.attention.entry(self.norm(tokens)), memory.present)
