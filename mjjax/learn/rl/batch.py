"""What one device samples in an iteration, and the records that all samplers keep alike."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from ...arena.rollout import Step
from ...arena.tables import game_ended
from ...core import devices
from ...core.backend import Array, lookup
from ...core.tiles import SEATS
from ...core.trees import put
from ...core.turns import ALL_SEATS
from ...core.view import around
from .learner_policy import Decision

NO_ROOT = -1
NO_ROW = 2**31 - 1  # out of bounds, so that a write to it is dropped
UNFINISHED, TERMINAL = -1, -2  # in place of a next row


class Labels(NamedTuple):
    """What is known of a stored decision besides the policy's view. Unused fields are None."""

    table: Array  # int32[] its index on this device
    opponent_hands: Array = None  # [3, 4] packed
    game: Array = None  # int32[] its game's index in `Batch.results`
    root: Array = None  # int32[] its branch's index in `Batch.roots`, or NO_ROOT
    is_probe: Array = None  # whether it is the first decision of a root's first branch
    hindsight: Any = None  # for a sequence model


class Episodes(NamedTuple):
    """Links each seat's stored decisions within a game, for GAE."""

    last_rows: Array  # int32[lanes, 4] or NO_ROW
    next_row: Array  # int32[rows] or UNFINISHED or TERMINAL
    reward: Array  # float32[rows] in points, at a terminal row


class GameResult(NamedTuple):
    changes: Array  # float32[4]
    winner: Array
    fan: Array


class Root(NamedTuple):
    row: Array  # its reference's decision
    count: Array  # that decision's `DecisionRequest.count`, which also gives its seat


class Counters(NamedTuple):
    """All int32[]. Rows and roots are counted even beyond their capacities."""

    rows: Array
    roots: Array
    overflows: Array  # lanes whose key/value cache was too small, at the last step
    lane_steps: Array
    active_lane_steps: Array
    games: Array

    @classmethod
    def zeros(cls) -> "Counters":
        return cls(*[jnp.int32(0)] * len(cls._fields))


class Batch(NamedTuple):
    decisions: Decision  # [rows]
    labels: Labels  # [rows]
    counters: Counters
    episodes: Episodes | None = None  # for PPO
    roots: Root | None = None  # [roots] for branches
    lengths: Array = None  # int32[tables] if tables are played whole, like the rest
    results: GameResult | None = None  # [tables x longest], then [WINDOW] for each branch
    chronicles: Any = ()  # the same games, for a sequence model

    @property
    def is_filled(self) -> jax.Array:
        """bool[rows]."""
        return jnp.arange(len(self.labels.table)) < self.counters.rows

    @property
    def legal_counts(self) -> jax.Array:
        """int32[rows]."""
        return (self.decisions.behaviour.actions >= 0).sum(1, dtype=jnp.int32)


def get_global_index(local_index: Array) -> jax.Array:
    """Devices take an iteration's tables in turn."""
    return local_index * jax.lax.axis_size(devices.AXIS) + jax.lax.axis_index(devices.AXIS)


def init_episodes(lane_count: int, row_capacity: int) -> Episodes:
    last_rows = jnp.full((lane_count, SEATS), NO_ROW, jnp.int32)
    return Episodes(last_rows, jnp.full(row_capacity, UNFINISHED), jnp.zeros(row_capacity))


def link_episodes(episodes: Episodes, step: Step) -> Episodes:
    learner, after = step.after.policy_states[0], step.after.lanes.state
    is_actor = learner.is_stored[:, None] & (step.requests.view.seat[:, None] == ALL_SEATS)
    previous_rows = jnp.where(is_actor, episodes.last_rows, NO_ROW).min(1)
    next_row = put(episodes.next_row, previous_rows, learner.rows)
    last_rows = jnp.where(is_actor, learner.rows[:, None], episodes.last_rows)
    has_ended = game_ended(step.before.lanes.state, after)[:, None]
    terminal_rows = jnp.where(has_ended, last_rows, NO_ROW)
    return Episodes(
        jnp.where(has_ended, NO_ROW, last_rows),
        put(next_row, terminal_rows, jnp.int32(TERMINAL)),
        put(episodes.reward, terminal_rows, after.rewards),
    )


def get_opponent_hands(step: Step) -> jax.Array:
    """[lanes, 3, 4] packed: a label for the loss, which no policy receives."""
    seats = jax.vmap(around)(step.requests.view)[:, 1:]
    return jax.vmap(lookup)(step.before.lanes.state.table.hands, seats)


def count_step(counters: Counters, step: Step) -> Counters:
    before, after = step.before.lanes.state, step.after.lanes
    return counters._replace(
        rows=step.after.policy_states[0].row_count,
        overflows=after.overflowed.sum(dtype=jnp.int32),
        lane_steps=counters.lane_steps + len(before.terminated),
        active_lane_steps=counters.active_lane_steps + (~before.terminated).sum(dtype=jnp.int32),
        games=counters.games + game_ended(before, after.state).sum(dtype=jnp.int32),
    )
