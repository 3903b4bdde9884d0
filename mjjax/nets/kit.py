"""All that the portable networks use of Flax; an export replaces it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from ..core.devices import on_cpu

Module = nnx.Module
List, xp = nnx.List, jnp
silu = nnx.silu


@jax.custom_vjp
def softmax(x: jax.Array) -> jax.Array:
    """With its own gradient: XLA's CPU compiler makes the usual one ten times slower."""
    return nnx.softmax(x)


def _softmax_backward(y: jax.Array, cotangent: jax.Array) -> tuple[jax.Array]:
    weighted = y * cotangent
    return (weighted - y * (weighted @ jnp.ones((y.shape[-1], 1), y.dtype)),)


softmax.defvjp(lambda x: (y := nnx.softmax(x), y), _softmax_backward)


class Maker(NamedTuple):
    """Makes the layers that hold weights."""

    rngs: nnx.Rngs
    dtype: Any = jnp.float32  # of their outputs; the residual streams stay in float32

    def linear(self, inputs: int, outputs: int, bias: bool = False) -> nnx.Linear:
        return nnx.Linear(inputs, outputs, use_bias=bias, dtype=self.dtype, rngs=self.rngs)

    def norm(self, width: int) -> nnx.RMSNorm:
        return nnx.RMSNorm(width, epsilon=1e-6, dtype=self.dtype, rngs=self.rngs)

    def param(self, shape: tuple[int, ...], spread: float = 0.0) -> nnx.Param:
        return nnx.Param(spread * jax.random.normal(self.rngs.params(), shape))


def as_float(array: jax.Array, like: jax.Array | None = None) -> jax.Array:
    return array.astype(jnp.float32 if like is None else like.dtype)


def dot_last_axis(x: jax.Array, vector: jax.Array) -> jax.Array:
    """`x @ vector`. On a GPU a reduction fuses with the producer of `x`, and a product does not."""
    return x @ vector if on_cpu() else (x * vector).sum(-1)


def scatter_rows(values: jax.Array, indices: jax.Array, width: int) -> jax.Array:
    """Zeros [batch, width] with `values` [batch, n] at `indices`, of which -1 is padding."""

    def scatter_row(values: jax.Array, indices: jax.Array) -> jax.Array:
        indices = jnp.where(indices < 0, width, indices)
        return jnp.zeros(width, values.dtype).at[indices].add(values, mode="drop")

    return jax.vmap(scatter_row)(values, indices)


def run(block: Any, *arguments: Any, recompute: bool) -> Any:
    """`block(*arguments)`. With `recompute`, its gradient runs it again, to save memory."""
    if not recompute:
        return block(*arguments)
    return jax.checkpoint(lambda block, *arguments: block(*arguments))(block, *arguments)
