"""Many tables at once, on every device, with each lane refilled when its table ends.

The engine and every policy are separate compiled programs, so a policy compiles once whoever it
meets. The host queues them without waiting, and looks at the lanes only between rollouts.
"""

from collections.abc import Callable, Generator, Iterable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core import devices
from ..core.backend import rare
from ..core.env import State
from ..core.trees import blank, select
from .batch_policy import FEW_LANES, LanePlayer, group_players, limit_lane_count
from .rollout import RolloutState, Step, collect_rollout, loop_in_python
from .tables import DecisionRequest, Lane, Tables, TableSpec, close_lane

_ROLLOUT_STEPS = 8

# (tables, the state, its action, the state after) to something to note and whether to keep it.
Watch = Callable[[Tables, State, jax.Array, State], tuple[Any, jax.Array]]


class Ended(NamedTuple):
    """Tables that have been played."""

    fixture: TableSpec
    tally: np.ndarray  # int32[tables, fields of Tally, 4]
    noted: Any = None  # each note's table number, and the notes; by table and then by time


def lanes_for(tables: int, games: int) -> int:
    """More lanes keep the policies' chunks full. Each width compiles anew, so there are three."""
    usual = jax.local_device_count() * (4 * FEW_LANES if devices.on_cpu() else 8192)
    if tables <= usual // 4 < games:  # a few long tables, whose many steps should be cheap
        return usual // 4
    return usual if games < 64 * usual else 4 * usual


def play_in_lanes(
    tables: Tables,
    players: Mapping[int, LanePlayer],
    fixtures: Iterable[TableSpec],
    seed: int,
    count: int,
    capacity: int,
    watch: Watch | None,
    played: Callable[[int], None],
) -> Generator[Ended, None, list[TableSpec]]:
    """Yields tables as they end, from at most `count` lanes, and tells `played` of more games.

    `capacity` is the tokens that a seat's cache holds. Tables that overflow it are returned.
    """
    queue = _Queue(fixtures)
    if (first := queue.peek()) is None:
        return []
    count, overflowed = limit_lane_count(players, capacity, count), []
    seated, busy = select(first, np.zeros(count, int)), np.zeros(count, bool)
    games = np.zeros(count, int)  # finished at each lane's table
    lanes_per_device = count // jax.local_device_count()
    groups = group_players(tables.game, players, lanes_per_device, capacity)
    policy_states = tuple(group.init_state(lanes_per_device, capacity) for group in groups)
    env, buffer = _get_pmapped_tables(tables), _StepBuffer(count)
    idle = blank(jax.eval_shape(jax.vmap(partial(tables.start, np.uint32(0))), seated))
    lanes = devices.split(close_lane(idle))

    def record_step(step: Step) -> tuple[RolloutState, Any]:
        transition = step.before.lanes[0].state, step.actions, step.after.lanes[0].state
        return step.after, watch and _get_recorder(tables, watch)(*transition)

    while busy.any() or queue.peek() is not None:
        fresh = queue.fill(seated, ~busy)
        busy |= fresh
        # Copies, because `seated` changes while the device may still be reading.
        given = devices.split(jax.tree.map(np.copy, (fresh, seated)))
        present = set(np.unique(seated.seating[busy]).tolist())
        ((lanes, *_), policy_states, _), outputs = collect_rollout(
            env,
            [group.restrict_to(present) for group in groups],
            RolloutState(env.refill(np.uint32(seed), (lanes, *given)), policy_states),
            _ROLLOUT_STEPS,
            record_step,
            loop_fn=loop_in_python,
        )
        status = lanes.state.terminated, lanes.state.game, lanes.overflowed, lanes.tally
        copied = jax.device_get((status, watch and _stack_steps(outputs)))
        (over, game, void, tally), notes = devices.join(copied)
        if watch:
            buffer.add(*notes)
        before, games = games * ~fresh, (game + over) * ~void
        played(int((games - before)[busy].sum()))
        ended, void = busy & over & ~void, busy & void
        busy &= ~ended & ~void
        if void.any():
            overflowed.append(select(seated, void))
            if watch:
                buffer.take(void, seated.number)
        if ended.any():
            noted = buffer.take(ended, seated.number) if watch else None
            yield Ended(select(seated, ended), tally[ended], noted)
    return overflowed


