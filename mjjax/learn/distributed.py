"""One run on several processes. Only process 0, the leader, evaluates and reads or writes the run.

The leader broadcasts each call of the algorithm that may use collectives; the followers repeat it.
"""

import json
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from ..core import devices
from ..core.errors import InputError, Stopped
from ..store.network import Network
from ..store.weights_file import FILE_NAME
from .algorithm import Algorithm

# Each size of broadcast compiles a program, so messages are padded to powers of two in this range.
_MIN_CHUNK_BYTES, _MAX_CHUNK_BYTES = 1 << 12, 1 << 26


def check_processes_agree(plan: Mapping[str, Any]) -> None:
    """Raises `InputError` on every process unless all have the same `plan` and device count."""
    if len({len(jax.local_devices(index)) for index in range(jax.process_count())}) > 1:
        raise InputError("every process must have as many devices; see JAX_NUM_CPU_DEVICES")
    differs = _broadcast_json(plan) != json.loads(json.dumps(plan))
    if devices.total(np.full(jax.local_device_count(), differs, np.int32)):
        raise InputError("the processes were started with different options, weights or data")


def compute_on_leader(function: Callable[[], Any]) -> Any:
    """Calls `function` on process 0; returns its JSON result, or raises, on every process."""
    if jax.process_count() == 1:
        return function()
    if jax.process_index():
        return _receive_message()["result"]
    try:
        result = function()
    except BaseException as error:
        _broadcast_error(error)
        raise
    return _broadcast_json({"result": result})["result"]


def run_leader(algorithm: Algorithm, train: Callable[[Algorithm], Network]) -> Network:
    """Returns `train(algorithm)`, while the other processes are in `run_follower`."""
    leader = _Leader(algorithm)
    try:
        network = train(leader)
    except BaseException as error:
        if not leader.is_in_call:  # otherwise they are not receiving, and end with this process
            _broadcast_error(error)
        raise
    _broadcast_json({"call": "return"})
    return _broadcast_network(network)


def run_follower(algorithm: Algorithm) -> Network:
    """Repeats the leader's calls, and returns its network or raises its error."""
    state = None
    while True:
        match _receive_message():
            case {"call": "init_state"}:
                state = algorithm.init_state()
            case {"call": "import_state"}:
                state = algorithm.import_state(_broadcast_arrays({}))
            case {"call": "run_steps", "start": start, "stop": stop}:
                state, _ = algorithm.run_steps(state, start, stop)
            case {"call": "export_state"}:
                algorithm.export_state(state)
            case _:
                return _broadcast_network(None)


class _Leader:
    """An `Algorithm` that broadcasts its calls to `run_follower`."""

    def __init__(self, algorithm: Algorithm) -> None:
        self._algorithm, self.best_metric = algorithm, algorithm.best_metric
        self.is_in_call = False

    @property
    def compile_seconds(self) -> float:
        return self._algorithm.compile_seconds

    def init_state(self) -> Any:
        self._begin_call("init_state")
        return self._end_call(self._algorithm.init_state())

    def import_state(self, arrays: Mapping[str, np.ndarray]) -> Any:
        self._begin_call("import_state")
        return self._end_call(self._algorithm.import_state(_broadcast_arrays(arrays)))

    def run_steps(self, state: Any, start: int, stop: int) -> tuple[Any, np.ndarray]:
        self._begin_call("run_steps", start=start, stop=stop)
        return self._end_call(self._algorithm.run_steps(state, start, stop))

    def export_state(self, state: Any) -> dict[str, np.ndarray]:
        self._begin_call("export_state")
        return self._end_call(self._algorithm.export_state(state))

    def evaluate_state(self, state: Any) -> dict[str, float]:
        return self._algorithm.evaluate_state(state)

    def get_network(self, state: Any) -> Network:
        return self._algorithm.get_network(state)

    def _begin_call(self, name: str, **arguments: int) -> None:
        self.is_in_call = True
        _broadcast_json({"call": name, **arguments})

    def _end_call(self, result: Any) -> Any:
        self.is_in_call = False
        return result


def gather_from_devices(tree: Any) -> Any:
    """Arrays [local devices, ...] as [all devices, ...] on the host. Every process must call it."""
    tree = jax.device_get(tree)
    return tree if jax.process_count() == 1 else multihost_utils.process_allgather(tree, tiled=True)


def get_global_maximum(values: Any) -> np.ndarray:
    """The elementwise maximum of each process's integers. Every process must call it."""
    return gather_from_devices(np.asarray(values, np.int32)[None]).max(0)


def _broadcast_error(error: BaseException) -> None:
    signal = error.signal if isinstance(error, Stopped) else None
    _broadcast_json({"error": str(error) or type(error).__name__, "signal": signal})


def _receive_message() -> dict[str, Any]:
    message = _broadcast_json(None)
    if message.get("signal"):
        raise Stopped(message["signal"], message["error"])
    if "error" in message:
        raise InputError(f"process 0 failed: {message['error']}")
    return message


def _broadcast_network(network: Network | None) -> Network:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / FILE_NAME
        if network:
            network.save(file)
            _broadcast_bytes(file.read_bytes())
            return network
        file.write_bytes(_broadcast_bytes(b""))
        return Network.load(file)


def _broadcast_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the leader's arrays, whose keys, shapes and dtypes the followers need not know."""
    header = _broadcast_json([(key, a.dtype.name, a.shape) for key, a in arrays.items()])
    content = _broadcast_bytes(b"".join(array.tobytes() for array in arrays.values()))
    received, offset = {}, 0
    for key, dtype, shape in header:
        flat = np.frombuffer(content, dtype, int(np.prod(shape)), offset)
        received[key], offset = flat.reshape(shape).copy(), offset + flat.nbytes
    return received


def _broadcast_json(value: Any) -> Any:
    return json.loads(_broadcast_bytes(json.dumps(value).encode()))


def _broadcast_bytes(content: bytes) -> bytes:
    """Returns the leader's `content`, of any length. Every process must call it."""
    size = int.from_bytes(_broadcast_chunk(len(content).to_bytes(8), 8))
    chunk_size = min(max(1 << size.bit_length(), _MIN_CHUNK_BYTES), _MAX_CHUNK_BYTES)
    offsets = range(0, size, chunk_size)
    chunks = [_broadcast_chunk(content[i : i + chunk_size], chunk_size) for i in offsets]
    return b"".join(chunks)[:size]


def _broadcast_chunk(content: bytes, size: int) -> bytes:
    words = np.frombuffer(content.ljust(size, b"\0"), np.uint32)  # [size / 4]
    return multihost_utils.broadcast_one_to_all(words).astype(np.uint32).tobytes()
