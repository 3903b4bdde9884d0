"""The suit network: a suit-equivariant trunk over tile planes, added to a compact network."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.backend import Array
from ..core.suit_layout import PLANE_COUNT, PLANE_UNIT, UNSEEN_PLANES
from ..core.tiles import CELLS, HONOURS, KINDS, RANKS, SEATS, SUITS
from .kit import List, Maker, Module, as_float, dot_last_axis, scatter_rows, silu, xp
from .output import ModelOutput
from .scorer import Scorer

if TYPE_CHECKING:
    from ..core.suit_layout import SuitObservation
    from .suit_config import SuitNetConfig

_ALIGNMENT = 16  # of matrix dimensions, for tensor cores
_PLANE_GAIN = 2 / PLANE_UNIT  # the planes are sparse; this gives them an RMS near the context's


class _ScorerSizes(NamedTuple):
    """The fields that `Scorer` reads; an export has no `ScorerConfig`."""

    actions: int
    features: int
    context: int
    width: int
    depth: int


def _align_width(width: int) -> int:
    return width + -width % _ALIGNMENT


def _concatenate_aligned(parts: list[Array]) -> Array:
    """Along the last axis, zero-padded to `_ALIGNMENT`; `parts[0]` must be at least that wide."""
    padding = -sum(part.shape[-1] for part in parts) % _ALIGNMENT
    return xp.concatenate([*parts, xp.zeros_like(parts[0][..., :padding])], -1)


def _pool_suits(tokens: Array) -> Array:
    """[batch, 4, width] to [batch, 2 * width], invariant to the order of the three suits."""
    return xp.concatenate([tokens[:, :HONOURS].mean(1), tokens[:, HONOURS]], -1)


class _Block(Module):
    def __init__(self, width: int, make: Maker) -> None:
        self.norm = make.norm(width)
        self.token_input = make.linear(width, 2 * width, bias=True)
        self.pooled_input = make.linear(2 * width, 2 * width)
        self.output = make.linear(2 * width, width)

    def __call__(self, tokens: Array) -> Array:
        x = self.norm(tokens)
        x = silu(self.token_input(x) + self.pooled_input(_pool_suits(x))[:, None])
        return tokens + self.output(x) / 2


class _Trunk(Module):
    def __init__(self, config: SuitNetConfig, make: Maker) -> None:
        width = config.width
        self.suit_input = make.linear(RANKS * PLANE_COUNT, width, bias=True)
        self.honour_input = make.linear(RANKS * PLANE_COUNT, width, bias=True)
        self.context_input = make.linear(_align_width(config.context + config.features), width)
        # Zero-initialised, so an input that is zero throughout training has no effect afterwards.
        self.extra_input = make.param((config.extra, width))
        self.blocks = List([_Block(width, make) for _ in range(config.depth)])
        self.norm = make.norm(width)

    def __call__(self, observation: SuitObservation) -> Array:
        """Normalised tokens [batch, 4, width]: the three suits, then the honours."""
        planes = as_float(observation.planes).reshape(-1, SUITS, RANKS * PLANE_COUNT) * _PLANE_GAIN
        suits, honours = planes[:, :HONOURS], planes[:, HONOURS:]
        tokens = xp.concatenate([self.suit_input(suits), self.honour_input(honours)], 1)
        context = self.context_input(_concatenate_aligned([observation.context]))
        extra = as_float(observation.extra @ self.extra_input[...], tokens)
        tokens = tokens + (context + extra)[:, None]
        for block in self.blocks:
            tokens = block(tokens)
        return self.norm(tokens)


class SuitNet(Module):
    """A new one has the prior's logits, a value of zero and the uniform estimate of the hands."""

    def __init__(self, config: SuitNetConfig, make: Maker) -> None:
        self.config, width = config, config.head_width
        scorer_sizes: Any = _ScorerSizes(
            config.actions,
            config.features,
            config.context,
            config.scorer_width,
            config.scorer_depth,
        )
        self.scorer, self.trunk = Scorer(scorer_sizes, make), _Trunk(config, make)
        summary_width = _align_width(config.context + config.features + 2 * config.width)
        self.tile_output = make.linear(config.width, RANKS * config.tile_width, bias=True)
        self.slot_input = make.linear(_align_width(config.features + config.tile_width + 1), width)
        self.slot_summary = make.linear(summary_width, width, bias=True)
        self.slot_layers = List(
            [make.linear(width, width, bias=True) for _ in range(config.head_depth - 1)]
        )
        self.slot_output = make.param((width,))
        self.value_input = make.linear(summary_width, width, bias=True)
        self.value_hidden = make.linear(width, width, bias=True)
        self.value_output = make.param((width,))
        self.hand_output = make.param((config.width, RANKS * (SEATS - 1)))

    def __call__(self, observation: SuitObservation, training: bool = False) -> ModelOutput:
        """All outputs are float32. The logits of illegal actions are zero."""
        tokens = self.trunk(observation)
        choices: Any = observation  # has the fields of `Choices`
        summary = _concatenate_aligned([as_float(observation.context, tokens), _pool_suits(tokens)])
        scores = self._score_slots(observation, tokens, summary)
        hidden = silu(self.value_hidden(silu(self.value_input(summary))))
        return ModelOutput(
            self.scorer(choices).logits + scatter_rows(scores, choices.action, self.config.actions),
            # Most games move a score by a small fraction of VALUE_UNIT.
            dot_last_axis(as_float(hidden), self.value_output[...]) / 4,
            self._predict_hands(observation, tokens),
        )

    def _score_slots(self, observation: SuitObservation, tokens: Array, summary: Array) -> Array:
        """The correction [batch, slots] to the compact network's logits."""
        tiles = self.tile_output(tokens).reshape(-1, CELLS, self.config.tile_width)
        # A one-hot product, because the gradient of a gather is a slow scatter.
        slot_tiles = as_float(observation.tile[..., None] == xp.arange(CELLS), tokens) @ tiles
        prior = as_float(observation.prior[..., None] / 4, tokens)
        rows = _concatenate_aligned([as_float(observation.features, tokens), slot_tiles, prior])
        x = silu(self.slot_input(rows) + self.slot_summary(summary)[:, None])
        for layer in self.slot_layers:
            x = x + silu(layer(x))
        return dot_last_axis(as_float(x), self.slot_output[...])

    def _predict_hands(self, observation: SuitObservation, tokens: Array) -> Array:
        """[batch, 3, 34]: the unseen count times the probability that the seat holds a copy."""
        unseen = as_float(observation.planes[..., UNSEEN_PLANES]).sum(-1) / PLANE_UNIT
        unseen = unseen.reshape(-1, 1, CELLS)[..., :KINDS]
        total = xp.clip(unseen.sum(-1), 1, None)  # an all-zero padding row must stay finite
        uniform = xp.clip(as_float(observation.hand_sizes) / total, 1e-3, 1 - 1e-3)[..., None]
        offsets = as_float(tokens @ as_float(self.hand_output[...], tokens))
        offsets = offsets.reshape(-1, CELLS, SEATS - 1)[:, :KINDS].swapaxes(1, 2)
        log_odds = xp.log(uniform / (1 - uniform)) + offsets
        return unseen * (0.5 + 0.5 * xp.tanh(log_odds / 2))  # a sigmoid that cannot overflow
