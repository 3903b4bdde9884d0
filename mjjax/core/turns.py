"""The turn engine that every game shares: draws, discards, melds and rounds of claims.

A decision is `play`, which applies an action, then `prompt`, which draws if a draw is due and
finds the next actor's choices. Nothing branches: a step makes at most one move, and each part of
the table is updated where that move concerns it.

Only the seats that have a claim to make answer an offer, and none sees another's answer. A game
ranks them. Those of one rank answer nearest first, which equals answering at once; a lower rank is
asked only if the higher ones pass.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .backend import Array, each, lookup, namespace, when
from .moves import (
    DISCARD,
    MOST_MELDS,
    PASS,
    WIN,
    Melds,
    Move,
    is_kong,
    meld_slots,
    spent,
)
from .tiles import NO_TILE, SEATS, one
from .view import (
    CLAIMED,
    DISCARDED,
    DRAW_DUE,
    DRAWN,
    KONG_ADDED,
    NO_DISCARD,
    OVER,
    View,
    on_offer,
)

if TYPE_CHECKING:
    from collections.abc import Callable

NOBODY = -1
FAULT_PAYMENT = 10  # to each other seat, for an illegal action
ALL_SEATS = np.arange(SEATS, dtype=np.int32)
# By kind of move: which claim beats which, and the phase that follows.
PRIORITY = np.array([0, 3, 0, 1, 2, 2, 0, 0], np.int32)
_NEXT_PHASE = np.array(
    [OVER, OVER, DISCARDED, CLAIMED, CLAIMED, DRAW_DUE, DRAW_DUE, KONG_ADDED], np.int32
)


class Table(NamedTuple):
    """One game, hidden tiles included. `View` describes the fields that it shares."""

    wall: Array  # int8[136] as dealt; `draws` says how far it is used
    hands: Array  # [4 seats, 4] packed
    phase: Array
    turn: Array
    tile: Array
    replacement: Array
    draws: Array
    melds: Melds
    river: Array
    context: Any
    discards: Array  # [] the length of the river
    waiting: Array  # int8[4] the rank of each seat that has yet to answer the offer, or zero
    claim: Move  # the best answer so far
    fan: Array  # [4] what each seat's hand is worth with the tile in play


class Outcome(NamedTuple):
    """How a game ended."""

    winner: Array  # [] or NOBODY
    source: Array  # [] the seat that drew or gave up the winning tile, or NOBODY
    fan: Array  # []


class Rules(NamedTuple):
    """What a game tells the turn engine."""

    action_kinds: Array  # [actions]
    action_tile: Callable[[Array, Array], Array]  # the tile that an action names, given the offer
    river_capacity: int
    dealt: Callable[[Array], Array]  # wall -> tiles [4 seats, 13]
    next_draw: Callable[[Table], tuple[Array, Array]]  # whether `turn` has a tile, and which
    conceal: Callable[[View], View]  # hides what the seat may not know of the melds and context
    fan: Callable[[View], Array]  # the hand's worth with the tile in play; zero if incomplete
    claim_rank: Callable[[View, Array], Array]  # given that fan; zero if the seat has no claim
    legal_mask: Callable[[View, Array], Array]  # given that fan
    payments: Callable[[Table, Outcome], Array]  # [4] for a win
    wins_on_offers: bool  # whether another seat's tile can be won on
    # A game's context: when it starts, after a move (given the table before it), and when it
    # follows another at the same table (given a new context, and how the last game ended).
    new_context: Callable[[Array, Array], Any]  # from a random uint32 and the table's length
    begin: Callable[[Table], Table] = lambda table: table
    note_move: Callable[[Table, Move], Any] = lambda table, move: table.context
    carry_over: Callable[[Any, Table, Outcome], Any] = lambda context, table, outcome: context
    stake: Callable[[Any], Array] = lambda context: 1  # the unit of payment


def deal(rules: Rules, wall: Array, context: Any) -> Table:
    """A table whose dealer is about to draw; `prompt` starts it."""
    xp = namespace(wall)
    zero, no_tile = xp.zeros((), np.int32), xp.full((), NO_TILE, np.int32)
    slots = xp.zeros((SEATS, MOST_MELDS), np.int8)
    table = Table(
        wall=wall.astype(np.int8),
        hands=one(rules.dealt(wall)).sum(1, dtype=np.int32),
        phase=xp.full((), DRAW_DUE, np.int32),
        turn=zero,
        tile=no_tile,
        replacement=xp.zeros((), bool),
        draws=xp.zeros(SEATS, np.int8),
        melds=Melds(slots, slots + np.int8(NO_TILE), slots, slots),
        river=xp.full(rules.river_capacity, NO_DISCARD, np.uint8),
        context=context,
        discards=zero,
        waiting=xp.zeros(SEATS, np.int8),
        claim=Move(zero, zero, no_tile),
        fan=xp.zeros(SEATS, np.int32),
    )
    return rules.begin(table)


def view_of(rules: Rules, table: Table, seat: Array) -> View:
    """What one seat knows."""
    xp = namespace(table.hands, seat)
    seat = xp.asarray(seat, np.int32)
    shown = on_offer(table.phase) | (table.phase == DRAWN) & (seat == table.turn)
    view = View(
        seat=seat,
        hand=lookup(table.hands, seat),
        phase=table.phase,
        turn=table.turn,
        tile=when(~shown, NO_TILE, table.tile),
        replacement=table.replacement,
        draws=table.draws,
        melds=table.melds,
        river=table.river,
        context=table.context,
    )
    return rules.conceal(view)


def actor(table: Table) -> Array:
    """The seat whose decision it is: the first that has yet to answer, or else `turn`."""
    seat, best = table.turn, np.int8(0)
    for step in range(1, SEATS):
        other = (table.turn + step) & SEATS - 1
        rank = lookup(table.waiting, other)
        seat, best = when(rank > best, (other, rank), (seat, best))
    return seat


def play(rules: Rules, table: Table, action: Array, live: Array = True) -> tuple[Table, Outcome]:
    """Applies the actor's legal action. Where `live` is false the table stays as it is."""
    xp = namespace(table.hands)
    move = Move(
        actor(table), lookup(rules.action_kinds, action), rules.action_tile(action, table.tile)
    )
    table, move = _settle_answers(table, move._replace(kind=move.kind * live), live)
    won = move.kind == WIN
    outcome = Outcome(
        winner=xp.where(won, move.seat, NOBODY).astype(np.int32),
        source=xp.where(won, table.turn, NOBODY).astype(np.int32),
        fan=lookup(table.fan, move.seat) * won,
    )
    table = make_move(rules, table, move)
    table = when(on_offer(table.phase) & (move.kind != PASS), _ask_around(rules, table), table)
    table = when(on_offer(table.phase) & ~table.waiting.any(), _pass_turn(table), table)
    exhausted = (table.phase == DRAW_DUE) & ~rules.next_draw(table)[0]
    return when(exhausted, table._replace(phase=OVER), table), outcome


