"""Sets up a process that is ours to set up: a command, or a script that asks for it."""

import gc
import os
from pathlib import Path

import jax

from .devices import cores
from .errors import InputError
from .machines import Machines

_MOST_CPU_DEVICES = 8  # more would each get too few rows of a usual batch
# The older emitters compile in half the time. JAX 0.11 drops them, and an unknown flag is fatal.
_CPU_FLAGS = "--xla_cpu_use_fusion_emitters=false" * (jax.__version_info__ < (0, 11))
# By default a CPU device that waits 40 s for another's gradient aborts the process.
_CPU_FLAGS += "".join(
    f" --xla_cpu_collective_{name}_seconds=86400"
    for name in ("timeout", "call_warn_stuck_timeout", "call_terminate_timeout")
)


def use_machine(machines: Machines | None = None) -> None:
    """Makes CPU cores devices, and compiles sooner and only once, unless the user has chosen.

    Call it before JAX computes anything.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if "device_count" not in flags and jax.config.values["jax_num_cpu_devices"] <= 0:
        count = 1 << cores().bit_length() - 1  # a power of two divides the usual batch sizes
        try:
            jax.config.update("jax_num_cpu_devices", min(count, _MOST_CPU_DEVICES))
        except RuntimeError as error:
            raise InputError("call use_machine before JAX computes anything") from error
    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "mjjax"
        jax.config.update("jax_compilation_cache_dir", str(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    gc.set_threshold(100_000)  # or a third of tracing goes to looking for cycles
    if machines:
        machines.join()
    # XLA reads its flags once. They are then put back, since a bot may run another JAX.
    if flags.lstrip()[:1] in "-":  # or it names a file of flags
        os.environ["XLA_FLAGS"] = f"{_CPU_FLAGS} {flags}".strip()
    jax.local_devices()
    os.environ["XLA_FLAGS"] = flags
