"""RL on a Transformer: shared prefixes, directions, and the learner's packs."""

import dataclasses

import jax
import numpy as np
import pytest
from helpers import opened_transformer

from mjjax.core.errors import InputError
from mjjax.core.trees import select
from mjjax.learn.reinforce import Reinforcement
from mjjax.learn.reinforce_config import BRANCH_RECIPES, PpoConfig
from mjjax.learn.rl.batch import NO_ROOT, UNFINISHED
from mjjax.learn.rl.prefixes import WINDOW

# The first branch takes the argmax.
CONFIG = dataclasses.replace(
    BRANCH_RECIPES["report"],
    tables=2,
    lengths=("3", "2"),
    temperatures=(0, 1.5, 1.25),
    tilts=(0, 0, 1.5),
    pool=("start", "rule:fast-hu"),
    lanes=16,
    microbatch=64,
)


@pytest.fixture(scope="module")
def sampled():
    trainer = Reinforcement(opened_transformer(), CONFIG)
    return trainer, *trainer.sample_experience(trainer.init_state())


def get_device_rows(trainer, experience, device):
    """A device's batch and targets, and each row's branch: -1 for a reference or an unused row."""
    batch, targets, _ = select(jax.device_get(experience), device)
    first_game = trainer.sampler.sizes.tables * trainer.sampler.source.longest
    is_branch = np.asarray(batch.is_filled) & (batch.labels.root != NO_ROOT)
    return batch, targets, np.where(is_branch, (batch.labels.game - first_game) // WINDOW % 3, -1)


@pytest.mark.parametrize("device", [0, 1])
def test_an_argmax_branch_repeats_its_reference_from_the_shared_prefix(sampled, device):
    trainer, _, experience = sampled
    batch, targets, branches = get_device_rows(trainer, experience, device)
    assert targets.advantage.any()
    assert not targets.advantage[branches == 0].any()
    log_q, is_reference = batch.decisions.behaviour.log_q, batch.labels.root == NO_ROOT
    for root, first_row in enumerate(batch.roots.row[: batch.counters.roots]):
        is_later = np.arange(len(log_q)) >= first_row
        expected = is_reference & is_later & (batch.labels.game == batch.labels.game[first_row])
        repeated = (branches == 0) & (batch.labels.root == root)
        np.testing.assert_allclose(log_q[repeated], log_q[expected], atol=1e-5)
    assert batch.labels.game[is_reference].max() == batch.lengths[0] - 1


def test_only_a_weighted_branch_is_tilted(sampled):
    trainer, _, experience = sampled
    batch, _, branches = get_device_rows(trainer, experience, 0)
    behaviour = batch.decisions.behaviour
    assert not behaviour.tilt[branches < 2].any()
    assert np.abs(behaviour.tilt[branches == 2]).max() == 1.5
    assert set(behaviour.temperature[branches == 1]) == {1.5}


def test_the_learner_recomputes_the_sampled_probabilities_and_spares_the_other_heads(sampled):
    trainer, state, experience = sampled
    before = trainer.get_network(state).arrays
    state, (losses, *_) = trainer.update_weights(state, experience)
    branch_rows = sum((get_device_rows(trainer, experience, d)[2] >= 0).sum() for d in range(2))
    assert losses.rows.sum() == branch_rows
    first, second = losses.ratio_error / losses.rows
    assert first < 1e-6 < second
    after = trainer.get_network(state).arrays
    unmoved = {name.partition("/")[0] for name in before if (before[name] == after[name]).all()}
    assert unmoved == {"value", "counts"}
    with jax.transfer_guard("disallow"):  # the packing plan is transferred explicitly
        trainer.update_weights(state, experience)


def test_ppo_plays_whole_tables_and_recomputes_their_probabilities():
    network = opened_transformer()
    config = PpoConfig(tables=4, lengths=("2",), lanes=1, updates=2, anchor=0.0, microbatch=256)
    trainer = Reinforcement(network, config)
    state, experience = trainer.sample_experience(trainer.init_state())
    finished_rows = (np.asarray(experience.batch.episodes.next_row) != UNFINISHED).sum()
    state, (losses, counters, _) = trainer.update_weights(state, experience)
    assert (counters.games, counters.rows, losses.rows.sum()) == (8, finished_rows, finished_rows)
    assert losses.ratio_error[0] / losses.rows[0] < 1e-6
    assert (trainer.get_network(state).arrays["value/bias"] != network.arrays["value/bias"]).all()


def test_a_batch_whose_caches_cannot_fit_is_refused_at_once():
    with pytest.raises(InputError, match="lower --tables"):
        Reinforcement(
            opened_transformer(), dataclasses.replace(CONFIG, tables=2**20, lengths=("18",))
        )
