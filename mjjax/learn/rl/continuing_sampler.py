"""PPO's sampler: a fixed number of steps of tables that restart, and outlive the iteration."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...arena.rollout import RolloutState, Step, collect_rollout
from ...arena.tables import Lane
from ...core.backend import Array
from ...core.batching import update_flagged_lanes
from ...core.tiles import SEATS
from ...core.trees import make_zeros, put, select
from .architecture import Params
from .batch import (
    Batch,
    Counters,
    Episodes,
    Labels,
    count_step,
    get_global_index,
    get_opponent_hands,
    init_episodes,
    link_episodes,
)
from .learner_policy import Exploration
from .sampler import Sampler, SamplerInputs

_LANES_PER_RESTART = 32  # a game takes some 60 steps, so one chunk usually restarts all that end


class RunningTables(NamedTuple):
    """[lanes]. Lane i of all devices' n plays the tables numbered i, i + n, i + 2n and so on."""

    lanes: Lane
    next_numbers: Array  # int32[]


class SamplerCarry(NamedTuple):
    tables: RunningTables
    # The last batch's `Decision`s, whose memory the next reuses; None while a batch holds them.
    buffer: Any


class _Records(NamedTuple):
    next_numbers: Array
    labels: Labels
    episodes: Episodes
    counters: Counters


@dataclasses.dataclass(frozen=True)
class ContinuingSampler(Sampler):
    step_count: int

    def init_carry(self, first_table: jax.Array, params: Params) -> SamplerCarry:
        numbers = first_table + get_global_index(jnp.arange(self.sizes.lanes))
        lanes, learner = self.make_idle_lanes(), self._get_learner(select(params, None))
        requests, _ = self.env.get_requests(lanes)
        buffer = learner.make_buffer(requests, self._get_exploration(), None, self.sizes.rows)
        return SamplerCarry(RunningTables(lanes, numbers), buffer)

    def sample_batch(
        self, inputs: SamplerInputs, carry: SamplerCarry
    ) -> tuple[Batch, SamplerCarry]:
        lane_count, row_capacity, (tables, buffer) = self.sizes.lanes, self.sizes.rows, carry
        learner = self._get_learner(inputs.members)
        learner_state = learner.init_state(self._get_exploration(), None, buffer)
        hands = tables.lanes.state.table.hands[0, 1:] if self.stores_opponent_hands else None
        records = _Records(
            tables.next_numbers,
            make_zeros(Labels(jnp.int32(0), hands), row_capacity),
            init_episodes(lane_count, row_capacity),
            Counters.zeros(),
        )
        (lanes, (policy_state, *_), records), _ = collect_rollout(
            self.env,
            (learner, *inputs.others),
            RolloutState(tables.lanes, (learner_state, *[()] * len(inputs.others)), records),
            self.step_count,
            self._record_step,
            partial(self._restart_tables, inputs.seed),
        )
        batch = Batch(policy_state.decisions, records.labels, records.counters, records.episodes)
        return batch, SamplerCarry(RunningTables(lanes, records.next_numbers), None)

    def _get_exploration(self) -> Exploration:
        """The learner samples in every seat that it has."""
        exploration = Exploration(np.ones(SEATS, bool), np.float32(self.temperature), np.int32(0))
        return jax.tree.map(
            lambda x: jnp.broadcast_to(x, (self.sizes.lanes, *x.shape)), exploration
        )

    def _restart_tables(self, seed: jax.Array, state: RolloutState) -> RolloutState:
        total_tables, numbers = self.sizes.total_tables, state.extras.next_numbers
        is_used = get_global_index(jnp.arange(self.sizes.lanes)) < total_tables
        restarts = state.lanes.state.terminated & is_used

        def start_chunk(indices: jax.Array, lanes: Lane) -> Lane:
            new_lanes, _ = jax.vmap(self.source.start_table, (None, 0))(seed, numbers[indices])
            return put(lanes, indices, new_lanes)

        chunk_size = max(self.sizes.lanes // _LANES_PER_RESTART, 1)
        return state._replace(
            lanes=update_flagged_lanes(restarts, start_chunk, state.lanes, chunk_size),
            extras=state.extras._replace(next_numbers=numbers + total_tables * restarts),
        )

    def _record_step(self, step: Step) -> tuple[RolloutState, None]:
        records, rows = step.after.extras, step.after.policy_states[0].rows
        hands = get_opponent_hands(step) if self.stores_opponent_hands else None
        records = records._replace(
            labels=put(records.labels, rows, Labels(jnp.arange(self.sizes.lanes), hands)),
            episodes=link_episodes(records.episodes, step),
            counters=count_step(records.counters, step),
        )
        return step.after._replace(extras=records), None
