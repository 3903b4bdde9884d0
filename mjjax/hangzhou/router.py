"""The router: a teacher that picks one rule style from its opening hand, and keeps it all game.

`tools/fit_router.py` fits the regression that predicts each style's score.
"""

import json
from importlib import resources

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial

from ..core.backend import lookup, rare
from ..core.game import NeedsHistory
from ..core.view import View
from . import shapes
from .memory import history_of
from .styles import STYLES, Row, Style, best_action, row_of
from .successors import Position, Successor, for_each_successor, position_of

FEATURES = ("constant", "dealer", "one wild", "more wilds", "distance", "pairs distance")
_MEASURES = list(dict.fromkeys(style.measure for style in STYLES.values()))
_MEASURE_OF = np.array([_MEASURES.index(style.measure) for style in STYLES.values()])


def opening_features(view: View) -> jax.Array:
    """float32[6], the same throughout a game."""
    context = view.context
    hand = lookup(lookup(history_of(view).opening_hands, context.game), view.seat)
    wilds, found = shapes.split_wilds(hand)[1], shapes.readiness(hand, jnp.int32(0))
    features = (
        1,
        view.seat == context.dealer,
        wilds == 1,
        wilds > 1,
        found.ordinary - 3,
        found.pairs - 4,
    )
    return jnp.stack([jnp.float32(feature) for feature in features])


def pick_style(weights: jax.Array, view: View) -> jax.Array:
    """`weights` is [styles, features]."""
    return (weights * opening_features(view)).sum(1).argmax()


def _row(successor: Successor, now: Position, style: jax.Array) -> Row:
    measured = jnp.float32(0)
    for number, measure in enumerate(_MEASURES):
        wanted = lookup(_MEASURE_OF, style) == number
        measured = rare(wanted, measure, (successor, now), measured, chunk=256)
    return row_of(Style(STYLES["race"].score), successor, now)._replace(measure=measured)


@jax.jit
def act(weights: jax.Array, view: View, mask: jax.Array, key: jax.Array | None = None) -> jax.Array:
    style, now = pick_style(weights, view), position_of(view)
    blank = Row(*[jnp.float32(0)] * len(Row._fields))
    actions, rows = for_each_successor(view, _row, blank, (style,))
    scores = jnp.stack([each.score(rows, now) for each in STYLES.values()])
    return best_action(actions, rows, scores[style])


def router() -> NeedsHistory:
    stored = json.loads(resources.files(__package__).joinpath("router.json").read_text())
    return NeedsHistory(Partial(act, np.array([stored[style] for style in STYLES], np.float32)))
