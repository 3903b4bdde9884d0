"""The arithmetic of reinforcement learning, on cases worked by hand."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mjjax.core import devices
from mjjax.core.errors import InputError
from mjjax.hangzhou.history import NO_EVENT
from mjjax.learn import losses
from mjjax.learn.packing import PADDING, PackCapacity, Packer
from mjjax.learn.reinforce_config import BranchConfig, PpoConfig, get_deadline
from mjjax.learn.rl import advantages, exploration
from mjjax.learn.rl.batch import (
    NO_ROOT,
    NO_ROW,
    TERMINAL,
    UNFINISHED,
    Batch,
    Counters,
    Episodes,
    GameResult,
    Labels,
    Root,
    init_episodes,
    link_episodes,
)
from mjjax.learn.rl.learner_policy import Decision
from mjjax.learn.rl.minibatches import NO_MINIBATCH, list_rows, plan_microbatches


@pytest.mark.parametrize(
    ("ratio", "advantage", "loss", "slope"),
    [(1.1, 2, -2.2, -2), (1.5, 2, -2.4, 0), (0.5, 2, -1, -2), (0.5, -2, 1.6, 0), (1.5, -2, 3, 2)],
)
def test_the_clipped_loss(ratio, advantage, loss, slope):
    found = jax.value_and_grad(losses.clipped_loss)(ratio, advantage, 0.2)
    assert found == pytest.approx((loss, slope))


def test_entropy_and_divergence_ignore_illegal_actions():
    even, skewed = np.append(np.log([[0.5, 0.5], [0.25, 0.75]]), [[-1e9]] * 2, 1)
    assert losses.entropy(even) == pytest.approx(np.log(2))
    assert losses.divergence(even, skewed) == pytest.approx(np.log(4 / 3) / 2, abs=1e-6)


def test_rank_bias():
    legal, scores = np.arange(6) < 5, np.array([0.3, 0.1, 0.3 + 1e-8, 0.9, 0.0, 5.0])
    assert exploration.rank_bias(scores, legal).tolist() == [0.25, -0.5, 0.25, 1, -1, 0]
    assert not exploration.rank_bias(scores, np.arange(6) < 1).any()


def test_sampling_follows_the_tilted_softmax():
    logits, actions = np.log([9.0, 1, 4, 16]), np.array([1, 2, 3, -1])
    tilt, keys = np.log([2.0, 1, 1, 99]), jax.random.split(jax.random.key(0), 4000)
    sample = jax.jit(jax.vmap(exploration.sample, (0, None, None, None, None)))
    drawn = sample(keys, logits, actions, 2.0, tilt)
    np.testing.assert_allclose(np.exp(drawn.log_q[0]), [0.25, 0.25, 0.5, 0], atol=1e-6)
    np.testing.assert_allclose(np.bincount(drawn.chosen) / 4000, [0.25, 0.25, 0.5], atol=0.03)
    assert (sample(keys, logits, actions, 0.0, tilt).chosen == 2).all()


def run_on_one_device(function):
    return jax.vmap(function, axis_name=devices.AXIS, axis_size=1)()[0]


def make_step(seat, row, rewards=None):
    """One lane's step. `row` is None for an opponent, and `rewards` end the game."""
    learner = SimpleNamespace(
        is_stored=jnp.array([row is not None]), rows=jnp.array([NO_ROW if row is None else row])
    )

    def make_state(game):
        fields = {"game": [game], "terminated": [False], "rewards": [rewards or [0.0] * 4]}
        state = SimpleNamespace(**{name: jnp.array(value) for name, value in fields.items()})
        return SimpleNamespace(lanes=SimpleNamespace(state=state), policy_states=[learner])

    requests = SimpleNamespace(view=SimpleNamespace(seat=jnp.array([seat])))
    return SimpleNamespace(before=make_state(0), requests=requests, after=make_state(bool(rewards)))


