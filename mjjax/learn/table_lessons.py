"""Lessons of whole tables, and the Transformer's pass over them.

The history is encoded once, each decision sees the prefix before its own token, and gradients flow
through all of it.
"""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..arena.rows import Rows
from ..core import devices
from ..core.backend import first_set, lookup
from ..core.errors import InputError
from ..core.game import Game
from ..core.tiles import SEATS, unpack
from ..core.trees import select
from ..core.view import View, around, unseen
from ..hangzhou import requests
from ..hangzhou.hindsight import Chronicle, recalled
from ..hangzhou.history import MOST_EVENTS, NO_EVENT
from ..hangzhou.memory import told_events
from ..nets.output import VALUE_UNIT
from ..nets.transformer.history import Recall
from ..nets.transformer.model import Outputs, Transformer
from .augment import draw_renaming, rename_row
from .cloning_config import CloningConfig
from .dataset import Dataset
from .lessons import Lesson, Syllabus
from .packing import PADDING, SLICE, PackCapacity, Packs, pack_tables


class PackedTables(NamedTuple):
    """What a lesson's rows belong to. Every leaf leads with [packs]."""

    packs: Packs
    chronicles: Chronicle  # [capacity.games]
    prefix: Any = ()  # `Rows` [capacity.prefix], if the packs have a prefix


