"""The interface between a training algorithm and `run_training`."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from ..store.network import Network

MAX_STEPS_PER_CALL = 256  # of `Algorithm.run_steps`
STEP_KEY = "step"  # among the arrays of `Algorithm.import_state`: the checkpoint's step


class Algorithm(Protocol):
    """Every process calls each method, in the same order, unless its docstring says otherwise."""

    best_metric: str  # the key of `evaluate_state` whose maximum marks the best weights

    @property
    def compile_seconds(self) -> float:
        """The time that `run_steps` is known to have spent compiling, which predicts no step."""

    def init_state(self) -> Any:
        """Returns the state at step 0, on the devices. A resumed run does not call it."""

    def run_steps(self, state: Any, start: int, stop: int) -> tuple[Any, np.ndarray]:
        """Returns the state at step `stop` and the losses [stop - start]. It may donate `state`.

        The result must not depend on how the steps are divided among calls.
        """

    def evaluate_state(self, state: Any) -> dict[str, float]:
        """Returns metrics. Only process 0 calls it, so it must not use global collectives."""

    def get_network(self, state: Any) -> Network:
        """Returns the weights to save. Only process 0 calls it."""

    def export_state(self, state: Any) -> dict[str, np.ndarray]:
        """Returns the checkpoint's arrays by stored key. "losses" and "step" are reserved."""

    def import_state(self, arrays: Mapping[str, np.ndarray]) -> Any:
        """Returns the state on the devices, from what this or an earlier release exported."""
