"""The compact network's sizes."""

import dataclasses

from ..core.errors import InputError
from ..hangzhou import actions as hangzhou_actions
from ..hangzhou import choices as hangzhou
from ..mcr import actions as mcr_actions
from ..mcr import choices as mcr


@dataclasses.dataclass(frozen=True)
class ScorerConfig:
    actions: int
    features: int
    context: int
    """These three are the game's; take them from a preset."""
    width: int = 64
    depth: int = 2
    layout: str = "choices"

    def __post_init__(self) -> None:
        if not (0 < self.depth <= 256 and self.width > 0):
            raise InputError("the depth must be from 1 to 256, and the width above zero")


PRESETS = {
    "mcr-compact": ("mcr", ScorerConfig(mcr_actions.ACTIONS, mcr.FEATURES, mcr.CONTEXT)),
    "hangzhou-compact": (
        "hangzhou",
        ScorerConfig(hangzhou_actions.ACTIONS, hangzhou.FEATURES, hangzhou.CONTEXT),
    ),
}
