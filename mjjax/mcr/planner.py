"""`rule:planner`: takes every win, and otherwise the option that `planning` scores highest."""

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from ..core.backend import Array
from ..core.game import Policy
from ..core.view import View
from .actions import WIN
from .planning import fitted_weights, plan
from .tactics import choices


@jax.jit
def act(
    weights: dict[str, Array], view: View, mask: jax.Array, key: jax.Array | None = None
) -> jax.Array:
    found = plan(weights, view, choices(mask & ~mask[WIN]))
    return jnp.where(mask[WIN], WIN, found.action[found.scores.argmax()])


def planner() -> Policy:
    """The policy `(view, mask, key) -> action`. It is deterministic and ignores the key."""
    return Partial(act, fitted_weights())
