"""How several networks answer as one."""

from __future__ import annotations

import numpy as np

from ..core.backend import Array, namespace


def masked_softmax(logits: Array, mask: Array) -> Array:
    """Probabilities [..., actions] over the legal actions, however large an illegal logit is."""
    xp = namespace(logits, mask)
    legal = xp.where(mask, logits, -np.inf)
    weights = xp.exp(legal - legal.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def mean_softmax(logits: Array, mask: Array) -> Array:
    """The members' mean probabilities, from their logits [members, ..., actions]."""
    return masked_softmax(logits, mask).mean(0)
