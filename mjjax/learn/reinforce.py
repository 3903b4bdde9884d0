"""PPO and paired-branch RL. They differ in what is sampled and credited; all else is shared.

Up to rounding, the numbers of lanes, devices and machines do not change the result.
"""

import dataclasses
import time
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from ..arena.batch_policy import DevicePolicy
from ..arena.caches import most_tokens
from ..arena.network_policy import greedy
from ..arena.players import load_entrant
from ..arena.terms import Terms
from ..arena.tournament import tournament
from ..core import devices
from ..core.errors import InputError
from ..core.progress import Progress, unwatched
from ..core.trees import select
from ..nets.output import VALUE_UNIT
from ..store import schema
from ..store.network import Network
from .distributed import gather_from_devices, get_global_maximum
from .packing import PackCapacity
from .reinforce_config import DEFAULT_ITERATIONS, PolicyConfig, PpoConfig
from .rl import checkpoint, sizing
from .rl.architecture import Architecture
from .rl.continuing_sampler import ContinuingSampler, SamplerCarry
from .rl.iteration import (
    Constants,
    Experience,
    IterationMetrics,
    SampleProgram,
    TrainState,
    UpdateProgram,
    split_params,
)
from .rl.minibatches import PACK_DECISIONS, PackPlanner
from .rl.objective import LossMetrics, Objective
from .rl.pool import load_pool
from .rl.sampler_choice import choose_sampler
from .run import read_stored_plan, run_training
from .table_lessons import TableLessons

_HELD_OUT_SEED = 2**32 - 1  # unlikely to be one that a user reports on


class RunState(NamedTuple):
    """Every leaf leads with the local devices."""

    train: TrainState
    carry: SamplerCarry | None  # if tables stay in play between iterations


