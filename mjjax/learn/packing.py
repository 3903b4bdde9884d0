"""Whole tables, or their branches, as training units of one static shape, planned on the host.

A *segment* is one seat's game, and a *sequence* one seat's table. A *pack* holds several sequences,
or several branches with the sequences that they fork from.
"""

import bisect
from collections.abc import Iterator, Sequence
from operator import add, gt
from typing import Any, NamedTuple

import numpy as np

from ..core.backend import Array
from ..core.tiles import SEATS
from ..core.trees import stack
from ..hangzhou.actions import ACTIONS
from ..hangzhou.history import NO_EVENT
from ..hangzhou.requests import is_compound
from .dataset import Dataset

PADDING = -1
SLICE = 16  # divides a pack's requests
# A training set's smallest capacity, in the proportions of competent play, and its increments.
_MINIMUM = np.array([128, 448, 16, 8])
_INCREMENT = np.array([SLICE, 32, 2, SLICE])


class PackCapacity(NamedTuple):
    """No sequence or branch needs more, so none is ever truncated."""

    decisions: int
    events: int
    games: int
    compounds: int  # decisions with a second request
    prefix: int = 0  # decisions that only the branches' history needs


class SharedPrefix(NamedTuple):
    """The sequences of a pack whose rows are those of their branches."""

    rows: Array  # [capacity.prefix] as in `Packs`
    game_indices: Array  # [capacity.prefix]
    forks: Array  # [capacity.games] the index in `rows` of a branch's root, or PADDING


class Packs(NamedTuple):
    """Every leaf leads with [packs]. Games go by sequence, and rows by game and then by time."""

    games: Array  # [capacity.games] numbers in the set, then PADDING
    seats: Array  # [capacity.games]
    opens: Array  # [capacity.games] the index in the pack of the sequence's first game
    rows: Array  # [capacity.decisions] numbers in the set, then PADDING
    game_indices: Array  # [capacity.decisions] the index in the pack of the row's game
    prefix: Any = ()

    @classmethod
    def make_empty(cls, capacity: PackCapacity, has_prefix: bool) -> "Packs":
        by_game, by_row, by_prefix = (
            np.full(length, PADDING, np.int32)
            for length in (capacity.games, capacity.decisions, capacity.prefix)
        )
        prefix = SharedPrefix(by_prefix, by_prefix, by_game) if has_prefix else ()
        return cls(by_game, by_game, by_game, by_row, by_row, prefix)


class Branches(NamedTuple):
    """All [branches]."""

    segment: np.ndarray
    sequence: np.ndarray  # of its reference
    fork_row: np.ndarray  # the reference's decision at its root


