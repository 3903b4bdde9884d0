"""The environment: the turn engine behind the conventions of Pgx, with walls from keys."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from . import turns
from .backend import Array, lookup, rare, when
from .errors import InputError
from .layout import Layout
from .tiles import COPIES, KINDS, SEATS
from .turns import NOBODY, Outcome, Rules, Table
from .view import OVER, View

WALL = KINDS * COPIES


class State(NamedTuple):
    current_player: jax.Array  # int32[]
    legal_action_mask: jax.Array  # bool[actions]
    rewards: jax.Array  # float32[4] score changes from this step
    terminated: jax.Array  # bool[] whether the table's last game has ended
    outcome: Outcome  # the win on this step, if there was one
    game: jax.Array  # int32[] the index of the current game at this table
    games: jax.Array  # int32[] how many games the table has
    seed: jax.Array  # uint32[2] with `game`, it decides the wall
    table: Table  # hidden tiles included: give policies `Env.view` instead


def shuffled_wall(lots: jax.Array) -> jax.Array:
    """A uniformly random wall, int8[136], from as many random numbers."""
    # Ranking by comparing all pairs vectorises, unlike the sort in `jax.random.permutation`.
    place = jnp.arange(WALL)
    before = (lots[:, None] < lots) | (lots[:, None] == lots) & (place[:, None] < place)
    return (before.sum(0, dtype=jnp.int32) // COPIES).astype(jnp.int8)


@dataclasses.dataclass(frozen=True, eq=False)
class Env:
    """Pure functions of one table; `jax.vmap` them for many. Made by `mjjax.make`.

    They compile themselves, so calling them without `jit` is quick too.
    """

    name: str
    rules: Rules
    layout: Layout
    options: Mapping[str, Any]  # fields of the context that are the same in every game
    limits: Mapping[str, range]  # for `games` and fields of the context
    games: int = 1
    resets: bool = False
    plays_on: bool = False  # whether an illegal action ends only its game

    def __post_init__(self) -> None:
        for name, value in {"games": self.games, **self.options}.items():
            _check_number(name, value, self.limits.get(name))

    @property
    def num_actions(self) -> int:
        return len(self.rules.action_kinds)

    @property
    def num_players(self) -> int:
        return SEATS

    @property
    def observation_shape(self) -> Any:
        """The shape of an observation, or of each array in it."""
        example = jax.eval_shape(lambda: self.observe(self.init(jax.random.key(0))))
        return jax.tree.map(lambda array: array.shape, example)

    def init(
        self, key: jax.Array, wall: Array | None = None, games: Array | None = None, **context: Any
    ) -> State:
        """A table's first position.

        `games` is this table's own length. `wall` (136 tiles) and fields of the game's context,
        such as MCR's `prevalent_wind`, replace those of its first game.
        """
        games = self.games if games is None else games
        for name, value in {"games": games, **context}.items():
            _check_number(name, value, self.limits.get(name))
        return self._init(key, None if wall is None else _checked(wall), games, context)

    @partial(jax.jit, static_argnums=0)
    def _init(
        self, key: jax.Array, wall: Array | None, games: Array, context: Mapping[str, Any]
    ) -> State:
        seed, game, games = jax.random.bits(key, (2,), jnp.uint32), jnp.int32(0), jnp.int32(games)
        shuffled, fresh = self._shuffle(seed, game, games)
        table = turns.deal(
            self.rules,
            shuffled if wall is None else wall,
            _changed(fresh, context),
        )
        table, mask = turns.prompt(self.rules, table)
        outcome = Outcome(jnp.int32(NOBODY), jnp.int32(NOBODY), jnp.int32(0))
        rewards, over = jnp.zeros(SEATS, jnp.float32), jnp.bool_(False)
        return State(turns.actor(table), mask, rewards, over, outcome, game, games, seed, table)

    def step(self, state: State, action: Array) -> State:
        """Plays the current player's action. An illegal one ends the table at that seat's cost."""
        action = jnp.asarray(action)
        if not jnp.issubdtype(action.dtype, jnp.integer) or action.ndim:
            raise TypeError(f"an action is one integer, not {jax.typeof(action)}; vmap for many")
        return self._step(state, action)

    @partial(jax.jit, static_argnums=0)
    def _step(self, state: State, action: jax.Array) -> State:
        action = action.astype(jnp.promote_types(action.dtype, jnp.int32))
        live = state.table.phase != OVER
        legal = (action >= 0) & (action < self.num_actions)
        legal &= lookup(state.legal_action_mask, action)
        fault = live & ~legal

        table, outcome = turns.play(self.rules, state.table, action, live & legal)
        table = when(fault, table._replace(phase=OVER), table)
        penalty = turns.fault_payments(self.rules, table.context, state.current_player)
        rewards = self.rules.payments(table, outcome) * (outcome.winner != NOBODY) + penalty * fault

        ended = table.phase == OVER
        stops = fault & (not self.plays_on) | ~live
        terminated = ended & (stops | (state.game + 1 >= state.games))
        deals = ended if self.resets else ended & ~terminated
        position = state.seed, state.game, table
        seed, game, table = rare(
            deals, self._next_game, (*position, state.games, outcome, terminated), position
        )

        table, mask = turns.prompt(self.rules, table)
        player, rewards = turns.actor(table), rewards.astype(jnp.float32)
        return State(player, mask, rewards, terminated, outcome, game, state.games, seed, table)

    def view(self, state: State, seat: Array | None = None) -> View:
        """What a seat knows; by default, the current player."""
        if seat is not None:
            _check_number("a seat", seat, range(SEATS))
        return turns.view_of(
            self.rules, state.table, state.current_player if seat is None else seat
        )

    def observe(self, state: State, seat: Array | None = None) -> Any:
        """A seat's observation; by default, the current player's."""
        return self._observe(self.view(state, seat))

    @partial(jax.jit, static_argnums=0)
    def _observe(self, view: View) -> Any:
        return self.layout.observe(view)

    def _shuffle(self, seed: jax.Array, game: jax.Array, games: jax.Array) -> tuple[jax.Array, Any]:
        """A game's wall, and its context if no game came before it."""
        # Threefry is a block cipher, so keys that merely differ give independent streams.
        key = jax.random.wrap_key_data(seed.at[1].add(game.astype(jnp.uint32)), impl="threefry2x32")
        lots = jax.random.bits(key, (WALL + 1,), jnp.uint32)
        context = self.rules.new_context(lots[WALL], games)
        return shuffled_wall(lots[:WALL]), _changed(context, self.options)

    def _next_game(
        self,
        seed: jax.Array,
        game: jax.Array,
        ended: Table,
        games: jax.Array,
        outcome: Outcome,
        new_table: jax.Array,
    ) -> tuple[jax.Array, jax.Array, Table]:
        seed, game = seed.at[0].add(new_table.astype(jnp.uint32)), (game + 1) * ~new_table
        wall, context = self._shuffle(seed, game, games)
        context = when(~new_table, self.rules.carry_over(context, ended, outcome), context)
        return seed, game, turns.deal(self.rules, wall, context)


