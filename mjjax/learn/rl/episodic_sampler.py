"""The sampler of whole tables and their branches, which lanes take from a queue of jobs.

A *job* is a table, or a branch from a root of one. Each decision of a reference table's learner
queues its branches at once, so that lanes are full while the references are still playing. Every
random number comes from a job's table, root and branch, never from its lane.
"""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...arena.rollout import RolloutState, Step, collect_rollout, loop_while
from ...arena.tables import Lane, close_lane, game_ended
from ...core.backend import Array, lookup, running_count, when
from ...core.batching import update_flagged_lanes
from ...core.trees import make_zeros, put, select
from ...core.turns import ALL_SEATS
from . import prefixes
from .batch import (
    NO_ROOT,
    NO_ROW,
    Batch,
    Counters,
    GameResult,
    Labels,
    Root,
    count_step,
    get_global_index,
    get_opponent_hands,
    init_episodes,
    link_episodes,
)
from .learner_policy import Exploration
from .prefixes import WINDOW, Prefixes
from .sampler import Sampler, SamplerInputs

_STREAMS_PER_ROOT = 128  # more than a root has branches


class _Start(NamedTuple):
    """A table's first position, or a root."""

    lane: Lane
    table: Array
    seats: Array  # bool[4] whose decisions are stored
    cursors: Any  # each cache's, [4 seats]


class _Job(NamedTuple):
    table: Array
    root: Array  # or NO_ROOT for a table
    result_offset: Array  # plus a game's index at its table, its index in `Batch.results`
    last_game: Array
    is_probe: Array  # until its first stored decision


class _Queue(NamedTuple):
    starts: _Start  # [tables + roots]
    table_count: Array  # those that are not padding
    started_count: Array
    jobs: _Job  # [lanes]
    batch: Batch  # without its decisions, which the learner's policy holds


