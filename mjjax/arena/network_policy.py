"""Networks, alone or as an ensemble, as players."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from ..core.devices import on_cpu
from ..core.game import NeedsHistory, Policy
from ..core.trees import select
from ..core.view import View
from ..nets.ensemble import mean_softmax
from ..nets.inputs import Inputs
from ..nets.model import Model, apply_model
from ..nets.scorer_config import ScorerConfig
from ..nets.transformer.config import TransformerConfig
from ..store.network import Network
from .remembering import Remembering


def build_play_model(network: Network) -> Any:
    """On an accelerator, a compact network's activations are float16.

    Storing them is most of its cost, and float16 has the mantissa that TF32 products round them to.
    """
    is_halved = isinstance(network.config, ScorerConfig) and not on_cpu()
    return network.for_play().module(dtype=jnp.float16 if is_halved else jnp.float32)


def greedy(networks: Sequence[Network]) -> Policy | Remembering:
    """Plays the legal action with the highest mean probability."""
    models = [build_play_model(network) for network in networks]
    configs = [n.config for n in networks if isinstance(n.config, TransformerConfig)]
    if any(config.history for config in configs):
        return Remembering(models)
    policy = Partial(_best_action, models)
    return NeedsHistory(policy) if any(config.memory for config in configs) else policy


@jax.jit
def _best_action(models: list[Model], view: View, mask: jax.Array, key: jax.Array) -> jax.Array:
    view, mask = jax.tree.map(jnp.asarray, (view, mask))
    views, masks = select((view, mask), None)
    # The batch axis is added afterwards: with it, XLA's CPU reductions are ten times slower.
    seen = Inputs(views, lambda layout, _: select(layout.observe(view), None))
    logits = jnp.concatenate([apply_model(m, seen.of(m), masks).logits for m in models])
    if len(models) == 1:
        return jnp.where(mask, logits[0], -jnp.inf).argmax()
    return mean_softmax(logits, mask).argmax()
