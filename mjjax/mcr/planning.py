"""The planner's judgement: the routes to eight fan that a hand is likeliest to finish.

A route's promise is a weighted sum of a few facts about it, read as a log-probability. A hand is
worth the log-sum-exp of its routes and of being ready with eight fan already, so it gains from
keeping several routes open. A chow or pung is judged by each discard that could follow it.
"""

from __future__ import annotations

import json
import pkgutil
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core import moves
from ..core.backend import Array, each, lookup, namespace, rare, settled, stack_settled
from ..core.choices import TILE_CLASS
from ..core.tiles import (
    EAST,
    FIRST_DRAGON,
    HONOURS,
    KINDS,
    NO_TILE,
    at_least,
    count_bits,
    find_set_bits,
    from_bitboard,
    one,
    packed,
    size,
    to_bitboard,
    unpack,
)
from ..core.view import View, is_answering
from . import routes, tactics
from .actions import ACTION_CLAIMS, ACTION_KINDS, ACTION_TILES
from .fan import MINIMUM_FAN
from .routes import FAMILY_OF, OUT_OF_REACH, RESTRICTED, THREE_SET, Holding, Route, RouteProgress
from .rules import DRAWS
from .tactics import HOLDINGS_AT_ONCE, NO_ACTION, SLOTS, Knowledge

if TYPE_CHECKING:
    from collections.abc import Callable

    Weights = dict[str, Array]  # named in planner.json; tools/fit_planner.py makes them

_CLAIM_SLOTS = slice(1, 5)  # after Pass come at most three chows and a pung
_AFTER_CLAIM = 11  # the most tiles that a chow or pung leaves in the hand
# Where a chow or pung is legal, the options are Pass, the kong, and each claim with each discard.
_KONG_OPTION, _FIRST_CLAIM_OPTION = 1, 2
_OPTION_COUNT = _FIRST_CLAIM_OPTION + 4 * _AFTER_CLAIM
_DRAGONS = packed(range(FIRST_DRAGON, KINDS))
_FOLLOWED_THREE_SET, _FOLLOWED_RESTRICTED = 28, 6  # the other routes are too far away to matter
_NEVER = -1e9


class Options(NamedTuple):
    """The hands that a decision can lead to: a slot's own, or a claim's after each discard."""

    action: Array  # [options] the action to take now, or NO_ACTION
    discard: Array  # [options] the tile given up on the way, or NO_TILE
    holding: Holding  # [options, ...]


class Outlook(NamedTuple):
    """What all of a decision's options have in common."""

    known: Knowledge
    late: Array  # [] from 0 to 1 as the wall empties
    three_set: Array  # [routes] the nearest of `THREE_SET`
    restricted: Route  # the nearest of `RESTRICTED`
    family: Array  # int8[routes] of those, then of the routes that are always followed


class Readiness(NamedTuple):
    """What a hand's waits are worth; all zero for a hand that is not ready."""

    winning_copies: (
        Array  # int8[2] the unseen tiles that give eight fan, on a discard and self-drawn
    )
    total_fan: Array  # int16[] summed over the self-drawn ones

    @property
    def mean_fan(self) -> Array:
        xp = namespace(self.total_fan)
        return self.total_fan.astype(np.float32) / xp.maximum(self.winning_copies[..., 1], 1)


class ScoredOptions(NamedTuple):
    """Every field leads with [options]."""

    action: Array
    discard: Array
    scores: Array
    promise: Array  # summed over the routes
    worth: Array  # that, plus the promise of being ready
    readiness: Readiness
    details: Any


def outlook_of(view: View) -> Outlook:
    xp, holding = namespace(view.hand), tactics.holding_of(view)
    hand = holding.hand + one(view.tile) * is_answering(view)
    summary = routes.summarize_holding(holding._replace(hand=hand))
    three_set = routes.list_nearest(
        routes.measure_three_set_routes(summary, THREE_SET).distance, _FOLLOWED_THREE_SET
    )
    restricted = routes.list_nearest(
        settled(routes.measure_restricted_distances(summary)), _FOLLOWED_RESTRICTED
    )
    followed = xp.concatenate([three_set, len(THREE_SET) + restricted])
    always_followed = FAMILY_OF[len(THREE_SET) + RESTRICTED.stock.shape[1] :]
    return Outlook(
        tactics.knowledge_of(view),
        view.draws.mean(dtype=np.float32) / DRAWS,
        lookup(THREE_SET, three_set),
        Route(*(lookup(field.T, restricted).T for field in RESTRICTED)),
        xp.concatenate([lookup(FAMILY_OF, followed), always_followed]).astype(np.int8),
    )


