"""Augmentation: a row's tiles renamed at random, in its view, its mask and its label alike."""

import jax
import jax.numpy as jnp
import numpy as np

from ..arena.rows import Rows
from ..core import moves
from ..core.backend import when
from ..core.symmetry import Renaming, Symmetries
from ..core.tiles import unpack
from ..core.trees import select
from ..core.view import View, own_melds
from . import cooked

# A hand with at most so many tiles outside a named set may be winning with it, or aiming to.
_NEARLY = 2


def draw_renaming(symmetries: Symmetries, key: jax.Array, chances: tuple[float, ...]) -> Renaming:
    """With its chance, each of suits, ranks and dragons takes one of its other orders."""
    orders = np.array(symmetries.renamings.tiles.shape[:3])
    changes, which = jax.random.uniform(key, (2, 3))
    index = (changes < np.array(chances)) * (1 + which * (orders - 1)).astype(jnp.int32)
    return select(jax.tree.map(jnp.asarray, symmetries.renamings), tuple(index))


def rename_row(symmetries: Symmetries, row: Rows, renaming: Renaming) -> Rows:
    """Where the hand is near a named set, the mask's win and the label may come out wrong."""
    mask = jnp.unpackbits(row.mask, count=len(renaming.actions))[renaming.action_sources]
    rename = symmetries.rename_view if isinstance(row.view, View) else cooked.rename_planes
    return row._replace(
        view=rename(row.view, renaming),
        mask=jnp.packbits(mask),
        action=renaming.actions[row.action].astype(row.action.dtype),
        hindsight=row.hindsight and row.hindsight.renamed(renaming),
    )


def rename_exactly(symmetries: Symmetries, row: Rows, renaming: Renaming) -> Rows:
    """Leaves a row as it is if its hand is near a named set, before or after."""
    if isinstance(row.view, View):
        owned = unpack(row.view.hand + moves.melded(*own_melds(row.view)))
    else:
        owned = cooked.own_tiles(row.view)
    both = jnp.stack([owned, owned[renaming.tile_sources]])
    outside = (both[:, None] * ~symmetries.named_sets).sum(2)
    return when((outside > _NEARLY).all(), rename_row(symmetries, row, renaming), row)
