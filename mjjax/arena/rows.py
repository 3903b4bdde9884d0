"""Decisions as training rows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core.backend import Array
from ..core.env import Env, State
from ..core.game import Game
from ..core.trees import select
from ..core.turns import Table
from .tables import has_choice, is_legal


class Rows(NamedTuple):
    """Decisions with more than one legal action. Every leaf leads with [rows]."""

    view: Any  # a `View`; for a set in kdens3's format, the bits of its planes
    mask: Array  # uint8[actions / 8] the legal actions, as by `np.packbits`
    action: Array  # int16[]
    game: Array  # int32[] a game's number within the set
    hindsight: Any = ()  # what the game's `annals` keep of a decision


class Batch(NamedTuple):
    """The rows of some games, numbered from zero."""

    rows: Rows
    deals: np.ndarray  # uint32[games] equal for games that start from the same hands
    chronicles: Any = ()  # [games] what the game's `annals` keep of each


def decision(game: Game, env: Env, state: State, action: jax.Array) -> tuple[Rows, jax.Array]:
    """The row for taking an action now, and whether it is worth keeping."""
    mask = state.legal_action_mask
    view, hindsight = (
        game.annals.forget(env.view(state)),
        game.annals.hindsight(state.table, action),
    )
    row = Rows(view, jnp.packbits(mask), action.astype(jnp.int16), jnp.int32(0), hindsight)
    return row, is_legal(state, action) & has_choice(state)


def deal_digest(table: Table) -> jax.Array:
    """A hash of the hands at a table's first decision."""
    odd = (2 * np.arange(table.hands.size, dtype=np.uint32) + 1) ** 7
    return (table.hands.ravel().astype(jnp.uint32) * odd).sum()


def keep_games(batch: Batch, wanted: np.ndarray) -> Batch:
    """Only the games marked in `wanted` [games], numbered anew."""
    rows = select(batch.rows, wanted[batch.rows.game])
    numbers = np.cumsum(wanted, dtype=np.int32) - 1
    return Batch(
        rows._replace(game=numbers[rows.game]),
        batch.deals[wanted],
        select(batch.chronicles, wanted),
    )
