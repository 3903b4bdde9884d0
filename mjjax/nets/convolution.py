"""The board's convolutions, and the order of axes that suits them on each device.

On a CPU the 3 x 3 one is Winograd's, made of matrix products. The whole board is evaluated at
6 x 11 points, so a pair of channels takes 66 multiplications instead of 324, with a relative error
near 5e-6. Its gradient is written out, so that XLA finds a fast kernel for each product.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from ..core.devices import on_cpu
from ..core.tiles import CELLS, RANKS, SUITS

_FEWEST_BOARDS = 6  # that repay transforming the kernel
# Channels from which `vmap` pools boards. Fewer gain little, and unpooled, a table's rounding does
# not depend on how many are played with it.
_WIDE = 128
# Values a cell for which to transform an axis at a time. Fewer do not repay a second product, and
# more would leave the cache between the two.
_BY_AXIS = range(2048, 8192)
_NOISE = 2**-21  # of the greatest term of a sum
_laid_out = jax.lax.optimization_barrier  # or XLA folds a transposition into a slower kernel


def axes() -> str:
    """The order of batch, suit (H), rank (W) and channel in which `convolve` takes its boards."""
    return "HWCN" if on_cpu() else "NHWC"


def convolve(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """Boards in the order of `axes`, and a kernel [3, 3, in, out]."""
    if not on_cpu():
        return _direct(x, kernel)
    # The transforms lose too many of bfloat16's digits.
    by_cell, by_tap = (
        each.astype(jnp.float32).reshape(-1, *each.shape[2:]) for each in (x, kernel)
    )
    return _on_cpu(by_cell, by_tap).reshape(SUITS, RANKS, -1, x.shape[-1]).astype(x.dtype)


def pointwise(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """The same for a kernel [in, out], which each cell meets alone."""
    # As a batch of products, whose gradient needs no transposition.
    return (
        jnp.broadcast_to(kernel.T, (SUITS, RANKS, *kernel.T.shape)) @ x if on_cpu() else x @ kernel
    )


def _direct(x: jax.Array, kernel: jax.Array) -> jax.Array:
    order = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=order)


def _toom_cook(length: int) -> list[np.ndarray]:
    """Along one axis, [points, ...]: the transforms of input, kernel and output."""
    # Points go round the projective line, a little closer near +-1, where they round the least.
    angles = np.pi * (np.arange(length + 2)[:, None] + 0.5) / (length + 2)
    angles += 0.1 * np.sin(4 * angles)

    def powers(terms: int) -> np.ndarray:
        return np.sin(angles) ** np.arange(terms) * np.cos(angles) ** np.arange(terms)[::-1]

    transforms = np.linalg.inv(powers(length + 2))[1:-1].T, powers(3), powers(length)
    return [each.astype(np.float32) for each in transforms]


class _Transform(NamedTuple):
    """The Kronecker product of a matrix for each axis."""

    suits: np.ndarray
    ranks: np.ndarray

    @property
    def T(self) -> "_Transform":
        return _Transform(self.suits.T, self.ranks.T)


# [points, cells or taps]
_INPUT, _KERNEL, _OUTPUT = map(_Transform, _toom_cook(SUITS), _toom_cook(RANKS))


def _product(matrix: np.ndarray, array: jax.Array) -> jax.Array:
    return matrix @ array.reshape(matrix.shape[1], -1)


def _products(matrix: np.ndarray, array: jax.Array, count: int) -> jax.Array:
    stacked = jnp.broadcast_to(matrix, (count, *matrix.shape))
    return stacked @ array.reshape(count, matrix.shape[1], -1)


def _mixed(transform: _Transform, array: jax.Array) -> jax.Array:
    """Transforms the leading axis."""
    (suits, ranks), (after, before) = transform, transform.suits.shape
    if array.size // len(array) not in _BY_AXIS:
        mixed = _product(np.kron(suits, ranks), array)
    elif after > before:  # the suits are mixed on the side that has fewer ranks
        mixed = _products(ranks, _product(suits, array), after)
    else:
        mixed = _product(suits, _products(ranks, array, before))
    return mixed.reshape(-1, *array.shape[1:])


@custom_vmap
def _forward(x: jax.Array, kernel: jax.Array) -> jax.Array:
    """[cells, in, batch] and [taps, in, out] to [cells, out, batch]."""
    boards, inputs = x.shape[-1], kernel.shape[1]
    if boards < _FEWEST_BOARDS:
        by_board = _laid_out(jnp.moveaxis(x, 2, 0)).reshape(boards, SUITS, RANKS, -1)
        y = _direct(by_board, kernel.reshape(3, 3, inputs, -1)).reshape(boards, CELLS, -1)
        return jnp.moveaxis(_laid_out(y), 0, 2)
    # Whichever is smaller is transposed: the boards or the kernel.
    if boards < inputs // 4:
        by_point = _mixed(_INPUT, _laid_out(x.swapaxes(1, 2))) @ _mixed(_KERNEL, kernel)
        return _mixed(_OUTPUT.T, by_point).swapaxes(1, 2)
    return _mixed(_OUTPUT.T, _mixed(_KERNEL, _laid_out(kernel.swapaxes(1, 2))) @ _mixed(_INPUT, x))


@_forward.def_vmap
def _mapped(
    size: int, batched: list[bool], x: jax.Array, kernel: jax.Array
) -> tuple[jax.Array, bool]:
    """A policy is written for one table. Mapped over many, their boards make one batch."""
    if batched[1] or kernel.shape[2] < _WIDE:
        return jax.vmap(_forward.fun, [0 if each else None for each in batched])(x, kernel), True
    y = _forward(jnp.moveaxis(x, 0, 2).reshape(*x.shape[1:3], -1), kernel)
    return jnp.moveaxis(y.reshape(*y.shape[:2], size, -1), 2, 0), True


def _backward(saved: tuple[jax.Array, jax.Array], cotangent: jax.Array) -> tuple[jax.Array, ...]:
    (x, kernel), by_point = saved, _mixed(_OUTPUT, cotangent)
    products = jnp.einsum("pib,pob->pio", _mixed(_INPUT, x), by_point)
    by_tap = _mixed(_KERNEL.T, products)
    # Adam would make a step of the rounding error at a tap that meets only zeros; drop nearly all.
    by_tap *= jnp.abs(by_tap) > _NOISE * jnp.abs(products).max(0)
    return _mixed(_INPUT.T, _mixed(_KERNEL, kernel) @ by_point), by_tap


_on_cpu = jax.custom_vjp(_forward)
_on_cpu.defvjp(lambda x, kernel: (_forward(x, kernel), (x, kernel)), _backward)