def auto_reset(env: Env) -> Env:
    """The same environment, but a table that ends is replaced by a new one within the step.

    That step returns the old table's `rewards`, `terminated` and `outcome` with the new position.
    """
    return dataclasses.replace(env, resets=True)


def _changed(context: Any, fields: Mapping[str, Any]) -> Any:
    """The context as JAX arrays, with some fields replaced; a number takes its field's dtype."""
    changed = jax.tree.map(jnp.asarray, context._replace(**fields))
    numbers = [name for name in fields if not isinstance(fields[name], tuple)]
    return changed._replace(
        **{n: getattr(changed, n).astype(getattr(context, n).dtype) for n in numbers}
    )


def _check_number(name: str, value: Array, allowed: range | None) -> None:
    """Refuses a number outside its range; inside `jit` or `vmap`, its value is unknown."""
    if allowed is not None and not isinstance(value, jax.core.Tracer):
        number = np.asarray(value)
        if number.dtype.kind not in "iu" or number.ndim or int(number) not in allowed:
            raise InputError(f"{name} must be from {allowed[0]} to {allowed[-1]:,}, not {value!r}")


def _checked(wall: Array) -> jax.Array:
    """Refuses an impossible wall; inside `jit` or `vmap`, only its shape can be checked."""
    tiles = jnp.asarray(wall)
    if tiles.shape != (WALL,) or (
        not isinstance(tiles, jax.core.Tracer)
        and sorted(tiles.tolist()) != [place // COPIES for place in range(WALL)]
    ):
        raise ValueError("a wall is 136 tiles, four of each of the kinds 0 to 33")
    return tiles
