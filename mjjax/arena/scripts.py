"""Recorded games as scripts that the engine follows on the device, until one breaks a rule."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..core import devices
from ..core.backend import Array, when
from ..core.env import Env, State
from ..core.game import Game
from ..core.moves import PASS, WIN
from ..core.record import (
    ACTION,
    ANSWERS,
    COLUMNS,
    DRAWS,
    MOST_TURNS,
    SEAT,
    TAKER,
    TIMED_OUT,
    UNHEARD,
    Record,
)
from ..core.trees import concatenate, select
from ..core.turns import NOBODY
from ..core.view import OVER, on_offer
from .rows import Batch, Rows, deal_digest, decision
from .tables import tables_of

PLAYING, ENDED, CUT_SHORT, OUT_OF_TURN, ILLEGAL_MOVE, ILLEGAL_CLAIM = range(6)
# Steps between looks at whether every game is over. It also bounds the rows held on the device.
_STRIDE = 16


class Script(NamedTuple):
    wall: Array  # [136]
    context: Any
    turns: Array  # [MOST_TURNS + 1, COLUMNS], padded with NOBODY


class Replay(NamedTuple):
    state: State
    played: jax.Array  # [] rows of the script
    status: jax.Array  # []


def padded_turns(records: list[Record], lanes: int) -> np.ndarray:
    turns = np.full((lanes, MOST_TURNS + 1, COLUMNS), NOBODY, np.int32)
    for lane, record in enumerate(records):
        turns[lane, : len(record.turns)] = record.turns
    return turns


def follow(game: Game, scripts: Script) -> tuple[Replay, Batch]:
    """How each script ends, and their rows by game, seat and time, from every device."""
    (begin, stride), scripts = _programs(game), devices.split(scripts)
    (replays, deals), pieces = begin(scripts), []
    while (np.asarray(replays.status) == PLAYING).any():
        replays, decisions = stride(None, (scripts, replays))
        pieces.append(_kept(*jax.device_get(decisions)))
    rows = concatenate(pieces)
    rows = select(rows, np.lexsort((rows.view.seat, rows.game)))
    return devices.join(replays), Batch(rows, devices.join(deals))


@cache
def _programs(game: Game) -> tuple[Callable[..., Any], Callable[..., Any]]:
    env = tables_of(game, history=True).env

    def begin(script: Script) -> tuple[Replay, jax.Array]:
        replay = start(env, script)
        return replay, deal_digest(replay.state.table)

    def stride(_: None, own: tuple[Script, Replay]) -> Any:
        step = partial(jax.vmap(partial(_advance, game, env)), own[0])
        return jax.lax.scan(lambda replays, _: step(replays), own[1], length=_STRIDE)

    return devices.over_lanes(begin), devices.parallel(stride)


def _kept(rows: Rows, keep: np.ndarray) -> Rows:
    """From [devices, steps, lanes, ...] to [rows, ...]."""
    device, _, lane = index = np.nonzero(keep)
    return select(rows, index)._replace(game=(device * keep.shape[2] + lane).astype(np.int32))


def start(env: Env, script: Script) -> Replay:
    # A record has no history; the environment starts one.
    given = {n: field for n, field in script.context._asdict().items() if jax.tree.leaves(field)}
    state = env.init(jax.random.key(0), script.wall, **given)
    state = state._replace(games=jnp.int32(1))  # each game of a match is replayed by itself
    return Replay(state, jnp.int32(0), jnp.int32(PLAYING))


def _advance(game: Game, env: Env, script: Script, replay: Replay) -> Any:
    """Plays the recorded action of the seat that the engine asks."""
    state, playing = replay.state, replay.status == PLAYING
    seat, answering = state.current_player, on_offer(state.table.phase)
    turn = script.turns[replay.played - answering]
    allowed = state.legal_action_mask | game.tolerated(env.view(state))
    # Where a win must be declined before another move, records leave the declining out.
    declines = ~answering & allowed[PASS] & (turn[ACTION] != WIN)
    action = jnp.where(answering, turn[ANSWERS + seat], turn[ACTION] * ~declines)
    moving = ~answering & ~declines
    legal = allowed[action]
    # The judge does not look at a claim that loses on priority.
    action = jnp.where(legal, action, PASS)
    faults = {
        CUT_SHORT: turn[SEAT] == NOBODY,
        OUT_OF_TURN: ~answering & ((turn[SEAT] != seat) | (turn[DRAWS] != state.table.draws.sum())),
        ILLEGAL_MOVE: ~answering & ~legal,
        ILLEGAL_CLAIM: (seat == turn[TAKER]) & ~legal,
    }
    status = jnp.select(list(faults.values()), list(faults), PLAYING)
    moves = playing & (status == PLAYING)

    following = env.step(state._replace(legal_action_mask=allowed), action)
    unasked = moving & (turn[TAKER] != NOBODY) & (following.table.waiting[turn[TAKER]] == 0)
    status = jnp.select(
        [~playing, ~moves, unasked, following.table.phase == OVER],
        [replay.status, status, ILLEGAL_CLAIM, ENDED],
        PLAYING,
    )
    row, worth_keeping = decision(game, env, state, action)
    unheard = (allowed & (turn[UNHEARD + seat] >> game.action_kinds & 1 > 0)).any()
    timed_out = jnp.where(answering, unheard & (action == PASS), turn[TIMED_OUT] > 0)
    replay = Replay(when(moves, following, state), replay.played + (moves & moving), status)
    return replay, (row, worth_keeping & moves & ~timed_out)


advance_one = jax.jit(_advance, static_argnums=(0, 1))
