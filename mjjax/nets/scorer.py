"""The compact network: it scores each legal action from its own row, on top of a rule's logits."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .kit import List, Maker, Module, as_float, dot_last_axis, scatter_rows, silu
from .output import ModelOutput

if TYPE_CHECKING:
    from ..core.choices import Choices
    from .scorer_config import ScorerConfig


class Scorer(Module):
    """Its outputs start at zero, so a new one has the logits of its layout's rule."""

    def __init__(self, config: ScorerConfig, make: Maker) -> None:
        self.config, width = config, config.width
        self.row = make.linear(config.features, width, bias=True)
        self.context = make.linear(config.context + config.features, width)
        self.layers = List([make.linear(width, width, bias=True) for _ in range(config.depth - 1)])
        self.score, self.direct = make.param((width,)), make.param((config.features,))
        self.trust = make.param((1,))

    def __call__(self, choices: Choices, training: bool = False) -> ModelOutput:
        """The logits of illegal actions are zero."""
        x = silu(self.row(choices.features) + self.context(choices.context)[:, None])
        for layer in self.layers:
            x = x + silu(layer(x))
        scores = dot_last_axis(as_float(x), self.score[...]) + choices.features @ self.direct[...]
        scores = scores + (1 + self.trust[...]) * choices.prior
        value_head = getattr(self, "value_head", None)
        return ModelOutput(
            scatter_rows(scores, choices.action, self.config.actions),
            value_head and value_head(choices.context),
        )
