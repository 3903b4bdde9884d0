"""MCR's `suits` layout."""

from __future__ import annotations

import numpy as np

from ..core.backend import lookup, namespace
from ..core.suit_layout import SHARED_EXTRA_SIZE, SuitObservation, build_observation
from ..core.tiles import EAST, KINDS
from ..core.view import View, around
from .actions import ACTION_TILES
from .choices import observe_choices
from .rules import DRAWS, is_last_tile

EXTRA_SIZE = SHARED_EXTRA_SIZE + 5


def observe_suits(view: View) -> SuitObservation:
    xp, choices = namespace(view.hand), observe_choices(view)
    winds = EAST + xp.stack([view.seat, view.context.prevalent_wind])
    wind_planes = winds[:, None] == np.arange(KINDS, dtype=np.int32)
    draws_left = DRAWS - lookup(view.draws, around(view))
    extra = [xp.maximum(4 - draws_left, 0) / 2, is_last_tile(view)]
    return build_observation(
        view, choices, lookup(ACTION_TILES, choices.action), wind_planes, extra
    )