@dataclasses.dataclass(frozen=True)
class EpisodicSampler(Sampler):
    branch_temperatures: tuple[float, ...] = ()  # none for PPO
    branch_tilts: tuple[float, ...] = ()
    explores_root_only: bool = False

    @property
    def prefixes(self) -> Prefixes:
        reference_count = self.sizes.tables * bool(self.branch_temperatures)
        return Prefixes(self.sizes.lanes, reference_count, self.sizes.tokens)

    @property
    def _chunk_size(self) -> int:
        """For the work of the few lanes that start, branch or end at a step."""
        return max(self.sizes.lanes // 8, 1)

    def sample_batch(self, inputs: SamplerInputs, carry: None) -> tuple[Batch, None]:
        state, _ = collect_rollout(
            self.env,
            (self._get_learner(inputs.members), *inputs.others),
            self._init_rollout(inputs),
            None,
            self._record_step,
            self._start_jobs,
            loop_while(self._has_work),
        )
        return state.extras.batch._replace(decisions=state.policy_states[0].decisions), None

    def _init_rollout(self, inputs: SamplerInputs) -> RolloutState:
        sizes, lanes, zero = self.sizes, self.make_idle_lanes(), jnp.int32(0)
        indices = get_global_index(jnp.arange(sizes.tables))
        tables, learner_seats = jax.vmap(self.source.start_table, (None, 0))(
            inputs.seed, inputs.first_table + indices
        )
        # Under PPO the learner learns in every seat that it has.
        seats = (learner_seats[:, None] == ALL_SEATS) | (not self.branch_temperatures)
        exploration = jax.eval_shape(self._get_exploration, select(lanes, 0), seats[0], zero)
        exploration, learner = (
            make_zeros(exploration, sizes.lanes),
            self._get_learner(inputs.members),
        )
        cache_sizes = sizes.tokens, self.prefixes.stored
        cache, (requests, _) = (
            learner.make_cache(sizes.lanes, *cache_sizes),
            self.env.get_requests(lanes),
        )
        buffer = learner.make_buffer(requests, exploration, cache, sizes.rows)
        learner_state = learner.init_state(exploration, cache, buffer)
        other_states = (other.init_state(sizes.lanes, *cache_sizes) for other in inputs.others)
        policy_states = self.prefixes.add_prefixes((learner_state, *other_states))
        cursors = prefixes.get_cursors(policy_states, 0 * indices)
        starts = _Start(tables, jnp.arange(sizes.tables), seats, cursors)
        starts = jax.tree.map(lambda x: jnp.concatenate([x, make_zeros(x[0], sizes.roots)]), starts)

        jobs = make_zeros(_Job(zero, zero, zero, zero, zero > 0), sizes.lanes)
        queue = _Queue(
            starts,
            (indices < sizes.total_tables).sum(dtype=jnp.int32),
            zero,
            jobs,
            self._init_batch(select(lanes, 0), tables.state.games),
        )
        return RolloutState(lanes, policy_states, queue)

    def _init_batch(self, lane: Lane, lengths: jax.Array) -> Batch:
        sizes, zero, tables = self.sizes, jnp.int32(0), self.source.tables
        branch_count = len(self.branch_temperatures) * sizes.roots
        game_count = sizes.tables * self.source.longest + WINDOW * branch_count
        hands = lane.state.table.hands[1:] if self.stores_opponent_hands else None
        hindsight, chronicle = None, ()
        if self.architecture.is_sequence_model:
            hindsight = jax.eval_shape(tables.game.annals.hindsight, lane.state.table, zero)
            chronicle = jax.eval_shape(tables.chronicle, lane.state, zero)
        return Batch(
            None,  # type: ignore[arg-type]
            make_zeros(Labels(zero, hands, zero, zero, zero > 0, hindsight), sizes.rows),
            Counters.zeros(),
            None if branch_count else init_episodes(sizes.lanes, sizes.rows),
            make_zeros(Root(zero, zero), sizes.roots) if branch_count else None,
            lengths,
            make_zeros(GameResult(lane.state.rewards, zero, zero), game_count),
            make_zeros(chronicle, game_count),
        )

    def _count_jobs(self, queue: _Queue) -> jax.Array:
        root_count = jnp.minimum(queue.batch.counters.roots, self.sizes.roots)
        return queue.table_count + len(self.branch_temperatures) * root_count

    def _has_work(self, state: RolloutState) -> jax.Array:
        is_waiting = state.extras.started_count < self._count_jobs(state.extras)
        is_playing = ~state.lanes.state.terminated.all()
        return (is_waiting | is_playing) & (state.extras.batch.counters.overflows == 0)

    def _start_jobs(self, state: RolloutState) -> RolloutState:
        """Idle lanes take the next jobs."""
        queue, (learner, *others), is_idle = (
            state.extras,
            state.policy_states,
            state.lanes.state.terminated,
        )
        numbers = queue.started_count + running_count(is_idle) - 1
        starts_job = is_idle & (numbers < self._count_jobs(queue))

        def start_chunk(indices: jax.Array, carry: Any) -> Any:
            start_jobs = jax.vmap(partial(self._start_job, queue))
            lane, job, exploration, cursors = start_jobs(numbers[indices])
            headers = self.prefixes.assign_areas(
                carry[1], indices, job.table, job.root == NO_ROOT, cursors
            )
            return put(carry[0], indices, (lane, job, exploration)), headers

        by_lane = state.lanes, queue.jobs, learner.exploration
        carry = by_lane, prefixes.get_headers(state.policy_states)
        (lanes, jobs, exploration), headers = update_flagged_lanes(
            starts_job, start_chunk, carry, self._chunk_size
        )
        policy_states = learner._replace(exploration=exploration), *others
        started_count = queue.started_count + starts_job.sum(dtype=jnp.int32)
        queue = queue._replace(started_count=started_count, jobs=jobs)
        return RolloutState(lanes, prefixes.with_headers(policy_states, headers), queue)

    def _start_job(self, queue: _Queue, number: jax.Array) -> tuple[Lane, _Job, Exploration, Any]:
        longest, branch_number = self.source.longest, number - queue.table_count
        root, branch = divmod(branch_number, max(len(self.branch_temperatures), 1))
        is_table = branch_number < 0
        start = select(queue.starts, jnp.where(is_table, number, self.sizes.tables + root))
        game = start.lane.state.game
        branch_offset = self.sizes.tables * longest + WINDOW * branch_number - game
        job = _Job(
            start.table,
            jnp.where(is_table, NO_ROOT, root),
            jnp.where(is_table, start.table * longest, branch_offset),
            jnp.where(is_table, longest, game + WINDOW) - 1,
            ~is_table & (branch == 0),
        )
        exploration = self._get_exploration(start.lane, start.seats, (1 + branch) * ~is_table)
        return start.lane, job, exploration, start.cursors

    def _get_exploration(self, lane: Lane, seats: jax.Array, variant: jax.Array) -> Exploration:
        """`variant` is zero for a table, or one more than a branch's index."""
        request, guide = self.source.tables.get_request(lane)[0], self.source.tables.game.guide
        temperatures = np.array([self.temperature, *self.branch_temperatures], np.float32)
        # Negative, so that it is none of the keys that the guide derives from a request's.
        stream = variant - _STREAMS_PER_ROOT * (1 + request.count)
        exploration = Exploration(seats, lookup(temperatures, variant), stream)
        if not (guide and self.branch_tilts):
            return exploration
        return exploration._replace(
            tilt_weight=lookup(np.array([0, *self.branch_tilts], np.float32), variant),
            profile=guide.start(request.key, jnp.maximum(variant - 1, 0), request.view),
        )

    def _record_step(self, step: Step) -> tuple[RolloutState, None]:
        queue = self._record_decisions(step, step.after.extras)
        queue = queue._replace(batch=self._record_games(step, queue))
        if queue.batch.episodes:
            batch = queue.batch._replace(episodes=link_episodes(queue.batch.episodes, step))
            return step.after._replace(extras=queue._replace(batch=batch)), None
        return self._limit_branches(step)._replace(extras=self._enqueue_roots(step, queue)), None

    def _record_decisions(self, step: Step, queue: _Queue) -> _Queue:
        jobs, batch, learner = queue.jobs, queue.batch, step.after.policy_states[0]
        before, annals = step.before.lanes.state, self.source.tables.game.annals
        hands = get_opponent_hands(step) if self.stores_opponent_hands else None
        hindsight = batch.labels.hindsight and jax.vmap(annals.hindsight)(
            before.table, step.actions
        )
        game = jobs.result_offset + before.game
        labels = Labels(jobs.table, hands, game, jobs.root, jobs.is_probe, hindsight)
        batch = batch._replace(
            labels=put(batch.labels, learner.rows, labels),
            counters=count_step(batch.counters, step),
        )
        jobs = jobs._replace(is_probe=jobs.is_probe & ~learner.is_stored)
        return queue._replace(jobs=jobs, batch=batch)

    def _record_games(self, step: Step, queue: _Queue) -> Batch:
        batch, before, after = queue.batch, step.before.lanes.state, step.after.lanes.state
        has_ended = game_ended(before, after)
        games = jnp.where(has_ended, queue.jobs.result_offset + before.game, NO_ROW)
        results = GameResult(after.rewards, after.outcome.winner, after.outcome.fan)

        def record_chronicles(lanes: jax.Array, chronicles: Any) -> Any:
            new = jax.vmap(self.source.tables.chronicle)(*select((before, step.actions), lanes))
            return put(chronicles, games[lanes], new)

        chronicles = batch.chronicles and update_flagged_lanes(
            has_ended, record_chronicles, batch.chronicles, self._chunk_size
        )
        return batch._replace(results=put(batch.results, games, results), chronicles=chronicles)

    def _enqueue_roots(self, step: Step, queue: _Queue) -> _Queue:
        """Keeps each reference's position from just before its learner decided."""
        batch, learner = queue.batch, step.after.policy_states[0]
        is_root = learner.is_stored & (queue.jobs.root == NO_ROOT)
        roots = jnp.where(is_root, batch.counters.roots + running_count(is_root) - 1, NO_ROW)

        def store_chunk(lanes: jax.Array, starts: _Start) -> _Start:
            by_lane = step.before.lanes, queue.jobs.table, learner.exploration.seats
            cursors = prefixes.get_cursors(step.before.policy_states, lanes)
            return put(
                starts, self.sizes.tables + roots[lanes], _Start(*select(by_lane, lanes), cursors)
            )

        root_count = batch.counters.roots + is_root.sum(dtype=jnp.int32)
        return queue._replace(
            starts=update_flagged_lanes(is_root, store_chunk, queue.starts, self._chunk_size),
            batch=batch._replace(
                roots=put(batch.roots, roots, Root(learner.rows, step.requests.count)),
                counters=batch.counters._replace(roots=root_count),
            ),
        )

    def _limit_branches(self, step: Step) -> RolloutState:
        """Ends each branch's exploration after its root or its first game, and its play later."""
        (lanes, (learner, *others), queue), before = step.after, step.before.lanes.state
        is_branch, is_over = queue.jobs.root != NO_ROOT, lanes.state.game > queue.jobs.last_game
        if self.explores_root_only:
            stops_exploring = is_branch & learner.is_stored
            # A branch that takes the argmax at its root would only repeat its reference.
            is_over |= stops_exploring & ~lookup(learner.decisions.is_non_greedy, learner.rows)
        else:
            stops_exploring = is_branch & game_ended(before, lanes.state)
        seats = learner.exploration.seats & ~stops_exploring[:, None]
        learner = learner._replace(exploration=learner.exploration._replace(seats=seats))
        lanes = jax.vmap(lambda closes, lane: when(closes, close_lane(lane), lane))(is_over, lanes)
        return RolloutState(lanes, (learner, *others), queue)
