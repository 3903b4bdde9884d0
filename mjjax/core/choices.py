"""The `choices` layout: a short row of features for each legal action, and a rule's opinion."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .backend import Array, first_set, lookup, namespace, settled
from .tiles import KINDS, RANKS, find_set_bits, pack_bits

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

SLOTS = 15  # no decision of any game has more legal actions
_LOWEST_PRIOR = np.float32(-12)
SCORE_RESOLUTION = 256  # options are compared after rounding, so float noise seldom splits a tie
# Honours, then ranks by their distance from the edge.
TILE_CLASS = np.array([1, 2, 3, 4, 4, 4, 3, 2, 1] * 3 + [0] * (KINDS - 3 * RANKS), np.int32)


class Choices(NamedTuple):
    action: Array  # int16[slots] the legal actions in ascending order, then -1
    prior: Array  # float32[slots] the rule's logits, with the best at zero
    features: Array  # float32[slots, features] less their mean under the prior
    context: Array  # float32[context] what all actions share, then that mean


def list_actions(mask: Array, slot_count: int = SLOTS) -> Array:
    """`first_set(mask, slot_count)`; under JAX it searches bits, since a scatter costs far more."""
    if namespace(mask) is np:
        return first_set(mask, slot_count)
    return settled(find_set_bits(pack_bits(mask), np.arange(slot_count, dtype=np.int32)))


def keep_slots(observation: Any, slot_count: int) -> Any:
    """A batch of `Choices`, or of a layout that extends it, cut to its first `slot_count` slots."""
    names = set(observation._fields) & {"action", "prior", "features", "tile"}
    return observation._replace(**{n: getattr(observation, n)[:, :slot_count] for n in names})


def select_options(
    mask: Array,
    owners: Array,
    scores: Array,
    rows: Array,
    decode: Callable[[Array], Array],
    context: Array,
) -> Choices:
    """From the options that a rule weighs: their actions, logits and encoded `rows` [options, ...].

    An action with several options, such as a claim with each discard, stands for its best.
    `decode` maps rows [slots, ...] to features [slots, features].
    """
    action = list_actions(mask)
    best, has_option = _find_best_options(action, owners, scores)
    scores = namespace(mask, scores).where(has_option, lookup(scores, best), np.float32(-1e9))
    selected = lookup(rows, best)

    def sum_features(weights: Array) -> Array:
        # Reversed, so that XLA fuses `decode` into both uses and does not store its result.
        return (weights[::-1, None] * decode(selected[::-1])).sum(0)

    return build_choices(action, scores, decode(selected), context, sum_features)


def build_choices(
    action: Array,
    scores: Array,
    features: Array,
    context: Array,
    sum_features: Callable[[Array], Array] | None = None,
) -> Choices:
    """From each slot's action, logit and features. `sum_features` replaces their weighted sum."""
    xp = namespace(action, scores)
    prior = xp.maximum(scores - scores.max(), _LOWEST_PRIOR).astype(np.float32)
    weights = xp.exp(prior) * (action >= 0)
    total = sum_features(weights) if sum_features else (weights[:, None] * features).sum(0)
    mean = total / weights.sum()
    return Choices(action.astype(np.int16), prior, features - mean, xp.concatenate([context, mean]))


def _find_best_options(action: Array, owners: Array, scores: Array) -> tuple[Array, Array]:
    """By slot: the index of the action's first best option (0 if none), and whether it has one."""
    xp, index_bits = namespace(action, scores), len(owners).bit_length()
    # Score and index share one positive int32 key, since `max` vectorises and `argmax` does not.
    limit, index_mask = 1 << 29 - index_bits, (1 << index_bits) - 1
    rounded = xp.clip(xp.round(scores * SCORE_RESOLUTION), -limit, limit).astype(np.int32)
    keys = (rounded + limit << index_bits) + (index_mask - np.arange(len(owners), dtype=np.int32))
    best = xp.where(action[:, None] == owners, settled(keys * (owners >= 0)), np.int32(0)).max(1)
    return (index_mask - (best & index_mask)) * (best > 0), best > 0


def vector(parts: Iterable[Array]) -> Array:
    """Scalars and arrays, end to end as float32."""
    parts = list(parts)
    xp = namespace(*parts)
    return xp.concatenate([xp.asarray(part, np.float32).reshape(-1) for part in parts])


def tile_class(tile: Array) -> Array:
    """bool[5], all false for no tile."""
    return (lookup(TILE_CLASS, tile) == np.arange(5)) & (tile >= 0)
