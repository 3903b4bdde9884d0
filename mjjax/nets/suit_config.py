"""The suit network's sizes."""

import dataclasses
from typing import ClassVar

from ..core.errors import InputError
from ..hangzhou import suit_layout as hangzhou
from ..mcr import suit_layout as mcr
from . import scorer_config
from .scorer_config import ScorerConfig


@dataclasses.dataclass(frozen=True)
class SuitNetConfig:
    predicts_hands: ClassVar[bool] = True

    actions: int
    features: int
    context: int
    extra: int
    """These four are the game's; take them from a preset."""
    width: int = 192  # of a suit's token
    depth: int = 3  # residual blocks in the trunk
    tile_width: int = 32
    head_width: int = 128  # of the slot head and the value head
    head_depth: int = 3  # layers in the slot head
    scorer_width: int = ScorerConfig.width  # of the embedded compact network
    scorer_depth: int = ScorerConfig.depth
    layout: str = "suits"

    def __post_init__(self) -> None:
        for name in ("depth", "head_depth", "scorer_depth"):
            if not 0 < getattr(self, name) <= 256:
                raise InputError(f"{name} must be from 1 to 256, not {getattr(self, name)}")
        for name in ("width", "tile_width", "head_width", "scorer_width"):
            if getattr(self, name) <= 0:
                raise InputError(f"{name} must be positive, not {getattr(self, name)}")

    @property
    def game_sizes(self) -> tuple[int, int, int, int]:
        return self.actions, self.features, self.context, self.extra


def _build_preset(game: str, extra_size: int) -> tuple[str, SuitNetConfig]:
    _, compact = scorer_config.PRESETS[f"{game}-compact"]
    return game, SuitNetConfig(compact.actions, compact.features, compact.context, extra_size)


PRESETS = {
    "mcr-suits": _build_preset("mcr", mcr.EXTRA_SIZE),
    "hangzhou-suits": _build_preset("hangzhou", hangzhou.EXTRA_SIZE),
}
