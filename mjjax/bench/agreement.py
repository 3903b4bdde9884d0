"""Checks that the devices give the CPU's results, at the precisions that commands use.

The devices play a batch of games with a network. A sample is replayed by the same rules on numpy,
which shares no compiler with them, so the check is meaningful on a CPU too.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.stats import binom

from ..arena.network_policy import build_play_model
from ..core import devices, turns
from ..core.env import Env, State
from ..core.errors import InputError
from ..core.trees import select, stack
from ..deploy.parity import TOLERANCE, logit_gaps
from ..nets.inputs import Inputs
from ..nets.model import apply_model
from ..store.network import Network

_REPLAYED_GAME_COUNT = 16
# Rounding may break a tie inside the features, which changes that decision's logits entirely.
_MAX_OUTLIER_FRACTION = 0.05
_FLIP_RATE_MARGIN = 4  # the rate depends on the network's near-ties
_FALSE_ALARM_PROBABILITY = 1e-3
_TIE_TOLERANCE = 1e-5  # between two reference logits


class Precision(NamedTuple):
    name: str
    logit_tolerance: float  # as a fraction of the legal logits' mean spread
    flip_rate: float  # the fraction of choices that changed when it was emulated on a CPU


# A GPU's default for float32 products is TF32, with float16's ten mantissa bits and so the
# tolerance of a float16 export. bfloat16 has three bits fewer.
PRECISIONS = (
    Precision("default precision", TOLERANCE, 0.0028),
    Precision("bfloat16", 2**3 * TOLERANCE, 0.0053),
)


class Agreement(NamedTuple):
    name: str
    compared: int
    different: int
    ok: bool


class Trajectory(NamedTuple):
    """Every leaf leads with [steps, games]."""

    state: Any
    observation: Any
    logits: Any  # [steps, games, precisions, actions], -inf where illegal; the first selects


def check_agreement(
    network: Network, table_count: int, max_decision_count: int
) -> Iterator[Agreement]:
    """`network` must read a layout. Its outputs are compared at `max_decision_count` decisions."""
    env = network.game.make()
    keys = jax.random.split(jax.random.key(0), table_count)
    indices = np.linspace(0, table_count - 1, min(_REPLAYED_GAME_COUNT, table_count), dtype=int)
    with jax.default_device(cpu := _get_cpu_device()):
        initial_states = jax.device_get(jax.vmap(env.init)(jax.device_put(keys[indices], cpu)))
    trajectory = play_games(network, env, keys, indices)
    yield from compare_with_cpu(network, env, initial_states, trajectory, max_decision_count)


def play_games(network: Network, env: Env, keys: jax.Array, indices: np.ndarray) -> Trajectory:
    """Plays one table per key on the devices, and records the tables at `indices` to their ends."""

    def run_step(models: list[Any], state: Any) -> tuple[Any, Trajectory]:
        masks, inputs = state.legal_action_mask, Inputs(jax.vmap(env.view)(state))
        logits = jnp.stack([apply_model(m, inputs.of(m), masks).logits for m in models], 1)
        logits = jnp.where(masks[:, None], logits.astype(jnp.float32), -jnp.inf)
        step = Trajectory(state, jax.vmap(env.observe)(state), logits)
        return jax.vmap(env.step)(state, logits[:, 0].argmax(1)), step

    # In the order of PRECISIONS: a tournament's model, and a trainer's on an accelerator.
    models = devices.replicate([build_play_model(network), network.module(dtype=jnp.bfloat16)])
    program = devices.parallel(run_step)
    state, steps = devices.over_lanes(env.init)(devices.split(keys)), list[Trajectory]()
    while not (steps and steps[-1].state.terminated.all()):
        state, step = program(models, state)
        steps.append(select(devices.join(step), indices))
    return stack(steps)


def compare_with_cpu(
    network: Network,
    env: Env,
    initial_states: State,
    trajectory: Trajectory,
    max_decision_count: int,
) -> Iterator[Agreement]:
    """`initial_states` [games] are computed on the CPU."""
    rules, matches, decisions = env.rules, [], []
    step_count, game_count = trajectory.logits.shape[:2]
    for game_index in range(game_count):
        initial = select(initial_states, game_index)
        table, mask, rewards = initial.table, initial.legal_action_mask, initial.rewards
        for step_index in range(step_count):
            state, observation, logits = select(trajectory, (step_index, game_index))
            view = turns.view_of(rules, table, turns.actor(table))
            expected = table, mask, rewards, env.layout.observe(view)
            actual = state.table, state.legal_action_mask, state.rewards, observation
            matches.append(jax.tree.all(jax.tree.map(_is_close, expected, actual)))
            if state.terminated or not matches[-1]:
                break
            if mask.sum() > 1:
                decisions.append((view, mask, logits))
            table, outcome = turns.play(rules, table, np.int32(logits[0].argmax()))
            rewards = rules.payments(table, outcome) * (outcome.winner != turns.NOBODY)
            table, mask = turns.prompt(rules, table)
    name = f"{network.game.name}: positions"
    yield Agreement(name, len(matches), matches.count(False), all(matches))
    if decisions:
        sample_size = min(max_decision_count, len(decisions))
        indices = np.linspace(0, len(decisions) - 1, sample_size, dtype=int)
        yield from _compare_outputs(network, [decisions[index] for index in indices])


def _compare_outputs(network: Network, decisions: list[Any]) -> Iterator[Agreement]:
    """The reference is float32 on the CPU, from numpy's features."""
    features, masks, logits = stack([(network.layout.observe(v), *rest) for v, *rest in decisions])
    with jax.default_device(_get_cpu_device()):
        expected = np.asarray(_compute_logits(network.module(), features))  # [decisions, actions]
    name, count = f"{network.game.name}: {network.config.layout}", len(masks)
    best_logits = np.where(masks, expected, -np.inf).max(1)
    for precision, actual in zip(PRECISIONS, logits.swapaxes(0, 1), strict=True):
        # Each comparison is negated, so that NaN counts as a difference.
        outlier_count = int(
            np.sum(~(logit_gaps(actual, expected, masks) <= precision.logit_tolerance))
        )
        is_ok = outlier_count <= _MAX_OUTLIER_FRACTION * count
        yield Agreement(f"{name} logits, {precision.name}", count, outlier_count, is_ok)
        regrets = best_logits - expected[np.arange(count), actual.argmax(1)]
        flip_count = int(np.sum(~(regrets <= _TIE_TOLERANCE)))
        limit = binom.isf(_FALSE_ALARM_PROBABILITY, count, _FLIP_RATE_MARGIN * precision.flip_rate)
        is_ok = bool(flip_count <= limit)
        yield Agreement(f"{name} argmax, {precision.name}", count, flip_count, is_ok)


@jax.jit
def _compute_logits(model: Any, features: Any) -> jax.Array:
    return model(features).logits


def _get_cpu_device() -> jax.Device:
    if "cpu" not in (jax.config.values["jax_platforms"] or "cpu"):
        raise InputError("the check needs the CPU as well; add it to JAX_PLATFORMS")
    return jax.devices("cpu")[0]


def _is_close(expected: np.ndarray, actual: np.ndarray) -> bool:
    """Exact for integers; observations also hold quotients and logarithms."""
    return np.allclose(expected, actual, rtol=0, atol=1e-5)
