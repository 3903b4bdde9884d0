"""Initializes a suit network from a trained compact network."""

import dataclasses

import numpy as np

from ..core.errors import InputError
from ..nets.scorer_config import ScorerConfig
from ..nets.suit_config import SuitNetConfig
from .network import Network


def initialize_from_compact(suit_network: Network, compact_network: Network) -> Network:
    """`suit_network` with the logits of `compact_network`, whose sizes its `scorer` takes."""
    config, compact = suit_network.config, compact_network.config
    if not isinstance(config, SuitNetConfig):
        raise InputError(f"suit_network must read the suits layout, not {config.layout}")
    if not isinstance(compact, ScorerConfig):
        raise InputError(f"compact_network must read the choices layout, not {compact.layout}")
    if suit_network.game is not compact_network.game:
        raise InputError(
            f"compact_network plays {compact_network.game.name}, not {suit_network.game.name}"
        )
    arrays = {n: array for n, array in suit_network.arrays.items() if not n.startswith("scorer/")}
    arrays |= {f"scorer/{n}": array for n, array in compact_network.for_play().arrays.items()}
    arrays["slot_output"] = np.zeros_like(arrays["slot_output"])
    config = dataclasses.replace(config, scorer_width=compact.width, scorer_depth=compact.depth)
    return dataclasses.replace(suit_network, config=config, arrays=arrays)
