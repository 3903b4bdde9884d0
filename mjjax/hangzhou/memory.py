"""What a seat remembers of its table: public events, opponent profiles and game summaries.

All are functions of the view of an environment made with `history=True`. Seats are counted from the
observer's own. docs/hangzhou.md lists the features.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, namespace, scatter, when
from ..core.errors import InputError
from ..core.tiles import EAST, KINDS, NO_TILE, RANKS, SEATS, unpack
from ..core.turns import ALL_SEATS, NOBODY
from ..core.view import View, around
from .history import EVENT_KINDS, MOST_EVENTS, MOST_GAMES, NO_EVENT, History, LoggedEvent
from .measures import log_coded, ratio
from .notation import WILD
from .rules import DRAWS

RECENT = 32
_GAMES = np.arange(MOST_GAMES, dtype=np.int32)
_EVENT_NUMBERS = np.arange(MOST_GAMES * MOST_EVENTS, dtype=np.int32)
_EVENT_KINDS = np.arange(EVENT_KINDS, dtype=np.int32)
_MELDED_COPIES = np.array([0, 0, 0, 1, 3, 4, 4, 1, 0, 0], np.int32)  # of its tile, by event kind
_FANS = 2 ** np.arange(6, dtype=np.int32)
# Middle ranks, terminals, natural honours and the wild: [34, 4].
_TILES = np.arange(KINDS)
_CLASSES = np.eye(4, dtype=np.float32)[
    np.where(_TILES < EAST, np.isin(_TILES % RANKS, (0, 8)), 2 + (_TILES == WILD))
]


class PublicEvents(NamedTuple):
    """Some of a table's events, which are numbered in order. All but the last field are int8.

    Later views only add to the sequence. A pass or a declined win is never in it.
    """

    kind: Array  # a kind of move, START or DRAWN_OUT; NO_EVENT for padding
    seat: Array
    tile: Array  # the middle one of a chi, or NO_TILE
    claimed: Array  # the discard that a meld takes, or NO_TILE
    source: Array  # the seat that discarded it, or NOBODY
    after_draw: Array
    restricted: Array
    game: Array
    opening_hands: Array = None  # int8[18, 34] this seat's own, for each game's START


class _Tallies(NamedTuple):
    """By game and by seat from the observer's: [games, 4, ...]."""

    kinds: Array  # [..., event kinds]
    discards: Array  # [..., 34]
    early_discards: Array  # [..., 34] the first six
    melded: Array  # [..., 34]


def history_of(view: View) -> History:
    if not view.context.history:
        raise InputError('this needs an environment from mjjax.make("hangzhou", history=True)')
    return view.context.history


def _game_lengths(view: View) -> Array:
    return (history_of(view).events.kind != NO_EVENT).sum(1, dtype=np.int32)


def event_count(view: View) -> Array:
    return _game_lengths(view).sum(dtype=np.int32)


def public_events(view: View, numbers: Array = _EVENT_NUMBERS) -> PublicEvents:
    """By default all of them. A number that no event has gives padding."""
    history, lengths = history_of(view), _game_lengths(view)
    ends = namespace(lengths).cumsum(lengths, dtype=np.int32)
    gaps = ((ends <= numbers[:, None]) * (MOST_EVENTS - lengths)).sum(1, dtype=np.int32)
    places = when((numbers < 0) | (numbers >= ends[-1]), -1, numbers + gaps)
    events = LoggedEvent(*(field.reshape(-1) for field in history.events))
    hands = unpack(lookup(history.opening_hands.swapaxes(0, 1), view.seat))
    return told_events(events, places, view.seat)._replace(opening_hands=hands)


