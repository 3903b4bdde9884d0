"""The protocol of a model, and its application to a batch of independent decisions."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp

from ..core.backend import when
from ..core.batching import match_varying_axes
from ..core.trees import select
from ..hangzhou import requests
from .output import ModelOutput
from .transformer.history import Recall
from .transformer.model import Transformer


class Model(Protocol):
    """An `nnx.Module` from a batch of observations to its outputs."""

    def __call__(self, observation: Any, /) -> ModelOutput: ...


def apply_model(
    model: Any, observation: Any, masks: Any, recall: Recall | None = None
) -> ModelOutput:
    """`observation` is `Inputs.of(model)`. `masks` and `recall` are for a Transformer."""
    if not isinstance(model, Transformer):
        return model(observation)

    def apply_to_one(request: requests.Request, recall: Recall | None) -> ModelOutput:
        recall = recall and select(recall._replace(entries=()), None)._replace(
            entries=recall.entries
        )
        outputs = model(select(request, None), recall)
        return ModelOutput(outputs.logits[0], outputs.value[0])

    def run_pass(index: jax.Array, passes: ModelOutput) -> ModelOutput:
        request = when(index == 1, requests.kong_request(observation), observation)
        output = jax.vmap(apply_to_one)(request, recall)
        return jax.tree.map(lambda both, one: both.at[index].set(one), passes, output)

    # A loop compiles the network once, and few batches need the second pass of a compound decision.
    is_compound = requests.is_compound(masks)
    zeros = ModelOutput(jnp.zeros((2, *masks.shape)), jnp.zeros((2, len(masks))))
    zeros = match_varying_axes(zeros, (observation, masks))
    logits, values, _ = jax.lax.fori_loop(0, 1 + is_compound.any(), run_pass, zeros)
    composed = jax.vmap(requests.compose)(logits[0], logits[1], masks)
    return ModelOutput(jnp.where(is_compound[:, None], composed, logits[0]), values[0])
