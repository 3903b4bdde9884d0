"""The Transformer's sizes. The report gives only its total, so these are our own."""

import dataclasses

from ...core.errors import InputError

_MOST_BLOCKS = 256


@dataclasses.dataclass(frozen=True)
class TransformerConfig:
    layout: str = "tokens"
    width: int = 384
    depth: int = 16
    heads: int = 6
    hidden: int = 1536
    history: bool = True
    """Whether it reads the table's events and its own earlier decisions."""
    history_width: int = 256
    """Also that of every read of the history or the memory."""
    history_depth: int = 8
    history_heads: int = 4
    history_hidden: int = 768
    reads_after: tuple[int, ...] = (4, 10, 16)
    """The blocks, counted from one, after which the whole history is read."""
    recall_after: int = 2
    """The block after which recent events and the memory are read."""
    tiles_read: bool = True
    """Whether tile tokens read too, or only the board and request tokens, which costs far less."""
    memory: bool = True
    """Whether it reads opponent profiles and game summaries."""
    successor_hidden: int = 768
    action_hidden: int = 1024

    def __post_init__(self) -> None:
        object.__setattr__(self, "reads_after", tuple(self.reads_after))  # JSON has lists
        if self.layout != "tokens":
            raise InputError(f"the Transformer reads the tokens layout, not {self.layout!r:.40}")
        if not all(0 < depth <= _MOST_BLOCKS for depth in (self.depth, self.history_depth)):
            raise InputError(f"a depth must be from 1 to {_MOST_BLOCKS}")
        if min(value for value in vars(self).values() if type(value) is int) < 1:
            raise InputError("every size must be above zero")
        places = self.reads_after * self.history + (self.recall_after,) * (
            self.history or self.memory
        )
        if not all(0 < block <= self.depth for block in places):
            raise InputError(f"reads must follow blocks from 1 to {self.depth}, not {places}")
        if self.width % self.heads or self.history_width % (2 * self.history_heads):
            raise InputError("each width must divide among its heads, the history's in pairs")


PRESETS = {
    "hangzhou-52m": TransformerConfig(),
    "hangzhou-small": TransformerConfig(
        width=48,
        depth=2,
        heads=2,
        hidden=96,
        history_width=16,
        history_depth=1,
        history_heads=1,
        history_hidden=32,
        reads_after=(2,),
        recall_after=1,
        tiles_read=False,
        successor_hidden=96,
        action_hidden=128,
    ),
}
