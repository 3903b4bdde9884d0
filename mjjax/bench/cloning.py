"""The throughput of behaviour cloning, and of the same ResNet in torch."""

import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import jax
import numpy as np

from ..core import devices
from ..learn.algorithm import MAX_STEPS_PER_CALL
from ..learn.cloning import Cloning
from ..learn.cloning_config import CloningConfig
from ..learn.dataset import Dataset
from ..store.network import Network
from .timing import Figure, rate

RunSteps = Callable[[int], None]  # runs that many updates and waits for the device

_MIN_STEPS_PER_CALL = 4


def compile_cloning(network: Network, data: Dataset, batch_size: int) -> RunSteps:
    algorithm = Cloning(network, data, CloningConfig(batch=batch_size), None)
    state = algorithm.init_state()

    def run_steps(step_count: int) -> None:
        nonlocal state  # the call may donate it
        state, _ = jax.block_until_ready(algorithm.run_steps(state, 0, step_count))

    run_steps(1)
    return run_steps


def measure_rows_per_second(run_steps: RunSteps, batch_size: int, seconds: float) -> float:
    start_time = time.perf_counter()
    run_steps(1)
    # Long calls amortize the dispatch and the synchronization, as in a training run.
    step_seconds = time.perf_counter() - start_time
    step_count = int(np.clip(seconds / 2 / step_seconds, _MIN_STEPS_PER_CALL, MAX_STEPS_PER_CALL))

    def run_call() -> int:
        run_steps(step_count)
        return step_count * batch_size

    return rate(run_call, seconds)


def cloning_figures(
    name: str,
    network: Network,
    data: Dataset,
    batch_size: int,
    seconds: float,
    torch_compile: bool = False,
) -> Iterator[Figure]:
    """mjjax's steps also sample, augment and observe their rows; torch gets precomputed planes."""
    name = f"cloning {name}, batch {batch_size:,}"
    run_steps = compile_cloning(network, data, batch_size)
    mjjax_rate = measure_rows_per_second(run_steps, batch_size, seconds)
    yield Figure(name, mjjax_rate, "rows/s")
    if not find_spec("torch"):
        return
    from . import torch_peer

    if not torch_peer.has_device():
        return
    # torch uses all cores but one GPU, so its rate is multiplied by the number of GPUs.
    gpu_count = 1 if devices.on_cpu() else jax.local_device_count()
    peers = [("eager torch", None), ("torch.compile", torch_peer.get_compile_mode())]
    for peer, mode in peers[: 1 + torch_compile]:
        with torch_peer.prepare_cloning(network, data, batch_size // gpu_count, mode) as run_steps:
            peer_rate = measure_rows_per_second(run_steps, batch_size, seconds)
        yield Figure(f"{name}, in {peer}", peer_rate, "rows/s")
        yield Figure(f"{name}, against {peer}", mjjax_rate / peer_rate, "times")
