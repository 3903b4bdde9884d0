"""The waiting hands that a decision can lead to, and a look two draws ahead from each.

A discard, kong or pass has one successor. A chi or peng has one for each discard that could follow
it, and declining a win has those of the turn that follows. Features and rule policies share them.
"""

from __future__ import annotations

from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, Tree, each, lookup, namespace, rare, settled
from ..core.claims import own_pungs
from ..core.suits import MARKS
from ..core.tiles import (
    DEALT,
    HONOURS,
    KINDS,
    NO_TILE,
    RANKS,
    SEATS,
    SUITS,
    at_least,
    digit_sum,
    one,
    pack,
    size,
    unpack,
)
from ..core.view import View, own_melds, unseen
from . import rules, shapes
from .actions import ACTION_KINDS, ACTIONS, FIRST_DISCARD, PASS, PENG, WIN, action_tile
from .notation import WILD
from .switches import Switches

if TYPE_CHECKING:
    from collections.abc import Callable

ROWS = 48  # the most is 46: a pass, a kong, and eleven discards after a peng and each of three chis
NO_ACTION = -1
BLOCK_SIZE = 8  # the draws that one lane of the look-ahead evaluates: a CPU vector of int32
_BLOCK_COUNT = -(-KINDS // BLOCK_SIZE)
_DISCARD_COUNT = DEALT + 1  # the drawn tile, then each kind in the hand
_CLAIMS = np.arange(PENG, FIRST_DISCARD, dtype=np.int32)
# Rows come in groups, each a packed set of kinds: pass, win, the four blocks of actions by tile,
# then each claim with its discards. These are the groups' first actions.
_GROUP_ACTIONS = np.array([PASS, WIN, *range(FIRST_DISCARD, ACTIONS, KINDS), *_CLAIMS], np.int32)
_WORD_BITS = 32


class Position(NamedTuple):
    """What a view says of the seat's prospects. Scalars, where no shape is given."""

    hand: Array  # [4] packed, like the next three
    melded: Array
    pungs: Array  # melded ones, a tile each
    unseen: Array
    unseen_count: Array
    tile: Array  # drawn or on offer
    melds: Array
    chis: Array
    kongs: Array
    chain: Array
    piao: Array
    fan: Array  # of winning now, even once declined
    unit: Array  # the receipt for one fan, in units of the base
    live: Array  # tiles left to draw
    ahead: Array  # opponents that draw before this seat if it passes
    switches: Switches


class Successor(NamedTuple):
    """One waiting hand. A win's is the hand before its draw."""

    kind: Array  # of the move that leads to it
    discard: Array  # the tile given up on the way, or NO_TILE
    after: Position  # with the hand, melds and counters that result
    structural: shapes.Wins
    wins: shapes.Wins  # the legal ones, at their full fan
    readiness: shapes.Readiness
    distance: Array  # by the better shape; zero is ready
    improving: Array  # [4] packed


class NextHands(NamedTuple):
    """The waiting hands after each draw of a block and each discard.

    Arrays by hand are flat, [14 discards * 8 draws], because XLA vectorises only the last axis.
    """

    copies: Array  # by hand: the unseen tiles that then win
    fan: Array  # by hand: the sum of their fan
    baotou: Array  # by hand
    weight: Array  # [] the chance of drawing any one unseen tile
    draws: Array  # [8] tiles
    draw_shares: Array  # [8] each one's share of the unseen tiles; zero for padding


def position_of(view: View) -> Position:
    kinds, tiles = own_melds(view)
    chain, piao = rules.own_counters(view.context, view.seat)
    melds, chis, kongs = rules.meld_counts(kinds)
    unseen_tiles = settled(unseen(view))
    return Position(
        hand=view.hand,
        melded=moves.melded(kinds, tiles),
        pungs=own_pungs(view),
        unseen=unseen_tiles,
        unseen_count=size(unseen_tiles),
        tile=view.tile,
        melds=melds,
        chis=chis,
        kongs=kongs,
        chain=chain,
        piao=piao,
        fan=rules.drawn_fan(view),
        unit=rules.receipt(1, view.context, view.seat),
        live=rules.live_wall(view),
        ahead=rules.draws_ahead(view),
        switches=view.context.switches,
    )


def copies_of(kinds: Array, position: Position) -> Array:
    """How many unseen tiles are of some kinds, which are packed one each."""
    return size(7 * kinds & position.unseen)


def select_kind(kinds: Array, index: Array) -> Array:
    """The tiles [...] at `index` [...] in a packed set [4]; `index` must be below its size."""
    xp = namespace(kinds, index)
    if xp is np:
        return np.flatnonzero(unpack(kinds)).astype(np.int32).take(index, mode="clip")
    tile, word, remaining, end = np.int32(0), kinds[0], index, np.int32(0)
    for suit in range(1, SUITS):
        end = end + digit_sum(kinds[suit - 1])
        is_later = index >= end
        tile, word = tile + np.int32(RANKS) * is_later, xp.where(is_later, kinds[suit], word)
        remaining = xp.where(is_later, index - end, remaining)
    for rank in range(RANKS - 1):
        remaining = remaining - (word >> 3 * rank & 1)
        tile = tile + (remaining >= 0)
    return tile


def _get_bit_offset(tile: Array) -> Array:
    """The offset of a tile's digit in a packed multiset, counting 32 bits a suit."""
    return 3 * tile + (_WORD_BITS - 3 * RANKS) * (tile // RANKS)


def _select_word(words: Array, offset: Array) -> Array:
    """The word of `words` [4, ...] that holds each bit offset. Unlike a gather, this vectorises."""
    xp, word = namespace(offset), words[0]
    for suit in range(1, SUITS):
        word = xp.where(offset >= _WORD_BITS * suit, words[suit], word)
    return word


def read_digits(words: Array, tiles: Array) -> Array:
    """The digits [...] of packed `words` [4] at `tiles` [...]."""
    offset = _get_bit_offset(tiles)
    return _select_word(words, offset) >> (offset & _WORD_BITS - 1) & 7


def for_each_successor(
    view: View, work: Callable[..., Tree], blank: Tree, extra: tuple[Any, ...] = ()
) -> tuple[Array, Tree]:
    """Each row's action [rows] and `work(successor, position, *extra)`; then NO_ACTION, `blank`."""
    xp, position = namespace(view.hand), position_of(view)
    at_gate = (position.fan > 0) & ~lookup(view.context.declined, view.seat)
    groups = _group_rows(view, at_gate)
    sizes = size(groups.T)
    ends = xp.cumsum(sizes, dtype=np.int32)

    def evaluate_row(row: Array) -> tuple[Array, Tree]:
        arguments = (row, groups, ends, at_gate, position, *extra)
        default = np.int16(NO_ACTION), blank
        return rare(row < ends[-1], partial(_apply, work), arguments, default, chunk=256)

    owners, results = each(evaluate_row, xp.arange(ROWS, dtype=np.int32))
    return owners.astype(np.int32), results


def _group_rows(view: View, at_gate: Array) -> Array:
    """The packed kinds [groups, 4] that have a row; see `_GROUP_ACTIONS`."""
    xp, turn = namespace(view.hand), rules.legal_mask(view, 0)
    claim_tiles = settled(action_tile(_CLAIMS, view.tile))
    left = view.hand + one(view.tile) - moves.meld_tiles(ACTION_KINDS[_CLAIMS], claim_tiles)
    groups = [
        xp.stack([turn[PASS], at_gate])[:, None] * one(0),
        pack(turn[FIRST_DISCARD:].reshape(-1, KINDS)),
        at_least(left, 1) * turn[PENG:FIRST_DISCARD, None],
    ]
    return settled(xp.concatenate(groups))


def _apply(
    work: Callable[..., Tree],
    row: Array,
    groups: Array,
    ends: Array,
    at_gate: Array,
    position: Position,
    *extra: Any,
) -> tuple[Array, Tree]:
    """`ends` [groups] are the cumulative row counts of `groups`."""
    xp, is_earlier = namespace(row), ends <= row
    group, start = is_earlier.sum(dtype=np.int32), (ends * is_earlier).max()
    tile = settled(select_kind(lookup(groups, group), row - start))
    first_action = lookup(_GROUP_ACTIONS, group)
    action = settled(first_action + tile * (first_action >= FIRST_DISCARD))
    follow_up = xp.where((action >= PENG) & (action < FIRST_DISCARD), tile, np.int32(NO_TILE))
    owner = xp.where(at_gate & (action != WIN), PASS, action).astype(np.int16)
    return owner, work(_successor(action, follow_up, position), position, *extra)


def _successor(action: Array, follow_up: Array, now: Position) -> Successor:
    xp = namespace(now.hand)
    kind, tile = settled(lookup(ACTION_KINDS, action)), settled(action_tile(action, now.tile))
    taken = moves.spent(kind, tile, now.tile)
    hand = settled(now.hand - taken - one(follow_up) - one(now.tile) * (kind == moves.WIN))
    discard = xp.where(kind == moves.DISCARD, tile, follow_up)
    new_meld = (kind >= moves.CHOW) & (kind != moves.ADDED_KONG)
    melds = now.melds + new_meld

    structural = shapes.wins(hand, melds == 0, now.switches.baotou_per_shape)
    last_move = xp.where(discard != NO_TILE, moves.DISCARD, kind)
    chain, piao = rules.counters_after(last_move, discard, structural.baotou, now.chain, now.piao)
    after = now._replace(
        hand=hand,
        melded=now.melded
        + xp.where(new_meld, moves.meld_tiles(kind, tile), taken * (kind == moves.ADDED_KONG)),
        pungs=now.pungs + one(tile) * (kind == moves.PUNG) - one(tile) * (kind == moves.ADDED_KONG),
        melds=melds,
        chis=now.chis + (kind == moves.CHOW),
        kongs=now.kongs + moves.is_kong(kind),
        chain=chain,
        piao=piao,
        ahead=xp.where(kind == moves.PASS, now.ahead, (SEATS - 1) * ~moves.is_kong(kind)),
    )
    found = shapes.readiness(hand, melds)
    distance = xp.minimum(found.ordinary, found.pairs)
    return Successor(
        kind=kind,
        discard=discard,
        after=after,
        structural=structural,
        wins=rules.legal_wins(structural, hand, chain, piao, moves.is_kong(kind), now.switches),
        readiness=found,
        distance=distance,
        improving=found.ordinary_tiles * (found.ordinary == distance)
        | found.pairs_tiles * (found.pairs == distance),
    )


def get_useful_draws(successor: Successor) -> Array:
    """The packed unseen kinds whose draw can leave a ready hand."""
    distance, is_waiting = successor.distance, successor.kind != moves.WIN
    unseen_kinds = at_least(successor.after.unseen, 1) * is_waiting
    return unseen_kinds * (distance == 0) | unseen_kinds * (distance == 1) & successor.improving


def look_ahead(
    successor: Successor, summarise: Callable[..., Tree], extra: tuple[Any, ...], blank: Tree
) -> Tree:
    """`summarise(next_hands, *extra)` for each block of `get_useful_draws` [blocks], then `blank`.

    That bounds the work to successors within one step of ready, and to tiles that are still unseen.
    """
    xp, useful = namespace(successor.distance), get_useful_draws(successor)
    draw_count = settled(digit_sum(sum(useful)))

    def work(start: Array, useful: Array, after: Position, extra: tuple[Any, ...]) -> Tree:
        return summarise(_evaluate_next_hands(start, useful, after), *extra)

    def evaluate_block(start: Array) -> Tree:
        arguments = (start, useful, successor.after, extra)
        return rare(start < draw_count, work, arguments, blank, chunk=64)

    return each(evaluate_block, BLOCK_SIZE * xp.arange(_BLOCK_COUNT, dtype=np.int32))


def max_over_discards(values: Array) -> Array:
    """Reduces an array by hand of `NextHands` to one by draw [8]."""
    xp, by_discard = namespace(values), values.reshape(_DISCARD_COUNT, BLOCK_SIZE)
    # XLA's CPU reduction over a non-minor axis is much slower than combining the slices.
    return by_discard.max(0) if xp is np else settled(reduce(xp.maximum, by_discard))


def _select_draws(start: Array, useful: Array, now: Position) -> tuple[Array, Array]:
    """The tiles [8] of `useful` from index `start`, and their shares; padding repeats the last."""
    xp, last = namespace(useful), digit_sum(sum(useful)) - 1
    indices = start + np.arange(BLOCK_SIZE, dtype=np.int32)
    draws = settled(select_kind(useful, xp.minimum(indices, last)))
    copies = (read_digits(now.unseen, draws) * (indices <= last)).astype(np.float32)
    return draws, settled(copies / now.unseen_count.astype(np.float32))


def _evaluate_next_hands(start: Array, useful: Array, now: Position) -> NextHands:
    xp, held = namespace(now.hand), at_least(now.hand, 1)
    draws, draw_shares = _select_draws(start, useful, now)
    indices = xp.minimum(np.arange(-1, DEALT, dtype=np.int32), digit_sum(sum(held)) - 1)
    draw_offsets = settled(_get_bit_offset(draws))
    held_offsets = settled(_get_bit_offset(select_kind(held, indices)))
    is_first = np.arange(_DISCARD_COUNT)[:, None] == 0

    def flatten(by_hand: Array) -> Array:
        return settled(xp.broadcast_to(by_hand, (_DISCARD_COUNT, BLOCK_SIZE))).reshape(-1)

    def split_by_suit(offset: Array) -> list[Array]:
        bit = np.int32(1) << (offset & _WORD_BITS - 1)
        return [bit * (offset >> 5 == suit) for suit in range(SUITS)]

    def get_entries(words: list[Array], offset: Array) -> Array:
        marked = [word & 7 * shapes.NATURALS[s] | MARKS[s] for s, word in enumerate(words)]
        return shapes.get_suit_entries(_select_word(marked, offset))

    drawn, discarded = (
        flatten(draw_offsets),
        flatten(xp.where(is_first, draw_offsets, held_offsets[:, None])),
    )
    added, removed = split_by_suit(drawn), split_by_suit(discarded)
    hands = [now.hand[suit] + added[suit] - removed[suit] for suit in range(SUITS)]
    # Only the suits of the draw and of the discard change, which leaves one look-up a hand.
    unchanged = shapes.get_suit_entries(shapes.split_wilds(now.hand)[0] | MARKS)
    with_draw = [word + bit for word, bit in zip(now.hand, split_by_suit(draw_offsets))]
    draw_entries = flatten(get_entries(with_draw, draw_offsets))
    discard_entries = get_entries(hands, discarded)
    entries = [
        xp.where(
            discarded >> 5 == suit,
            discard_entries,
            xp.where(drawn >> 5 == suit, draw_entries, unchanged[suit]),
        )
        for suit in range(SUITS)
    ]

    naturals = [*hands[:HONOURS], hands[HONOURS] & 7 * shapes.NATURALS[HONOURS]]
    wilds, switches = shapes.count_wilds(hands), now.switches
    found = shapes.find_wins(naturals, entries, wilds, now.melds == 0, switches.baotou_per_shape)
    wild_discard = xp.where(discarded == _get_bit_offset(WILD), WILD, NO_TILE)
    counters = rules.counters_after(moves.DISCARD, wild_discard, found.baotou, now.chain, now.piao)
    # `legal_wins` multiplies `level` by 0 or 1; a level of 1 returns that factor for the list.
    legal = rules.legal_wins(
        found._replace(level=np.int32(1)), xp.stack(hands), *counters, np.False_, switches
    )
    copies, fan = shapes.fan_total(
        legal._replace(level=[word * legal.level for word in found.level]),
        [word - bit for word, bit in zip(now.unseen, added)],
    )
    # One output keeps XLA from repeating the kernel for each of the three.
    result = settled(fan << 8 | copies << 1 | found.baotou)
    weight = 1 / xp.maximum(now.unseen_count - 1, 1).astype(np.float32)
    return NextHands(result >> 1 & 127, result >> 8, result & 1 > 0, weight, draws, draw_shares)