class Reinforcement:
    """An `Algorithm` whose steps are iterations."""

    best_metric = "score"

    def __init__(
        self, network: Network, config: PolicyConfig, stored: Mapping[str, Any] | None = None
    ) -> None:
        """`stored` has a resumed run's settings, for those that `config` leaves None."""
        config = sizing.resolve_settings(network, config, stored or {})
        network = network.folded()  # BatchNorm would make a probability depend on its batch
        if isinstance(config, PpoConfig):
            network = network.with_value_head(config.seed)
        self._network, self.pool = network, load_pool(network, config)
        opponent = greedy([network]) if config.against == "start" else config.against
        self.opponent = load_entrant(opponent, network.game)
        architecture = Architecture.from_network(network, devices.activation_type(config.precision))
        self.sampler = choose_sampler(network, architecture, self.pool, config)
        self.config = config = dataclasses.replace(config, tables=self.sampler.sizes.total_tables)
        self._constants = devices.copy_to_devices(self.get_constants())

        sizes, widths = self.sampler.sizes, sizing.get_widths(network)
        assert config.updates
        self._microbatch = config.microbatch or min(
            widths.microbatch, sizes.rows // config.updates + 1
        )
        self.pack_planner = architecture.is_sequence_model and PackPlanner(
            self.sampler.source.longest, min(self._microbatch, PACK_DECISIONS), bool(sizes.roots)
        )
        self._checked_signatures, self._metrics = set[Any](), dict[str, float]()
        self.compile_seconds = 0.0

    def get_constants(self) -> Constants:
        config, sizes, pool = self.config, self.sampler.sizes, self.pool
        others = (
            DevicePolicy.from_player(number, player, sizes.lanes, sizes.tokens)
            for number, player in enumerate(pool.others, 1 + pool.past_count + len(pool.frozen))
        )
        return Constants(
            split_params(dict(self._network.arrays))[0],
            tuple(pool.frozen),
            tuple(others),
            np.uint32(config.seed),
            np.float32(config.learning_rate),
            np.float32(1 / (config.iterations or DEFAULT_ITERATIONS) if config.anneal else 0),
        )

    def get_initial_train_state(self) -> TrainState:
        """On the host, for one device."""
        params = dict(self._network.arrays)
        policy, zeros = split_params(params)[0], jax.tree.map(np.zeros_like, params)
        return TrainState(
            np.int32(0),
            params,
            optax.ScaleByAdamState(np.int32(0), zeros, zeros),
            params if getattr(self.config, "ema", 0) else None,
            (policy,) * self.config.lag,
            (policy,) * self.pool.past_count,
        )

    def get_sample_program(self, sampler: Any = None) -> SampleProgram:
        return SampleProgram(sampler or self.sampler, self.config.without_runtime_settings())

    def get_update_program(self, capacity: PackCapacity | None = None) -> UpdateProgram:
        """`capacity` is that of a sequence model's packs."""
        config, units = self.config.without_runtime_settings(), self._microbatch
        objective = Objective(
            self.sampler.architecture,
            config.clip,
            config.entropy or 0,
            config.anchor,
            getattr(config, "value_weight", 0),
            getattr(config, "hand_weight", 0),
            recompute=self._network.is_large,
            slot_counts=sizing.get_widths(self._network).slot_counts,
        )
        if capacity:
            units = max(units // capacity.decisions, 1)
            lessons = TableLessons(self._network.game, units, capacity)
            objective = dataclasses.replace(objective, lessons=lessons)
        return UpdateProgram(objective, config, units)

    def init_state(self) -> RunState:
        return self._make_state(self.get_initial_train_state())

    def run_steps(self, state: RunState, start: int, stop: int) -> tuple[RunState, np.ndarray]:
        losses = []
        for _ in range(start, stop):
            start_time = time.monotonic() - self.compile_seconds
            state, metrics = self.update_weights(*self.sample_experience(state))
            losses.append(metrics.losses.loss.mean())
            seconds = time.monotonic() - self.compile_seconds - start_time
            self._metrics = _summarize_metrics(metrics, seconds)
        return state, np.array(losses, np.float64)

    def sample_experience(self, state: RunState) -> tuple[RunState, Experience]:
        """Plays an iteration's games; again, with larger buffers, if they overflowed."""
        sampler = self.sampler
        while True:
            program = self.get_sample_program(sampler)
            carry, experience = self._run_program(
                program, state.carry, state.train, self._constants
            )
            if carry:  # a fixed number of steps cannot overflow
                return RunState(state.train, carry), experience
            counters, sizes = jax.device_get(experience.batch.counters), sampler.sizes
            rows, roots, overflows = get_global_maximum(np.max(counters[:3], 1)).tolist()
            if rows <= sizes.rows and roots <= sizes.roots and not overflows:
                return state, experience
            del experience
            max_tokens = most_tokens(sampler.source.longest)
            if overflows and sizes.tokens == max_tokens:
                raise RuntimeError("a table overflowed a cache that can hold any table")
            rows = rows * max(roots, sizes.roots, 1) // max(sizes.roots, 1)  # dropped roots' too
            sizes = self.sampler.sizes._replace(
                rows=sizes.rows if rows <= sizes.rows else rows * 3 // 2,
                roots=sizes.roots if roots <= sizes.roots else roots * 3 // 2,
            )
            # Only the token capacity affects rounding, so only it starts afresh in each iteration.
            self.sampler = dataclasses.replace(self.sampler, sizes=sizes)
            tokens = max_tokens if overflows else sampler.sizes.tokens
            sampler = dataclasses.replace(sampler, sizes=sizes._replace(tokens=tokens))

    def update_weights(
        self, state: RunState, experience: Experience
    ) -> tuple[RunState, IterationMetrics]:
        """Consumes `state.train`. The metrics are on the host."""
        units = capacity = None
        if self.pack_planner:
            units, capacity = self.pack_planner.plan_packs(experience.batch, experience.minibatches)
        program = self.get_update_program(capacity)
        train, metrics = self._run_program(program, state.train, self._constants, experience, units)
        carry = state.carry and state.carry._replace(buffer=experience.batch.decisions)
        return RunState(train, carry), select(jax.device_get(metrics), 0)

    def evaluate_state(self, state: RunState) -> dict[str, float]:
        players = {"latest": greedy([self.get_network(state)]), "opponent": self.opponent.player}
        lengths = {n for low, high in self.config.length_ranges for n in range(low, high + 1)}
        terms = Terms(
            self.config.eval_seats, _HELD_OUT_SEED, True, tuple(sorted(lengths)), self.config.rules
        )
        latest = tournament(self._network.game, players, terms).players["latest"]
        bounds = dict(zip(("score/low", "score/high"), latest.ci95 or (), strict=False))
        return {"score": latest.score, **bounds, **self._metrics}

    def get_network(self, state: RunState) -> Network:
        params = devices.get_first_shard(state.train.average or state.train.params)
        return dataclasses.replace(self._network, arrays=params)

    def export_state(self, state: RunState) -> dict[str, np.ndarray]:
        arrays = checkpoint.flatten_train_state(devices.get_first_shard(state.train))
        if state.carry:
            by_global_index = jax.tree.map(
                lambda x: x.swapaxes(0, 1).reshape(-1, *x.shape[2:])[: self.config.tables],
                gather_from_devices(state.carry.tables),
            )
            arrays |= checkpoint.flatten_tables(by_global_index)
        return arrays

    def import_state(self, arrays: Mapping[str, np.ndarray]) -> RunState:
        train = checkpoint.unflatten_train_state(self.get_initial_train_state(), arrays)
        state = self._make_state(train)
        stored = state.carry and checkpoint.unflatten_tables(state.carry.tables, arrays)
        if not (state.carry and stored):
            return state
        first_device = jax.process_index() * jax.local_device_count()
        device_indices = first_device + np.arange(jax.local_device_count())[:, None]
        indices = device_indices + jax.device_count() * np.arange(self.sampler.sizes.lanes)
        is_used = indices < len(stored.next_numbers)
        tables = jax.tree.map(np.array, state.carry.tables)  # the lanes beyond the tables stay idle
        for local, leaf in zip(*map(jax.tree.leaves, (tables, stored)), strict=True):
            local[is_used] = leaf[indices[is_used]]
        return RunState(state.train, state.carry._replace(tables=devices.shard_to_devices(tables)))

    def _make_state(self, train: TrainState) -> RunState:
        carry, on_devices = None, devices.copy_to_devices(train)
        if isinstance(self.sampler, ContinuingSampler):
            first_table = np.int32(int(train.iteration) * self.sampler.sizes.total_tables % 2**31)
            init_carry = _get_parallel_program(self.sampler.init_carry, donates=False)
            carry = init_carry(devices.copy_to_devices(first_table), on_devices.params)
        return RunState(on_devices, carry)

    def _run_program(self, program: Callable[..., Any], *arguments: Any) -> Any:
        """Runs a program on every device, donating its first argument, if it fits in memory."""
        parallel = _get_parallel_program(program)
        signature = program, *(leaf.shape for leaf in jax.tree.leaves(arguments))
        if signature not in self._checked_signatures:
            start_time = time.monotonic()
            needed_bytes = sizing.count_program_bytes(parallel.lower(*arguments).compile())
            self.compile_seconds += time.monotonic() - start_time
            sizing.check_memory(needed_bytes, "an iteration needs")
            self._checked_signatures.add(signature)
        return parallel(*arguments)


@cache
def _get_parallel_program(program: Callable[..., Any], donates: bool = True) -> Any:
    return devices.parallel_over_processes(lambda *arguments: program(*arguments), (0,) * donates)


def _summarize_metrics(metrics: IterationMetrics, seconds: float) -> dict[str, float]:
    total, counters = LossMetrics(*np.sum(metrics.losses, 1)), metrics.counters
    mean = LossMetrics(*np.divide(total, max(total.rows, 1)))
    optional = {
        "drift/from_start": mean.anchor_kl,
        "value_error": VALUE_UNIT * np.sqrt(mean.value_error),
        "hand_error": np.sqrt(mean.hand_error),
    }
    summary = {
        "policy_entropy": mean.entropy,
        "drift/from_sampling": mean.sampling_kl,
        "drift/first_ratio": metrics.losses.ratio_error[0] / max(metrics.losses.rows[0], 1),
        "games_a_second": counters.games / seconds,
        "useful_lane_steps": counters.active_lane_steps / counters.lane_steps,
        **{name: value for name, value in optional.items() if value},
    }
    return {name: float(value) for name, value in summary.items()}


def reinforce(
    network: Network,
    config: PolicyConfig,
    out: Path,
    progress: Progress = unwatched,
    deadline: float | None = None,
) -> Network:
    """Improves the network by PPO or by paired branches, as the config says; returns the latest.

    Called again with the same `out`, it resumes. `deadline` is a `time.monotonic()` value by which
    it saves and returns.
    """
    stored_plan, keys = read_stored_plan(out), schema.REINFORCEMENT_SETTING_KEYS
    stored = {name: stored_plan[key] for name, key in keys.items() if key in stored_plan}
    iterations = config.iterations or stored.get("iterations")
    if config.iterations is None and deadline is None:
        iterations = max(iterations or 0, DEFAULT_ITERATIONS)
    if iterations is None and config.anneal:
        raise InputError("--anneal with --minutes needs --iterations, where the rate reaches zero")
    trainer = Reinforcement(network, dataclasses.replace(config, iterations=iterations), stored)
    plan = {
        "method": "ppo" if isinstance(config, PpoConfig) else "branch",
        "init": network.digest,
        **schema.encode_fields(trainer.config, keys),
        "pool": trainer.pool.identities,
        "against": config.against if config.against == "start" else trainer.opponent.identity,
    }
    del plan["lanes"], plan["microbatch"]  # they change only rounding
    return run_training(trainer, plan, "iterations", plan["save_every"], out, progress, deadline)


def is_finished(network: Network) -> bool:
    """Whether the run that returned `network` reached its last iteration, and evaluated it."""
    training = network.training
    return training["step"] == training["iterations"] and Reinforcement.best_metric in training
