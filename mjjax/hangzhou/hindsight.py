"""What a training set keeps beside its rows, so that a row's history can be put back.

Nothing here is for a policy to see: `recalled` cuts it down to what the seat knew at the time.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core.backend import Array, lookup, when
from ..core.game import Annals
from ..core.symmetry import Renaming
from ..core.trees import select
from ..core.turns import ALL_SEATS, Outcome, Table
from ..core.view import View
from .history import (
    MOST_EVENTS,
    MOST_GAMES,
    NO_EVENT,
    History,
    LoggedEvent,
    Settlement,
    empty_history,
)
from .rules import RULES, new_context

_GAMES = np.arange(MOST_GAMES)


class Hindsight(NamedTuple):
    """Of one decision."""

    seen: Array  # int8[] the events of its game that came before it
    hands: Array  # [4 seats, 4] packed, for the hidden-count labels
    taken: Array  # int16[] the action that was played, which a relabelled row no longer has
    weight: Array  # float32[] its importance in the loss

    def renamed(self, renaming: Renaming) -> "Hindsight":
        taken = renaming.actions[self.taken].astype(self.taken.dtype)
        return self._replace(hands=renaming.packed(self.hands), taken=taken)


class Chronicle(NamedTuple):
    """Of one game."""

    events: LoggedEvent  # [98]
    settlement: Settlement
    opening_hands: Array  # [4 seats, 4] packed
    game: Array  # its index at its table
    games: Array
    scores: Array  # [4] before it

    def renamed(self, renaming: Renaming) -> "Chronicle":
        events = self.events._replace(tile=renaming.tile(self.events.tile))
        return self._replace(events=events, opening_hands=renaming.packed(self.opening_hands))


def continues(chronicles: Chronicle) -> np.ndarray:
    """Whether each game [games] follows the one before it at one table."""
    last, this = select(chronicles, slice(-1)), select(chronicles, slice(1, None))
    carried = (last.scores + last.settlement.changes == this.scores).all(1)
    return np.append(False, carried & (this.game == last.game + 1) & (this.games == last.games))


def recalled(
    view: View, seen: Array, chronicles: Chronicle, own: Array, first: Array, twin: Array = None
) -> View:
    """The view with its history. Its game is `chronicles[own]`, and its table starts at `first`.

    A branch's game stands in for its `twin` at the table.
    """
    game, blank = view.context.game, empty_history()
    places = (own if twin is None else twin) - game + _GAMES
    table = jax.tree.map(lambda x: lookup(x, jnp.where(_GAMES == game, own, places)), chronicles)
    over, known = (places >= first) & (_GAMES < game), (places >= first) & (_GAMES <= game)
    happened = over[:, None] | (_GAMES == game)[:, None] & (np.arange(MOST_EVENTS) < seen)
    history = History(
        when(happened, table.events, blank.events),
        jax.tree.map(lambda leaf: (leaf.T * over).T, table.settlement),
        table.opening_hands * (known[:, None] & (view.seat == ALL_SEATS))[..., None],
    )
    return view._replace(context=view.context._replace(history=history))


def _forget(view: View) -> View:
    return view._replace(context=view.context._replace(history=()))


def _hindsight(table: Table, action: jax.Array) -> Hindsight:
    kinds = lookup(table.context.history.events.kind, table.context.game)
    seen = (kinds != NO_EVENT).sum(dtype=jnp.int8)
    return Hindsight(seen, table.hands, action.astype(jnp.int16), jnp.float32(1))


def _chronicle(ended: Table, outcome: Outcome) -> Any:
    context, history = ended.context, RULES.carry_over(new_context(), ended, outcome).history
    own = jax.tree.map(lambda leaf: lookup(leaf, context.game), history)
    return Chronicle(
        own.events, own.settlements, own.opening_hands, context.game, context.games, context.scores
    )


ANNALS = Annals({"history": True}, _forget, _hindsight, _chronicle, continues)