class _StepBuffer:
    """Each lane's notes on its current table, as records, so that a lane's are one slice."""

    def __init__(self, lanes: int) -> None:
        self._pages: list[list[np.ndarray]] = [[] for _ in range(lanes)]

    def add(self, notes: Any, kept: np.ndarray) -> None:
        """From a rollout's notes [lanes, steps], and whether to keep each."""
        leaves, self._shape = jax.tree.flatten(notes)
        records = np.empty(kept.shape, [("", leaf.dtype, leaf.shape[2:]) for leaf in leaves])
        for name, leaf in zip(records.dtype.names or (), leaves, strict=True):
            records[name] = leaf
        # As plain bytes, which numpy copies far faster than fields.
        self._dtype, plain = records.dtype, records.view(f"V{records.itemsize}")
        for lane in np.flatnonzero(kept.any(1)).tolist():
            self._pages[lane].append(plain[lane, kept[lane]])

    def take(self, lanes: np.ndarray, tables: np.ndarray) -> tuple[np.ndarray, Any]:
        """Removes the notes of the lanes marked, and gives them after their tables' numbers."""
        taken = [np.concatenate(self._pages[lane]) for lane in np.flatnonzero(lanes)]
        for lane in np.flatnonzero(lanes):
            self._pages[lane] = []
        records = np.concatenate(taken).view(self._dtype)
        notes = jax.tree.unflatten(
            self._shape, [records[name] for name in records.dtype.names or ()]
        )
        return np.repeat(tables[lanes], [len(each) for each in taken]), notes


class _Queue:
    """The tables that have yet to start."""

    def __init__(self, fixtures: Iterable[TableSpec]) -> None:
        self._rest = (fixture for fixture in fixtures if len(fixture.number))
        self._head = next(self._rest, None)

    def peek(self) -> TableSpec | None:
        return self._head

    def fill(self, seated: TableSpec, free: np.ndarray) -> np.ndarray:
        """Writes tables into the free lanes of `seated`, and marks those that got one."""
        # The devices take tables in turn, so that a few keep all of them busy.
        in_turn = devices.split(np.arange(len(free))).T.ravel()
        lanes = waiting = in_turn[free[in_turn]]
        while len(waiting) and self._head is not None:
            taken = min(len(waiting), len(self._head.number))
            for ours, theirs in zip(*map(jax.tree.leaves, (seated, self._head)), strict=True):
                ours[waiting[:taken]] = theirs[:taken]
            waiting, left = waiting[taken:], select(self._head, slice(taken, None))
            self._head = left if len(left.number) else next(self._rest, None)
        return np.isin(np.arange(len(free)), lanes[: len(lanes) - len(waiting)])


class _PmappedTables:
    """The host's `BatchEnv`. Its lanes come with their requests, so that a step is one call."""

    def __init__(self, tables: Tables) -> None:
        def refill(seed: jax.Array, own: tuple[Lane, jax.Array, TableSpec]) -> Any:
            lane, is_new, spec = own
            lane = rare(is_new, tables.start, (seed, spec), lane, chunk=64)
            return lane, *tables.get_request(lane)

        def advance(lane: Lane, action: jax.Array) -> Any:
            lane = tables.advance(lane, action)
            return lane, *tables.get_request(lane)

        self.refill = devices.parallel(jax.vmap(refill, (None, 0)))
        self._advance = devices.over_lanes(advance)

    def get_requests(self, lanes: Any) -> tuple[DecisionRequest, jax.Array]:
        return lanes[1:]

    def advance(self, lanes: Any, actions: jax.Array) -> Any:
        return self._advance(lanes[0], actions)


_get_pmapped_tables = cache(_PmappedTables)
# A list of each step's outputs to one tree [devices, lanes, steps].
_stack_steps = devices.over_lanes(lambda steps: jax.tree.map(lambda *x: jnp.stack(x), *steps))


@cache
def _get_recorder(tables: Tables, watch: Watch) -> Callable[..., Any]:
    return devices.over_lanes(partial(watch, tables))
