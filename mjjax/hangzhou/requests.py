"""What the Transformer is given: a request for each decision, and features for each event.

A discard that allows both a kong and a peng is one decision but two requests.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, first_set, lookup, namespace, settled, when
from ..core.tiles import KINDS, SEATS, unpack
from ..core.view import View
from . import history, memory, observe, rules
from .actions import ACTION_KINDS, FIRST_CHI, FIRST_DISCARD, PASS, action_tile
from .features import SuccessorRows, successor_rows
from .measures import ratio
from .successors import NO_ACTION

TILE_WIDTH, REQUEST_WIDTH, PROFILE_WIDTH, SUMMARY_WIDTH, EVENT_WIDTH = 101, 202, 193, 304, 128
ANCHORS = 10
SLOTS = 14  # no decision has more legal actions
ACTION_TYPES = 11  # the kinds of move, and which tile of a chi is the discard
_IS_KONG = ACTION_KINDS == moves.EXPOSED_KONG
_TILES = np.arange(KINDS, dtype=np.int32)


class Queries(NamedTuple):
    """The legal actions [slots], then NO_ACTION."""

    action: Array
    type: Array  # float32[slots, 11]
    target: Array  # int8[slots, 34] the tile that it discards, claims, declares or wins on
    used: Array  # int8[slots, 34] those that it takes from the hand


class Memory(NamedTuple):
    profiles: Array  # float32[3, 193]
    summaries: Array  # float32[18, 304]
    present: Array  # bool[21] which of the two's rows exist


class Request(NamedTuple):
    """Where there are two, this is the peng's, and `kong_request` gives the other."""

    tiles: Array  # int8[34, 101]
    asked: Array  # float32[202]
    asked_to_kong: Array  # float32[202]
    anchors: Array  # float32[10] weights that place this game in its table
    queries: Queries
    rows: SuccessorRows
    memory: Any  # a `Memory`, or ()


def request_of(view: View, with_memory: bool) -> Request:
    xp, fan, context = namespace(view.hand), settled(rules.fan_on_offer(view)), view.context
    mask = rules.legal_mask(view, fan)
    place = xp.where(context.games > 1, ratio(context.game, context.games - 1), np.float32(1))
    distance = xp.abs(place * np.float32(ANCHORS - 1) - np.arange(ANCHORS, dtype=np.float32))
    return Request(
        tiles=observe.tile_tokens(view, mask),
        asked=observe.request_vector(view, mask & ~_IS_KONG, fan),
        asked_to_kong=observe.request_vector(view, mask & (_IS_KONG | (ACTION_KINDS == PASS)), fan),
        anchors=xp.maximum(1 - distance, 0),
        queries=_queries(view, mask),
        rows=successor_rows(view),
        memory=_memory(view) if with_memory else (),
    )


def is_compound(mask: Array) -> Array:
    """Whether decisions [..., actions] have a second request. Whoever can kong can peng."""
    return (mask & _IS_KONG).any(-1)


def kong_request(request: Request) -> Request:
    return request._replace(asked=request.asked_to_kong)


def compose(on_peng: Array, on_kong: Array, mask: Array) -> Array:
    """The log probabilities [actions] of a compound response, from its two requests' logits.

    The kong is accepted or passed first, and a pass leads to the other request.
    """
    xp = namespace(on_peng, mask)
    lead = (on_kong * (mask & _IS_KONG)).sum() - on_kong[PASS]
    rest = xp.where(mask & ~_IS_KONG, on_peng, np.float32(-1e9))
    rest = rest - rest.max()
    rest = rest - xp.log(xp.exp(rest).sum()) - xp.logaddexp(0, lead)
    return (xp.where(_IS_KONG, -xp.logaddexp(0, -lead), rest) * mask).astype(np.float32)


def _queries(view: View, mask: Array) -> Queries:
    xp, action = namespace(view.hand), first_set(mask, SLOTS)
    kind, tile = lookup(ACTION_KINDS, action), action_tile(action, view.tile)
    types = [kind[:, None] == np.arange(8), action[:, None] == np.arange(FIRST_CHI, FIRST_DISCARD)]
    return Queries(
        action=when(action < 0, NO_ACTION, action),
        type=xp.concatenate(types, 1).astype(np.float32),
        target=(xp.where(action < FIRST_DISCARD, view.tile, tile)[:, None] == _TILES).astype(
            np.int8
        ),
        used=unpack(moves.spent(kind[:, None], tile[:, None], view.tile)[:, 0]),
    )


def _memory(view: View) -> Memory:
    present = namespace(view.hand).concatenate([np.ones(SEATS - 1, bool), memory.finished(view)])
    return Memory(memory.opponent_profiles(view), memory.game_summaries(view), present)


def event_features(events: memory.PublicEvents, games: Array, hands: Array) -> Array:
    """float32[events, 128]. `hands` [events, 34] is the seat's opening one in each event's game."""
    xp = namespace(events.kind)
    classes = (
        (events.kind, history.EVENT_KINDS),
        *((seat, SEATS) for seat in (events.seat, events.source)),
        *((tile, KINDS) for tile in (events.tile, events.claimed)),
    )
    game = events.game.astype(np.int32)
    scalars = [events.after_draw, events.restricted, *observe.horizon(game, games + 0 * game)]
    parts = [
        *(values[:, None] == np.arange(count) for values, count in classes),
        *(scalar[:, None] for scalar in scalars),
        hands * (events.kind == history.START)[:, None],
    ]
    return xp.concatenate([part.astype(np.float32) for part in parts], 1)