def told_events(events: LoggedEvent, places: Array, observer: Array) -> PublicEvents:
    """The events at `places` (or padding at -1), as an observer is told them; without hands."""
    xp, real = namespace(events.kind, places), places >= 0
    kind, seat, tile, after_draw, restricted = (lookup(field, places) * real for field in events)
    claims = (kind >= moves.CHOW) & (kind <= moves.EXPOSED_KONG)
    claimed, source = (lookup(field, places - 1) for field in (events.tile, events.seat))
    seat, source = ((each - observer) & SEATS - 1 for each in (seat, source))
    fields = (
        *(kind, seat * real, xp.where(real, tile, NO_TILE)),
        *(xp.where(claims, claimed, NO_TILE), xp.where(claims, source, NOBODY)),
        *(after_draw, restricted, places // MOST_EVENTS * real),
    )
    return PublicEvents(*(field.astype(np.int8) for field in fields))


def _tallies(view: View) -> _Tallies:
    xp = namespace(view.hand)
    kind, seat, tile = (field.astype(np.int32) for field in history_of(view).events[:3])
    seat = (seat - view.seat) & SEATS - 1

    def by_byte(packed: Array) -> list[Array]:
        return [packed >> 8 * byte & 255 for byte in range(4)]

    # Four counts share a word, a byte each, so that one pass makes them: by seat, then by sort.
    mark, discards = (kind != NO_EVENT).astype(np.int32) << 8 * seat, kind == moves.DISCARD
    kinds = (mark[:, None] * (kind[:, None] == _EVENT_KINDS[:, None])).sum(2, dtype=np.int32)
    early = discards & (xp.cumsum(discards * mark, 1, dtype=np.int32) >> 8 * seat & 255 <= 6)
    sorts = discards, early, lookup(_MELDED_COPIES, kind), kind == moves.CHOW
    packed = sum(sort.astype(np.int32) << 8 * byte for byte, sort in enumerate(sorts))
    cells = (_GAMES[:, None] * SEATS + seat) * KINDS + xp.clip(tile, 0, KINDS - 1)
    found = scatter("add", MOST_GAMES * SEATS * KINDS, cells.ravel(), xp.ravel(packed))
    discards, early, melded, chis = by_byte(found.reshape(MOST_GAMES, SEATS, KINDS))
    melded += xp.roll(chis, 1, 2) + xp.roll(chis, -1, 2)
    return _Tallies(xp.stack(by_byte(kinds), 1), discards, early, melded)


def _meld_counts(tallies: _Tallies) -> Array:
    return tallies.kinds[..., moves.CHOW : moves.ADDED_KONG].sum(2, dtype=np.int32)


def _joined(rows: int, parts: list[Array]) -> Array:
    """Arrays [rows] or [rows, ...], and scalars, side by side as float32[rows, width]."""
    xp = namespace(*parts)
    parts = [xp.broadcast_to(part, (rows,)) if part.ndim == 0 else part for part in parts]
    return xp.concatenate([part.reshape(rows, -1).astype(np.float32) for part in parts], 1)


def game_summaries(view: View) -> Array:
    """float32[18, 304]: a row for each game of the table that is over, and zeros for the others."""
    xp, history, context = namespace(view.hand), history_of(view), view.context
    tallies, settled, seats = _tallies(view), history.settlements, around(view)
    changes = lookup(settled.changes.T, seats).T
    closing = lookup(context.scores, seats) - changes.sum(0) + xp.cumsum(changes, 0)
    parts = [
        ratio(xp.concatenate([tallies.discards, tallies.melded], 2), 4),
        settled.winner[:, None] == seats,
        settled.winner == NOBODY,
        history.events.seat[:, :1] == seats,
        *(
            ratio(changes, 64 * context.base),
            ratio(_meld_counts(tallies), 4),
            ratio(closing, 256 * context.base),
        ),
        *(
            log_coded(settled.fan),
            settled.patterns,
            ratio(settled.chain, 4),
            ratio(settled.draws, DRAWS),
        ),
        *(ratio(count, MOST_GAMES) for count in (_GAMES, context.games, context.game - _GAMES)),
        np.True_,
    ]
    return _joined(MOST_GAMES, parts) * finished(view)[:, None]


def finished(view: View) -> Array:
    """Which games [18] this table has played to their end."""
    return (_GAMES < view.context.game) & (history_of(view).events.kind[:, 0] != NO_EVENT)


def opponent_profiles(view: View) -> Array:
    """float32[3, 193]: the habits of the next, opposite and previous seats."""
    xp, history, context = namespace(view.hand), history_of(view), view.context
    tallies, settled, seats = _tallies(view), history.settlements, around(view)
    over = finished(view)[:, None]  # arrays here are [games, seats, ...] until summed over games
    played, age = over.sum(dtype=np.int32), (context.game - _GAMES)[:, None, None]
    won, dealt = (
        over & (settled.winner[:, None] == seats),
        over & (history.events.seat[:, :1] == seats),
    )
    wins = won.sum(0, dtype=np.int32)

    def smoothed(counts: Array) -> Array:
        return ratio(counts.sum(0) + 1, counts.sum((0, 2))[:, None] + KINDS)

    def a_game(counts: Array) -> Array:
        return ratio((counts.T * over.T).sum(-1).T, played)

    def a_win(counts: Array) -> Array:
        return ratio((counts.T * won.T).sum(-1), wins).T

    changes, discards = (
        ratio(lookup(settled.changes.T, seats).T, 64 * context.base),
        tallies.discards,
    )
    fans = xp.minimum(settled.fan, _FANS[-1])[:, None, None] == _FANS
    thrown = discards.sum(0, dtype=np.int32)
    parts = [
        *map(
            smoothed,
            (discards, discards * (age < 4), discards * (age == 0), tallies.early_discards),
        ),
        *map(
            a_game,
            (
                won,
                dealt,
                won & dealt,
                tallies.kinds[..., moves.CHOW : moves.ADDED_KONG + 1],
                discards[..., WILD],
            ),
        ),
        *(a_win(fans), a_win(settled.patterns[:, None])),
        a_game(changes),
        xp.sqrt(a_game((changes - a_game(changes)) ** 2)),
        log_coded(a_win(settled.fan[:, None])),
        a_win(discards.sum(2)) / 16,
        a_game(_meld_counts(tallies)[..., None] == np.arange(5)),
        ratio((thrown[..., None] * _CLASSES).sum(1), thrown.sum(1)[:, None]),
        _recent(view),
        np.eye(SEATS)[:, 1:],
        context.dealer == seats,
        ratio(played, MOST_GAMES),
        ratio(tallies.kinds.sum((0, 2)), 256),
        *(played > 0, wins > 0, thrown.any(1)),
    ]
    return _joined(SEATS, parts)[1:]


def _recent(view: View) -> Array:
    """By seat [4, 16]: plain and fading counts of eight sorts of event among the last 32."""
    xp, age = namespace(view.hand), np.arange(RECENT, dtype=np.int32)
    kind, seat, tile = public_events(view, event_count(view) - 1 - age)[:3]
    # A wild discard takes the sort that no event has; starts and drawn games have none.
    sort = xp.where((kind == moves.DISCARD) & (tile == WILD), NO_EVENT, kind)
    found = (
        (kind != NO_EVENT) & (seat == ALL_SEATS[:, None, None]) & (sort == np.arange(8)[:, None])
    )
    weights = np.stack([np.ones(RECENT), 0.9**age]).astype(np.float32) / 8
    return (found[:, None] * weights[:, None]).sum(3)