def options(view: View, mask: Array) -> Options:
    held = tactics.holding_of(view)
    actions, discards = _list_options(held.hand, tactics.choices(mask))
    return Options(actions, discards, each(partial(_apply_option, held), actions, discards))


def _is_claim(kind: Array) -> Array:
    """Whether a move is a chow or pung, which a discard must follow."""
    return (kind == moves.CHOW) | (kind == moves.PUNG)


def _list_options(hand: Array, slots: Array) -> tuple[Array, Array]:
    """The actions and discards [options] that the legal actions `slots` [SLOTS] allow."""
    xp = namespace(hand, slots)
    kinds, tiles, claimed = (lookup(t, slots) for t in (ACTION_KINDS, ACTION_TILES, ACTION_CLAIMS))
    claims = xp.where(_is_claim(kinds), slots, NO_ACTION)[_CLAIM_SLOTS]
    spent = each(moves.spent, *(field[_CLAIM_SLOTS] for field in (kinds, tiles, claimed)))
    kept = settled(at_least(hand - spent, 1).T)  # [4, claims]
    # A packed word has three bits a rank, and -1 stays NO_TILE.
    follow_ups = find_set_bits(kept[..., None], np.arange(_AFTER_CLAIM, dtype=np.int32)) // 3
    follow_ups = settled(xp.where(claims[:, None] != NO_ACTION, follow_ups, NO_TILE))
    kong = xp.where(kinds == moves.EXPOSED_KONG, slots, NO_ACTION).max()
    claim_actions = xp.where(follow_ups != NO_TILE, claims[:, None], NO_ACTION).reshape(-1)
    own_discards = xp.where(kinds == moves.DISCARD, tiles, NO_TILE)
    padding = np.full(_OPTION_COUNT - SLOTS, -1, np.int32)
    has_claim = claims.max() != NO_ACTION
    actions = xp.where(
        has_claim,
        xp.concatenate([slots[:1], kong[None], claim_actions]),
        xp.concatenate([slots, padding]),
    )
    discards = xp.where(
        has_claim,
        xp.concatenate([padding[:_FIRST_CLAIM_OPTION], follow_ups.reshape(-1)]),
        xp.concatenate([own_discards, padding]),
    )
    return actions.astype(np.int32), discards.astype(np.int32)


def find_best_options(slots: Array, scores: Array) -> Array:
    """For each legal action in `slots`, the index of its first option with the highest `scores`.

    An empty slot gets option 0.
    """
    xp, slot = namespace(slots, scores), np.arange(len(slots), dtype=np.int32)
    kinds = lookup(ACTION_KINDS, slots)
    best = scores[_FIRST_CLAIM_OPTION:].reshape(-1, _AFTER_CLAIM).argmax(1).astype(np.int32)
    claim = slot - _CLAIM_SLOTS.start
    claim_option = _FIRST_CLAIM_OPTION + claim * _AFTER_CLAIM + lookup(best, claim)
    is_displaced = (kinds == moves.EXPOSED_KONG) & _is_claim(kinds).any()
    direct_option = xp.where(is_displaced, _KONG_OPTION, slot * (slots != NO_ACTION))
    return xp.where(_is_claim(kinds), claim_option, direct_option)


def _apply_option(held: Holding, action: Array, discard: Array) -> Holding:
    holding = tactics.after(held, action)
    follow_up = one(discard) * _is_claim(lookup(ACTION_KINDS, action))
    return holding._replace(hand=holding.hand - follow_up)


def appraise_holding(weights: Weights, holding: Holding, outlook: Outlook) -> Array:
    """One hand's value, as `plan` finds it for a whole decision; differentiable in `weights`."""
    progress, promise = _measure_routes(weights, holding, outlook)
    readiness = _measure_waits(holding, _find_live_waits(progress, outlook), outlook.known)
    return namespace(promise).log(_compute_worth(weights, promise.sum(), readiness, outlook.late))


