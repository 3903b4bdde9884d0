"""The training state that a run resumes from."""

import errno
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import orbax.checkpoint as ocp

from ..core.files import write_text
from ..store.network import Network
from ..store.weights_file import FILE_NAME

_SIZES = "sizes.json"
_EMPTY_ARRAYS_KEY = "empty-arrays"  # their dtypes and shapes as JSON, since Orbax refuses size 0


class Checkpoints:
    """The latest training state, written atomically. It does not depend on the device count."""

    def __init__(self, output_directory: Path) -> None:
        options = ocp.CheckpointManagerOptions(
            preservation_policy=ocp.checkpoint_managers.LatestN(1),
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
            # Of a run's processes, only the first has files.
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
            create=False,
        )
        self._directory = (output_directory / "checkpoints").resolve()
        self._directory.mkdir(exist_ok=True)
        self._manager = ocp.CheckpointManager(self._directory, options=options)

    def get_latest_step(self) -> int:
        """Returns 0 if there is no checkpoint."""
        return self._manager.latest_step() or 0

    def save(self, step: int, arrays: Mapping[str, np.ndarray], network: Network) -> None:
        """The network goes beside the state, so that a checkpoint is a player too."""
        try:
            with _disable_logging():  # Orbax logs a traceback for each array that it fails to write
                self._manager.save(step, args=ocp.args.StandardSave(_encode_empty_arrays(arrays)))
        except ValueError as error:  # Orbax's own for a failed write
            if not (code := re.search(r"os_error_code='(\w+)'", str(error))):
                raise
            number = int(getattr(errno, code[1], code[1]))
            raise OSError(number, os.strerror(number), str(self._directory)) from error
        write_text(self._directory / str(step) / _SIZES, json.dumps(self._get_file_sizes(step)))
        network.save(self._directory / str(step) / FILE_NAME)

    def restore(self) -> tuple[int, dict[str, np.ndarray]]:
        """Returns the latest step and its arrays by stored key, or 0 and no arrays."""
        step = self.get_latest_step()
        if not step:
            return 0, {}
        # Orbax answers a file that a power cut has emptied with pages of tracebacks.
        sizes_file = self._directory / str(step) / _SIZES
        expected_sizes = json.loads(sizes_file.read_text()) if sizes_file.exists() else {}
        if expected_sizes.items() - self._get_file_sizes(step).items():
            raise ValueError("its checkpoint is damaged; use it as --init, with another --out")
        with _disable_logging():  # Orbax warns about restoring without a template
            stored = self._manager.restore(step, args=ocp.args.StandardRestore())
        return step, _decode_empty_arrays({key: np.asarray(a) for key, a in stored.items()})

    def _get_file_sizes(self, step: int) -> dict[str, int]:
        directory = self._directory / str(step)
        files = (path for path in directory.rglob("*") if path.is_file())
        return {file.relative_to(directory).as_posix(): file.stat().st_size for file in files}


@contextmanager
def _disable_logging() -> Iterator[None]:
    previous_level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(previous_level)


def _encode_empty_arrays(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    encoded = {key: np.asarray(array) for key, array in arrays.items() if array.size}
    if empty := {key: (a.dtype.name, a.shape) for key, a in arrays.items() if not a.size}:
        encoded[_EMPTY_ARRAYS_KEY] = np.frombuffer(json.dumps(empty).encode(), np.uint8)
    return encoded


def _decode_empty_arrays(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if _EMPTY_ARRAYS_KEY not in arrays:
        return arrays
    empty = json.loads(arrays.pop(_EMPTY_ARRAYS_KEY).tobytes())
    return arrays | {key: np.zeros(shape, dtype) for key, (dtype, shape) in empty.items()}
