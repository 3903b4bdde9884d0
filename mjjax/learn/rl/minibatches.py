"""Groups a batch into minibatches, and those into microbatches of one static shape.

A *unit* is a row or, for a sequence model, a pack. Only packs are planned on the host.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ...core import devices
from ...core.backend import Array
from ...core.choices import SLOTS
from ...core.tiles import SEATS
from ...core.trees import select, stack
from ..distributed import get_global_maximum
from ..packing import PADDING, SLICE, Branches, PackCapacity, Packer, Packs
from .batch import Batch

NO_MINIBATCH = -1
PACK_DECISIONS = 128  # at most, by default: attention within a pack costs its size squared
_EVENTS_PER_DECISION = 3.5


class Units(NamedTuple):
    index: Array  # int32[n] a row, or one of `packs`
    minibatch: Array  # int32[n] or NO_MINIBATCH
    packs: Packs | None = None
    size: Array = None  # int32[n] at most SLOTS; like sizes share a microbatch


class Microbatches(NamedTuple):
    units: Array  # int32[capacity, width] indices, then PADDING
    offsets: Array  # int32[minibatches + 1] where each minibatch starts in `units`


def list_rows(minibatches: jax.Array, legal_counts: Array = 0) -> Units:
    """From each row's minibatch in each pass over the batch, [passes, rows]."""
    sizes = jnp.broadcast_to(legal_counts, minibatches.shape)
    return Units(
        jnp.indices(minibatches.shape)[1].ravel(), minibatches.ravel(), None, sizes.ravel()
    )


def plan_microbatches(units: Units, minibatch_count: int, width: int) -> Microbatches:
    keys = jnp.where(units.minibatch == NO_MINIBATCH, minibatch_count, units.minibatch)
    sizes = 0 if units.size is None else units.size
    keys, indices = jax.lax.sort_key_val((SLOTS + 1) * keys + sizes, units.index)
    keys //= SLOTS + 1
    starts = jnp.searchsorted(keys, jnp.arange(minibatch_count + 1))
    offsets = jnp.append(0, jnp.cumsum(-(-jnp.diff(starts) // width)))
    capacity = len(keys) // width + minibatch_count
    positions = width * offsets[keys] + jnp.arange(len(keys)) - starts[keys]
    positions = jnp.where(keys < minibatch_count, positions, capacity * width)
    flat = jnp.full(capacity * width, PADDING).at[positions].set(indices, mode="drop")
    return Microbatches(flat.reshape(capacity, width), offsets)


class _PackingInputs(NamedTuple):
    minibatches: Array  # [passes, rows]
    games: Array  # [rows]
    seats: Array
    tables: Array
    roots: Array
    events_seen: Array
    masks: Array
    row_count: Array
    event_kinds: Array  # [games, events]
    lengths: Array  # [tables]
    root_rows: Array  # [roots] or None


class PackPlanner:
    def __init__(self, longest: int, decisions: int, has_branches: bool) -> None:
        self._longest, self._pack_count = longest, 1
        decisions += -decisions % SLICE
        table = max(decisions, 16 * longest)
        scored, prefix = (decisions, table) if has_branches else (table, 0)
        games = 16 + longest + scored * has_branches
        events = int(_EVENTS_PER_DECISION * (scored + prefix))
        self.usual_capacity = PackCapacity(scored, events, games, SLICE, prefix)

    def plan_packs(self, batch: Batch, minibatches: jax.Array) -> tuple[Units, PackCapacity]:
        """For all local devices. `minibatches` is [devices, passes, rows]."""
        decisions, labels = batch.decisions, batch.labels
        by_row = labels.game, decisions.observation.seat, labels.table, labels.root
        inputs = _PackingInputs(
            *(minibatches, *by_row, labels.hindsight.seen, decisions.mask, batch.counters.rows),
            *(batch.chronicles.events.kind, batch.lengths, batch.roots and batch.roots.row),
        )
        inputs = jax.device_get(inputs)
        planners = [
            _DevicePlanner(select(inputs, device), self._longest)
            for device in range(len(inputs.row_count))
        ]
        needed = get_global_maximum(np.max([own.get_largest_size() for own in planners], 0))
        sizes = np.array(self.usual_capacity)
        while (needed > sizes).any():
            sizes *= 2
        capacity = PackCapacity(*sizes.tolist())
        plans = [own.pack_minibatches(capacity) for own in planners]
        # Each new count compiles the update again, so it only grows, and with a margin.
        if (pack_count := int(get_global_maximum(max(map(len, plans))))) > self._pack_count:
            self._pack_count = 2 * pack_count
        units = stack([self._pad_plan(plan, capacity, bool(batch.roots)) for plan in plans])
        return devices.shard_to_devices(units), capacity

    def _pad_plan(
        self, plan: list[tuple[int, Packs]], capacity: PackCapacity, has_prefix: bool
    ) -> Units:
        filler = NO_MINIBATCH, Packs.make_empty(capacity, has_prefix)
        minibatches, packs = stack(plan + [filler] * (self._pack_count - len(plan)))
        return Units(np.arange(self._pack_count, dtype=np.int32), np.int32(minibatches), packs)


class _DevicePlanner:
    def __init__(self, inputs: _PackingInputs, longest: int) -> None:
        rows, self._inputs = slice(int(inputs.row_count)), inputs
        self._segments = SEATS * inputs.games[rows] + inputs.seats[rows]
        self._sequences = SEATS * inputs.tables[rows] + inputs.seats[rows]
        self._minibatches = inputs.minibatches[:, rows]
        first_games = longest * np.arange(len(inputs.lengths))
        self._packer = Packer(
            self._segments, inputs.masks[rows], inputs.event_kinds, first_games, inputs.lengths
        )

    def get_largest_size(self) -> np.ndarray:
        """[fields of PackCapacity] what the largest sequence, or branch with its prefix, needs."""
        if self._inputs.root_rows is None:
            return self._packer.sequence_sizes.max(0)
        branches = self._get_branches((self._minibatches != NO_MINIBATCH).any(0))
        sizes, prefix_sizes = self._packer.measure_branches(branches, self._inputs.events_seen)
        return (sizes + prefix_sizes).max(0, initial=0)

    def pack_minibatches(self, capacity: PackCapacity) -> list[tuple[int, Packs]]:
        plan = []
        for minibatch in np.unique(self._minibatches[self._minibatches != NO_MINIBATCH]).tolist():
            is_member = (self._minibatches == minibatch).any(0)
            packs: Any
            if self._inputs.root_rows is None:
                packs = self._packer.pack_sequences(np.unique(self._sequences[is_member]), capacity)
            else:
                branches = self._get_branches(is_member)
                packs = self._packer.pack_branches(branches, self._inputs.events_seen, capacity)
            plan += [(minibatch, pack) for pack in packs]
        return plan

    def _get_branches(self, is_member: np.ndarray) -> Branches:
        """Those with a row marked in `is_member` [rows], by sequence."""
        rows = np.flatnonzero(is_member)
        rows = rows[np.unique(self._segments[rows], return_index=True)[1]]
        rows = rows[np.argsort(self._sequences[rows], kind="stable")]
        fork_rows = self._inputs.root_rows[self._inputs.roots[rows]]
        return Branches(self._segments[rows], self._sequences[rows], fork_rows)