@dataclasses.dataclass(frozen=True)
class TableLessons:
    """Lessons whose unit is a pack."""

    game: Game
    units: int  # in a batch, over all devices
    capacity: PackCapacity

    @classmethod
    def of(cls, data: Dataset, config: CloningConfig) -> tuple["TableLessons", Syllabus]:
        if not data.chronicles:
            raise InputError("the set has no history of its tables; make it again with mjjax data")
        capacity, packs, (training, held) = pack_tables(
            data, list(data.split(config.validation_share))
        )
        held = np.random.RandomState(0).permutation(held)
        enough = np.searchsorted(
            (packs.rows[held] != PADDING).sum(1).cumsum(), config.validation_rows
        )
        lessons = cls(data.game, devices.round_up(-(-config.batch // capacity.decisions)), capacity)
        return lessons, Syllabus((data.rows, data.chronicles, packs), training, held[: enough + 1])

    def gather(self, arrays: tuple[Rows, Chronicle, Packs], units: jax.Array) -> Lesson:
        """Negative numbers are padding."""
        rows, chronicles, packs = arrays
        packs = select(packs, units)
        tables = PackedTables(
            packs, select(chronicles, packs.games), packs.prefix and select(rows, packs.prefix.rows)
        )
        filled = packs.rows != PADDING
        # Padding repeats the pack's own rows, since a ResNet's BatchNorm counts it.
        indices = np.arange(self.capacity.decisions) % filled.sum(1, keepdims=True)
        rows = select(rows, jnp.take_along_axis(packs.rows, indices, 1).ravel())
        real = filled & (units >= 0)[:, None]
        return Lesson(rows, real.ravel() * rows.hindsight.weight, tables)

    def augment(self, lesson: Lesson, keys: jax.Array, config: CloningConfig) -> Lesson:
        """Renames each pack's tiles alike, its history included."""
        symmetries = self.game.symmetries()

        def renamed(rows: Rows, chronicles: Chronicle, key: jax.Array) -> tuple[Rows, Chronicle]:
            renaming = draw_renaming(symmetries, key, config.chances)
            rows = jax.vmap(partial(rename_row, symmetries), (0, None))(rows, renaming)
            return rows, chronicles.renamed(renaming)

        rows, chronicles = jax.vmap(renamed)(
            self._by_pack(lesson.rows), lesson.tables.chronicles, keys
        )
        return Lesson(_flat(rows), lesson.weight, lesson.tables._replace(chronicles=chronicles))

    def views(self, lesson: Lesson) -> View:
        """The rows' views, each with its history as it then was."""

        def in_pack(rows: Rows, tables: PackedTables) -> View:
            indices, opens = (
                tables.packs.game_indices,
                tables.packs.opens[tables.packs.game_indices],
            )
            return jax.vmap(recalled, (0, 0, None, 0, 0, 0))(
                rows.view,
                rows.hindsight.seen,
                tables.chronicles,
                indices,
                opens,
                _twins(tables.packs)[indices],
            )

        return _flat(jax.vmap(in_pack)(self._by_pack(lesson.rows), lesson.tables))

    def outputs(
        self, model: Transformer, lesson: Lesson, request: requests.Request, recompute: bool = False
    ) -> Outputs:
        """`request` is each row's, made from `views`."""
        by_pack = self._by_pack((request, lesson.rows, lesson.masks(self.game)))
        by_pack += (lesson.tables,)
        in_pack = partial(_pack_outputs, model, self.capacity, recompute)
        return _flat(jax.vmap(in_pack)(*by_pack))

    def hidden_labels(self, lesson: Lesson) -> tuple[jax.Array, jax.Array]:
        """Each row's value [], and counts [34, 4] in the next three hands and in the wall."""

        def of_row(row: Rows, changes: jax.Array) -> tuple[jax.Array, jax.Array]:
            others = lookup(row.hindsight.hands, around(row.view)[1:])
            counts = unpack(jnp.vstack([others, unseen(row.view) - others.sum(0)])).T
            return changes[row.view.seat] / (VALUE_UNIT * row.view.context.base), counts

        packs, chronicles, _ = lesson.tables
        changes = jax.vmap(lookup)(chronicles.settlement.changes, packs.game_indices)
        return jax.vmap(of_row)(lesson.rows, _flat(changes))

    def _by_pack(self, tree: Any) -> Any:
        return jax.tree.map(
            lambda leaf: leaf.reshape(-1, self.capacity.decisions, *leaf.shape[1:]), tree
        )


def _flat(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), tree)


def _pack_outputs(
    model: Transformer,
    capacity: PackCapacity,
    recompute: bool,
    request: requests.Request,
    rows: Rows,
    masks: jax.Array,
    tables: PackedTables,
) -> Outputs:
    # The kong requests of compound decisions follow the others, at the same boundaries.
    compound = requests.is_compound(masks) & (tables.packs.rows != PADDING)
    extra = first_set(compound, capacity.compounds)
    second = select(requests.kong_request(request), extra)
    both = jax.tree.map(lambda *parts: jnp.concatenate(parts), request, second)
    recall = None
    if model.config.history:
        entries, *numbers = _recall(model, capacity, recompute, request, rows, tables)
        recall = Recall(entries, *jax.tree.map(lambda each: jnp.append(each, each[extra]), numbers))
    on_cpu = devices.on_cpu()
    outputs = (
        _in_slices(model, both, recall) if recompute and on_cpu else model(both, recall, recompute)
    )
    composed = jax.vmap(requests.compose)(
        outputs.logits[extra % capacity.decisions],
        outputs.logits[capacity.decisions :],
        masks[extra],
    )
    outputs = select(outputs, slice(capacity.decisions))
    target = jnp.where(extra < 0, capacity.decisions, extra)
    return outputs._replace(logits=outputs.logits.at[target].set(composed, mode="drop"))


def _in_slices(model: Transformer, request: requests.Request, recall: Recall | None) -> Outputs:
    """Recomputes a few requests at a time. On a CPU, XLA undoes a checkpoint outside a loop."""

    @jax.checkpoint
    def of_slice(given: tuple[requests.Request, Any]) -> Outputs:
        return model(given[0], recall and given[1]._replace(entries=recall.entries))

    each = request, recall and recall._replace(entries=())
    sliced = jax.tree.map(lambda leaf: leaf.reshape(-1, SLICE, *leaf.shape[1:]), each)
    return _flat(jax.lax.map(of_slice, sliced))


def _twins(packs: Packs) -> jax.Array:
    """For each game [games], the place of the one that it branches from, or its own."""
    own = jnp.arange(len(packs.games))
    if not packs.prefix:
        return own
    return jnp.where(
        packs.prefix.forks == PADDING, own, packs.prefix.game_indices[packs.prefix.forks]
    )


def _recall(
    model: Transformer,
    capacity: PackCapacity,
    recompute: bool,
    request: requests.Request,
    rows: Rows,
    tables: PackedTables,
) -> Recall:
    """Lays a pack's events and decisions out as one sequence of tokens, and encodes it."""
    assert model.history is not None
    packs, chronicles, prefix = tables
    decided = request.tiles, request.asked, rows.hindsight, packs.game_indices
    happened = (chronicles.events.kind != NO_EVENT) & (packs.games != PADDING)[:, None]
    if prefix:
        with jax.named_scope("features"):
            asked = jax.vmap(partial(requests.request_of, with_memory=False))(prefix.view)
        earlier = asked.tiles, asked.asked, prefix.hindsight, packs.prefix.game_indices
        decided = jax.tree.map(lambda *parts: jnp.concatenate(parts), earlier, decided)
    tiles, asked, hindsight, indices = decided
    real, in_game = indices != PADDING, indices == np.arange(capacity.games)[:, None]
    skipped = jnp.zeros(capacity.games, jnp.int32)
    if prefix:  # a branch has only the events from its first decision to its last
        forked, index = packs.prefix.forks != PADDING, np.arange(MOST_EVENTS)
        skipped = forked * hindsight.seen[packs.prefix.forks]
        last = (in_game * hindsight.seen).max(1)
        happened &= ~forked[:, None] | (index >= skipped[:, None]) & (index < last[:, None])

    # Decisions and events are each in order, so a token's number is a count of both before it.
    length, numbers = capacity.events + len(indices), np.arange(capacity.events)
    sources = first_set(happened.ravel(), capacity.events)  # [events]
    events_before, decisions_before = (_before(each.sum(1)) for each in (happened, in_game))
    seen = jnp.where(real, (events_before - skipped)[indices] + hindsight.seen, length)
    decision_at, event_at = seen + _before(real), numbers + (seen <= numbers[:, None]).sum(1)
    start_of = events_before + decisions_before  # [games] the token that starts each
    first_of = start_of[packs.opens]  # [games] the token that starts each one's table
    fork_of = jnp.where(forked, decision_at[packs.prefix.forks], start_of) if prefix else start_of

    events = jax.tree.map(lambda leaf: leaf.ravel(), chronicles.events)
    game_of = sources // MOST_EVENTS  # a place in the pack
    told = told_events(events, sources, packs.seats[game_of])._replace(
        game=chronicles.game[game_of]
    )
    hands = unpack(chronicles.opening_hands[game_of, packs.seats[game_of] % SEATS])
    features = requests.event_features(told, chronicles.games[game_of], hands)
    decisions = model.history.decision_tokens(tiles, asked, hindsight.taken)
    token_at = jnp.append(jnp.where(sources < 0, length, event_at), decision_at)

    def laid_out(of_events: jax.Array, of_decisions: jax.Array, otherwise: jax.Array) -> jax.Array:
        return otherwise.at[token_at].set(jnp.concatenate([of_events, of_decisions]), mode="drop")

    blank, token = jnp.zeros((length, decisions.shape[1])), jnp.arange(length)
    tokens = laid_out(model.history.event_tokens(features), decisions, blank)
    first, fork, resumes = (
        laid_out(each[game_of], each[indices], token) for each in (first_of, fork_of, start_of)
    )
    visible = (token >= first[:, None]) & (token <= token[:, None])
    visible &= (token < fork[:, None]) | (token >= resumes[:, None])
    _, entries = model.encode(tokens, token - first - (resumes - fork), visible, (), recompute)

    real = real[capacity.prefix :]
    by_game = first_of, start_of[_twins(packs)], *(fork_of, start_of) * bool(prefix)
    first, game_start, *forks = (each[packs.game_indices] * real for each in by_game)
    return Recall(
        entries, first, game_start, jnp.where(real, decision_at[capacity.prefix :], 1), *forks
    )


def _before(counts: jax.Array) -> jax.Array:
    return jnp.cumsum(counts) - counts
