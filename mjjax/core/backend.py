"""What lets one source run under both numpy and JAX.

Portable modules take their array namespace, mapping and rare work from here. Only a JAX array
leads to an import of JAX, so an exported runtime never needs it.
"""

from __future__ import annotations

from functools import lru_cache, wraps
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

Array = Any  # a numpy or JAX array; shapes stand in comments
Tree = TypeVar("Tree")  # an array, or nested tuples of arrays
_BLOCK = 32


def namespace(*arrays: Array) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, otherwise `numpy`."""
    for array in arrays:
        if not isinstance(array, (np.ndarray, np.generic, int, float)):
            return array.__array_namespace__()
    return np


def map_tree(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """`jax.tree.map` for nested tuples, named or not."""
    if not isinstance(first, tuple):
        return function(first, *others)
    fields = [map_tree(function, *group) for group in zip(first, *others)]
    return type(first)(*fields) if hasattr(first, "_fields") else tuple(fields)


def lookup(table: Array, index: Array) -> Array:
    """`table[index]`, clipped, for tables that may be numpy constants."""
    xp = namespace(table, index)
    return xp.take(xp.asarray(table), index, axis=0, mode="clip")


def scatter(how: str, length: int, index: Array, values: Array) -> Array:
    """Zeros [length] with `values` combined in, by "add" or "max"; larger indices are dropped."""
    xp = namespace(index, values)
    result = xp.zeros(length, values.dtype)
    if xp is not np:
        return getattr(result.at[index], how)(values, mode="drop")
    inside = index < length
    {"add": np.add, "max": np.maximum}[how].at(result, index[inside], values[inside])
    return result


def running_count(flags: Array) -> Array:
    """`cumsum` of flags [n], as int32. XLA's is slow on a CPU, so blocks go through a matrix."""
    xp, length = namespace(flags), len(flags)
    if xp is np or length <= _BLOCK:
        return xp.cumsum(flags, dtype=np.int32)
    blocks = xp.pad(flags.astype(np.float32), (0, -length % _BLOCK)).reshape(-1, _BLOCK)
    within = (blocks @ np.triu(np.ones((_BLOCK, _BLOCK), np.float32))).astype(np.int32)
    before = xp.cumsum(within[:, -1], dtype=np.int32) - within[:, -1]
    return (within + before[:, None]).reshape(-1)[:length]


def first_set(flags: Array, slots: int) -> Array:
    """The indices [slots] of the first set flags, then -1."""
    xp = namespace(flags)
    slot = xp.where(flags, running_count(flags) - 1, slots)
    return scatter("max", slots, slot, np.arange(1, len(flags) + 1, dtype=np.int32)) - 1


def least(values: Array, count: int) -> Array:
    """The indices [count] of the smallest values, in order; of equals, the first."""
    if namespace(values) is np:
        return np.argsort(values, kind="mergesort")[:count]
    import jax

    return jax.lax.top_k(-values.astype(np.float32), count)[1]


def when(condition: Array, new: Tree, old: Tree) -> Tree:
    """`new` where the condition holds and `old` elsewhere, in the dtypes of `old`."""

    def choose(ours: Array, theirs: Array) -> Array:
        if ours is theirs:
            return theirs
        return (
            namespace(condition, ours, theirs).where(condition, ours, theirs).astype(theirs.dtype)
        )

    return map_tree(choose, new, old)


def settled(array: Array) -> Array:
    """The same array, computed once.

    XLA's CPU compiler copies a long elementwise chain into each of its consumers and then fails to
    vectorise it. It drops `optimization_barrier` before doing so, but stops at a scatter, even one
    that writes nothing.
    """
    xp = namespace(array)
    if xp is np:
        return array
    if array.ndim == 0:
        return settled(array[None])[0]
    nowhere = tuple(np.full(2, length, np.int32) for length in array.shape)
    return array.at[nowhere].set(xp.zeros((), array.dtype), mode="drop")


def concatenate_settled(parts: Iterable[Array], axis: int = -1) -> Array:
    """`concatenate`. On a CPU each part is stored first, or XLA would compute it unvectorised."""
    parts = list(parts)
    xp = namespace(*parts)
    if xp is not np:
        from .devices import on_cpu

        parts = list(map(settled, parts)) if on_cpu() else parts
    return xp.concatenate(parts, axis)


def stack_settled(parts: Iterable[Array], axis: int = 0) -> Array:
    """`stack`, in the manner of `concatenate_settled`."""
    return concatenate_settled((namespace(part).expand_dims(part, axis) for part in parts), axis)


def each(function: Callable[..., Tree], *arrays: Array) -> Tree:
    """Maps a function over the leading axis of the arrays: `vmap`, or for numpy a loop."""
    if namespace(*arrays) is np:
        return map_tree(lambda *rows: np.stack(rows), *map(function, *arrays))
    import jax

    return jax.vmap(function)(*arrays)


def traced_once(function: Callable[..., Tree]) -> Callable[..., Tree]:
    """For a long function of tuples of arrays: under JAX, all its callers share one trace."""

    @lru_cache(maxsize=None)
    def compiled() -> Callable[..., Tree]:
        import jax

        return jax.jit(function)

    @wraps(function)
    def call(*arguments: Any) -> Tree:
        on_numpy = namespace(*chain(*arguments)) is np
        return (function if on_numpy else compiled())(*arguments)

    return call


def rare(
    needed: Array, work: Callable[..., Tree], args: tuple[Any, ...], default: Tree, chunk: int = 8
) -> Tree:
    """`work(*args) if needed else default`, paid for only where needed, even under `vmap`.

    `work` must get every traced value through `args`. `chunk` is how many lanes a CPU takes at a
    time: near the number that a batch usually flags.
    """
    if namespace(needed) is np:
        return work(*args) if needed else default
    from .batching import on_flagged

    return on_flagged(needed, work, args, default, chunk)
