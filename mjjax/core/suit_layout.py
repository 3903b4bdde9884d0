"""The `suits` layout: the `choices` layout, with raw tile planes by suit."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from . import moves
from .backend import Array, lookup, namespace
from .choices import Choices, vector
from .tiles import COPIES, DEALT, KINDS, NO_TILE, board, unpack
from .view import (
    CLAIMED,
    KONG_ADDED,
    View,
    around,
    by_seat_and_tile,
    discard_count,
    has_drawn,
    is_answering,
    must_move,
    unseen,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

PLANE_COUNT = 32
PLANE_UNIT = 16  # the int8 value of a set flag
UNSEEN_PLANES = slice(COPIES, 2 * COPIES)
SHARED_EXTRA_SIZE = 22  # the entries of `extra` that every game has
_MAX_WEIGHT = 24  # of one discard in a plane, so that the sum over four copies fits int8
_THRESHOLDS = np.arange(1, COPIES + 1, dtype=np.int8)[:, None]


class SuitObservation(NamedTuple):
    """Its first four fields are those of `Choices`, so a compact network can also read it."""

    action: Array  # int16[slots]
    prior: Array  # float32[slots]
    features: Array  # float32[slots, features]
    context: Array  # float32[context]
    tile: Array  # int8[slots] the action's tile; `view.tile` for Pass and Win; NO_TILE as padding
    planes: Array  # int8[4 suits, 9 ranks, PLANE_COUNT]
    hand_sizes: Array  # int8[3] the concealed tile counts of the next three seats
    extra: Array  # float32[extra] scalars that `context` omits


def build_observation(
    view: View,
    choices: Choices,
    action_tiles: Array,
    game_planes: Array,
    game_extra: Sequence[Array],
) -> SuitObservation:
    """`action_tiles` is [slots], and `game_planes` is [2, 34] with values from 0 to 4."""
    xp, seats = namespace(view.hand), around(view)
    tile = xp.where(choices.action > moves.WIN, action_tiles, view.tile)
    tile = xp.where(choices.action < 0, NO_TILE, tile).astype(np.int8)
    kinds = lookup(view.melds.kind, seats)  # [4 seats, 4 slots]
    meld_counts = (kinds != moves.NO_MELD).sum(1, dtype=np.int32)
    hand_sizes = DEALT - 3 * meld_counts + must_move(view._replace(seat=seats))
    extra = [
        meld_counts[:, None] >= np.arange(2, 4, dtype=np.int32),
        moves.is_kong(kinds).sum(1),
        (kinds == moves.CONCEALED_KONG).sum(1),
        *(has_drawn(view), is_answering(view), view.phase == CLAIMED, view.phase == KONG_ADDED),
        has_drawn(view) & view.replacement,
        discard_count(view) / np.float32(32),
        *game_extra,
    ]
    planes = _build_planes(view, game_planes)
    return SuitObservation(
        *(choices.action, choices.prior, choices.features, choices.context),
        *(tile, planes, hand_sizes[1:].astype(np.int8), vector(extra)),
    )


def _build_planes(view: View, game_planes: Array) -> Array:
    """int8[4, 9, PLANE_COUNT]; docs/training.md lists the planes."""
    xp, seats = namespace(view.hand), around(view)
    kinds, tiles = lookup(view.melds.kind, seats), lookup(view.melds.tile, seats)
    discards, recency, earliness = _encode_river(view)
    in_play = xp.stack([has_drawn(view), is_answering(view)])[:, None]
    groups = [  # each [planes, 34]
        PLANE_UNIT * (unpack(view.hand) >= _THRESHOLDS),
        PLANE_UNIT * (unpack(unseen(view)) >= _THRESHOLDS),
        PLANE_UNIT * (in_play & (view.tile == np.arange(KINDS, dtype=np.int32))),
        *(PLANE_UNIT * discards, recency, earliness),
        PLANE_UNIT * unpack(moves.melded(kinds * (kinds == moves.CHOW), tiles)),
        PLANE_UNIT // 2 * unpack(moves.melded(kinds * (kinds >= moves.PUNG), tiles)),
        PLANE_UNIT * game_planes,
    ]
    return board(xp.concatenate([group.astype(np.int8) for group in groups])).transpose(1, 2, 0)


def _encode_river(view: View) -> tuple[Array, Array, Array]:
    """Sums over the discards by relative seat and tile, each [4, 34]: count, recency, earliness."""
    xp, index = namespace(view.hand), np.arange(len(view.river), dtype=np.int32)
    age = discard_count(view).astype(np.int32) - 1 - index
    recency = xp.clip(_MAX_WEIGHT - age, 0, _MAX_WEIGHT)
    earliness = np.maximum(_MAX_WEIGHT - index // 3, 0)
    # One byte per sum, so that a single scatter computes all three.
    sums = by_seat_and_tile("add", view.river, 1 | recency << 8 | earliness << 16)
    sums = lookup(sums, around(view))
    return sums & 255, sums >> 8 & 255, sums >> 16
