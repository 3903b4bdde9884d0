"""The rules of Hangzhou Mahjong. docs/hangzhou.md states them."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, lookup, map_tree, namespace, when
from ..core.claims import Claims, claims_on_discard, own_kongs
from ..core.tiles import DEALT, NO_TILE, ONES, SEATS, SUITS, one, size, unpack
from ..core.turns import ALL_SEATS, NOBODY, Outcome, Rules, Table
from ..core.view import (
    CLAIMED,
    DRAWN,
    View,
    discard_count,
    has_drawn,
    must_move,
    own_melds,
    river_tiles,
)
from . import history, shapes
from .actions import ACTION_KINDS, action_tile
from .history import LoggedEvent, Settlement
from .notation import WILD, WILD_TILE
from .switches import PRESETS, Switches

DRAWS = 64  # all that a game can make; the last twenty tiles stay in the wall
MOST_CHIS = 2
BASES = range(1, 1001)  # the limit keeps every payment exact in float32
DEALER_FACTOR = 8
RIVER_CAPACITY = DRAWS + SEATS * moves.MOST_MELDS


class Context(NamedTuple):
    """Scalars are int32. In a view, the last three arrays are zero for the other seats."""

    switches: Switches
    base: Array  # the unit of payment
    games: Array  # at this table
    game: Array  # this one's index
    scores: Array  # [4] before this game
    dealer: Array
    streak: Array  # the games in a row that the dealer has dealt before this one
    cycle_owner: Array  # the seat whose wild discard is in force, or NOBODY
    forced: Array  # [4 seats, 4] packed: the discards made under another seat's cycle
    chain: Array  # int8[4] kongs and piao since the seat's last ordinary discard
    piao: Array  # int8[4] the piao among those
    declined: Array  # bool[4] whether the seat has just turned down a win
    history: Any = ()  # a `History`, if the environment keeps one


def new_context(games: Array = 1) -> Context:
    """The context of a table's first game."""
    zero, counters = np.int32(0), np.zeros(SEATS, np.int8)
    return Context(
        switches=PRESETS["report"],
        base=np.int32(1),
        games=namespace(games).asarray(games, np.int32),
        game=zero,
        scores=np.zeros(SEATS, np.int32),
        dealer=zero,
        streak=zero,
        cycle_owner=np.int32(NOBODY),
        forced=np.zeros((SEATS, SUITS), np.int32),
        chain=counters,
        piao=counters,
        declined=np.zeros(SEATS, bool),
    )


def live_wall(position: View | Table) -> Array:
    """How many tiles may still be drawn."""
    return DRAWS - position.draws.sum(dtype=np.int32)


def is_restricted(context: Context, seat: Array) -> Array:
    """Whether another seat's catch-play cycle is running."""
    return (context.cycle_owner != NOBODY) & (context.cycle_owner != seat)


def is_closed(position: View | Table, seat: Array) -> Array:
    """Whether a seat has no melds."""
    return lookup(position.melds.kind, seat)[0] == moves.NO_MELD


def legal_wins(
    found: shapes.Wins,
    hand: Array,
    chain: Array,
    piao: Array,
    replacement: Array,
    switches: Switches,
) -> shapes.Wins:
    """The wins found for waiting hands [4, ...], at full fan and less any that the rules forbid."""
    _, wilds = shapes.split_wilds(hand)
    lifted = found.baotou | replacement & switches.kong_lifts_must_baotou
    with_wild = ~switches.must_baotou | lifted
    return found._replace(
        level=found.level * (with_wild | (wilds == 0)),
        fans=map_tree(lambda fan: fan << chain + (wilds + piao == 4), found.fans),
        wild_fan=(found.wild_fan << chain + (wilds + piao == 3)) * with_wild,
    )


def own_draws(live: Array, ahead: Array) -> Array:
    """The draws left to a seat if nobody claims, when `ahead` others draw first."""
    return (live - ahead + SEATS - 1) // SEATS


def meld_counts(kinds: Array) -> tuple[Array, ...]:
    """How many melds, chis and kongs there are among meld kinds [..., slots]."""
    sorts = kinds != moves.NO_MELD, kinds == moves.CHOW, moves.is_kong(kinds)
    return tuple(slots.sum(-1, dtype=np.int32) for slots in sorts)


def own_counters(context: Context, seat: Array) -> tuple[Array, Array]:
    """A seat's chain and piao."""
    return lookup(context.chain, seat).astype(np.int32), lookup(context.piao, seat).astype(np.int32)


def counters_after(
    kind: Array, tile: Array, baotou: Array, chain: Array, piao: Array
) -> tuple[Array, Array]:
    """A seat's chain and piao after its move; `baotou` is of the hand that the move leaves."""
    is_piao = (kind == moves.DISCARD) & (tile == WILD) & baotou
    kept = (kind != moves.DISCARD) | is_piao
    return (chain + (is_piao | moves.is_kong(kind))) * kept, (piao + is_piao) * kept


