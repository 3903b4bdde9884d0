"""The kinds of network and their presets, by name."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from flax import nnx

from ..core.errors import InputError
from ..core.game import Game
from . import resnet, scorer_config, suit_config
from .kit import Maker
from .resnet import ResNet, ResNetConfig
from .scorer import Scorer
from .scorer_config import ScorerConfig
from .suit_config import SuitNetConfig
from .suit_net import SuitNet
from .transformer import config as transformer
from .transformer.config import TransformerConfig
from .transformer.model import Transformer
from .value_head import ValueHead

Config = ResNetConfig | TransformerConfig | ScorerConfig | SuitNetConfig

# A preset's game and config.
PRESETS: dict[str, tuple[str, Config]] = {
    **resnet.PRESETS,
    **{name: ("hangzhou", config) for name, config in transformer.PRESETS.items()},
    **scorer_config.PRESETS,
    **suit_config.PRESETS,
}
_BY_LAYOUT = {
    TransformerConfig.layout: TransformerConfig,
    ScorerConfig.layout: ScorerConfig,
    SuitNetConfig.layout: SuitNetConfig,
}


def config_from(fields: Mapping[str, Any]) -> Config:
    """From a file's header, where the layout tells the kind."""
    return _BY_LAYOUT.get(fields["layout"], ResNetConfig)(**fields)


def build_value_head(config: Config, seed: int) -> ValueHead | None:
    """None for an architecture that always has its own."""
    if isinstance(config, ScorerConfig):
        return ValueHead(config.context + config.features, nnx.Rngs(seed))
    return ValueHead(config.width, nnx.Rngs(seed)) if isinstance(config, ResNetConfig) else None


def build(game: Game, config: Config, seed: int, axis: str | None, dtype: Any) -> Any:
    if isinstance(config, ResNetConfig):
        return ResNet(game, config, rngs=nnx.Rngs(seed), axis=axis, dtype=dtype)
    if isinstance(config, ScorerConfig):
        _, usual = scorer_config.PRESETS[f"{game.name}-compact"]
        if dataclasses.replace(config, width=usual.width, depth=usual.depth) != usual:
            raise InputError(f"the network does not read {game.name}'s choices layout")
        model: Any = Scorer(config, Maker(nnx.Rngs(seed), dtype))
        model.layout = nnx.static(game.layout(config.layout))
        return model
    if isinstance(config, SuitNetConfig):
        _, preset = suit_config.PRESETS[f"{game.name}-suits"]
        if (config.layout, config.game_sizes) != (preset.layout, preset.game_sizes):
            raise InputError(f"the network does not read {game.name}'s suits layout")
        model = SuitNet(config, Maker(nnx.Rngs(seed), dtype))
        model.layout = nnx.static(game.layout(config.layout))
        return model
    if game.name != "hangzhou":
        raise InputError(f"the Transformer plays hangzhou, not {game.name}")
    return Transformer(config, Maker(nnx.Rngs(seed), dtype))
