"""The throughput of auto-resetting engines on every local device: mjjax's, and MahJax's."""

import time
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import count, islice
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..arena.players import random_action
from ..core import devices
from ..core.env import State, auto_reset
from ..core.game import Game, Policy
from .timing import Figure, rate

_STEPS_PER_CALL = 32  # of the compiled loop
_WARM_UP_CALLS = 10
_PYTHON_LOOP_WARM_UP_STEPS = 300
_PYTHON_LOOP_STEPS_PER_READ = 50
_MAHJAX_CPU_TABLE_COUNT = 256
_MAHJAX_BYTES_PER_TABLE = 450_000  # mostly a step's temporaries, when compiled for an H100


class Engine(NamedTuple):
    """Functions of one auto-resetting table, whose state has a `terminated` field."""

    init: Callable[[jax.Array], Any]
    step: Callable[[Any, jax.Array], Any]  # (state, key) -> state; it also selects the action
    observe: Callable[[Any], Any] | None = None  # if given, it runs before every step


class Throughput(NamedTuple):
    games_per_second: float
    steps_per_second: float


def make_engine(game: Game, policy: Policy, with_observations: bool = False) -> Engine:
    env = auto_reset(game.make())

    def step(state: State, key: jax.Array) -> State:
        return env.step(state, policy(env.view(state), state.legal_action_mask, key))

    return Engine(env.init, step, env.observe if with_observations else None)


def make_mahjax_engine(env_id: str = "red_mahjong") -> Engine:
    """Random play of single rounds, under MahJax's own auto-reset wrapper."""
    import mahjax
    from mahjax.wrappers.auto_reset_wrapper import auto_reset as mahjax_auto_reset

    env = mahjax.make(env_id, round_mode="single")
    step_and_reset = mahjax_auto_reset(env.step, env.init)

    def step(state: Any, key: jax.Array) -> Any:
        return step_and_reset(state, random_action(None, state.legal_action_mask, key), key)

    return Engine(env.init, step)