def waiting_hand(view: View) -> Array:
    """The seat's packed hand, without a tile that it has just drawn."""
    return view.hand - one(view.tile) * has_drawn(view)


def before_turn(view: View) -> tuple[Array, Array, Array]:
    """The seat's packed hand and melded tiles and its number of melds, before a draw or claim."""
    kinds, tiles = own_melds(view)
    melds, *_ = meld_counts(kinds)
    claimed = (view.phase == CLAIMED) & (view.seat == view.turn)
    newest = moves.meld_tiles(lookup(kinds, melds - 1), lookup(tiles, melds - 1)) * claimed
    taken = one(river_tiles(lookup(view.river, discard_count(view) - 1))) * claimed
    return waiting_hand(view) + newest - taken, moves.melded(kinds, tiles) - newest, melds - claimed


def is_baotou(view: View) -> Array:
    """Whether the seat's waiting hand is baotou; a draw or claim leaves that as it was."""
    hand, _, melds = before_turn(view)
    return shapes.wins(hand, melds == 0, False).baotou


def draws_ahead(view: View) -> Array:
    """How many seats draw before this one if nobody claims."""
    return (view.seat - view.turn - 1) & SEATS - 1


def drawn_fan(view: View) -> Array:
    """What the seat's draw is worth as a win, even if it has declined it; otherwise zero."""
    counters, switches = own_counters(view.context, view.seat), view.context.switches
    hand, closed = waiting_hand(view), is_closed(view, view.seat)
    found = shapes.wins(hand, closed, switches.baotou_per_shape)
    wins = legal_wins(found, hand, *counters, view.replacement, switches)
    return shapes.fan_total(wins, one(view.tile))[1] * has_drawn(view)


def fan_on_offer(view: View) -> Array:
    """The fan that the seat may take now; otherwise zero."""
    return drawn_fan(view) * ~lookup(view.context.declined, view.seat)


def legal_mask(view: View, fan: Array | None = None) -> Array:
    """The seat's legal actions, bool[142]; only Pass when it has nothing to decide.

    A win is a decision of its own, so its mask has only Pass and Win. `fan` saves working out
    `fan_on_offer` again, and zero gives the moves that would follow declining.
    """
    xp = namespace(view.hand)
    wins = (fan_on_offer(view) if fan is None else xp.asarray(fan)) > 0
    moving, claims = must_move(view) & ~wins, _claims(view)
    restricted = is_restricted(view.context, view.seat)
    concealed, added = own_kongs(view)
    kongs = moving & (live_wall(view) > 0)
    by_tile = [
        xp.where(restricted, one(view.tile), view.hand) * moving,
        one(view.tile) * claims.kong,
        (concealed & ~WILD_TILE) * kongs,
        added * (kongs & (~restricted | view.context.switches.add_kong_in_cycle)),
    ]
    fixed = xp.stack([~moving, wins, claims.pung, *claims.chows])
    return xp.concatenate([fixed, *(unpack(tiles) > 0 for tiles in by_tile)])


def receipt(fan: Array, context: Context, seat: Array) -> Array:
    """What a seat would collect for a win, in units of the base."""
    shares = namespace(seat).where(seat == context.dealer, 3 * DEALER_FACTOR, DEALER_FACTOR + 2)
    return fan * shares


def _claims(view: View) -> Claims:
    claims = claims_on_discard(view, (view.tile != WILD) & ~is_restricted(view.context, view.seat))
    _, chis, _ = meld_counts(own_melds(view)[0])
    return Claims(
        claims.chows & (chis < MOST_CHIS), claims.pung, claims.kong & (live_wall(view) > 0)
    )


def _claim_rank(view: View, fan: Array) -> Array:
    """A chi is offered only if nobody takes a peng or kong."""
    claims = _claims(view)
    return namespace(view.hand).where(claims.pung, 2, claims.any_chow)


def _conceal(view: View) -> View:
    own, context = view.seat == ALL_SEATS, view.context
    secrets = {name: getattr(context, name) * own for name in ("chain", "piao", "declined")}
    if context.history:
        hands = context.history.opening_hands * own[:, None]
        secrets["history"] = context.history._replace(opening_hands=hands)
    return view._replace(context=context._replace(**secrets))


def _next_draw(table: Table) -> tuple[Array, Array]:
    left = live_wall(table)
    return left > 0, lookup(table.wall, SEATS * DEALT + DRAWS - left)


def _own_next_draw(table: Table) -> tuple[Array, Array]:
    """Opposite seats draw from the two ends of one half of the wall, whoever claims.

    A meld changes the two halves' difference by at most one, so the ends never meet.
    """
    half, taken = (len(table.wall) - SEATS * DEALT) // 2, lookup(table.draws, table.turn)
    place = namespace(taken).where(table.turn < 2, taken, half - 1 - taken).astype(np.int32)
    return live_wall(table) > 0, lookup(table.wall, SEATS * DEALT + half * (table.turn & 1) + place)