def prompt(rules: Rules, table: Table) -> tuple[Table, Array]:
    """Draws if a draw is due, and returns the table with its actor's legal mask."""
    due = table.phase == DRAW_DUE
    table = take_draw(table, due, rules.next_draw(table)[1])
    own_fan = rules.fan(view_of(rules, table, table.turn)) * (due & (table.turn == ALL_SEATS))
    table = table._replace(fan=when(~on_offer(table.phase), own_fan, table.fan))
    seat = actor(table)
    return table, rules.legal_mask(view_of(rules, table, seat), lookup(table.fan, seat))


def take_draw(table: Table, due: Array, tile: Array) -> Table:
    """If a draw is due, gives the tile to the seat whose turn it is."""
    drawer = due & (table.turn == ALL_SEATS)  # [4]
    return when(due, table._replace(phase=DRAWN, tile=tile), table)._replace(
        hands=table.hands + drawer[:, None] * one(tile), draws=table.draws + drawer
    )


def fault_payments(rules: Rules, context: Any, offender: Array) -> Array:
    """The score changes [4] for an illegal action."""
    return FAULT_PAYMENT * rules.stake(context) * (1 - SEATS * (offender == ALL_SEATS))


def _settle_answers(table: Table, move: Move, live: Array) -> tuple[Table, Move]:
    """Notes an answer to an offer. The move to make is the best one, once all are in."""
    answering = on_offer(table.phase) & live
    shut_out = (move.kind != PASS) & (table.waiting < lookup(table.waiting, move.seat))
    waiting = table.waiting * ~(answering & ((move.seat == ALL_SEATS) | shut_out))
    outranks = lookup(PRIORITY, move.kind) > lookup(PRIORITY, table.claim.kind)
    best = when(answering & outranks, move, table.claim)
    closed = answering & ~waiting.any()
    move = when(answering, best._replace(kind=best.kind * closed), move)
    return table._replace(waiting=waiting, claim=best._replace(kind=best.kind * ~closed)), move


def make_move(rules: Rules, table: Table, move: Move) -> Table:
    """Takes a move's tiles from the hand to the river or a meld; a pass changes nothing."""
    seat, kind, tile = move
    place = (kind == DISCARD) & (np.arange(len(table.river), dtype=np.int32) == table.discards)
    moved = table._replace(
        phase=lookup(_NEXT_PHASE, kind), turn=seat, tile=tile, replacement=is_kong(kind)
    )
    moved = when(kind == WIN, table._replace(phase=OVER), when(kind != PASS, moved, table))
    return moved._replace(
        hands=table.hands - (seat == ALL_SEATS)[:, None] * spent(kind, tile, table.tile),
        melds=_add_meld(table.melds, move, table.discards),
        river=when(place, SEATS * tile + seat, table.river),
        discards=table.discards + (kind == DISCARD),
        context=rules.note_move(table, move),
    )


def _add_meld(melds: Melds, move: Move, now: Array) -> Melds:
    own = (move.seat == ALL_SEATS)[:, None]
    kinds, tiles = lookup(melds.kind, move.seat), lookup(melds.tile, move.seat)
    changed, new = meld_slots(kinds, tiles, move.kind, move.tile)
    melds = when(own & changed, melds._replace(kind=move.kind, changed_at=now), melds)
    return when(own & new, melds._replace(tile=move.tile, made_at=now), melds)


def _ask_around(rules: Rules, table: Table) -> Table:
    """Finds the seats that can claim the tile on offer."""

    def options(seat: Array) -> tuple[Array, Array]:
        view = view_of(rules, table, seat)
        fan = rules.fan(view) if rules.wins_on_offers else 0 * seat
        return rules.claim_rank(view, fan).astype(np.int8), fan

    waiting, fan = each(options, namespace(table.hands).asarray(ALL_SEATS))
    return table._replace(waiting=waiting, fan=fan)


def _pass_turn(table: Table) -> Table:
    """Nobody wants the tile: the next seat draws, or the same one after an added kong."""
    turn = (table.turn + (table.phase == DISCARDED)) & SEATS - 1
    return table._replace(phase=DRAW_DUE, turn=turn)
