"""The value head that PPO adds to a model that has none."""

import jax
from flax import nnx

_WIDTH = 128


class ValueHead(nnx.Module):
    """Features [batch, feature_count] to `ModelOutput.value`, which starts at zero."""

    def __init__(self, feature_count: int, rngs: nnx.Rngs) -> None:
        self.first = nnx.Linear(feature_count, _WIDTH, rngs=rngs)
        self.second = nnx.Linear(_WIDTH, _WIDTH, rngs=rngs)
        self.value = nnx.Linear(_WIDTH, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, features: jax.Array) -> jax.Array:
        # Most games move a score by a small fraction of VALUE_UNIT.
        return self.value(nnx.silu(self.second(nnx.silu(self.first(features)))))[:, 0] / 4
