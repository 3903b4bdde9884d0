"""Rare work on only the lanes that need it.

Under `vmap`, `lax.cond` runs both branches on every lane. `on_flagged` instead gathers the flagged
lanes in fixed chunks, in a loop whose trip count follows their number.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from .backend import Tree, running_count, settled
from .devices import on_cpu

# A loop iteration on an accelerator costs kernel launches, whatever its width.
ACCELERATOR_WIDENING = 128


def on_flagged(
    flag: jax.Array, work: Callable[..., Tree], args: tuple[Any, ...], default: Tree, chunk: int
) -> Tree:
    """`work(*args)` where `flag` is set and `default` elsewhere, under any nesting of `vmap`."""
    args, default = jax.tree.map(jnp.asarray, (args, default))
    default = match_varying_axes(default, (flag, args))
    dtypes = jax.tree.map(lambda leaf: leaf.dtype, default)

    @jax.jit  # each level of `vmap` traces again; this makes all but the first a cache hit
    def typed_work(*args: Any) -> Tree:
        return jax.tree.map(jnp.asarray, work(*args), dtypes)

    return _batchable(typed_work, chunk)(flag, args, default)


def _batchable(work: Callable[..., Any], chunk: int) -> Callable[..., Any]:
    @custom_vmap
    def run(flag: jax.Array, args: Any, default: Any) -> Any:
        if flag.ndim == 0:
            return lax.cond(flag, lambda: match_varying_axes(work(*args), default), lambda: default)
        return _in_chunks(work, chunk, flag, args, default)

    @run.def_vmap
    def add_axis(size: int, batched: Any, *operands: Any) -> tuple[Any, Any]:
        # Shared arguments get an axis of length one, so they are never copied for each lane.
        flag, args, default = jax.tree.map(
            lambda leaf, has_axis: leaf if has_axis else leaf[None], list(operands), list(batched)
        )
        flag, default = jax.tree.map(
            lambda leaf: jnp.broadcast_to(leaf, (size, *leaf.shape[1:])), (flag, default)
        )
        result = run(flag, args, default)
        return result, jax.tree.map(lambda _: True, result)

    return run


def _in_chunks(
    work: Callable[..., Any], chunk: int, flags: jax.Array, args: Any, default: Any
) -> Any:
    """Every leaf leads with the axes of `flags`; in `args` they may have length one."""
    lanes = flags.size

    def is_shared(leaf: jax.Array) -> bool:
        return lanes > 1 and leaf.shape[: flags.ndim] == (1,) * flags.ndim

    def gather(index: tuple[jax.Array, ...], leaf: jax.Array) -> jax.Array:
        return leaf[(0,) * flags.ndim] if is_shared(leaf) else leaf.at[index].get(mode="clip")

    in_axes = jax.tree.map(lambda leaf: None if is_shared(leaf) else 0, args)

    def run_chunk(chosen: jax.Array, results: Any) -> Any:
        index = jnp.unravel_index(chosen, flags.shape)
        gathered = jax.tree.map(partial(gather, index), args)
        done = jax.vmap(work, in_axes, axis_size=len(chosen))(*gathered)
        return jax.tree.map(
            lambda old, new: old.at[index].set(new, mode="promise_in_bounds"), results, done
        )

    return for_flagged(flags, run_chunk, default, chunk)


def for_flagged(
    flags: jax.Array, work: Callable[[jax.Array, Tree], Tree], carry: Tree, chunk: int
) -> Tree:
    """`update_flagged_lanes`, with the CPU's `chunk` widened on an accelerator."""
    return update_flagged_lanes(flags, work, carry, widen_chunk(chunk))


def widen_chunk(cpu_chunk_size: int) -> int:
    return cpu_chunk_size * (1 if on_cpu() else ACCELERATOR_WIDENING)


def update_flagged_lanes(
    flags: jax.Array, work: Callable[[jax.Array, Tree], Tree], carry: Tree, chunk_size: int
) -> Tree:
    """`carry = work(lanes, carry)` for the flagged lanes, by flat index, `chunk_size` at a time.

    The last chunk repeats its final lane, so `work` must write the same for both.
    """
    lanes = flags.size
    if not lanes:
        return carry
    chunk = min(chunk_size, lanes)
    flags = settled(flags).ravel()
    rank = running_count(flags)  # [lanes] flags up to and including this one
    count, lane = rank[-1], jnp.arange(lanes, dtype=jnp.int32)
    queue = jnp.zeros_like(lane).at[jnp.where(flags, rank - 1, lanes)].set(lane, mode="drop")

    def run_chunk(number: jax.Array, carry: Tree) -> Tree:
        return work(queue[jnp.minimum(number * chunk + jnp.arange(chunk), count - 1)], carry)

    return lax.fori_loop(0, -(-count // chunk), run_chunk, match_varying_axes(carry, flags))


def match_varying_axes(tree: Tree, inputs: Any) -> Tree:
    """Marks each leaf as varying over the mesh axes that any leaf of `tree` or `inputs` does.

    Under `jax.shard_map`, a loop's carry and a conditional's branches must agree in those axes, and
    a constant varies over none. Elsewhere it returns `tree` unchanged.
    """
    axes = frozenset[Any]().union(*map(_get_varying_axes, jax.tree.leaves((tree, inputs))))

    def mark_varying(leaf: Any) -> Any:
        missing = axes - _get_varying_axes(leaf)
        return lax.pcast(leaf, tuple(sorted(missing)), to="varying") if missing else leaf

    return jax.tree.map(mark_varying, tree) if axes else tree


def _get_varying_axes(leaf: Any) -> frozenset[Any]:
    is_traced = isinstance(leaf, jax.core.Tracer)
    return jax.typeof(leaf).manual_axis_type.varying if is_traced else frozenset()