def _measure_routes(
    weights: Weights, holding: Holding, outlook: Outlook
) -> tuple[RouteProgress, Array]:
    """The progress and the promise [routes] of a hand between turns."""
    progress = routes.progress(holding, outlook.three_set, outlook.restricted)
    progress = RouteProgress(*map(settled, progress))
    return progress, _promise(weights, holding, progress, outlook)


def _find_live_waits(progress: RouteProgress, outlook: Outlook) -> Array:
    """The kinds that complete the hand and have an unseen copy: [2], a bitboard and the honours."""
    waits = tactics.waits_of(progress.distance, progress.core | progress.free)
    waits &= at_least(outlook.known.unseen, 1)
    return namespace(waits).stack([to_bitboard(waits), waits[HONOURS]])


def _measure_waits(holding: Holding, waits: Array, known: Knowledge) -> Readiness:
    fan = tactics.winning_fan(holding, from_bitboard(waits[:1], waits[1:])[:, 0], known)
    copies = (fan >= MINIMUM_FAN) * unpack(known.unseen)  # [2, 34]
    return Readiness(copies.sum(1, dtype=np.int8), (fan[1] * copies[1]).sum(dtype=np.int16))


def _compute_worth(weights: Weights, promise: Array, readiness: Readiness, late: Array) -> Array:
    """Adds the promise of being ready to that of the routes, `promise` [...]."""
    xp, winning = namespace(promise), readiness.winning_copies.astype(np.float32)
    on_discard, self_drawn = winning[..., 0], winning[..., 1]
    chances = on_discard + (self_drawn - on_discard) / (1 + xp.exp(-weights["self_drawn_only"]))
    ready = (
        weights["ready"]
        + weights["ready_late"] * late
        + weights["ready_chances"] * xp.log(xp.maximum(chances, 1e-3))
        + weights["ready_fan"] * xp.log1p(readiness.mean_fan / MINIMUM_FAN)
    )
    return (promise + xp.exp(ready) * (chances > 0) + 1e-30).astype(np.float32)


def _promise(
    weights: Weights, holding: Holding, progress: RouteProgress, outlook: Outlook
) -> Array:
    """Each route's chance, up to a factor. Shapes are [routes] unless stated."""
    xp, (hand, kinds, tiles) = namespace(holding.hand), holding
    (steps, core, free), known, late = progress, outlook.known, outlook.late
    padding = (0, len(steps) - _FOLLOWED_THREE_SET)
    chows = settled(xp.pad(routes.get_core_chows(outlook.three_set), padding, "constant"))
    missing = to_bitboard(at_least(core, 1))
    unseen = known.unseen[:, None]
    free_steps = steps - size(core)
    breadth = xp.log(size(7 * free & unseen) + 0.25)

    valued = _DRAGONS | one(EAST + known.seat_wind) | one(EAST + known.prevalent_wind)
    valued_pungs = (moves.meld_sets(kinds, tiles)[1] | at_least(hand, 3)) & valued
    valued_pairs = at_least(hand, 2) & valued & ~valued_pungs & at_least(known.unseen, 1)
    open_melds = moves.is_open(kinds).sum()
    by_family = [
        weights["family"]
        + weights["family_concealed"] * (open_melds == 0)
        + weights["family_melds"] * open_melds
        + weights["family_valued_pungs"] * size(valued_pungs)
        + weights["family_valued_pairs"] * size(valued_pairs),
        weights["family_step"] + weights["late_step"] * late,
        weights["family_free_step"],
        weights["family_last_step"],
    ]
    # A gather would recompute an unsettled table for each route, and join the kernel below.
    table = settled(stack_settled(by_family, 1))  # [families, 4]
    base, step, free_step, last_step = settled(lookup(table, outlook.family)).T
    promise = (
        base
        + step * steps
        + free_step * free_steps
        # A route that is one step away is short of fan, or else counted as being ready.
        + last_step * (steps == 1)
        + _by_count(weights["steps"], steps)
        + _by_count(weights["breadth"], free_steps) * breadth
        # The last tile of a set can be claimed; the others must be drawn.
        + weights["open_chows"] * count_bits(chows & (missing | missing >> 3 | missing >> 6))
        + weights["pung_chances"] * size(7 * (free & at_least(hand, 2)[:, None]) & unseen)
    )
    for copies, weight in enumerate(weights["scarce"]):
        promise += weight * size(core & ~(7 * at_least(unseen, copies + 1)))
    return xp.exp(promise) * (steps < OUT_OF_REACH)


