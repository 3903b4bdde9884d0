"""The training loop: its output directory, checkpoints, metrics, resuming and stopping."""

import dataclasses
import math
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ..core.errors import InputError, Stopped
from ..core.files import reading
from ..core.plan import holding_folder, read_plan
from ..core.progress import Progress
from ..store import schema
from ..store.network import Network
from ..store.weights_file import FILE_NAME
from . import distributed
from .algorithm import MAX_STEPS_PER_CALL, STEP_KEY, Algorithm
from .checkpoints import Checkpoints
from .metrics import Metrics

_TIMING_MARGIN = 1.1  # the factor by which a duration may exceed its last measurement


def run_training(
    algorithm: Algorithm,
    plan: Mapping[str, Any],
    step_key: str,
    save_every: int,
    output_directory: Path,
    progress: Progress,
    deadline: float | None = None,
) -> Network:
    """Trains to `plan[step_key]` steps in all, resuming the run in `output_directory`.

    With a `deadline`, a `time.monotonic()` value, it saves and returns by then, after at least one
    step; `plan[step_key]` may then be None. The result's `training` lacks the evaluation's metrics
    if there was no time for them. Every process must call it, and all return the latest network.
    """
    if plan[step_key] is None and deadline is None:
        raise InputError(f"a run needs a time limit or a number of {step_key}")

    def train(algorithm: Algorithm) -> Network:
        with _lock_run(output_directory, plan, step_key), defer_stop_signals() as signals:
            run = _Run(algorithm, plan, plan[step_key], save_every, output_directory)
            return run.train(progress, _TimeBudget(deadline), signals)

    if jax.process_count() == 1:
        return train(algorithm)
    distributed.check_processes_agree(plan)
    if jax.process_index() == 0:
        return distributed.run_leader(algorithm, train)
    # A scheduler signals every process, and process 0 needs this one until it has saved.
    with defer_stop_signals():
        return distributed.run_follower(algorithm)


def read_stored_plan(output_directory: Path) -> dict[str, Any]:
    """Returns process 0's plan.json, or {} if there is no run. Every process must call it."""

    def read() -> dict[str, Any]:
        plan = read_plan(output_directory)
        return plan and schema.get_plan_defaults(plan) | plan

    return distributed.compute_on_leader(read)


@contextmanager
def _lock_run(output_directory: Path, plan: Mapping[str, Any], step_key: str) -> Iterator[None]:
    stored_plan, total = read_plan(output_directory), plan[step_key]
    was_unlimited = stored_plan.get(step_key, 0) is None
    if was_unlimited and total is not None and (output_directory / FILE_NAME).exists():
        step = Network.load(output_directory).training["step"]
        if total < step:
            raise InputError(
                f"{output_directory} has reached step {step:,}, so {step_key} cannot be {total:,}"
            )
    defaults = schema.get_plan_defaults(stored_plan)
    with holding_folder(output_directory, plan, rising=step_key, defaults=defaults):
        yield


@dataclasses.dataclass
class _TimeBudget:
    """Predicts what fits before the deadline from the last measured durations, in seconds."""

    deadline: float | None
    step_seconds: float = math.inf
    evaluation_seconds: float | None = None
    save_seconds: float = 2.0  # an estimate, until the first save

    def get_spare_seconds(self) -> float:
        """Returns the time that would remain after an evaluation and a save."""
        if self.deadline is None:
            return math.inf
        return self.deadline - time.monotonic() - self._get_reserved_seconds()

    def choose_step_count(self) -> int:
        """Returns the steps for the next call of `run_steps`, or 0 if none fits."""
        seconds = self.get_spare_seconds() - (_TIMING_MARGIN - 1) * self._get_reserved_seconds()
        fitting_steps = max(seconds, 0) / (_TIMING_MARGIN * self.step_seconds)
        return int(min(fitting_steps, choose_steps_per_call(self.step_seconds)))

    def _get_reserved_seconds(self) -> float:
        return (self.evaluation_seconds or 0) + self.save_seconds