def test_gae_follows_each_seat_and_stops_at_the_end_of_a_game():
    """Seats 1 and 2 alternate until an opponent ends the game; seat 1 then starts another."""
    steps = [(1, 0), (2, 1), (1, 2), (2, 3), (0, None, [0.0, -64, 64, 0]), (1, 4), (1, 5)]
    episodes = init_episodes(1, 7)
    for step in steps:
        episodes = link_episodes(episodes, make_step(*step))
    assert episodes.next_row.tolist() == [2, 3, TERMINAL, TERMINAL, 5, UNFINISHED, UNFINISHED]
    values = jnp.array([0, 0.25, -0.5, 0.5, 0.25, 1, 9])
    batch = Batch(Decision(None, None, None, values, None), None, None, episodes)
    targets = advantages.compute_ppo_targets(batch, PpoConfig(updates=4, trace=0.5), 1)
    assert targets.advantage.tolist() == [-0.75, 0.5, -0.5, 0.5, 0.75, 0, 0]
    assert targets.value.tolist()[:5] == [-0.75, 0.75, -1, 1, 1]
    assert targets.weight.tolist() == [1, 1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("length", [1, 2, 37, 200])
def test_gae_equals_the_recurrence_on_shuffled_rows(length):
    random = np.random.default_rng(length)
    rows, values = random.permutation(length), random.normal(size=length).astype(np.float32)
    next_row, expected = np.empty(length, np.int32), np.empty(length)
    next_row[rows] = [*rows[1:], TERMINAL]
    following = 0.5
    for row in rows[::-1]:
        expected[row] = following - values[row]
        following = values[row] + 0.99 * expected[row]
    episodes = Episodes(None, jnp.array(next_row), jnp.full(length, 32.0))
    actual = advantages.compute_gae(episodes, jnp.array(values), 0.99)
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def make_branch_batch(tables, roots, games, root_rows, root_counts, **fields):
    tables, roots, games, root_rows, root_counts = map(
        jnp.array, (tables, roots, games, root_rows, root_counts)
    )
    counters = Counters.zeros()._replace(rows=len(tables), roots=len(root_rows))
    decisions = Decision(None, None, None, None, fields.pop("is_non_greedy", None))
    labels = Labels(tables, game=games, root=roots)
    return Batch(decisions, labels, counters, roots=Root(root_rows, root_counts), **fields)


@pytest.fixture
def paired():
    """Seat 1 at a table of three games, with roots in the second and third and a branch at each."""
    scores = np.array([999, -8, 160, 20, -60, 256, 9.0])
    results = GameResult(
        jnp.stack([-scores, scores, 0 * scores, 0 * scores], 1),
        winner=jnp.array([1, 0, 1, 1, 0, 1, 1]),
        fan=jnp.array([64, 32, 16, 2, 1, 8, 64]),
    )
    return make_branch_batch(
        *([0] * 5, [NO_ROOT, NO_ROOT, 0, 0, 1], [1, 2, 3, 3, 5], [0, 1], [5, 9]),
        is_non_greedy=jnp.arange(5) == 2,
        lengths=jnp.array([3]),
        results=results,
    )


def test_the_paired_advantage_and_its_weight(paired):
    config = BranchConfig(tables=4, credit="branch", multiplier=True)
    targets = advantages.compute_branch_targets(paired, config, 3)
    np.testing.assert_allclose(targets.advantage, [0, 0, -1, -1, 0.5], rtol=1e-6)
    # Both pairs hold the reference's 16 fan; an opponent's 32 does not count.
    np.testing.assert_allclose(targets.weight * 100 * 4 * 2 * 5 / 2, [0, 0, 2, 2, 3], rtol=1e-6)
    np.testing.assert_allclose(targets.scale * 0.064, 0.001 / 3, rtol=1e-6)


def test_only_a_non_greedy_root_gets_single_credit(paired):
    weight = advantages.compute_branch_targets(paired, BranchConfig(), 3).weight
    assert (weight > 0).tolist() == [0, 0, 1, 0, 0]


def test_the_outcome_multiplier():
    fan = np.array([4, 8, 16, 32, 128])
    assert advantages.get_outcome_multiplier(fan, fan).tolist() == [1, 2, 3, 4, 4]
    assert advantages.get_outcome_multiplier(0 * fan, fan).tolist() == [1, 1.5, 2, 2.5, 2.5]


def test_each_tables_roots_are_shared_evenly_among_the_updates():
    roots = np.arange(20)
    batch = make_branch_batch(roots % 2, roots, roots, roots, 4 * (roots // 2))
    assign = jax.jit(
        lambda key: run_on_one_device(lambda: advantages.assign_roots_to_updates(batch, key, 2))
    )
    assignments = np.stack([assign(jax.random.key(seed)) for seed in range(9)])
    assert (assignments.reshape(9, 10, 2).sum(1) == 5).all()
    assert len(np.unique(assignments, axis=0)) == 9


@pytest.mark.parametrize(("table_count", "update_count"), [(64, 4), (6, 3), (1, 1)])
def test_tables_are_shared_evenly_among_the_updates(table_count, update_count):
    batch, key = Batch(None, Labels(jnp.arange(table_count)), None), jax.random.key(0)
    updates = run_on_one_device(
        lambda: advantages.assign_tables_to_updates(batch, key, table_count, update_count)
    )
    assert np.bincount(updates).tolist() == [table_count // update_count] * update_count


@pytest.mark.parametrize("width", [1, 7, 64])
def test_microbatches_hold_each_minibatchs_rows_once(width):
    minibatches = np.random.default_rng(width).choice([NO_MINIBATCH, 0, 1, 3], (1, 50))
    units, offsets = plan_microbatches(list_rows(jnp.array(minibatches)), 4, width)
    for minibatch in range(4):
        rows = np.asarray(units[offsets[minibatch] : offsets[minibatch + 1]])
        assert rows[rows != PADDING].tolist() == np.flatnonzero(minibatches == minibatch).tolist()
        assert (rows == PADDING).sum() < width


@pytest.mark.parametrize(
    "wrong",
    [
        {"lag": 4},
        {"lag": 1, "kl": 0.01},
        {"lengths": ("9-3",)},
        {"lengths": ("many",)},
        {"tilts": (0,)},
        {"tilts": (1,) * 5},
        {"temperatures": (-1,)},
        {"learning_rate": float("nan")},
        {"tables": 10**7},
        {"pool": ()},
    ],
)
def test_bad_settings_are_refused(wrong):
    with pytest.raises(InputError):
        BranchConfig(**wrong)


@pytest.mark.parametrize("wrong", [{"ema": 1.0}, {"rollout_steps": 0}, {"trace": 1.5}])
def test_bad_ppo_settings_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        PpoConfig(**wrong)


@pytest.mark.parametrize("minutes", [0, -1, float("nan")])
def test_a_bad_time_limit_is_refused(minutes):
    with pytest.raises(InputError, match="minutes"):
        get_deadline(minutes)


def test_packs_hold_each_seats_whole_table_once():
    random = np.random.default_rng(0)
    segments = random.choice([4 * game + seat for game in range(10) for seat in (0, 3)], 400)
    masks, events = np.zeros((400, 18), np.uint8), np.full((10, 40), NO_EVENT + 1)
    packer = Packer(segments, masks, events, 2 * np.arange(5), np.full(5, 2))
    sequences = np.unique(4 * (segments // 8) + segments % 4)
    packs = packer.pack_sequences(sequences, PackCapacity(128, 448, 16, 16))
    assert len(packs) == 4
    assert sorted(np.concatenate([pack.rows[pack.rows >= 0] for pack in packs])) == [*range(400)]
    for pack in packs:
        rows, indices = (field[pack.rows >= 0] for field in (pack.rows, pack.game_indices))
        assert (4 * pack.games[indices] + pack.seats[indices] == segments[rows]).all()
        assert (pack.games[pack.opens[indices]] % 2 == 0).all()
        assert (np.diff(1000 * indices + rows) > 0).all()