def _payments(table: Table, outcome: Outcome) -> Array:
    xp = namespace(table.hands)
    wins, dealer = outcome.winner == ALL_SEATS, table.context.dealer
    factor = xp.where((dealer == outcome.winner) | (dealer == ALL_SEATS), DEALER_FACTOR, 1)
    owed = table.context.base * outcome.fan * factor * ~wins
    return (wins * owed.sum() - owed).astype(np.int32)


def _logged(context: Context, event: LoggedEvent) -> Context:
    if not context.history:
        return context
    return context._replace(history=history.with_event(context.history, context.game, event))


def _begin(table: Table) -> Table:
    context = _logged(
        table.context, LoggedEvent(history.START, table.context.dealer, NO_TILE, 0, 0)
    )
    if context.history:
        hands = history.at_game(context.game, table.hands, context.history.opening_hands)
        context = context._replace(history=context.history._replace(opening_hands=hands))
    return table._replace(turn=namespace(table.hands).asarray(context.dealer), context=context)


def _note_move(table: Table, move: moves.Move) -> Context:
    xp = namespace(table.hands)
    context, (seat, kind, tile) = table.context, move
    own, discards = seat == ALL_SEATS, kind == moves.DISCARD
    restricted, closed = is_restricted(context, seat), is_closed(table, seat)
    left = lookup(table.hands, seat) - WILD_TILE * (discards & (tile == WILD))
    baotou = shapes.wins(left, closed, False).baotou
    counters = counters_after(kind, tile, baotou, *own_counters(context, seat))
    chain, piao = when(own, counters, (context.chain, context.piao))
    owner = xp.where(tile == WILD, seat, xp.where(restricted, context.cycle_owner, NOBODY))
    context = context._replace(
        cycle_owner=when(discards, owner, context.cycle_owner),
        forced=context.forced + (own & discards & restricted)[:, None] * one(tile),
        chain=chain,
        piao=piao,
        declined=own & (kind == moves.PASS) & (table.phase == DRAWN),
    )
    return _logged(context, LoggedEvent(kind, seat, tile, table.phase == DRAWN, restricted))


def settlement(table: Table, outcome: Outcome) -> Settlement:
    """What an ended game shows to everyone."""
    xp = namespace(table.hands)
    seat, won = table.turn, outcome.winner != NOBODY
    hand, (chain, piao) = lookup(table.hands, seat), own_counters(table.context, seat)
    closed = is_closed(table, seat)
    naturals, wilds = shapes.split_wilds(hand)
    patterns = [
        shapes.wins(hand - one(table.tile) * won, closed, False).baotou,
        closed & (size(naturals & ONES) <= wilds),
        chain > 0,
        wilds + piao == 4,
    ]
    return Settlement(
        winner=outcome.winner,
        fan=outcome.fan,
        patterns=xp.stack(patterns) & won,
        chain=chain * won,
        draws=DRAWS - live_wall(table),
        changes=_payments(table, outcome),
    )


def _carry_over(fresh: Context, ended: Table, outcome: Outcome) -> Context:
    if ended.context.history:
        return following_in_history(ended.context, fresh, settlement(ended, outcome))
    return following(ended.context, fresh, outcome.winner, _payments(ended, outcome))


def following_in_history(last: Context, fresh: Context, result: Settlement) -> Context:
    """`following`, with the last game's end entered in the history."""
    drawn = result.winner == NOBODY
    last = _logged(last, LoggedEvent(history.DRAWN_OUT * drawn, last.dealer, NO_TILE, 0, 0))
    results = map_tree(partial(history.at_game, last.game), result, last.history.settlements)
    fresh = fresh._replace(history=last.history._replace(settlements=results))
    return following(last, fresh, result.winner, result.changes)


def following(last: Context, fresh: Context, winner: Array, changes: Array) -> Context:
    """A fresh context, with what it takes over from the game before."""
    dealer = when(winner != NOBODY, winner, last.dealer)
    return fresh._replace(
        switches=last.switches,
        base=last.base,
        game=last.game + 1,
        scores=last.scores + changes,
        dealer=dealer,
        streak=(last.streak + 1) * (dealer == last.dealer),
    )


RULES = Rules(
    action_kinds=ACTION_KINDS,
    action_tile=action_tile,
    river_capacity=RIVER_CAPACITY,
    dealt=lambda wall: wall[: SEATS * DEALT].reshape(SEATS, DEALT),
    next_draw=_next_draw,
    conceal=_conceal,
    fan=fan_on_offer,
    claim_rank=_claim_rank,
    legal_mask=legal_mask,
    payments=_payments,
    new_context=lambda lot, games: new_context(games),
    stake=lambda context: context.base,
    begin=_begin,
    note_move=_note_move,
    carry_over=_carry_over,
    wins_on_offers=False,
)
STABLE_WALL_RULES = RULES._replace(next_draw=_own_next_draw)
