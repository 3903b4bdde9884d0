"""The player that keeps key/value caches of its table."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from ..core.view import View
from ..nets.ensemble import mean_softmax
from ..nets.inputs import Inputs
from .caches import Cache, consult, empty_cache, overflowed, took
from .tables import OVERFLOW


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Remembering:
    """An ensemble with a Transformer in it. Its views must come with their history.

    Its methods are pure, and take a batch of views with the `seats` [batch] of their caches.
    """

    models: list[Any]

    def caches(self, seats: int, capacity: int, stored: int | None = None) -> list[Cache | None]:
        """Empty ones, for each model that has a history."""
        return [empty_cache(model, seats, capacity, stored) for model in self.models]

    def act(
        self, caches: list[Any], seats: jax.Array, views: View, masks: jax.Array, fresh: jax.Array
    ) -> tuple[jax.Array, list[Any]]:
        """The best actions. `fresh` marks a seat's first decision at a table."""
        logits, caches = self.logits(caches, seats, views, masks, fresh)
        actions = mean_softmax(logits, masks).argmax(1)
        for cache in caches:
            actions = jnp.where(overflowed(cache, seats), OVERFLOW, actions)
        return actions, self.took(caches, seats, views, actions)

    def logits(
        self, caches: list[Any], seats: jax.Array, views: View, masks: jax.Array, fresh: jax.Array
    ) -> tuple[jax.Array, list[Any]]:
        """[members, batch, actions], and the caches with all that came before these decisions."""
        seen = Inputs(views)
        found = [consult(*each, seats, seen, masks, fresh) for each in zip(self.models, caches)]
        return jnp.stack([output.logits for output, _ in found]), [cache for _, cache in found]

    def took(
        self, caches: list[Any], seats: jax.Array, views: View, actions: jax.Array
    ) -> list[Any]:
        return [took(*each, seats, views, actions) for each in zip(self.models, caches)]