def _by_count(table: Array, count: Array) -> Array:
    """`table[count - 1]`, with zero for none and the last entry for any more."""
    rises = [table[0], *(table[1:] - table[:-1])]
    return sum(rise * (count > below) for below, rise in enumerate(rises))


def option_scores(
    weights: Weights, actions: Array, discards: Array, values: Array, outlook: Outlook
) -> Array:
    """Adds to each option's hand value what the move itself risks or gains. All are [options]."""
    known, late = outlook.known, outlook.late
    tile_class = lookup(TILE_CLASS, discards)
    copies = size(known.unseen[:, None] & 7 * one(discards).T)

    def get_weight(name: str, index: Array) -> Array:
        """`weights[name][index]` at this stage of the game, whose slope may be a scalar."""
        early, slope = weights[name], weights[name + "_late"]
        return lookup(early, index) + (lookup(slope, index) if slope.ndim else slope) * late

    giving_up = (
        get_weight("discard", tile_class) + get_weight("discard_unseen", tile_class) * copies
    )
    scores = (
        weights["sharpness"] * values
        + giving_up * (discards >= 0)
        + get_weight("move", lookup(ACTION_KINDS, actions))
    )
    return namespace(scores).where(actions != NO_ACTION, scores, _NEVER)


def plan(
    weights: Weights,
    view: View,
    slots: Array,
    detail: Callable[[Holding, RouteProgress, Array, Outlook], Any] = lambda *_: (),
    blank: Any = (),
) -> ScoredOptions:
    """Scores every option of the legal actions `slots` [SLOTS], which exclude a win.

    `detail(holding, progress, promise, outlook)` is computed for each option; an absent option gets
    `blank`.
    """
    xp, held, outlook = namespace(view.hand), tactics.holding_of(view), outlook_of(view)
    actions, discards = _list_options(held.hand, slots)

    def measure_routes(
        weights: Weights, outlook: Outlook, *option: Any
    ) -> tuple[Array, Array, Any]:
        holding = _apply_option(*option)
        progress, promise = _measure_routes(weights, holding, outlook)
        details = detail(holding, progress, promise, outlook)
        return promise.sum(), _find_live_waits(progress, outlook), details

    def measure_waits(waits: Array, known: Knowledge, *option: Any) -> Readiness:
        return _measure_waits(_apply_option(*option), waits, known)

    def measure_option(action: Array, discard: Array) -> tuple[Array, Readiness, Any]:
        option = (held, action, discard)
        promise, waits, details = rare(
            action != NO_ACTION,
            measure_routes,
            (weights, outlook, *option),
            (np.float32(0), np.zeros(2, np.int32), blank),
            HOLDINGS_AT_ONCE,
        )
        # Few holdings are ready, so they are gathered again, from the whole batch.
        not_ready = Readiness(np.zeros(2, np.int8), np.int16(0))
        args = (waits, outlook.known, *option)
        return (
            promise,
            rare(waits.any(), measure_waits, args, not_ready, tactics.READY_CHUNK_SIZE),
            details,
        )

    promise, readiness, details = each(measure_option, actions, discards)
    worth = _compute_worth(weights, promise, readiness, outlook.late)
    scores = option_scores(weights, actions, discards, xp.log(worth), outlook)
    return ScoredOptions(actions, discards, scores, promise, worth, readiness, details)


@lru_cache(maxsize=None)
def fitted_weights() -> Weights:
    def ordered(entry: Any) -> Any:
        return [entry[family] for family in routes.FAMILIES] if isinstance(entry, dict) else entry

    stored = json.loads(pkgutil.get_data(__package__, "planner.json") or "")
    return {name: np.array(ordered(entry), np.float32) for name, entry in stored.items()}