class Packer:
    """Segment `4 * game + seat` and sequence `4 * table + seat` number what it packs."""

    def __init__(
        self,
        row_segments: np.ndarray,  # [rows] each segment's rows are in order of time
        masks: np.ndarray,  # uint8[rows, actions / 8]
        event_kinds: np.ndarray,  # [games, events]
        first_games: np.ndarray,  # [tables]
        lengths: np.ndarray,  # [tables]
    ) -> None:
        self._row_segments, self._first_games, self._lengths = row_segments, first_games, lengths
        self._row_order = np.argsort(row_segments, kind="stable")
        decisions, compounds = (
            np.bincount(row_segments, weights, SEATS * len(event_kinds)).astype(int)
            for weights in (None, is_compound(np.unpackbits(masks, 1, ACTIONS).view(bool)))
        )
        self._row_starts = np.append(0, decisions.cumsum())
        events = (event_kinds != NO_EVENT).sum(1).repeat(SEATS)
        # Sizes have the fields of PackCapacity as their last axis.
        self._segment_sizes = np.stack(
            [decisions, events, 1 + 0 * events, compounds, 0 * events], 1
        )
        totals = self._segment_sizes.reshape(len(event_kinds), SEATS, -1).cumsum(0)
        totals = np.concatenate([0 * totals[:1], totals])
        sizes = totals[first_games + lengths] - totals[first_games]
        self.sequence_sizes = sizes.reshape(SEATS * len(lengths), -1)

    def pack_sequences(self, sequences: np.ndarray, capacity: PackCapacity) -> list[Packs]:
        fractions = (self.sequence_sizes[sequences] / np.maximum(capacity, 1)).max(1)
        return [self._lay_out(capacity, own) for own in best_fit(sequences, fractions)]

    def measure_branches(
        self, branches: Branches, events_seen: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sizes [branches, fields] of each branch, and of its sequence as a prefix."""
        sizes, prefixes = (
            self._segment_sizes[branches.segment],
            self.sequence_sizes[branches.sequence],
        )
        last_rows = self._row_order[self._row_starts[branches.segment + 1] - 1]
        sizes[:, 1] = events_seen[last_rows] - events_seen[branches.fork_row]
        return sizes, prefixes[:, [4, 1, 2, 4, 0]]  # its decisions count as prefix only

    def pack_branches(
        self, branches: Branches, events_seen: np.ndarray, capacity: PackCapacity
    ) -> Iterator[Packs]:
        """`branches` go by sequence. `events_seen` [rows] counts the events before each row."""
        sizes, prefix_sizes = self.measure_branches(branches, events_seen)
        sequences, members, used = list[int](), list[tuple[int, int]](), [0] * len(capacity)
        columns = *branches, sizes, sizes + prefix_sizes
        for segment, sequence, fork_row, size, full_size in zip(*(c.tolist() for c in columns)):
            used = list(map(add, used, size if sequences[-1:] == [sequence] else full_size))
            if any(map(gt, used, capacity)):
                yield self._lay_out(capacity, sequences, members)
                sequences, members, used = [], [], full_size
            sequences += [sequence] * (sequences[-1:] != [sequence])
            members.append((segment, fork_row))
        if members:
            yield self._lay_out(capacity, sequences, members)

    def _lay_out(
        self,
        capacity: PackCapacity,
        sequences: Sequence[int],
        branches: Sequence[tuple[int, int]] = (),  # each one's segment and fork row
    ) -> Packs:
        tables, seats = np.divmod(sequences, SEATS)
        lengths = self._lengths[tables]
        segments = SEATS * _expand_ranges(self._first_games[tables], lengths) + seats.repeat(
            lengths
        )
        opens = (lengths.cumsum() - lengths).repeat(lengths)
        rows, game_indices, _ = self._get_rows(segments)
        prefix: Any = ()
        if branches:
            own_segments, fork_rows = np.transpose(branches)
            forks = (rows == fork_rows[:, None]).argmax(1)
            prefix = SharedPrefix(
                _pad_indices(rows, capacity.prefix),
                _pad_indices(game_indices, capacity.prefix),
                _pad_indices(np.append([PADDING] * len(segments), forks), capacity.games),
            )
            opens = np.append(opens, opens[game_indices[forks]])
            rows, game_indices, row_counts = self._get_rows(own_segments)
            game_indices += len(segments)
            # A branch of one row may not have been played on, and has seen only its reference.
            own_segments = np.where(row_counts == 1, self._row_segments[fork_rows], own_segments)
            segments = np.append(segments, own_segments)
        by_game = [
            _pad_indices(field, capacity.games) for field in (*np.divmod(segments, SEATS), opens)
        ]
        by_row = [_pad_indices(field, capacity.decisions) for field in (rows, game_indices)]
        return Packs._make([*by_game, *by_row, prefix])

    def _get_rows(self, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The segments' rows, each row's index in `segments`, and each segment's row count."""
        row_counts = self._segment_sizes[segments, 0]
        rows = self._row_order[_expand_ranges(self._row_starts[segments], row_counts)]
        return rows, np.arange(len(segments)).repeat(row_counts), row_counts


def pack_tables(
    data: Dataset, parts: list[np.ndarray]
) -> tuple[PackCapacity, Packs, list[np.ndarray]]:
    """Packs each part's tables apart. Parts come as row numbers, and return as pack numbers."""
    rows, first_games = data.rows, np.flatnonzero(np.diff(data.tables, prepend=-1))
    lengths = np.diff(first_games, append=len(data.tables))
    segments = SEATS * rows.game + rows.view.seat
    packer = Packer(segments, rows.mask, data.chronicles.events.kind, first_games, lengths)
    sizes = np.maximum(-(-packer.sequence_sizes.max(0)[:4] // _INCREMENT) * _INCREMENT, _MINIMUM)
    sizes[1:] = np.maximum(sizes[1:], sizes[0] * _MINIMUM[1:] // _MINIMUM[0])
    capacity = PackCapacity(*(sizes + -sizes % _INCREMENT).tolist())

    packs, numbers = list[Packs](), []
    for part in parts:
        sequences = np.unique(SEATS * data.tables[rows.game[part]] + rows.view.seat[part])
        new = packer.pack_sequences(np.random.RandomState(0).permutation(sequences), capacity)
        numbers.append(np.arange(len(packs), len(packs) + len(new), dtype=np.int32))
        packs += new
    return capacity, stack(packs), numbers


def _expand_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The concatenation of `range(start, start + length)` for each pair."""
    return np.arange(lengths.sum()) + (starts - lengths.cumsum() + lengths).repeat(lengths)


def _pad_indices(values: np.ndarray, length: int) -> np.ndarray:
    padded = np.full(length, PADDING, np.int32)
    padded[: len(values)] = values
    return padded


def best_fit(items: np.ndarray, sizes: np.ndarray) -> list[list[int]]:
    """Fills each bin of size one with the largest item that still fits, again and again."""
    by_size: dict[float, list[int]] = {}
    for item, size in zip(items.tolist(), sizes.tolist(), strict=True):
        by_size.setdefault(size, []).append(item)
    left, bins = sorted(by_size), []
    while left:
        chosen, free = [], 1.0
        while (place := bisect.bisect_right(left, free) - 1) >= 0:
            size = left[place]
            chosen.append(by_size[size].pop())
            free -= size
            if not by_size[size]:
                del left[place]
        bins.append(chosen)
    return bins
