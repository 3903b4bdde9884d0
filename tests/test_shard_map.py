"""The engines and policies under `jax.shard_map` with its defaults, which check varying axes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import HANGZHOU, MCR, same
from jax.sharding import Mesh, PartitionSpec

import mjjax
from mjjax.core.backend import rare

GAMES = (MCR, HANGZHOU)
# Hangzhou's are a sample, since tracing each of them takes seconds.
RULE_POLICIES = {"mcr": MCR.rule_policies, "hangzhou": ("race", "router", "fast-hu", "pmh")}
KEYS = jax.random.split(jax.random.key(0), 4)


def shard_lanes(function):
    mesh, spec = Mesh(np.array(jax.devices()), "lanes"), PartitionSpec("lanes")
    return jax.shard_map(jax.vmap(function), mesh=mesh, in_specs=spec, out_specs=spec)


@pytest.mark.parametrize("game", GAMES, ids=lambda game: game.name)
def test_the_environment_traces_with_every_layout(game):
    env = mjjax.auto_reset(game.make(**game.annals.options))

    def observe_after_step(key):
        view = env.view(env.step(env.init(key), 0))
        return [layout.observe(view) for layout in game.layouts.values()]

    jax.eval_shape(shard_lanes(observe_after_step), KEYS)


@pytest.mark.parametrize(
    ("game", "spec"),
    [
        pytest.param(game, spec, id=f"{game.name}-{spec}")
        for game in GAMES
        for spec in (
            *("random", f"weights:{game.name}", f"new:{game.student}"),
            *(f"rule:{name}" for name in RULE_POLICIES[game.name]),
        )
    ],
)
def test_a_policy_traces(game, spec):
    env, policy = game.make(**game.annals.options), mjjax.load_player(spec, game)

    def select_action(key):
        state = env.init(key)
        return policy(env.view(state), state.legal_action_mask, key)

    assert jax.eval_shape(shard_lanes(select_action), KEYS).shape == KEYS.shape


@pytest.mark.parametrize("varying", ["flag", "argument", "default"])
@pytest.mark.parametrize("is_nested", [False, True])
def test_rare_work_accepts_any_one_varying_operand(varying, is_nested):
    def compute(value):
        operands = {"flag": jnp.int32(1), "argument": jnp.int32(5), "default": jnp.int32(-1)}
        flag, argument, default = (operands | {varying: value}).values()
        return rare(flag > 0, lambda x: (2 * x, 7), (argument,), (default, 0))

    function = jax.vmap(compute) if is_nested else compute
    values = jnp.arange(4)[:, None] * jnp.arange(3) if is_nested else jnp.arange(4)
    assert same(jax.jit(shard_lanes(function))(values), jax.jit(jax.vmap(function))(values))


def test_sharded_games_equal_vmapped_ones():
    env = mjjax.auto_reset(MCR.make())

    def step(state):
        return env.step(state, state.legal_action_mask.argmax())

    state = expected = jax.vmap(env.init)(KEYS)
    sharded_step, vmapped_step = jax.jit(shard_lanes(step)), jax.jit(jax.vmap(step))
    terminations = 0
    for _ in range(200):
        state, expected = sharded_step(state), vmapped_step(expected)
        terminations += int(expected.terminated.sum())
    assert terminations >= len(KEYS)
    assert same(state, expected)
