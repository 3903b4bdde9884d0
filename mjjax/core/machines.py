"""Joining processes on several machines into one run."""

import dataclasses
import os
import re

from .errors import InputError


@dataclasses.dataclass(frozen=True)
class Machines:
    coordinator: str | None = None
    """HOST:PORT, on which process 0 listens. Under `srun`, SLURM's variables give all three."""
    processes: int = 1
    process: int = 0
    """This one's number."""

    def __post_init__(self) -> None:
        if (self.processes > 1) != bool(self.coordinator):
            raise InputError("--coordinator goes with two or more --processes")
        if not 0 <= self.process < self.processes:
            raise InputError(f"--process must be from 0 to {self.processes - 1}")
        if self.coordinator and not self.coordinator.rpartition(":")[2].isdecimal():
            raise InputError(f"the coordinator is HOST:PORT, not {self.coordinator!r}")

    def join(self) -> None:
        """Waits for the others, if there are any. Call it before JAX computes anything."""
        import jax

        # From JAX 0.12, processes wait for ever in a sum that each reached by another line of code.
        jax.config.update("jax_traceback_in_locations_limit", 0)
        if self.coordinator:
            address, count, index = self.coordinator, self.processes, self.process
        elif (count := int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))) > 1:
            address, index = _get_slurm_coordinator(), int(_get_slurm_variable("SLURM_PROCID"))
        else:
            return
        jax.distributed.initialize(
            address,
            count,
            index,
            local_device_ids=_get_slurm_device_ids(),
            # JAX's detection gives a task one GPU, and may query a cloud's metadata server.
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,  # by default it listens on every interface
        )

    def leads(self) -> bool:
        import jax

        return jax.process_index() == 0


def _get_slurm_variable(name: str) -> str:
    if not os.environ.get(name):
        raise InputError(f"{name} is not set; give --coordinator, --processes and --process")
    return os.environ[name]


def _get_slurm_coordinator() -> str:
    """Returns HOST:PORT on the step's first node, where SLURM starts task 0."""
    nodes = _get_slurm_variable("SLURM_STEP_NODELIST")  # such as "gpu[03-05,09],cpu1"
    host = re.sub(r"\[(\d+)[^]]*]", r"\1", nodes).partition(",")[0]
    port = 61_440 + int(_get_slurm_variable("SLURM_JOB_ID")) % 4096
    return f"{host}:{os.environ.get('JAX_COORDINATOR_PORT', port)}"


def _get_slurm_device_ids() -> list[int] | None:
    """Returns this task's share of the GPUs that it can see, or None for all of them."""
    if "SLURM_STEP_TASKS_PER_NODE" not in os.environ or os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ["SLURM_STEP_TASKS_PER_NODE"])
    task_counts = [int(count) for count, repeats in groups for _ in range(int(repeats or 1))]
    task_count = task_counts[int(_get_slurm_variable("SLURM_NODEID"))]  # from such as "8(x2),4"
    if task_count == 1:
        return None
    local_index = int(_get_slurm_variable("SLURM_LOCALID"))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or os.environ.get("ROCR_VISIBLE_DEVICES")
    if not visible:
        return [local_index]
    gpu_count = len(visible.split(","))
    # With --gpus-per-task or --gpu-bind, SLURM already shows each task only its own GPUs.
    is_bound = (
        gpu_count < max(task_count, int(os.environ.get("SLURM_GPUS_ON_NODE", 0)))
        or "SLURM_GPUS_PER_TASK" in os.environ
    )
    share = gpu_count // task_count
    return None if is_bound else list(range(local_index * share, (local_index + 1) * share))
