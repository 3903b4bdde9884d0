"""Ahead-of-time compilation for an H100 on a machine without a GPU, and static cost counts.

It needs JAX's CUDA plugin (`pip install ".[cuda]"`) but no driver. The counts are not timings:
each loop body and each branch counts once, whatever its trip count.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple
from unittest import mock

import jax
from jax.experimental import topologies

from mjjax.core import devices

# The fields of XLA's GpuDeviceInfoProto, for an H100 SXM with 80 GB.
_DEVICE_INFO = {
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "clock_rate_ghz": 1.98,
    "core_count": 132,
    "cuda_compute_capability": "{ major: 9 }",
    "device_memory_size": (_MEMORY_BYTES := 81_008 << 20),
    "fpus_per_core": 128,
    "l2_cache_size": 50 << 20,
    "max_blocks_per_multiprocessor": 32,
    "memory_bandwidth": 3_352_320_000_000,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 << 10,
    "shared_memory_per_block_optin": 227 << 10,
    "shared_memory_per_core": 228 << 10,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "threads_per_warp": 32,
}
MEMORY_LIMIT_BYTES = _MEMORY_BYTES * 3 // 4  # the default limit of JAX's allocator

_CONTROL_FLOW_OPCODES = ("call", "conditional", "while")
_NO_KERNEL_OPCODES = ("after-all", "bitcast", "constant", "get-tuple-element", "parameter", "tuple")
_COMPUTATION = re.compile(
    r"^(?P<entry>ENTRY )?(?P<name>%\S+) [^\n]*\{\n(?P<body>.*?)^\}", re.M | re.S
)
_INSTRUCTION = re.compile(
    r"^ +(?:ROOT )?%\S+ = (?P<shape>.+?) (?P<opcode>[a-z][a-z-]*)\((?P<tail>.*)$", re.M
)
_ARRAY_SHAPE = re.compile(r"[a-z]+(?P<bits>\d*)\w*\[(?P<dimensions>[\d,]*)\]")


class Costs(NamedTuple):
    kernel_count: int
    synchronization_count: int  # predicates that the host reads
    written_megabytes: float  # the outputs of all kernels except scatters, which update in place
    temporary_megabytes: float
    total_megabytes: float  # arguments + outputs + temporaries - aliased


class _Instruction(NamedTuple):
    opcode: str
    output_bytes: int
    is_scatter: bool
    has_static_trip_count: bool


@cache
def get_h100_device() -> jax.Device:
    """A compile-only device: it accepts lowering and compilation, but holds no arrays."""
    jax.devices()  # backend initialization loads the CUDA plugin
    fields = " ".join(f"{name}: {value}" for name, value in _DEVICE_INFO.items())
    target_config = (
        'platform_name: "CUDA" device_description_str: "NVIDIA H100 80GB HBM3" '
        f"gpu_device_info {{ {fields} }}"
    )
    topology = topologies.get_topology_desc(
        platform="cuda", topology="1x1x1", target_config=target_config
    )
    return topology.devices[0]


@contextmanager
def use_accelerator_code_paths() -> Iterator[None]:
    """Makes `devices.on_cpu` return False, and `devices.memory` an H100's limit.

    Construct and trace the program inside this context. Arrays are still created on the CPU.
    """
    # Modules import `on_cpu` by name, so the patch goes on the function that it calls.
    with (
        mock.patch.object(jax, "default_backend", return_value="gpu"),
        mock.patch.object(devices, "memory", return_value=MEMORY_LIMIT_BYTES),
    ):
        jax.clear_caches()  # the backend is not part of a cached trace's key
        try:
            yield
        finally:
            jax.clear_caches()


def compile_for_h100(
    function: Callable[..., Any], *arguments: Any, donate_argnums: tuple[int, ...] = ()
) -> jax.stages.Compiled:
    """`arguments` are pytrees of arrays or `ShapeDtypeStruct`s; their values are not read."""
    sharding = jax.sharding.SingleDeviceSharding(get_h100_device())
    shapes = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding), arguments
    )
    return jax.jit(function, donate_argnums=donate_argnums).lower(*shapes).compile()


def count_costs(compiled: jax.stages.Compiled) -> Costs:
    hlo_text, memory = compiled.as_text(), compiled.memory_analysis()
    assert hlo_text is not None
    assert memory is not None
    bodies = {
        "ENTRY" if match["entry"] else match["name"]: match["body"]
        for match in _COMPUTATION.finditer(hlo_text)
    }
    kernel_count = synchronization_count = written_bytes = 0
    for instruction in _walk_instructions(bodies, "ENTRY"):
        if instruction.opcode in ("conditional", "while"):
            synchronization_count += not instruction.has_static_trip_count
        elif instruction.opcode not in (*_CONTROL_FLOW_OPCODES, *_NO_KERNEL_OPCODES):
            kernel_count += 1
            written_bytes += 0 if instruction.is_scatter else instruction.output_bytes
    total_bytes = (
        memory.argument_size_in_bytes
        + memory.output_size_in_bytes
        + memory.temp_size_in_bytes
        - memory.alias_size_in_bytes
    )
    return Costs(
        kernel_count,
        synchronization_count,
        written_bytes / 1e6,
        memory.temp_size_in_bytes / 1e6,
        total_bytes / 1e6,
    )


def format_costs(costs: Costs) -> str:
    return (
        f"{costs.kernel_count:,} kernels, {costs.synchronization_count:,} synchronizations, "
        f"{costs.written_megabytes:,.0f} MB written, {costs.temporary_megabytes:,.0f} MB "
        f"temporary, {costs.total_megabytes:,.0f} MB total"
    )


def _walk_instructions(bodies: Mapping[str, str], name: str) -> Iterator[_Instruction]:
    """Descends into control flow, but not into fusions, each of which is one kernel."""
    for match in _INSTRUCTION.finditer(bodies[name]):
        opcode, tail = match["opcode"], match["tail"]
        operands_and_attributes = tail.partition("metadata=")[0]
        yield _Instruction(
            opcode,
            _count_shape_bytes(match["shape"]),
            is_scatter="scatter" in operands_and_attributes,
            has_static_trip_count='"known_trip_count"' in tail,
        )
        if opcode in _CONTROL_FLOW_OPCODES:
            attributes = operands_and_attributes.partition(")")[2]
            for callee in re.findall(r"%[\w.-]+", attributes):
                if callee in bodies:
                    yield from _walk_instructions(bodies, callee)


def _count_shape_bytes(shape: str) -> int:
    """For an HLO shape such as `(f32[8,4]{1,0}, pred[8]{0})`."""
    byte_count = 0
    for array in _ARRAY_SHAPE.finditer(shape):
        element_count = math.prod(map(int, re.findall(r"\d+", array["dimensions"])))
        byte_count += element_count * math.ceil(int(array["bits"] or 8) / 8)
    return byte_count
