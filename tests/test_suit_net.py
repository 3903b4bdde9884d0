"""The suit network and its layout."""

import dataclasses
from functools import cache
from importlib import import_module

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from mjjax.core import moves
from mjjax.core.errors import InputError
from mjjax.core.suit_layout import PLANE_UNIT
from mjjax.core.tiles import NO_TILE
from mjjax.core.trees import select, stack
from mjjax.core.view import NO_DISCARD
from mjjax.deploy.demo import play_game
from mjjax.deploy.export import export
from mjjax.deploy.portable import exported_agent
from mjjax.games import GAMES
from mjjax.hangzhou.suit_layout import TABLE_SIZE
from mjjax.nets.catalogue import PRESETS
from mjjax.store.network import Network, arrays_of
from mjjax.store.specs import load_network
from mjjax.store.warm_start import initialize_from_compact

for_each_game = pytest.mark.parametrize("game_name", list(GAMES))
apply_model = jax.jit(lambda model, observations: model(observations))


@cache
def sample_positions(game_name):
    """Views and observations on numpy, from two games in which the seats claim when they can."""
    game, views = GAMES[game_name], []
    rules = game.make().rules

    def choose_action(view):
        legal = np.flatnonzero(rules.legal_mask(view, rules.fan(view)))
        if len(legal) > 1:
            views.append(view)
        return int(legal[-1])

    play_game(rules, choose_action, seed=0, games=2)
    views = views[:: len(views) // 12]
    return views, stack([game.layout("suits").observe(view) for view in views])


@cache
def build_small_network(game_name, noise=0.0):
    _, config = PRESETS[f"{game_name}-suits"]
    sizes = {"width": 16, "depth": 1, "tile_width": 4, "head_width": 8, "head_depth": 2}
    network = Network.new(GAMES[game_name], dataclasses.replace(config, **sizes))
    random = np.random.default_rng(0)
    arrays = {
        name: array + noise * random.standard_normal(array.shape, np.float32)
        for name, array in network.arrays.items()
    }
    return dataclasses.replace(network, arrays=arrays)


@for_each_game
def test_layout_is_equal_on_numpy_and_jax(game_name, monkeypatch):
    views, expected = sample_positions(game_name)
    module = import_module(f"mjjax.{game_name}.suit_layout")

    def observe(view, choices):
        # The `choices` layout has its own tests and is slow to compile.
        monkeypatch.setattr(module, "observe_choices", lambda _: choices)
        return module.observe_suits(view)

    actual = jax.jit(jax.vmap(observe))(stack(views), expected)
    for actual_field, expected_field in zip(actual, expected, strict=True):
        assert actual_field.dtype == expected_field.dtype
        np.testing.assert_allclose(actual_field, expected_field, atol=1e-6)
    with jax.enable_x64():
        shapes = jax.eval_shape(jax.vmap(observe), stack(views), expected)
    assert [field.dtype for field in shapes] == [field.dtype for field in expected]


@for_each_game
def test_planes_match_the_view(game_name):
    views, observations = sample_positions(game_name)
    assert observations.planes[..., 22:30].any()
    for index, view in enumerate(views):
        observation = select(observations, index)
        planes = observation.planes.reshape(36, -1)[:34].T.astype(int)
        river, expected = view.river[view.river != NO_DISCARD].tolist(), np.zeros((3, 4, 34))
        for position, code in enumerate(river):
            weights = PLANE_UNIT, max(25 - len(river) + position, 0), max(24 - position // 3, 0)
            expected[:, (code - int(view.seat)) % 4, code // 4] += weights
        np.testing.assert_array_equal(planes[10:22], expected.reshape(12, 34))
        np.testing.assert_array_equal(planes[:4].sum(0), PLANE_UNIT * view.counts)
        kinds = GAMES[game_name].action_kinds[observation.action]
        discards = observation.tile[(kinds == moves.DISCARD) & (observation.action >= 0)]
        assert view.counts[discards].all()
        assert (observation.tile[observation.action < 0] == NO_TILE).all()


def test_table_inputs_are_zero_in_a_single_game():
    views, observations = sample_positions("hangzhou")
    assert observations.extra[:, -TABLE_SIZE:].any()
    view = views[0]._replace(context=views[0].context._replace(games=np.int32(1)))
    assert not GAMES["hangzhou"].layout("suits").observe(view).extra[-TABLE_SIZE:].any()
    assert not build_small_network("hangzhou").arrays["trunk/extra_input"].any()


@for_each_game
def test_new_network_has_prior_logits_and_uniform_hands(game_name):
    _, observations = sample_positions(game_name)
    output = apply_model(build_small_network(game_name).module(dtype=jnp.bfloat16), observations)
    assert {field.dtype for field in output} == {np.dtype(np.float32)}
    logits = np.take_along_axis(np.asarray(output.logits), observations.action, 1)
    assert (logits == observations.prior)[observations.action >= 0].all()
    assert not output.value.any()
    np.testing.assert_allclose(output.opponent_hands.sum(2), observations.hand_sizes, rtol=1e-4)


@for_each_game
def test_initialization_from_compact_preserves_logits(game_name, tmp_path):
    _, observations = sample_positions(game_name)
    compact = load_network(f"weights:{game_name}")
    initialize_from_compact(build_small_network(game_name, 0.1), compact).save(tmp_path / "a.npz")
    actual = apply_model(Network.load(tmp_path / "a.npz").module(), observations).logits
    np.testing.assert_allclose(
        actual, apply_model(compact.module(), observations).logits, atol=1e-5
    )


def test_initialization_rejects_mismatched_networks():
    network, compact = build_small_network("mcr"), load_network("weights:hangzhou")
    with pytest.raises(InputError, match="plays hangzhou, not mcr"):
        initialize_from_compact(network, compact)
    with pytest.raises(InputError, match="compact_network must read"):
        initialize_from_compact(network, network)
    with pytest.raises(InputError, match="suit_network must read"):
        initialize_from_compact(compact, compact)
    with pytest.raises(InputError, match="hangzhou's suits layout"):
        Network.new(compact.game, network.config)


def test_trunk_is_equivariant_to_suit_permutations():
    _, observations = sample_positions("mcr")
    trunk, order = build_small_network("mcr", 0.1).module().trunk, [2, 0, 1, 3]
    tokens = np.asarray(apply_model(trunk, observations))
    permuted = apply_model(trunk, observations._replace(planes=observations.planes[:, order]))
    np.testing.assert_allclose(permuted, tokens[:, order], atol=1e-5)
    assert np.abs(permuted - tokens).max() > 0.1


def test_gradients_reach_every_parameter_after_one_step():
    _, observations = sample_positions("hangzhou")
    graph, state = nnx.split(build_small_network("hangzhou").module())

    @jax.jit
    @jax.grad
    def compute_gradients(state):
        output = nnx.merge(graph, state)(observations, training=True)
        return sum(((field - 1) ** 2).mean() for field in output)

    state = jax.tree.map(lambda x, dx: np.asarray(x) - 0.1 * dx, state, compute_gradients(state))
    for name, gradient in arrays_of(compute_gradients(state)).items():
        assert np.isfinite(gradient).all(), name
        assert gradient.any(), name


@pytest.mark.parametrize(("game_name", "target"), [("mcr", "numpy"), ("hangzhou", "torch")])
def test_export_matches_the_network(game_name, target, tmp_path):
    network, (_, observations) = build_small_network(game_name, 0.1), sample_positions(game_name)
    export(network, tmp_path / "bot", target)  # includes the parity check of the logits
    with exported_agent(tmp_path / "bot") as agent:
        kit = import_module("mjjax_runtime.nets.kit")
        actual = kit.call(agent.members[0].model, observations)
    for field, expected in zip(actual, apply_model(network.module(), observations), strict=True):
        np.testing.assert_allclose(field, expected, atol=0.02)
