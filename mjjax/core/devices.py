"""Spreading work over devices: the one place that calls `jax.pmap`."""

import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import psutil
from jax.sharding import Mesh, NamedSharding, PartitionSpec

AXIS = "devices"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def memory() -> int:
    """The bytes that one device has, or on a CPU its share of the machine's."""
    if stats := jax.local_devices()[0].memory_stats():
        return stats["bytes_limit"]
    return psutil.virtual_memory().total // jax.local_device_count()


def describe() -> str:
    """Such as "2 x cpu"."""
    return f"{jax.local_device_count()} x {jax.local_devices()[0].device_kind}"


def activation_type(precision: str) -> Any:
    """For "float32", "bfloat16" or "auto"."""
    halved = precision == "bfloat16" or (precision == "auto" and not on_cpu())
    return jax.numpy.bfloat16 if halved else jax.numpy.float32


def parallel(
    function: Callable[..., Any], *, shared_result: bool = False, in_place: bool = False
) -> Callable[..., Any]:
    """Runs `function(shared, own)` on each local device; `own` leads with a device axis.

    So does the result, unless every device returns the same `shared_result`. With `in_place`, there
    is a third argument like `own`, whose memory the result takes over.
    """
    return jax.pmap(
        function,
        AXIS,
        in_axes=(None, 0, *[0] * in_place),
        out_axes=None if shared_result else 0,
        donate_argnums=(2,) * in_place,
        devices=jax.local_devices() if jax.distributed.is_initialized() else None,
    )


def parallel_over_processes(
    function: Callable[..., Any], donate_argnums: int | tuple[int, ...] = ()
) -> Callable[..., Any]:
    """Runs `function` on every device of every process, which must all call the result.

    Every argument and result leads with the local device axis; collectives over `AXIS` are global.
    """
    return jax.pmap(function, AXIS, donate_argnums=donate_argnums)


def in_lockstep(function: Callable[..., Any], *, donate_state: bool = False) -> Callable[..., Any]:
    """Runs `function(shared, own)` on all processes' devices, which often wait for each other.

    `own` leads with the local device axis, and all devices return the same result. With
    `donate_state` there is a third argument, replicated like `shared`, whose memory is reused.
    """
    donated = (2,) * donate_state
    in_axes = (None, 0, *[None] * donate_state)
    program = jax.pmap(function, AXIS, in_axes=in_axes, out_axes=None, donate_argnums=donated)
    if not on_cpu() or jax.local_device_count() < cores() or jax.process_count() > 1:
        return program
    # Each core is a device, so one that split an operation into tasks would hold up the others.
    options = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
    return jax.jit(program, compiler_options=options, donate_argnums=donated)


def over_lanes(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of one lane, for arguments and results that lead with [devices, lanes]."""
    program = parallel(lambda _, own: jax.vmap(function)(*own))
    return lambda *arguments: program(None, arguments)


_total = jax.pmap(lambda own: jax.lax.psum(own, AXIS), AXIS, out_axes=None)


def total(tree: Any) -> Any:
    """The sum over the devices of every machine, which must all call it."""
    # A CPU device that waits long for another ends the process.
    return _total(jax.block_until_ready(tree))


def replicate(tree: Any) -> Any:
    """Puts a tree on every device, so that passing it as `shared` moves nothing."""
    if on_cpu():
        tree = jax.tree.map(_aligned, tree)
    mesh = Mesh(np.array(jax.local_devices()), AXIS)
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec()))


def shard_to_devices(tree: Any) -> Any:
    """Puts host arrays [local devices, ...] on the devices, as `pmap` takes them."""
    mesh = Mesh(np.array(jax.local_devices()), AXIS)
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec(AXIS)))


def copy_to_devices(tree: Any) -> Any:
    """A copy for each local device, along a new leading axis, that a program may be donated."""
    return shard_to_devices(
        jax.tree.map(lambda leaf: np.stack([leaf] * jax.local_device_count()), tree)
    )


def get_first_shard(tree: Any) -> Any:
    """The first local device's part of arrays [local devices, ...], on the host."""
    return jax.tree.map(lambda leaf: np.array(leaf.addressable_data(0))[0], tree)


def replicate_copy(tree: Any) -> Any:
    """`replicate` into new buffers, which can be donated since no other array shares them."""
    return _copy(replicate(tree))


_copy = jax.jit(lambda tree: jax.tree.map(jax.numpy.copy, tree))


def make_device_indices() -> jax.Array:
    """Returns int32[local devices]: each one's index among all processes' devices, on it."""
    count = jax.local_device_count()
    return shard_to_devices(jax.process_index() * count + np.arange(count, dtype=np.int32))


def _aligned(leaf: Any) -> Any:
    """A host array in JAX's own memory, which CPU devices borrow instead of each copying it."""
    return np.asarray(jax.device_put(leaf)) if isinstance(leaf, np.ndarray) else leaf


def split(tree: Any) -> Any:
    """[n, ...] to [devices, n / devices, ...]."""
    return jax.tree.map(lambda x: x.reshape(jax.local_device_count(), -1, *x.shape[1:]), tree)


def join(tree: Any) -> Any:
    """The inverse of `split`, on the host."""
    return jax.tree.map(lambda x: np.asarray(x).reshape(-1, *x.shape[2:]), tree)


def round_up(lanes: int) -> int:
    """The least number of lanes, at least this, that the devices can share."""
    return lanes + -lanes % jax.local_device_count()
