"""What each sampled decision is credited with, and which update learns from it. On the device."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...core.backend import Array, lookup
from ...core.tiles import SEATS
from ...nets.output import VALUE_UNIT
from ..reinforce_config import BranchConfig, PpoConfig
from .batch import NO_ROOT, TERMINAL, UNFINISHED, Batch, Episodes, get_global_index
from .prefixes import WINDOW

# By the most fan that the learner won on either side: under 8, 8, 16, and 32 or more.
_MULTIPLIERS = np.array([[1, 1.5, 2, 2.5], [1, 2, 3, 4]], np.float32)  # for A <= 0, and A > 0
_GAE_DOUBLINGS = 8  # a seat makes fewer than 2**8 decisions in a game
_TABLES_PER_BLOCK = 8  # consecutive tables are on different devices, which then share the work


class LossTargets(NamedTuple):
    """All float32[rows]. Scores are over VALUE_UNIT."""

    weight: Array  # zero for a row that is not learnt from
    advantage: Array
    scale: Array  # of the entropy bonus and the KL penalty, which are given in points
    value: Array


def compute_gae(episodes: Episodes, values: jax.Array, gae_lambda: float) -> jax.Array:
    """A(t) = r(t) + V(t + 1) - V(t) + lambda A(t + 1), along each seat's own decisions in a game.

    An UNFINISHED row only supplies its value to the one before. Schulman et al., 2016.
    """
    next_row, has_next = episodes.next_row, episodes.next_row >= 0
    following = jnp.where(next_row == TERMINAL, episodes.reward / VALUE_UNIT, values[next_row])

    # A parallel scan over linked rows: after k rounds, each row holds its first 2**k terms.
    def double_terms(_: jax.Array, carry: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        total, decay, target = carry
        return total + decay * total[target], decay * decay[target], target[target]

    errors = jnp.where(next_row == UNFINISHED, 0, following - values)
    carry = errors, gae_lambda * has_next.astype(jnp.float32), jnp.maximum(next_row, 0)
    return jax.lax.fori_loop(0, _GAE_DOUBLINGS, double_terms, carry)[0]


def compute_ppo_targets(batch: Batch, config: PpoConfig, game_count: float) -> LossTargets:
    """`game_count` is about how many games all devices' batches hold."""
    assert batch.episodes and config.updates and config.trace is not None  # noqa: PT018
    values = batch.decisions.value
    advantage = compute_gae(batch.episodes, values, config.trace)
    weight = (batch.episodes.next_row != UNFINISHED) * config.updates / (SEATS * game_count)
    return LossTargets(weight, advantage, jnp.full_like(values, 1 / VALUE_UNIT), values + advantage)


def get_outcome_multiplier(advantage: jax.Array, fan: jax.Array) -> jax.Array:
    level = (fan[:, None] >= np.array([8, 16, 32])).sum(1)
    return jnp.asarray(_MULTIPLIERS)[(advantage > 0).astype(jnp.int32), level]


def compute_branch_targets(batch: Batch, config: BranchConfig, longest: int) -> LossTargets:
    """A = (the branch's score - the reference's) / (64 N), over one window of games."""
    assert batch.roots and batch.results and config.updates and config.tables  # noqa: PT018
    labels, results = batch.labels, batch.results
    is_branch = batch.is_filled & (labels.root != NO_ROOT)
    seats = (batch.roots.count[labels.root] % SEATS)[:, None]
    reference_game, length = labels.game[batch.roots.row[labels.root]], batch.lengths[labels.table]
    is_played = (reference_game % longest)[:, None] + np.arange(WINDOW) < length[:, None]
    windows = (jnp.stack([labels.game, reference_game])[..., None] + np.arange(WINDOW)) * is_played
    branch_score, reference_score = (results.changes[windows, seats] * is_played).sum(2)
    advantage = is_branch * (branch_score - reference_score) / (VALUE_UNIT * length)
    if config.credit == "root":
        advantage *= batch.decisions.is_non_greedy  # the others were not played on

    root_counts = jax.ops.segment_sum(
        (batch.is_filled & ~is_branch).astype(jnp.int32), labels.table, len(batch.lengths)
    )
    weight = is_branch * (config.updates / (100 * config.tables * len(config.temperatures)))
    weight /= jnp.maximum(root_counts[labels.table], 1)
    if config.multiplier:
        fan = results.fan[windows] * (results.winner[windows] == seats) * is_played
        weight *= get_outcome_multiplier(advantage, fan.max((0, 2)))
    weight *= (advantage != 0) | bool(config.entropy or config.anchor)
    return LossTargets(weight, advantage, 1 / (VALUE_UNIT * length), jnp.zeros_like(weight))


def assign_tables_to_updates(
    batch: Batch, key: jax.Array, table_count: int, update_count: int
) -> jax.Array:
    """Each row's update [rows]. Tables are shuffled by global index, and assigned whole."""
    block_size = math.gcd(_TABLES_PER_BLOCK, max(table_count // update_count, 1))
    by_block = jax.random.permutation(key, -(-table_count // block_size)) % update_count
    return lookup(by_block, get_global_index(batch.labels.table) // block_size)


def assign_roots_to_updates(batch: Batch, key: jax.Array, update_count: int) -> jax.Array:
    """Each row's update [rows]. Every table's roots are shuffled and shared out evenly."""
    assert batch.roots
    indices = jnp.arange(len(batch.roots.row))
    tables = get_global_index(batch.labels.table[batch.roots.row])

    def draw_priority(table: jax.Array, count: jax.Array) -> jax.Array:
        return jax.random.bits(jax.random.fold_in(jax.random.fold_in(key, table), count))

    priorities = jax.vmap(draw_priority)(tables, batch.roots.count)
    tables = jnp.where(indices < batch.counters.roots, tables, -1)
    order = jnp.lexsort((priorities, tables))
    ranks = indices - jnp.searchsorted(tables[order], tables[order])
    by_root = jnp.zeros_like(indices).at[order].set((ranks + tables[order]) % update_count)
    return by_root[batch.labels.root]
