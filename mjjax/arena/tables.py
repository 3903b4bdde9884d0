"""One table among players, as pure functions: its start, each question, and what is tallied."""

import dataclasses
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core import moves, turns
from ..core.backend import Array, lookup, rare
from ..core.env import State
from ..core.game import Game
from ..core.tiles import SEATS
from ..core.turns import ALL_SEATS, NOBODY
from ..core.view import OVER, View

# A seed's separate random streams.
WALLS, POLICIES, LINEUPS, BOOTSTRAP = range(4)
ILLEGAL = -1  # an action
OVERFLOW = -2  # in place of an action: the player's cache is too small for this table


class TableSpec(NamedTuple):
    """Tables to play; every leaf leads with [tables]. With the seed, a row decides its table."""

    number: Array  # int32[] the table's own, which decides the policies' random numbers
    wall: Array  # int32[] equal numbers give equal walls
    games: Array  # int32[]
    seating: Array  # int32[4] each seat's player
    context: Any  # fields of the first game's context, by name


class Tally(NamedTuple):
    """What each seat did, summed over games. All int32, with the seat or player as last axis."""

    games: Array
    score: Array
    wins: Array
    fan: Array  # of the wins
    special_wins: Array  # those of the game's `special_win`
    deal_ins: Array
    melds: Array
    discards: Array
    faults: Array
    fan_8: Array  # wins of exactly so many fan
    fan_16: Array
    fan_32: Array
    fan_64: Array
    fan_over_64: Array


class Lane(NamedTuple):
    state: State
    seating: jax.Array  # int32[4]
    stream: jax.Array  # uint32[2] the policies' key
    choices: jax.Array  # int32[4] how many each seat has made
    tally: Array  # int32[fields of Tally, 4], or None to keep none
    overflowed: jax.Array  # bool[] whether the table must be played again, with more room


class DecisionRequest(NamedTuple):
    player: Array  # int32[] NOBODY if the move is forced or the table has ended
    view: View
    mask: Array
    stream: Array
    # int32[] from the seat and its own earlier choices: a count of steps would tell who was asked.
    count: Array

    @property
    def key(self) -> jax.Array:
        stream = jax.random.wrap_key_data(self.stream, impl="threefry2x32")
        return jax.random.fold_in(stream, self.count)


class Tables:
    """A game's tables. An illegal action forfeits its game, and the table plays on."""

    def __init__(self, game: Game, options: tuple[tuple[str, Any], ...]) -> None:
        self.game, self.env = game, dataclasses.replace(game.make(**dict(options)), plays_on=True)

    def start(self, seed: Array, fixture: TableSpec) -> Lane:
        def key(stream: int, number: Array) -> jax.Array:
            root = jax.random.key(seed, impl="threefry2x32")
            return jax.random.fold_in(jax.random.fold_in(root, stream), number)

        return Lane(
            self.env.init(key(WALLS, fixture.wall), games=fixture.games, **fixture.context),
            fixture.seating,
            jax.random.key_data(key(POLICIES, fixture.number)),
            jnp.zeros(SEATS, jnp.int32),
            jnp.zeros((len(Tally._fields), SEATS), jnp.int32),
            jnp.bool_(False),
        )

    def get_request(self, lane: Lane) -> tuple[DecisionRequest, jax.Array]:
        """What the current seat is asked, and the action to take if it has no choice."""
        seat, mask = lane.state.current_player, lane.state.legal_action_mask
        player = jnp.where(has_choice(lane.state), lookup(lane.seating, seat), NOBODY)
        count = SEATS * lookup(lane.choices, seat) + seat
        forced = (mask * np.arange(len(mask), dtype=np.uint8)).max().astype(jnp.int32)
        return DecisionRequest(player, self.env.view(lane.state), mask, lane.stream, count), forced

    def advance(self, lane: Lane, action: jax.Array) -> Lane:
        # A table that overflows stops there, so that nobody is asked about it again.
        before, overflowed = lane.state, lane.overflowed | (action == OVERFLOW)
        last_game = jnp.where(overflowed, before.game + 1, before.games)
        after = self.env.step(before._replace(games=last_game), action)
        chose = has_choice(before) & (before.current_player == ALL_SEATS)
        lane = lane._replace(state=after, choices=lane.choices + chose, overflowed=overflowed)
        if lane.tally is None:
            return lane
        ending = before, action, after.rewards, after.outcome
        added = rare(game_ended(before, after), self._tally, ending, 0 * lane.tally, chunk=32)
        return lane._replace(tally=lane.tally + added)

    def chronicle(self, last: State, action: jax.Array) -> Any:
        """What the game's annals keep of a game that `action` ends."""
        ending = turns.play(self.env.rules, last.table, action, is_legal(last, action))
        return self.game.annals.chronicle(*ending)

    def _tally(self, last: State, action: jax.Array, rewards: jax.Array, outcome: Any) -> jax.Array:
        """Of a game that `action` ends."""
        table, acts = last.table, last.current_player == ALL_SEATS
        won, legal = outcome.winner == ALL_SEATS, is_legal(last, action)
        special = self.game.special_win.holds(self.env.view(last, outcome.winner & SEATS - 1))
        thrown = np.arange(len(table.river)) < table.discards
        last_discard = acts & legal & (lookup(self.game.action_kinds, action) == moves.DISCARD)
        tally = Tally(
            games=np.ones(SEATS),
            score=rewards,
            wins=won,
            fan=won * outcome.fan,
            special_wins=won & special,
            deal_ins=(outcome.source == ALL_SEATS) & ~won,
            melds=(table.melds.kind != moves.NO_MELD).sum(1),
            discards=(thrown & (table.river % SEATS == ALL_SEATS[:, None])).sum(1) + last_discard,
            faults=acts & ~legal,
            **{f"fan_{fan}": won & (outcome.fan == fan) for fan in (8, 16, 32, 64)},
            fan_over_64=won & (outcome.fan > 64),
        )
        return jnp.stack([jnp.asarray(field, jnp.int32) for field in tally])


_tables = cache(Tables)  # so that compiled functions are found again


def tables_of(game: Game, history: bool = False, stable_wall: bool = False) -> Tables:
    options = tuple(game.annals.options.items()) * history
    return _tables(game, options + tuple(game.stable_wall.items()) * stable_wall)


def close_lane(lane: Lane) -> Lane:
    """The lane with its table ended, so that it makes no request and steps do not change it."""
    state = lane.state
    table = state.table._replace(phase=0 * state.table.phase + OVER)
    return lane._replace(state=state._replace(terminated=state.terminated | True, table=table))


def has_choice(state: State) -> jax.Array:
    return ~state.terminated & (state.legal_action_mask.sum(dtype=jnp.uint8) > 1)


def is_legal(state: State, action: jax.Array) -> jax.Array:
    mask = state.legal_action_mask
    return (action >= 0) & (action < len(mask)) & lookup(mask, action)


def game_ended(before: State, after: State) -> jax.Array:
    return ~before.terminated & (after.terminated | (after.game != before.game))
