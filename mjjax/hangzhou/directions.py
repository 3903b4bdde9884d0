"""The 17 directions in which a branch explores, and how its weights on them are drawn.

The report gives the families' sizes; the formulas are ours, and docs/reinforcement.md lists them.
"""

import jax
import jax.numpy as jnp
import numpy as np

from ..core import moves
from ..core.choices import vector
from ..core.tiles import KINDS, size
from . import measures
from .measures import ratio
from .successors import Successor, copies_of

_SIZES = {"A": 3, "B": 5, "C": 4, "D": 5}
NAMES = [f"{family}{number + 1}" for family, count in _SIZES.items() for number in range(count)]
_FAMILY = np.repeat(np.arange(len(_SIZES)), list(_SIZES.values()))
_NEEDS_CLOSED = np.isin(NAMES, ["B1", "B3"])
PROFILES = 5


def direction_scores(successor: Successor) -> jax.Array:
    """float32[17], before plans apply."""
    after, found = successor.after, successor.readiness
    material, waits = measures.material(successor), measures.waits(successor)
    ordinary = measures.speed(
        found.ordinary + measures.is_false_ready(found, after.hand + after.melded),
        copies_of(found.ordinary_tiles, after),
    )
    pairs = measures.speed(found.pairs, copies_of(found.pairs_tiles, after))
    speed, kinds = jnp.maximum(ordinary, pairs), measures.structural_waits(successor)
    capped_fan = jnp.minimum(waits.fan / 32, 1)
    scores = {
        "A1": ordinary,
        "A2": (speed + ratio(copies_of(kinds, after), after.unseen_count)) / 2,
        "A3": measures.forecast_two_draws(successor, waits).share,
        "B1": pairs,
        "B2": (speed + size(kinds) / KINDS) / 2,
        "B3": (pairs + material.quad_score) / 2,
        "B4": (speed + material.white_score) / 2,
        "B5": material.score,
        "C1": (ordinary + pairs) / 2,
        "C2": (speed + jnp.minimum(material.pairs, 7) / 7) / 2,
        "C3": (ordinary + jnp.minimum((material.quads + material.live_triplets) / 4, 1)) / 2,
        "C4": (speed + jnp.minimum(after.chain, 4) / 4) / 2,
        "D1": _payoff(waits.expected_fan * after.unit),
        "D2": measures.expected(measures.draw_shares(after), capped_fan),
        "D3": 0,
        "D4": 0,
        "D5": waits.share * _payoff(waits.least_fan * after.unit),
    }
    return vector(scores[name] for name in NAMES) * (successor.kind != moves.WIN)


def _payoff(receipt: jax.Array) -> jax.Array:
    return jnp.minimum(jnp.log2(1 + receipt / 10), 8) / 8


def draw_weights(key: jax.Array, closed: jax.Array) -> jax.Array:
    """A root's weights [5 profiles, 17]: two of none, two of one direction, and one of a blend."""
    lots, families = jax.random.uniform(key, (9,)), len(_SIZES)
    # Each pair is a family, then any other.
    firsts = (lots[:2] * families).astype(jnp.int32)
    seconds = (firsts + 1 + (lots[2:4] * (families - 1)).astype(jnp.int32)) % families
    open_to = (jnp.stack([firsts, seconds], 1).reshape(-1, 1) == _FAMILY) & (
        closed | ~_NEEDS_CLOSED
    )
    place = (lots[4:8] * open_to.sum(1)).astype(jnp.int32)
    third, fourth, one, other = open_to & (jnp.cumsum(open_to, 1) == place[:, None] + 1)
    share, none = 0.25 + lots[8] / 2, jnp.zeros(len(NAMES))
    return jnp.stack([none, none, third, fourth, share * one + (1 - share) * other])


def usable(weights: jax.Array, closed: jax.Array) -> jax.Array:
    """After a meld, the weight of the directions that need a closed hand goes to A1."""
    lost = weights * (_NEEDS_CLOSED & ~closed)
    return (weights - lost).at[NAMES.index("A1")].add(lost.sum())
