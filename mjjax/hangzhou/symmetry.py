"""Hangzhou's symmetries, which are exact. Of the dragons, the wild one stays where it is."""

from functools import cache

import numpy as np

from ..core.symmetry import DRAGONS, Renaming, Symmetries, renamings
from ..core.tiles import KINDS
from .actions import ACTIONS, FIRST_CHI, FIRST_DISCARD
from .notation import WILD
from .rules import Context


def _rename_actions(tiles: np.ndarray) -> list[int]:
    chis = range(FIRST_CHI, FIRST_DISCARD)[:: tiles[1] - tiles[0]]  # reflection swaps low and high
    by_tile = np.arange(FIRST_DISCARD, ACTIONS, KINDS)[:, None] + tiles
    return [*range(FIRST_CHI), *chis, *by_tile.ravel()]


def _rename_context(context: Context, renaming: Renaming) -> Context:
    history = context.history
    if history:
        history = history._replace(
            events=history.events._replace(tile=renaming.tile(history.events.tile)),
            opening_hands=renaming.packed(history.opening_hands),
        )
    return context._replace(forced=renaming.packed(context.forced), history=history)


@cache
def symmetries() -> Symmetries:
    found = renamings([dragon for dragon in DRAGONS if dragon != WILD], _rename_actions)
    return Symmetries(found, np.zeros((0, KINDS), bool), _rename_context)
