"""Losses, each for one decision. `logits`, `mask` and distributions are [actions]."""

import jax
import jax.numpy as jnp


def cross_entropy(logits: jax.Array, mask: jax.Array, target: jax.Array) -> jax.Array:
    """-sum(target(a) log p(a)), with p the softmax over the legal actions."""
    return -(target * jnp.where(mask, jax.nn.log_softmax(logits, where=mask), 0.0)).sum()


def smoothed_cross_entropy(
    logits: jax.Array, mask: jax.Array, action: jax.Array, smoothing: float
) -> jax.Array:
    """-(1 - e) log p(action) - e mean(log p(a) for legal a)."""
    label = jax.nn.one_hot(action, len(mask))
    return cross_entropy(logits, mask, (1 - smoothing) * label + smoothing * mask / mask.sum())


def distillation_loss(
    logits: jax.Array,
    mask: jax.Array,
    action: jax.Array,
    taught: jax.Array,
    alpha: float | jax.Array,
    smoothing: float,
) -> jax.Array:
    """alpha CE(the teachers' distribution) + (1 - alpha) CE(the smoothed label)."""
    hard = smoothed_cross_entropy(logits, mask, action, smoothing)
    return alpha * cross_entropy(logits, mask, taught) + (1 - alpha) * hard


def hidden_count_loss(logits: jax.Array, counts: jax.Array) -> jax.Array:
    """(the mean CE of the three opponents' counts + that of the wall's) / 2.

    `logits` is [34, 4, 5] and `counts` is [34, 4], with the wall last.
    """
    losses = -(jax.nn.one_hot(counts, logits.shape[-1]) * jax.nn.log_softmax(logits)).sum(-1)
    return (losses[:, :-1].mean() + losses[:, -1].mean()) / 2


def clipped_loss(ratio: jax.Array, advantage: jax.Array, clip: float | jax.Array) -> jax.Array:
    """-min(r A, clip(r, 1 - c, 1 + c) A)."""
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def entropy(log_p: jax.Array) -> jax.Array:
    """-sum(p log p). Impossible actions must have a large finite negative."""
    return -(jnp.exp(log_p) * log_p).sum()


def divergence(log_p: jax.Array, log_q: jax.Array) -> jax.Array:
    """KL(p || q) = sum(p (log p - log q))."""
    return (jnp.exp(log_p) * (log_p - log_q)).sum()
