"""Renamings of the tiles that leave a game the same, or nearly: suits, ranks and dragons."""

from collections.abc import Callable, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from .backend import Array, lookup, when
from .tiles import EAST, FIRST_DRAGON, KINDS, RANKS, SEATS, pack, unpack
from .view import NO_DISCARD, View, river_seats, river_tiles


class Renaming(NamedTuple):
    """What each tile and each action becomes, and what each came from."""

    tiles: Array  # [34]
    actions: Array  # [actions]
    tile_sources: Array
    action_sources: Array

    def tile(self, tile: Array) -> Array:
        return when(tile >= 0, lookup(self.tiles, tile), tile)

    def packed(self, words: Array) -> Array:
        return pack(unpack(words)[..., self.tile_sources])


class Symmetries(NamedTuple):
    # Leaves lead with [suit orders, 2 rank directions, dragon orders]; the first changes nothing.
    renamings: Renaming
    named_sets: np.ndarray  # bool[sets, 34] tiles that a rule names, which renaming disturbs
    rename_context: Callable[[Any, Renaming], Any] = lambda context, renaming: context

    def rename_view(self, view: View, renaming: Renaming) -> View:
        river = SEATS * lookup(renaming.tiles, river_tiles(view.river)) + river_seats(view.river)
        return view._replace(
            hand=renaming.packed(view.hand),
            tile=renaming.tile(view.tile),
            melds=view.melds._replace(tile=renaming.tile(view.melds.tile)),
            river=when(view.river != NO_DISCARD, river, jnp.asarray(view.river)),
            context=self.rename_context(view.context, renaming),
        )


def renamings(
    dragons: Sequence[int], rename_actions: Callable[[np.ndarray], Sequence[int]]
) -> Renaming:
    """Every renaming in which only these of the honours move."""
    suits, orders = list(permutations(range(3))), list(permutations(dragons))
    tiles = np.tile(np.arange(KINDS), (len(suits), 2, len(orders), 1))
    for image, (suit, step, order) in zip(
        tiles.reshape(-1, KINDS), product(suits, (1, -1), orders)
    ):
        image[:EAST] = (RANKS * np.array(suit)[:, None] + np.arange(RANKS)[::step]).ravel()
        image[list(dragons)] = order
    actions = np.apply_along_axis(rename_actions, -1, tiles)
    fields = tiles, actions, np.argsort(tiles), np.argsort(actions)
    return Renaming(*(field.astype(np.int32) for field in fields))


DRAGONS = range(FIRST_DRAGON, KINDS)
