"""Trees of arrays that share a leading axis."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .backend import Tree


def select(tree: Tree, index: Any) -> Tree:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def concatenate(parts: Sequence[Tree]) -> Tree:
    """On the host."""
    return jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)


def stack(parts: Sequence[Tree]) -> Tree:
    """On the host."""
    return jax.tree.map(lambda *leaves: np.stack(leaves), *parts)


def blank(like: Tree) -> Tree:
    """Zeros on the host, in the shapes that `jax.eval_shape` gives."""
    return jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), like)


def make_zeros(like: Tree, *leading_shape: int) -> Tree:
    """Zeros on the device, in the shapes of `like` after `leading_shape`."""
    return jax.tree.map(lambda leaf: jnp.zeros((*leading_shape, *leaf.shape), leaf.dtype), like)


def count_bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def put(tree: Tree, index: Any, values: Tree) -> Tree:
    """On the device. An index past the end is dropped."""
    return jax.tree.map(lambda old, new: old.at[index].set(new, mode="drop"), tree, values)
