"""The twelve rule styles, and their `_cash` forms.

The Hangzhou report names its styles without defining them, so their behaviour here is our own. A
style looks at each successor, may add one costly measure, and scores them all; the best row's
action is played. Most are small changes to "lowest distance, then most improving tiles".
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.tree_util import Partial

from ..core import moves
from ..core.game import Policy
from ..core.tiles import SEATS
from ..core.view import View, discard_count
from . import measures
from .race import valuation
from .successors import NO_ACTION, Position, Successor, copies_of, for_each_successor, position_of

_NEVER, _ALWAYS = -1e9, 1e8
_STEP = 1000  # outweighs any number of improving tiles


class Row(NamedTuple):
    """What every style knows of a successor. All float32[rows]; at a claim, Pass is first."""

    kind: jax.Array
    distance: jax.Array
    improving: jax.Array  # unseen copies
    pairs_distance: jax.Array
    pairs_improving: jax.Array
    pairs: jax.Array
    certain_fan: jax.Array  # the least fan, if every possible draw wins; otherwise zero
    neighbours: jax.Array  # breaks ties
    measure: jax.Array  # the style's own


class Style(NamedTuple):
    score: Callable[[Row, Position], jax.Array]
    measure: Callable[[Successor, Position], jax.Array] = lambda successor, now: jnp.float32(0)


def _is_claim(rows: Row) -> jax.Array:
    return (rows.kind == moves.CHOW) | (rows.kind == moves.PUNG)


def _pace(distance: jax.Array, improving: jax.Array) -> jax.Array:
    return improving - _STEP * distance


def _plainly(rows: Row, scores: jax.Array, claims: jax.Array | None = None) -> jax.Array:
    """Takes every win, and only the claims allowed: by default, those that cut the distance."""
    allowed = rows.distance < rows.distance[0] if claims is None else claims
    return jnp.select(
        [rows.kind == moves.WIN, _is_claim(rows) & ~allowed], [_ALWAYS, _NEVER], scores
    )


def _speed(rows: Row) -> jax.Array:
    # A kong is a free draw, so it is made unless it costs a step.
    return _pace(rows.distance, rows.improving) + _STEP / 2 * moves.is_kong(rows.kind)


def _fast_hu(rows: Row, now: Position) -> jax.Array:
    return _plainly(rows, _speed(rows))


def _by_measure(rows: Row, now: Position) -> jax.Array:
    return _plainly(rows, rows.measure)


def _wall_tempo(rows: Row, now: Position) -> jax.Array:
    return jnp.where(now.live >= 8 * SEATS, _by_measure(rows, now), _fast_hu(rows, now))


def _high_score(rows: Row, now: Position) -> jax.Array:
    return _plainly(rows, _speed(rows) + 100 * _STEP * rows.measure)


def _baotou_forecast(rows: Row, now: Position) -> jax.Array:
    upgrade = (rows.certain_fan > now.fan) & (now.fan > 0) & (now.live >= SEATS)
    scores = _plainly(rows, _speed(rows) + _STEP / 2 * rows.measure)
    return jnp.where(upgrade, _ALWAYS * (1 + rows.certain_fan), scores)


def _pair_build(rows: Row, now: Position) -> jax.Array:
    follows = (now.melds == 0) & (rows.pairs.max() >= 4)
    by_pairs = _plainly(rows, _pace(rows.pairs_distance, rows.pairs_improving))
    return jnp.where(follows, by_pairs, _fast_hu(rows, now))


def _pair_keep(rows: Row, now: Position) -> jax.Array:
    return _plainly(rows, _speed(rows) + rows.pairs / 8)


def _pair_hold(rows: Row, now: Position) -> jax.Array:
    holds = (now.melds == 0) & (rows.pairs[0] >= 5) & (rows.kind[0] == moves.PASS)
    return jnp.where(holds & (rows.kind != moves.PASS), _NEVER, _fast_hu(rows, now))


def _pmh(rows: Row, now: Position) -> jax.Array:
    peng = rows.kind == moves.PUNG
    claims = rows.distance < rows.distance[0] + peng
    return _plainly(rows, _speed(rows) + _STEP / 4 * peng, claims)


def _meld_near_ready(rows: Row, now: Position) -> jax.Array:
    return _plainly(rows, _speed(rows), (rows.distance < rows.distance[0]) & (rows.distance <= 1))


def _race(rows: Row, now: Position) -> jax.Array:
    return rows.measure


def _race_value(successor: Successor, now: Position, upgrades: bool) -> jax.Array:
    return valuation(successor, now, upgrades).priced


def _material(successor: Successor, now: Position) -> jax.Array:
    return measures.material(successor).score


def _expected_fan(successor: Successor, now: Position) -> jax.Array:
    return measures.forecast_two_draws(successor, measures.waits(successor)).fan


def _baotou_share(successor: Successor, now: Position) -> jax.Array:
    return measures.forecast_two_draws(successor, measures.waits(successor)).baotou


STYLES = {
    "fast-hu": Style(_fast_hu),
    "wall-tempo": Style(_wall_tempo, _material),
    "fan-build": Style(_by_measure, _material),
    "high-score": Style(_high_score, _expected_fan),
    "baotou-forecast": Style(_baotou_forecast, _baotou_share),
    "pair-build": Style(_pair_build),
    "pair-keep": Style(_pair_keep),
    "pair-hold": Style(_pair_hold),
    "pmh": Style(_pmh),
    "meld-near-ready": Style(_meld_near_ready),
    "race": Style(_race, partial(_race_value, upgrades=True)),
    "race-plain": Style(_race, partial(_race_value, upgrades=False)),
}


def row_of(style: Style, successor: Successor, now: Position) -> Row:
    after, found, waits = successor.after, successor.readiness, measures.waits(successor)
    row = Row(
        kind=successor.kind,
        distance=successor.distance,
        improving=copies_of(successor.improving, after),
        pairs_distance=found.pairs,
        pairs_improving=copies_of(found.pairs_tiles, after),
        pairs=measures.material(successor).pairs,
        certain_fan=waits.least_fan * waits.certain,
        neighbours=measures.neighbours(after),
        measure=style.measure(successor, now),
    )
    return Row(*map(jnp.float32, row))


def _cashing(rows: Row, now: Position, view: View, scores: jax.Array) -> jax.Array:
    """Makes a kong whose every replacement wins for more than is on offer, and takes that win."""
    own_kong = (rows.kind == moves.CONCEALED_KONG) | (rows.kind == moves.ADDED_KONG)
    exposed = (view.melds.kind == moves.EXPOSED_KONG) & (view.melds.made_at == discard_count(view))
    cashed = (rows.kind == moves.WIN) & view.replacement & ~exposed.any() & (rows.certain_fan > 0)
    wanted = cashed | own_kong & (rows.certain_fan > now.fan)
    return jnp.where(wanted.any(), jnp.where(wanted, own_kong * rows.certain_fan, _NEVER), scores)


def _act(name: str, view: View, mask: jax.Array, key: jax.Array | None = None) -> jax.Array:
    style, now = STYLES[name.removesuffix("_cash")], position_of(view)
    blank = Row(*[jnp.float32(0)] * len(Row._fields))
    actions, rows = for_each_successor(view, partial(row_of, style), blank)
    scores = style.score(rows, now)
    if name.endswith("_cash"):
        scores = _cashing(rows, now, view, scores)
    return best_action(actions, rows, scores)


def best_action(actions: jax.Array, rows: Row, scores: jax.Array) -> jax.Array:
    scores = jnp.where(actions == NO_ACTION, -jnp.inf, scores)
    # Scores that differ only by rounding are tied.
    tied = scores >= scores.max() - 1e-6 * jnp.abs(scores.max())
    return actions[jnp.where(tied, rows.neighbours, -1).argmax()]


def _policy(name: str) -> Policy:
    return Partial(_ACTS[name])


_ACTS = {
    name + suffix: jax.jit(partial(_act, name + suffix))
    for suffix in ("", "_cash")
    for name in STYLES
}
POLICIES: dict[str, Callable[[], Policy]] = {name: partial(_policy, name) for name in _ACTS}