class _Run:
    """A run whose output directory is locked. Only process 0 has one."""

    def __init__(
        self,
        algorithm: Algorithm,
        plan: Mapping[str, Any],
        total_steps: int | None,
        save_every: int,
        output_directory: Path,
    ) -> None:
        self._algorithm, self._plan, self._directory = algorithm, plan, output_directory
        self._total_steps, self._save_every = total_steps, save_every
        self._state: Any = None
        self._step = 0
        self._losses = np.zeros(2)  # their sum and count since the last entry of the metrics

    def train(self, progress: Progress, budget: _TimeBudget, signals: list[int]) -> Network:
        has_weights = (self._directory / FILE_NAME).exists()
        stored = Network.load(self._directory) if has_weights else None
        stored_step = stored.training["step"] if stored else 0
        is_evaluated = stored and self._algorithm.best_metric in stored.training
        if stored and is_evaluated and stored_step == self._total_steps:
            progress(stored_step, self._total_steps)
            return stored
        self._restore_state(stored_step)
        progress(self._step, self._total_steps)
        if self._is_evaluation_due():  # an earlier deadline left no time for it
            self._save_state(budget, evaluate=True)
        saved_step, step_count = self._step, 1
        while step_count and self._step != self._total_steps:
            budget.step_seconds = self._run_steps(step_count)
            progress(self._step, self._total_steps)
            if self._is_evaluation_due():
                self._save_state(budget, evaluate=self._has_time_to_evaluate(budget))
                saved_step = self._step
            is_stopped = signals or self._is_evaluation_due()  # a later call makes that one first
            step_count = 0 if is_stopped else budget.choose_step_count()
        if saved_step != self._step:
            self._save_state(budget, evaluate=self._has_time_to_evaluate(budget) and not signals)
        if signals:
            raise Stopped(signals[0], f"stopped at step {self._step:,}; run it again to go on")
        return Network.load(self._directory)

    def _has_time_to_evaluate(self, budget: _TimeBudget) -> bool:
        """The first evaluation compiles, which takes less time than the steps' compilation did."""
        is_first = budget.evaluation_seconds is None
        return budget.get_spare_seconds() >= is_first * self._algorithm.compile_seconds

    def _restore_state(self, stored_step: int) -> None:
        with reading(self._directory, "the run"):
            self._checkpoints = Checkpoints(self._directory)
            self._step, arrays = self._checkpoints.restore()
            self._metrics = Metrics(self._directory, self._step)
            if self._step:
                self._losses = arrays.pop(schema.LOSSES_KEY)
                self._state = self._algorithm.import_state(
                    arrays | {STEP_KEY: np.array(self._step)}
                )
        entries = self._metrics.entries
        if entries and entries[-1]["step"] == self._step:  # evaluated after its checkpoint
            self._losses = np.zeros(2)
        if stored_step > self._step + self._save_every:
            raise InputError(
                f"{self._directory} has lost its checkpoint; use it as --init, with another --out"
            )
        if not self._step:
            self._state = self._algorithm.init_state()

    def _run_steps(self, step_count: int) -> float:
        """Runs at most `step_count` steps, up to the next evaluation; returns seconds per step."""
        stop = self._step + min(step_count, self._save_every - self._step % self._save_every)
        start_time = time.monotonic() - self._algorithm.compile_seconds
        self._state, losses = self._algorithm.run_steps(
            self._state, self._step, min(stop, self._total_steps or stop)
        )
        for loss in losses.tolist():
            self._step += 1
            self._losses = self._losses + np.array([loss, 1])
            _check_finite(loss, self._step)
        seconds = time.monotonic() - self._algorithm.compile_seconds - start_time
        return max(seconds, 1e-9) / len(losses)

    def _is_evaluation_due(self) -> bool:
        is_scheduled = self._step % self._save_every == 0 or self._step == self._total_steps
        return is_scheduled and self._losses[1] > 0

    def _save_state(self, budget: _TimeBudget, evaluate: bool) -> None:
        entry = {"step": self._step, "loss": float(self._losses[0] / self._losses[1])}
        if evaluate:
            start_time = time.monotonic()
            entry |= self._algorithm.evaluate_state(self._state)
            budget.evaluation_seconds = time.monotonic() - start_time
        start_time = time.monotonic()
        network = self._algorithm.get_network(self._state)
        network = dataclasses.replace(network, training={**self._plan, **entry})
        _check_finite(sum(array.sum() for array in network.arrays.values()), self._step)
        # An unscheduled evaluation is not recorded, so a deadline changes neither metrics nor best.
        if evaluate and self._is_evaluation_due():
            if self._metrics.is_best(entry, self._algorithm.best_metric):
                network.save(self._directory / "best" / FILE_NAME)
            self._metrics.add(entry)
            self._losses = np.zeros(2)
        # In this order, so that a run killed between the two repeats what is missing.
        network.save(self._directory / FILE_NAME)
        if self._checkpoints.get_latest_step() != self._step:
            arrays = self._algorithm.export_state(self._state)
            self._checkpoints.save(self._step, {**arrays, schema.LOSSES_KEY: self._losses}, network)
        budget.save_seconds = time.monotonic() - start_time


def choose_steps_per_call(step_seconds: float) -> int:
    """Returns the steps that take four seconds, since a stop signal waits for the call to end.

    Each call pays to touch its scratch memory anew, so a large network may take twice as long.
    """
    return int(np.clip(max(4 / step_seconds, min(8 / step_seconds, 4)), 1, MAX_STEPS_PER_CALL))


def _check_finite(value: float, step: int) -> None:
    if not np.isfinite(value):
        raise InputError(
            f"the loss or the weights are not finite at step {step:,}; lower the learning rate. "
            "What was saved before is intact"
        )


@contextmanager
def defer_stop_signals() -> Iterator[list[int]]:
    """Collects the first SIGINT or SIGTERM in the yielded list. A second one raises `Stopped`."""
    received: list[int] = []

    def record_signal(number: int, _: Any) -> None:
        if received:
            raise Stopped(number, "stopped at once; run it again to go on from the last checkpoint")
        received.append(number)

    # Only the main thread may handle signals.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous_handlers = {number: signal.signal(number, record_signal) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