def get_mahjax_table_count() -> int:
    """For one device. On an accelerator, the largest power of two that fits half its memory."""
    if devices.on_cpu():
        return _MAHJAX_CPU_TABLE_COUNT
    return 1 << (devices.memory() // 2 // _MAHJAX_BYTES_PER_TABLE).bit_length() - 1


class CompiledLoop:
    """Runs many steps per dispatch and counts the games on the device. Construction compiles it."""

    def __init__(self, engine: Engine, table_count: int) -> None:
        def observe(states: Any) -> Any:
            return engine.observe and jax.vmap(engine.observe)(states)

        def run_steps(first_step: jax.Array, tables: tuple[Any, jax.Array]) -> Any:
            states, keys = tables  # [tables, ...]

            def run_step(index: jax.Array, carry: Any) -> Any:
                states, game_counts, _ = carry
                step_keys = jax.vmap(jax.random.fold_in, (0, None))(keys, first_step + index)
                next_states = jax.vmap(engine.step)(states, step_keys)
                # The observations are an output, or XLA would eliminate them as dead code.
                return next_states, game_counts + next_states.terminated, observe(states)

            observations = jax.tree.map(jnp.zeros_like, jax.eval_shape(observe, states))
            carry = states, jnp.zeros(len(keys), jnp.int32), observations
            states, game_counts, observations = jax.lax.fori_loop(
                0, _STEPS_PER_CALL, run_step, carry
            )
            return _drop_weak_types(states), game_counts.sum(), observations

        self._table_count, self._call_count = table_count, 0
        self._run_steps = devices.parallel(run_steps)
        init = devices.over_lanes(lambda key: (_drop_weak_types(engine.init(key)), key))
        self._states, self._keys = init(_make_keys(table_count))  # [devices, tables, ...]
        self._initial_states = self._states
        self._reset_tables = devices.over_lanes(
            lambda flag, *states: jax.tree.map(lambda a, b: jnp.where(flag, a, b), *states)
        )
        self._run_and_reset(0)

    def measure_throughput(self, seconds: float) -> Throughput:
        # Random games have similar lengths, so tables that start together would end together and
        # bias a short measurement. Each warm-up call restarts another group of them.
        for group in range(1, _WARM_UP_CALLS):
            self._run_and_reset(group)
        jax.block_until_ready(self._states)
        game_count, first_call, start_time = 0, self._call_count, time.perf_counter()
        while True:
            game_count += self._run()
            if (elapsed := time.perf_counter() - start_time) >= seconds:
                step_count = (self._call_count - first_call) * _STEPS_PER_CALL * self._table_count
                return Throughput(game_count / elapsed, step_count / elapsed)

    def _run(self) -> int:
        """Returns the number of games that ended."""
        first_step = np.int32(self._call_count * _STEPS_PER_CALL)
        self._states, game_counts, _ = self._run_steps(first_step, (self._states, self._keys))
        self._call_count += 1
        return int(np.asarray(game_counts).sum())

    def _run_and_reset(self, group: int) -> None:
        self._run()
        flags = devices.split(np.arange(self._table_count) % _WARM_UP_CALLS == group)
        self._states = self._reset_tables(flags, self._initial_states, self._states)


def measure_python_loop(engine: Engine, table_count: int, seconds: float) -> float:
    """Games per second with one dispatch per step, as in a user's own Python loop."""
    keys = _make_keys(table_count)
    states, step_indices = devices.over_lanes(engine.init)(keys), count()

    def step_table(index: jax.Array, table: tuple[Any, jax.Array]) -> Any:
        return engine.step(table[0], jax.random.fold_in(table[1], index))

    step = devices.parallel(jax.vmap(step_table, (None, 0)))
    observe = engine.observe and devices.over_lanes(engine.observe)

    def run_steps(step_count: int = _PYTHON_LOOP_STEPS_PER_READ) -> int:
        nonlocal states
        terminated = []
        for index in islice(step_indices, step_count):
            if observe:
                jax.block_until_ready(observe(states))
            states = step(np.uint32(index), (states, keys))
            terminated.append(states.terminated)
        return int(np.sum(terminated))

    run_steps(_PYTHON_LOOP_WARM_UP_STEPS)
    return rate(run_steps, seconds)


def measure_engines(
    games: Sequence[Game], table_count: int, mahjax_env_ids: Sequence[str], seconds: float
) -> Iterator[Figure]:
    """Random play. If MahJax is installed, also the ratios to its fastest environment."""
    peers = []
    for env_id in mahjax_env_ids if find_spec("mahjax") else ():
        peer_table_count = jax.local_device_count() * get_mahjax_table_count()
        peer = CompiledLoop(make_mahjax_engine(env_id), peer_table_count).measure_throughput(
            seconds
        )
        peers.append(peer)
        yield from make_figures(f"MahJax {env_id}: random play", peer_table_count, peer)
    for game in games:
        name, engine = f"{game.name}: random play", make_engine(game, random_action)
        throughput = CompiledLoop(engine, table_count).measure_throughput(seconds)
        yield from make_figures(name, table_count, throughput)
        for unit, value, *peer_values in zip(("games", "steps"), throughput, *peers):
            if any(peer_values):
                yield Figure(f"{name}, {unit} against MahJax", value / max(peer_values), "times")
        engine = make_engine(game, random_action, with_observations=True)
        throughput = CompiledLoop(engine, table_count).measure_throughput(seconds)
        yield from make_figures(f"{name}, observing", table_count, throughput)


def make_figures(name: str, table_count: int, throughput: Throughput) -> Iterator[Figure]:
    for value, unit in zip(throughput, ("games/s", "steps/s")):
        yield Figure(f"{name}, {table_count:,} tables", value, unit)


def _make_keys(table_count: int) -> jax.Array:
    """[devices, tables per device]"""
    return devices.split(jax.random.split(jax.random.key(0), table_count))


def _drop_weak_types(tree: Any) -> Any:
    """A weak type that differs between two calls would compile the loop twice."""
    return jax.tree.map(
        lambda leaf: jax.lax.convert_element_type(leaf, jnp.result_type(leaf)), tree
    )
