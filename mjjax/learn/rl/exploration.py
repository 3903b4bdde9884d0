"""The distribution that a learner samples from, for one decision. Arrays are [slots]."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...core.backend import lookup

_GRAIN = 2**16  # scores are rounded, so that float noise cannot split a tie


class Behaviour(NamedTuple):
    """How an action was sampled. An update holds the temperature and the tilt at these values."""

    actions: jax.Array  # the legal ones, then -1
    temperature: jax.Array  # []
    tilt: jax.Array
    log_q: jax.Array
    chosen: jax.Array  # [] a slot


def rank_bias(scores: jax.Array, legal: jax.Array) -> jax.Array:
    """(the legal actions that one beats - those that beat it) / (the legal actions - 1)."""
    scores = jnp.round(scores * _GRAIN)
    leads = (jnp.sign(scores[:, None] - scores) * legal).sum(1)
    return leads * legal / jnp.maximum(legal.sum() - 1, 1)


def log_q(
    logits: jax.Array, actions: jax.Array, temperature: jax.Array, tilt: jax.Array
) -> jax.Array:
    """log softmax(z / T + tilt) over the legal actions, from `logits` [actions]."""
    scores = jnp.where(actions >= 0, lookup(logits, actions) / temperature + tilt, -1e9)
    return jax.nn.log_softmax(scores)


def sample(
    key: jax.Array, logits: jax.Array, actions: jax.Array, temperature: jax.Array, tilt: jax.Array
) -> Behaviour:
    """At a temperature of zero, it takes the best action."""
    greedy, temperature = temperature == 0, jnp.where(temperature == 0, 1, temperature)
    logs = log_q(logits, actions, temperature, tilt)
    below = jnp.tri(len(logs)) @ jnp.exp(logs)
    drawn = (below <= jax.random.uniform(key) * below[-1]).sum()
    drawn = jnp.minimum(drawn, (actions >= 0).sum() - 1)
    chosen = jnp.where(greedy, best_slot(logits, actions), drawn)
    return Behaviour(actions.astype(jnp.int16), temperature, tilt, logs, chosen.astype(jnp.int32))


def best_slot(logits: jax.Array, actions: jax.Array) -> jax.Array:
    return jnp.where(actions >= 0, lookup(logits, actions), -jnp.inf).argmax()
