"""Hangzhou's `suits` layout."""

from __future__ import annotations

import numpy as np

from ..core.backend import lookup, namespace
from ..core.suit_layout import SHARED_EXTRA_SIZE, SuitObservation, build_observation
from ..core.tiles import KINDS, unpack
from ..core.view import View, around
from . import rules
from .actions import action_tile
from .choices import observe_choices
from .history import MOST_GAMES
from .notation import WILD

TABLE_SIZE = 7  # the last entries of `extra`, which are zero in a single game
EXTRA_SIZE = SHARED_EXTRA_SIZE + 15 + TABLE_SIZE
_WILD_PLANE = (np.arange(KINDS) == WILD).astype(np.int8)


def observe_suits(view: View) -> SuitObservation:
    xp, choices = namespace(view.hand), observe_choices(view)
    context, seats = view.context, around(view)
    # A forced discard says nothing about its owner's hand.
    forced = unpack(lookup(context.forced, seats[1:]).sum(0, dtype=np.int32))
    games_left = context.games - 1 - context.game
    extra = [
        rules.receipt(1, context, view.seat) / (3 * rules.DEALER_FACTOR),
        rules.own_draws(rules.live_wall(view), rules.draws_ahead(view)) / 8,
        context.cycle_owner == seats,
        *rules.own_counters(context, view.seat),
        *(lookup(context.declined, view.seat), rules.is_restricted(context, view.seat)),
        lookup(rules.meld_counts(view.melds.kind)[1], seats) >= rules.MOST_CHIS,
        context.switches.must_baotou,
        *(games_left > 0, xp.minimum(games_left / MOST_GAMES, 1), xp.tanh(context.streak / 4)),
        xp.tanh(lookup(context.scores, seats) / (128 * context.base)),
    ]
    action_tiles = action_tile(choices.action, view.tile)
    return build_observation(view, choices, action_tiles, xp.stack([_WILD_PLANE, forced]), extra)
