"""What the benchmarks share: one core, and a way to print."""

import os
import platform
from pathlib import Path

from mjjax.bench.timing import Figure


def pin_to_one_core() -> None:
    """Call it before importing JAX, which sizes its thread pools on import."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ.setdefault("JAX_ENABLE_COMPILATION_CACHE", "false")
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    name = next((line.split(":")[1] for line in lines if "model name" in line), platform.machine())
    print(f"one core of {name.strip()}, Python {platform.python_version()}")


def report(name: str, value: float, unit: str, note: str = "") -> None:
    print(f"{name:<44}{Figure(name, value, unit).shown:>12} {unit:<9}{note}", flush=True)
